"""Rules of the variants that hold an operand in L1 themselves (10, 12, 20, 1020 and 2020)."""

from collections.abc import Iterator

from simulator.chips import Chip
from tiling.arithmetic import ceil_div, round_up
from tiling.ops.matmul_v3.prepass import prepass
from tiling.ops.matmul_v3.rules.blocks import (
    Found,
    at_most,
    block_counts,
    blocks_per_l2_tile,
    equal,
    l2_tiles,
    multiple,
    one_tile_per_block,
    whole_fractals,
    whole_k,
)
from tiling.ops.matmul_v3.rules.common import overflow
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.ops.matmul_v3.variants import Variant, decode
from tiling.problem import Problem
from tiling.registry.op_type import Violation


def a_resident(t: Tiling, problem: Problem, chip: Chip) -> Iterator[Violation]:
    yield from equal("one-l2-tile", "l2MTileCnt", t.l2MTileCnt, "", 1)
    yield from equal("one-l2-tile", "l2NTileCnt", t.l2NTileCnt, "", 1)
    yield from equal("resident", "singleCoreM", t.singleCoreM, "M", problem.m)
    yield from at_most("resident", "K", problem.k, "stepKa x baseK", t.stepKa * t.baseK)
    yield from one_tile_per_block(t)
    yield from whole_k(t, problem)
    yield from whole_fractals(t, problem, (False, False))
    yield from _moving_order(t, problem)
    yield from _fits_l1(round_up(problem.m, 16), t.depthB1 * t.baseN, t, problem, chip)


def b_resident(t: Tiling, problem: Problem, chip: Chip) -> Iterator[Violation]:
    yield from at_most("resident", "K", problem.k, "stepKb x baseK", t.stepKb * t.baseK)
    yield from whole_k(t, problem)
    yield from l2_tiles(t, problem)
    yield from whole_fractals(t, problem, prepass(problem, chip))
    yield from _moving_order(t, problem)
    slab = round_up(min(t.singleCoreN, problem.n), 16 if problem.trans_b else 32 // problem.element_bytes)
    yield from _fits_l1(slab, t.depthA1 * round_up(t.baseM, 16), t, problem, chip)


def reshaped_output(t: Tiling, problem: Problem, chip: Chip) -> Iterator[Violation]:
    yield from at_most("resident", "N", problem.n, "singleCoreN", t.singleCoreN)
    yield from at_most("resident", "K", problem.k, "stepKb x baseK", t.stepKb * t.baseK)
    yield from one_tile_per_block(t)
    yield from whole_k(t, problem)
    yield from l2_tiles(t, problem)
    yield from whole_fractals(t, problem, prepass(problem, chip))
    size = problem.element_bytes
    padded = decode(t.tilingEnable) is Variant.B_FULL_LOAD_PADDED_OUTPUT
    half_block = ceil_div(t.singleCoreM, 2) * round_up(problem.n, 512 // size if padded else 16) * size
    if half_block > chip.ub_bytes // 2:
        yield overflow("half of UB", half_block, chip.ub_bytes // 2)


def a_strip_resident(t: Tiling, problem: Problem, chip: Chip) -> Iterator[Violation]:
    yield from at_most("resident", "M", problem.m, "baseM", t.baseM)
    yield from equal("resident", "stepM", t.stepM, "", 1)
    yield from multiple("strip", "N", problem.n, 128)
    yield from multiple("strip", "K", problem.k, 128)
    yield from multiple("strip", "baseK", t.baseK, 32)
    yield from at_most("strip", "stepKb", t.stepKb, "stepKa", t.stepKa)
    yield from at_most("strip", "stepKa x baseK", t.stepKa * t.baseK, "K", problem.k)
    yield from equal("pattern", "depthA1", t.depthA1, "stepKa", t.stepKa)
    yield from equal("pattern", "depthB1", t.depthB1, "2 x stepN x stepKb", 2 * t.stepN * t.stepKb)
    tiles = ceil_div(problem.n, t.baseN)
    yield from at_most("idle-cores", "usedCoreNum", t.usedCoreNum, "the number of column tiles", tiles)


def _fits_l1(resident_extent: int, streamed_rows: int, t: Tiling, problem: Problem, chip: Chip) -> Found:
    elements = resident_extent * round_up(problem.k, 16) + streamed_rows * t.baseK
    needed = elements * problem.element_bytes + 4 * t.baseN * problem.bias
    return (
        (overflow("L1 with the resident operand", needed, chip.l1_bytes),) if needed > chip.l1_bytes else ()
    )


def _moving_order(t: Tiling, problem: Problem) -> Found:
    """In the staggered order these kernels never advance to a core's second block."""
    if t.l2IterateOrder:
        return at_most("l2-order", "l2IterateOrder", t.l2IterateOrder, "", 2)
    (down, across), (rows, columns) = block_counts(t, problem), blocks_per_l2_tile(t, problem)
    last = down - (t.l2MTileCnt - 1) * rows, across - (t.l2NTileCnt - 1) * columns
    blocks = max(min(rows, down), last[0]) * max(min(columns, across), last[1])
    message = f"l2IterateOrder must be 1 or 2, since {blocks:,} blocks go to {t.usedCoreNum} cores; is 0"
    return (Violation("l2-order", message),) if blocks > t.usedCoreNum else ()
