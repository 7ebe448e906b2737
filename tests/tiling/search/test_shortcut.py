"""The search relies on the engine's shortcut to afford shapes that are far larger than L2."""

import pytest

from simulator import get_chip
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.search.scoring import Scorer, TuningCase
from tiling.search.settings import Settings
from tiling.search.structures import list_structures


@pytest.mark.parametrize(
    ("op", "sizes", "split_k"),
    [
        ("MatMulV2", (256, 151936, 5120), False),
        ("MatMulV3", (256, 151936, 5120), False),
        ("MatMulV3", (8192, 28672, 8192), True),
    ],
)
def test_it_covers_kernels_that_wait_on_memory_or_split_k(op, sizes, split_k):
    problem = Problem(**dict(zip("mnk", sizes, strict=True)), dtype="bf16", trans_b=True)
    case, tiling = TuningCase(get_op(op), problem, Target(get_chip("910B3"))), None
    if split_k:
        structures = list_structures(Scorer([case], Settings()))
        tallest = next(s for s in structures if s.knobs.get("singleCoreM") == problem.m)
        tallest.screen({})
        tiling = tallest.tiling
        assert case.op.splits_k(tiling)
    (full, all_instructions), (quick, instructions) = (case.clock(tiling, quick=q) for q in (False, True))
    assert instructions < 0.75 * all_instructions
    assert quick == pytest.approx(full, rel=0.02)
