from itertools import islice

import pytest

from simulator import get_chip
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.search.transfer import refits

OP, TARGET = get_op("MatMulV3"), Target(get_chip("910B3"))
TUNED_FOR = Problem(m=4096, n=32, k=4096)
TILING = OP.complete({"tilingEnable": 0, "baseM": 208, "baseN": 32}, TUNED_FOR, TARGET)


def test_a_tiling_refits_to_its_own_problem_unchanged():
    assert next(refits(OP, TILING, TUNED_FOR, TUNED_FOR, TARGET)) == TILING


@pytest.mark.parametrize("sizes", [{"k": 8192}, {"m": 8000}, {"m": 3000, "k": 2048}])
def test_the_choices_stay_and_what_follows_from_the_sizes_changes(sizes):
    problem = TUNED_FOR.model_copy(update=sizes)
    found = list(islice(refits(OP, TILING, TUNED_FOR, problem, TARGET), 3))
    assert (found[0].baseM, found[0].singleCoreK) == (208, problem.k)
    assert not any(OP.check(refit, problem, TARGET) for refit in found)
