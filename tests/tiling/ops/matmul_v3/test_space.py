from collections import defaultdict
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator import get_chip
from tiling.problem import Problem, Target
from tiling.registry import get_op, resolve_tiling
from tiling.search import Settings, plan, run_task
from tiling.search.scoring import Scorer, TuningCase
from tiling.search.structures import Structure, Subspace, list_structures
from tiling.workloads import WorkloadOptions, read_measurements
from tiling.workloads.workload import Shape, Workload

OP = get_op("MatMulV3")
WARM = Target(get_chip("910B3"), "8.1", "warm")


def scorer_of(problem, target):
    return Scorer([TuningCase(OP, problem, target)], Settings())


def tilings_of(structure):
    return (
        structure.subspace.family.build(structure.point(details)) for details in structure.completions({})
    )


def tuned(problem, target):
    [task] = plan(Workload([Shape(problem, target)]), Settings()).tasks
    return run_task(task)[0]


@pytest.fixture(scope="module")
def measured(reference_data):
    """For each measured shape: the default's time, and the other rows."""
    groups = defaultdict(list)
    for row in read_measurements([reference_data / "measurements/matmul_v3.csv"], WorkloadOptions()).rows:
        groups[row.source, row.shape.problem, row.shape.target].append(row)
    return [
        (problem, target, min(defaults), [row for row in rows if not row.is_default])
        for (_, problem, target), rows in groups.items()
        if (defaults := [row.time_us for row in rows if row.is_default])
    ]


@settings(max_examples=40)
@given(
    st.builds(
        Problem,
        m=st.integers(1, 1500),
        n=st.integers(2, 1500),
        k=st.integers(1, 800).map(lambda k: 16 * k),
        dtype=st.sampled_from(["fp16", "fp32"]),
        trans_a=st.booleans(),
        trans_b=st.booleans(),
        format_b=st.sampled_from(["ND", "NZ"]),
        bias=st.booleans(),
    ),
    st.builds(
        Target, st.sampled_from(["910B2", "910B4"]).map(get_chip), cache=st.sampled_from(["cold", "warm"])
    ),
    st.randoms(use_true_random=True),
)
def test_every_problem_has_legal_tilings_and_none_beats_its_lower_bound(problem, target, draw):
    scorer = scorer_of(problem, target)
    structures = list_structures(scorer)
    for structure in [*structures[:4], *draw.sample(structures, min(8, len(structures)))]:
        for tiling in islice(tilings_of(structure), 0, 30, 10):
            if scorer.admits(tiling):
                assert scorer.cases[0].time_us(tiling) >= structure.lower_bound
    assert any(scorer.admits(tiling) for structure in structures for tiling in tilings_of(structure))


def test_the_space_holds_every_measured_winner(measured):
    """But for the L2 fields, which are idle in all of them: a core has one block, or L2 holds everything."""

    def kind(tiling):
        return {name: value for name, value in vars(tiling).items() if not name.startswith(("l2", "dbL0C"))}

    winners = [
        (problem, target, resolve_tiling(OP, row.shape.tiling, problem, target))
        for problem, target, default_us, rows in measured
        for row in rows
        if default_us / row.time_us >= 1.05
    ]
    assert len(winners) > 20
    for problem, target, winner in winners:
        scorer, held = scorer_of(problem, target), []
        for family in scorer.families:
            subspace = Subspace(family, 1, scorer)
            knobs = {name: getattr(winner, name, None) for name in subspace.axes}
            for pattern in subspace.axes.get("pattern", [None]):
                if all(knobs[name] in axis for name, axis in subspace.axes.items() if name != "pattern"):
                    held += map(kind, tilings_of(Structure(subspace, knobs | {"pattern": pattern}, 0)))
        assert kind(winner) in held, (problem, winner)


def test_the_search_finds_the_narrow_n_win():
    """A device ran baseM 208 on this shape 1.47 times as fast as the default."""
    result = tuned(Problem(m=4096, n=24, k=16384), WARM)
    assert (result.verdict, result.best.tiling["baseM"]) == ("faster", 208)
    assert 1.15 <= result.speedup <= 1.7


@pytest.mark.slow
def test_no_large_gain_is_claimed_where_devices_ran_near_the_compute_limit(measured):
    near = [
        (problem, target)
        for problem, target, default_us, _ in measured
        if min(problem.m, problem.n, problem.k) >= 1024
        and problem.m % 128 == problem.n % 128 == problem.k % 128 == 0
        and default_us <= 1.15e6 * problem.flops / target.chip.peak_flops(problem.dtype)
    ]
    assert len(near) >= 10
    results = [tuned(problem, target) for problem, target in near]
    assert {str(r.problem): r.speedup for r in results if r.verdict == "faster" and r.speedup > 1.10} == {}
