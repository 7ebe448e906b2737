"""What any strategy must do, on a space small enough to score in full."""

from itertools import product

import pytest
from optuna.samplers import RandomSampler

from tiling.ops.matmul_v3.op import MatMulV3
from tiling.registry.op_type import OpType
from tiling.search import Settings
from tiling.search.scoring import Case, Scorer
from tiling.search.strategy import Search

CHOICES = {
    "baseM": range(32, 257, 32),
    "baseN": range(32, 257, 32),
    "baseK": (32, 64),
    "l2IterateOrder": (0, 1),
}
STRATEGIES = {
    "default": Search.run,
    "another sampler": lambda search: search.run(RandomSampler(0)),
    "exhaustive": Search.exhaust,
}


class Declared(MatMulV3):
    """An op type that only lists its choices."""

    space = OpType.space

    def choices(self, problem, target):
        return CHOICES


@pytest.fixture
def case(shape):
    op, sized = Declared(), shape(608, 416, 1024)
    return Case(op, sized.problem, sized.target)


def searched(case, strategy, **settings):
    search = Search(Scorer([case], Settings(**settings)))
    strategy(search)
    return search


@pytest.fixture
def every_time(case):
    points = (dict(zip(CHOICES, values, strict=True)) for values in product(*CHOICES.values()))
    tilings = (case.op.complete(point, case.problem, case.target) for point in points)
    legal = (tiling for tiling in tilings if not case.op.check(tiling, case.problem, case.target))
    return {tiling: case.time_us(tiling, quick=True) for tiling in legal}


@pytest.mark.parametrize("strategy", STRATEGIES.values(), ids=STRATEGIES)
@pytest.mark.parametrize("budget", [1, 7, 40])
def test_legal_within_budget_and_repeatable(case, every_time, strategy, budget):
    first, second = (searched(case, strategy, budget=budget).scorer for _ in range(2))
    assert 0 < len(first.costs) <= budget
    assert first.costs.items() <= every_time.items()
    assert list(first.costs) == list(second.costs)
    assert first.progress[-1][1] == min(first.default_cost, *first.costs.values())


@pytest.mark.parametrize("strategy", STRATEGIES.values(), ids=STRATEGIES)
def test_enough_budget_finds_the_optimum(case, every_time, strategy):
    assert searched(case, strategy, budget=len(every_time)).best(1)[0].cost == min(every_time.values())


def test_the_seed_steers_the_search(case):
    first, second = (searched(case, Search.run, budget=60, seed=seed).scorer.costs for seed in (0, 1))
    assert list(first) != list(second)


def test_declared_choices_follow_the_users_limits(case):
    limits = {"fix": {"baseK": 48, "stepKa": 2}, "ranges": {"baseN": (64, 100)}}
    tried = searched(case, Search.run, budget=30, **limits).scorer.costs
    assert {(tiling.baseK, tiling.stepKa, tiling.baseN) for tiling in tried} == {(48, 2, 64), (48, 2, 96)}
