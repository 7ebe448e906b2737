"""The defaults that keep all of one operand in L1 (variants 10, 20, 1020 and 2020)."""

from dataclasses import replace

from simulator.chips import Chip
from tiling.arithmetic import ceil_div, round_down, round_up
from tiling.ops.matmul_v3.default.split_k import is_tiny
from tiling.ops.matmul_v3.default.tile import L0C_ELEMENTS, deepest_k
from tiling.ops.matmul_v3.operands import FAST_SHORT_ROWS, aligned, extents_a, extents_b, is_16_bit_nd
from tiling.ops.matmul_v3.prepass import prepass
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.ops.matmul_v3.variants import Variant
from tiling.problem import Problem

# The vendor's tiler is told 256 bytes less than L1 and UB hold.
_L1_BYTES = 524_032
_UB_BYTES = 196_352


def wants_reshaped_output(problem: Problem, chip: Chip) -> bool:
    n, k, size = problem.n, problem.k, problem.element_bytes
    line = 256 // size
    if n >= 256 or k > 256 or problem.m < 512 * chip.cube_cores:
        return False
    if n % line == 0 or line % n == 0 or max(n, k) < 32 // size:
        return False
    return size == 4 or (not problem.trans_a and (aligned(k, problem) or k < line))


def reshaped_output(start: Tiling, problem: Problem, chip: Chip) -> Tiling:
    size = problem.element_bytes
    columns = round_up(problem.n, 16)
    rows = max(16, round_down(min(L0C_ELEMENTS // columns, _UB_BYTES // 256 // size), 128))
    depth = max(16, deepest_k(rows, columns, size))
    steps = ceil_div(problem.k, depth)
    room_a = max(1, min(steps, (_L1_BYTES // size - steps * columns * depth) // (rows * depth)))
    nz_output = size == 4 and not problem.trans_a and problem.k % 8 == 0 and problem.n <= 192
    nz_output = nz_output and not prepass(problem, chip)[0]
    variant = Variant.B_FULL_LOAD_NZ_OUTPUT if nz_output else Variant.B_FULL_LOAD_PADDED_OUTPUT
    return replace(
        start,
        singleCoreM=rows, singleCoreN=columns, baseM=rows, baseN=columns, baseK=depth,
        stepKa=4 if room_a >= 8 else room_a, depthA1=min(room_a, 8), stepKb=steps, depthB1=steps,
        tilingEnable=int(variant),
    )  # fmt: skip


def wants_a_resident(problem: Problem, chip: Chip) -> bool:
    m, n, k = problem.m, problem.n, problem.k
    if problem.dtype != "fp32" or problem.layout != "NT" or (is_tiny(problem) and m >= 8):
        return False
    return m <= 16 < n <= 16 * chip.cube_cores and k % 128 == 0 and 4096 <= k <= 7552


def a_resident(start: Tiling, problem: Problem) -> Tiling:
    steps = ceil_div(problem.k, 256)
    return replace(
        start,
        singleCoreM=problem.m, singleCoreN=16, baseM=round_up(problem.m, 16), baseN=16, baseK=256,
        stepKa=steps, depthA1=steps, stepKb=1, depthB1=2, dbL0C=2,
        l2MTileBlock=1, l2NTileBlock=ceil_div(problem.n, 16), l2IterateOrder=1,
        tilingEnable=int(Variant.A_FULL_LOAD),
    )  # fmt: skip


def tries_b_resident(start: Tiling, problem: Problem, chip: Chip) -> bool:
    n, k, size = problem.n, problem.k, problem.element_bytes
    if k > 256 or problem.m <= 16 * max(k, n):
        return False
    # The vendor looks N up among the byte lengths, although it counts elements.
    fast_rows = n in FAST_SHORT_ROWS and (not problem.trans_b or k * size in FAST_SHORT_ROWS)
    a, b = extents_a(problem), extents_b(problem)
    padded_b = round_up(b.inner, 8) * round_up(b.outer, 16) * size + 4 * start.baseN * problem.bias
    sliver = size == 4 and a.outer >= 72_368 and 2 <= a.inner <= 8 and padded_b < _L1_BYTES // 2
    return sliver or (fast_rows and not prepass(problem, chip)[1])


def b_fits(start: Tiling, problem: Problem) -> bool:
    return _l1_need(b_resident(start, problem), 16, problem) <= _L1_BYTES


def b_resident(start: Tiling, problem: Problem) -> Tiling:
    columns = round_up(min(problem.n, start.baseN), 16 if problem.trans_b else 32 // problem.element_bytes)
    across, steps = ceil_div(problem.n, columns), ceil_div(problem.k, start.baseK)
    tiling = replace(
        start,
        baseN=columns,
        stepN=across,
        stepKa=steps,
        stepKb=steps,
        depthA1=2 * steps,
        depthB1=across * steps,
    )
    rows = start.baseM
    while rows > 16 and _l1_need(tiling, rows, problem) > _L1_BYTES:
        rows //= 2
    return _as_b_full_load(replace(tiling, baseM=rows, singleCoreM=2 * rows, singleCoreN=problem.n), problem)


def wants_b_halves_resident(problem: Problem) -> bool:
    if not is_16_bit_nd(problem) or problem.layout != "NT" or problem.bias:
        return False
    m = problem.m
    return problem.n == problem.k == 512 and 30_848 <= m <= 98_048 and 1 <= ceil_div(m, 128) % 12 <= 6


def b_halves_resident(start: Tiling, problem: Problem) -> Tiling:
    steps = ceil_div(problem.k, start.baseK)
    tiling = replace(
        start,
        singleCoreM=round_up(ceil_div(problem.m, 12), 128), singleCoreN=256, baseM=128, baseN=256,
        stepKa=steps, stepKb=steps, depthA1=2 * steps, depthB1=steps,
    )  # fmt: skip
    return _as_b_full_load(tiling, problem)


def _l1_need(tiling: Tiling, rows: int, problem: Problem) -> int:
    panels = tiling.baseK * (tiling.depthA1 * rows + tiling.depthB1 * tiling.baseN)
    return problem.element_bytes * (panels + tiling.baseN * problem.bias)


def _as_b_full_load(tiling: Tiling, problem: Problem) -> Tiling:
    return replace(
        tiling,
        dbL0C=2 if 2 * tiling.baseM * tiling.baseN <= L0C_ELEMENTS else 1,
        l2MTileBlock=ceil_div(problem.m, tiling.singleCoreM),
        l2NTileBlock=1,
        l2IterateOrder=1,
        tilingEnable=int(Variant.B_FULL_LOAD),
    )
