"""Whether vector cores rewrite an operand as NZ before the matmul starts. A tiling has no say in it."""

from functools import lru_cache

from simulator.chips import Chip
from tiling.ops.matmul_v3.operands import (
    FAST_SHORT_ROWS,
    MAX_ROW,
    Extents,
    extents_a,
    extents_b,
    is_16_bit_nd,
)
from tiling.ops.matmul_v3.variants import DETERMINISTIC_SPLITS, RESHAPED_OUTPUTS, Variant
from tiling.problem import Problem


@lru_cache(maxsize=1024)
def prepass(problem: Problem, chip: Chip, variant: Variant | None = None) -> tuple[bool, bool]:
    """Whether the vector cores first rewrite A, and B, as NZ.

    Pass `variant` only for a default tiling. Some variants then skip the pre-pass, which never happens for a
    bank's record.
    """
    size, a, b = problem.element_bytes, extents_a(problem), extents_b(problem)
    for_a = _slow_rows(a, size)
    for_b = problem.format_b == "ND" and (_slow_rows(b, size) or _address_conflict(problem, chip.cube_cores))
    if variant in RESHAPED_OUTPUTS:
        return for_a and size == 4, False
    if variant in DETERMINISTIC_SPLITS:
        long_enough = range(384 // size, MAX_ROW + 1)
        return for_a and a.inner not in long_enough, for_b and b.inner not in long_enough
    return for_a, for_b


def _slow_rows(operand: Extents, size: int) -> bool:
    inner, outer = operand
    row = inner * size
    if row in FAST_SHORT_ROWS:
        return False
    ragged = row % 256 != 0
    if (ragged or inner > MAX_ROW) and (size == 2 or inner >= MAX_ROW):
        return True
    narrow = row <= 192 or (row <= 384 and inner % 2 == 0) or (row <= 512 and inner % 4 == 0)
    return ragged and narrow and inner > 1 and outer > 8192


def _address_conflict(problem: Problem, cores: int) -> bool:
    """Rows of B lie a multiple of 32 KiB apart, and it is read often enough to repay a copy."""
    m, n, k = problem.m, problem.n, problem.k
    if not is_16_bit_nd(problem):
        return False
    if not problem.trans_b:
        return n % 16384 == 0 and k >= 6656 and (m > 4096 or (m == 4096 and cores >= 24))
    return not problem.trans_a and cores >= 24 and k == 16384 and 4096 <= m <= 4480 and n >= 7168
