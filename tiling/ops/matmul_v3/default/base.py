"""The default of the base kernel, from which every other variant starts."""

from dataclasses import replace

from simulator.chips import Chip
from tiling.arithmetic import ceil_div, round_down, round_up
from tiling.ops.matmul_v3.default import decode
from tiling.ops.matmul_v3.default.l2_tiles import l2_blocks
from tiling.ops.matmul_v3.default.tile import L0C_ELEMENTS, Tile, base_tile
from tiling.ops.matmul_v3.prepass import prepass
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.ops.matmul_v3.variants import Variant
from tiling.problem import Problem

L1_BYTES = 524_288
#: The bias table holds this many float32 values.
MAX_BIAS_COLUMNS = 256


def first_tiling(problem: Problem, chip: Chip) -> Tiling:
    """Base tile and L1 steps, with no L2 tiles yet."""
    rows, columns, depth = tile = base_tile(problem, chip.cube_cores)
    step_a, step_b = l1_steps(tile, problem)
    tiling = Tiling(
        usedCoreNum=chip.cube_cores,
        singleCoreM=rows, singleCoreN=columns, singleCoreK=problem.k,
        baseM=rows, baseN=columns, baseK=depth,
        depthA1=2 * step_a, depthB1=2 * step_b,
        stepM=1, stepN=1, iterateOrder=0, stepKa=step_a, stepKb=step_b,
        dbL0A=2, dbL0B=2, dbL0C=1,
        l2MTileCnt=1, l2NTileCnt=1, l2MTileBlock=0, l2NTileBlock=0, l2IterateOrder=0,
        tilingEnable=0,
    )  # fmt: skip
    if decode.applies(problem, chip):
        tiling = decode.retile(tiling, problem, chip.cube_cores)
    rows = _evened_rows(tiling, problem, chip.cube_cores)
    return replace(tiling, baseM=rows, singleCoreM=rows, singleCoreN=tiling.baseN)


def l1_steps(tile: Tile, problem: Problem) -> tuple[int, int]:
    """(stepKa, stepKb): each operand gets half of L1, as two buffers."""
    rows, columns, depth = tile
    row_bytes = depth * problem.element_bytes
    room_a, room_b = L1_BYTES // 2 // (rows * row_bytes), L1_BYTES // 2 // (columns * row_bytes)
    if problem.bias and row_bytes * (room_a * rows + room_b * columns) > L1_BYTES - 4 * MAX_BIAS_COLUMNS:
        room_a, room_b = (room_a // 2, room_b) if rows <= columns else (room_a, room_b // 2)

    def whole_lines(step: int) -> int:
        line = 512 if step * row_bytes > 512 else 256
        if step * depth < problem.k and step * row_bytes > 256 and line % row_bytes == 0:
            return round_down(step, line // row_bytes)
        return max(1, step)

    step_a, step_b = whole_lines(room_a // 2), whole_lines(room_b // 2)
    shorter = min(step_a, step_b)
    return round_down(step_a, shorter), round_down(step_b, shorter)


def with_l2_tiles(tiling: Tiling, problem: Problem, chip: Chip) -> tuple[Tiling, bool]:
    """The tiling with its L2 fields set, and whether the search for them failed."""
    down, across, failed = l2_blocks(tiling.baseM, tiling.baseN, problem, chip)
    tiling = replace(
        tiling,
        l2MTileCnt=ceil_div(problem.m, down * tiling.baseM),
        l2NTileCnt=ceil_div(problem.n, across * tiling.baseN),
        l2MTileBlock=down,
        l2NTileBlock=across,
    )
    return tiling, failed


def finish(tiling: Tiling, problem: Problem, chip: Chip) -> Tiling:
    """The last adjustments, made once no other variant has taken the problem."""
    tiling = cap_for_bias(tiling, problem)
    if not prefers_short_steps((tiling.baseM, tiling.baseN, tiling.baseK), problem, chip):
        return tiling
    if tiling.stepKa == 8:
        tiling = replace(tiling, stepKa=4, depthA1=tiling.depthA1 // 2)
    if tiling.stepKb == 8:
        tiling = replace(tiling, stepKb=4, depthB1=tiling.depthB1 // 2)
    return tiling


def cap_for_bias(tiling: Tiling, problem: Problem) -> Tiling:
    if not problem.bias or tiling.baseN <= MAX_BIAS_COLUMNS:
        return tiling
    block = MAX_BIAS_COLUMNS if tiling.tilingEnable == Variant.BASE else tiling.singleCoreN
    return replace(tiling, baseN=MAX_BIAS_COLUMNS, singleCoreN=block)


def prefers_short_steps(tile: Tile, problem: Problem, chip: Chip) -> bool:
    """Whether a K step of 8 becomes 4."""
    m, n, k = problem.m, problem.n, problem.k
    if (
        chip.cube_cores != 24
        or problem.element_bytes != 2
        or (tile[0] * tile[1], tile[2]) != (L0C_ELEMENTS, 64)
    ):
        return False
    if m * n <= 786_432 or m % 16384 == 0 or n % 16384 == 0 or any(prepass(problem, chip)):
        return False
    moderate = range(1280, 5121)
    return (
        (m % 256 == n % 256 == k % 256 == 0 and min(m, n) >= 768 and k.bit_count() > 1)
        or (10_368 <= m <= 18_000 and n in moderate and k in moderate)
        or (13_788 <= k <= 19_304 and m in moderate and n in moderate)
        or (320_000 <= m <= 380_000 and 960 <= n <= 3500 and 1280 <= k <= 3328)
    )


def _evened_rows(tiling: Tiling, problem: Problem, cores: int) -> int:
    """A lower baseM that spreads few blocks more evenly over 24 cores."""
    m, rows = problem.m, tiling.baseM
    largest_tile = rows * tiling.baseN == L0C_ELEMENTS and tiling.baseK * problem.element_bytes == 128
    if cores != 24 or problem.trans_a or not largest_tile:
        return rows
    down, across = ceil_div(m, rows), ceil_div(problem.n, tiling.baseN)
    if down * across < 4 * cores:
        return round_up(ceil_div(m, round_up(down * across, cores) // across), 16)
    return round_up(ceil_div(m, down), 16) if 128 < m <= 672 else rows
