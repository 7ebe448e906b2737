"""How a problem's operands lie in memory. The inner extent is the contiguous one."""

from typing import NamedTuple

from tiling.problem import Problem

#: The longest row that the copy into L1 can convert to NZ.
MAX_ROW = 65_535
#: Row lengths, in bytes, that this copy handles at full speed although they are short.
FAST_SHORT_ROWS = frozenset({32, 64, 96, 128, 160, 192, 224, 256, 384})


class Extents(NamedTuple):
    inner: int
    outer: int


def extents_a(problem: Problem) -> Extents:
    return Extents(problem.m, problem.k) if problem.trans_a else Extents(problem.k, problem.m)


def extents_b(problem: Problem) -> Extents:
    return Extents(problem.k, problem.n) if problem.trans_b else Extents(problem.n, problem.k)


def aligned(extent: int, problem: Problem) -> bool:
    """Whether that many elements are a multiple of 256 bytes."""
    return extent * problem.element_bytes % 256 == 0


def is_16_bit_nd(problem: Problem) -> bool:
    return problem.element_bytes == 2 and problem.format_b == "ND"
