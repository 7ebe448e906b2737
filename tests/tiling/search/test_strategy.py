"""What the search must do with any sampler, on spaces small enough to score in full."""

from itertools import product
from typing import get_args

import optuna
import pytest

from simulator import KernelError
from tiling.ops.matmul_v3.op import MatMulV3
from tiling.registry.op_type import OpType
from tiling.search import Settings
from tiling.search.scoring import Scorer, TuningCase
from tiling.search.settings import SamplerName
from tiling.search.strategy import Search
from tiling.search.study import BoundSampler

CHOICES = {
    "baseM": range(32, 257, 32),
    "baseN": range(32, 257, 32),
    "baseK": (32, 64),
    "l2IterateOrder": (0, 1),
}


class Declared(MatMulV3):
    """An op type that only lists its choices."""

    space = OpType.space

    def choices(self, problem, target):
        return CHOICES


class Unchecked(Declared):
    """One that leaves the sizes of its buffers to the simulator, and whose first details overflow them."""

    def choices(self, problem, target):
        return {"baseM": (64, 128, 256), "baseN": (64, 128, 256), "stepKa": (64, 32, 2, 1)}

    def complete(self, given, problem, target):
        steps = {"stepKb": given["stepKa"], "depthA1": 2 * given["stepKa"], "depthB1": 2 * given["stepKa"]}
        return super().complete({**given, **steps, "baseK": 64}, problem, target)

    def export_refusal(self, tiling, problem, target):
        return None


def case_of(op, sized):
    return TuningCase(op, sized.problem, sized.target)


@pytest.fixture
def case(shape):
    return case_of(Declared(), shape(608, 416, 1024))


def searched(case, **settings):
    search = Search(Scorer([case], Settings(**settings)))
    search.run()
    return search


def every_time(case):
    choices, times = case.op.choices(case.problem, case.target), {}
    for values in product(*choices.values()):
        tiling = case.op.complete(dict(zip(choices, values, strict=True)), case.problem, case.target)
        try:
            if not case.op.export_refusal(tiling, case.problem, case.target):
                times[tiling] = case.time_us(tiling, quick=True)
        except KernelError:
            pass
    return times


@pytest.mark.parametrize("sampler", get_args(SamplerName))
@pytest.mark.parametrize("budget", [1, 30])
def test_legal_within_budget_and_repeatable(case, sampler, budget):
    first, second = (searched(case, sampler=sampler, budget=budget).scorer for _ in range(2))
    assert 0 < len(first.costs) <= budget
    assert first.costs.items() <= every_time(case).items()
    assert list(first.costs) == list(second.costs)
    assert first.progress[-1][1] == min(first.default_cost, *first.costs.values())


@pytest.mark.parametrize("sampler", ["bound", "random"])
def test_a_space_within_the_budget_is_enumerated(case, sampler):
    times = every_time(case)
    assert searched(case, sampler=sampler, budget=len(times)).scorer.costs == times


def test_a_tiling_that_overflows_a_buffer_is_illegal_and_free(shape):
    case = case_of(Unchecked(), shape(608, 416, 8192))
    times = every_time(case)
    scorer = searched(case, budget=len(times) + 1).scorer
    assert scorer.costs == times
    assert len(scorer.rejected) == 36 - len(times) > 0
    assert "bytes with buffer" in scorer.first_refusal


@pytest.mark.parametrize("sampler", ["bound", "random"])
def test_the_seed_steers_the_search(case, sampler):
    first, second = (searched(case, sampler=sampler, budget=60, seed=seed).scorer.costs for seed in (0, 1))
    assert list(first) != list(second)


def test_every_structure_that_was_simulated_is_a_trial_of_our_sampler(shape):
    search = searched(case_of(MatMulV3(), shape(608, 416, 512)), budget=100)
    study = search.study.study
    assert isinstance(study.sampler, BoundSampler) and isinstance(study.sampler, optuna.samplers.BaseSampler)
    complete = study.get_trials(states=[optuna.trial.TrialState.COMPLETE])
    assert {tuple(trial.params.values()) for trial in complete} == {
        (tiling.baseM, tiling.baseN) for tiling in search.scorer.costs
    }
    assert study.best_value == min(search.scorer.costs.values())


def test_a_structure_is_not_simulated_once_its_bound_reaches_the_incumbent(shape):
    search = searched(case_of(MatMulV3(), shape(2048, 2048, 512)))
    pruned = [s for s in search.structures if s.lower_bound >= search.scorer.default_cost]
    assert pruned and not any(structure.screened for structure in pruned)


def test_the_best_candidates_hold_no_twins(shape):
    """Tiles that are taller than the matrix all do the same work."""
    search = searched(case_of(Declared(), shape(16, 416, 512)), top=8)
    assert len({s.cost for s in search.structures}) < len([s for s in search.structures if s.tiling])
    assert len({structure.cost for structure in search.best(8)}) == 8


def test_declared_choices_follow_the_users_limits(case):
    limits = {"fix": {"baseK": 48, "stepKa": 2}, "ranges": {"baseN": (64, 100)}}
    tried = searched(case, budget=30, **limits).scorer.costs
    assert {(tiling.baseK, tiling.stepKa, tiling.baseN) for tiling in tried} == {(48, 2, 64), (48, 2, 96)}


def test_new_settings_stay_out_of_the_json_at_their_defaults():
    assert set(Settings().model_dump()) == {"seed", "budget", "margin", "split_k", "top", "fix", "ranges"}
