"""The default that keeps a strip of A in L1 while B streams past (variant 12)."""

from dataclasses import replace
from fractions import Fraction

from simulator.chips import Chip
from tiling.arithmetic import ceil_div, round_down, round_up
from tiling.ops.matmul_v3.default.base import L1_BYTES
from tiling.ops.matmul_v3.default.tile import L0C_ELEMENTS, Tile, deepest_k
from tiling.ops.matmul_v3.operands import is_16_bit_nd
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.ops.matmul_v3.variants import Variant
from tiling.problem import Problem


def wanted(problem: Problem) -> bool:
    n, k = problem.n, problem.k
    if not is_16_bit_nd(problem) or problem.trans_a or problem.m > 256 or n % 128 or k % 128:
        return False
    return (9216 <= k <= 20_480 and 6144 <= n < 65_536) or (6144 <= k < 65_536 and 6144 <= n < 16_384)


def a_strip_resident(start: Tiling, problem: Problem, chip: Chip) -> Tiling:
    rows, columns, depth = tile = _tile(problem, chip.cube_cores)
    step_a, step_b = strip_steps(tile, problem)
    cores, width, _ = share_columns(columns, problem.n, chip.cube_cores)
    return replace(
        start,
        usedCoreNum=cores, singleCoreM=problem.m, singleCoreN=width, baseM=rows, baseN=columns, baseK=depth,
        stepM=1, stepN=1, stepKa=step_a, stepKb=step_b, depthA1=step_a, depthB1=2 * step_b, dbL0C=1,
        tilingEnable=int(Variant.A_STRIP_RESIDENT),
    )  # fmt: skip


def share_columns(columns: int, n: int, cores: int) -> tuple[int, int, int]:
    """Cores used, the most columns on one core, and how many cores get a tile more than the rest."""
    tiles = ceil_div(n, columns)
    used = min(tiles, cores)
    return used, columns * ceil_div(tiles, used), tiles % used


def strip_steps(tile: Tile, problem: Problem) -> tuple[int, int]:
    """Choose (stepKa, stepKb). Prefer whole lines of B, then fewer strips, then a longer panel of B."""
    rows, columns, depth = tile
    room = L1_BYTES - 8 * columns * problem.bias
    offers = []
    for step_b in range(1, room // (4 * columns * depth) + 1):
        longest = min((room - 4 * columns * depth * step_b) // (2 * rows * depth), problem.k // depth)
        if longest >= step_b:
            offers.append((round_down(longest, step_b), step_b))
    return max(
        offers,
        key=lambda s: (_line_score(s[1] * depth, problem), -ceil_div(problem.k, s[0] * depth), s[1]),
        default=(1, 1),
    )


def _line_score(panel_length: int, problem: Problem) -> int:
    return (panel_length % 256 == 0) + (panel_length % 128 == 0) if problem.trans_b else 0


def _tile(problem: Problem, cores: int) -> Tile:
    rows = round_up(min(problem.m, 256), 16)
    widths = (128,) if problem.trans_b and problem.k > problem.n else (512, 384, 256, 128)
    tiles = [
        (rows, columns, depth)
        for columns in widths
        if rows * columns <= L0C_ELEMENTS
        for depth in range(round_down(min(256, deepest_k(rows, columns, 2)), 32), 0, -32)
    ]

    def balanced(tile: Tile) -> bool:
        used, _, busier = share_columns(tile[1], problem.n, cores)
        return not 0 < 2 * busier < used

    return max(filter(balanced, tiles), key=lambda tile: _rank(tile, problem, cores), default=tiles[0])


def _rank(tile: Tile, problem: Problem, cores: int) -> tuple[int | Fraction, ...]:
    _, columns, depth = tile
    used, width, busier = share_columns(columns, problem.n, cores)
    if problem.trans_b:
        balance = 0, used, _line_score(strip_steps(tile, problem)[1] * depth, problem)
    else:
        balance = busier == 0, used, -busier
    mmads = Fraction(
        ceil_div(width, columns) * ceil_div(problem.k, depth), ceil_div(width, 256) * ceil_div(problem.k, 128)
    )
    return *balance, mmads <= 1, -abs(mmads - 1), columns, depth
