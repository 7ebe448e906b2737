import numpy as np
import pytest

import simulator
from tiling.accuracy.calibration import folds_of
from tiling.accuracy.cases import Case
from tiling.accuracy.figures import figures
from tiling.problem import Problem, Target
from tiling.workloads import Measurement
from tiling.workloads.workload import Shape


def score(*groups):
    """Each group is a list of (measured, simulated), and its first row is the default."""
    target, cases, simulated = Target(simulator.get_chip("910B3")), [], []
    for number, rows in enumerate(groups, 1):
        shape = Shape(Problem(m=number, n=16, k=16), target)
        cases += [Case(Measurement(shape, row[0], is_default=i == 0), None, "") for i, row in enumerate(rows)]
        simulated += [row[1] for row in rows]
    return figures(cases, np.array(simulated, float))


def test_error_leaves_out_rows_far_behind_their_best():
    result = score([(100, 110), (200, 140), (301, 3000)])
    assert result.median_error == pytest.approx(0.2)
    assert result.p90_error == pytest.approx(0.28)


def test_order_is_averaged_by_group_not_by_pair():
    all_right = [(100 * 1.2**i, 100 * 1.2**i) for i in range(10)]
    assert score(all_right, [(100, 120), (120, 100)]).order == 0.5


def test_close_order_sees_nearer_pairs_and_only_near_the_best():
    result = score([(100, 106), (106, 100), (200, 200)])
    assert (result.order, result.close_order) == (1.0, 0.0)


def test_pick_is_the_measured_cost_of_trusting_the_simulator():
    result = score([(100, 100), (50, 90), (80, 60)], [(100, 100), (99, 50)])
    assert result.pick == pytest.approx(50 / 80)


def test_false_and_found_gains():
    result = score([(100, 100), (104, 90), (101, 90), (80, 90), (80, 99)])
    assert result.false_gains == pytest.approx(1 / 3)
    assert result.found_gains == 0.5


def test_no_claim_is_no_false_gain():
    result = score([(100, 100), (150, 150)])
    assert (result.false_gains, result.found_gains, result.pick) == (0.0, None, None)


def test_a_refused_row_counts_as_wrong():
    result = score([(100, 100), (50, np.nan)])
    assert (result.median_error, result.order, result.pick, result.found_gains) == (0.5, 0.0, 0.5, 0.0)


def test_calls_inside_models_fold_by_source_and_other_rows_by_shape():
    def case(m, source, cache):
        shape = Shape(Problem(m=m, n=16, k=16), Target(simulator.get_chip("910B3"), cache=cache))
        return Case(Measurement(shape, 1.0, source), None, "")

    in_models = [case(m, f"model {number}", "model") for number in range(5) for m in (1, 2)]
    benchmarks = [case(m, source, "warm") for m in range(1, 6) for source in "ab"]
    folds = np.argmax(folds_of(in_models + benchmarks), axis=0).tolist()
    assert folds == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4] * 2
