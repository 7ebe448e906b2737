"""The defaults that cut K into slices, within a core (2, 5, 6) or across cores (3, 2003)."""

from dataclasses import replace
from typing import NamedTuple

from simulator.chips import Chip
from tiling.arithmetic import ceil_div, round_up
from tiling.ops.matmul_v3.operands import MAX_ROW, aligned, extents_a, extents_b, is_16_bit_nd
from tiling.ops.matmul_v3.prepass import prepass
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.ops.matmul_v3.variants import Variant
from tiling.problem import Problem

_LONG_K = 27_392


class Pattern(NamedTuple):
    """How L1 is shared. The names give the resident operand's axes and its steps along them."""

    depthA1: int
    depthB1: int
    stepM: int
    stepN: int
    stepKa: int
    stepKb: int
    iterateOrder: int


MK33 = Pattern(9, 6, 3, 1, 3, 3, 1)
NK33 = Pattern(6, 9, 1, 3, 3, 3, 0)
MK24 = Pattern(8, 8, 2, 1, 4, 4, 1)
MK14 = Pattern(8, 8, 1, 1, 4, 4, 1)


def is_tiny(problem: Problem) -> bool:
    return problem.dtype == "fp32" and max(problem.m, problem.n) <= 64 and problem.k >= 6144


def tries_single_core(problem: Problem, chip: Chip, l2_search_failed: bool) -> bool:
    m, n, k, cores = problem.m, problem.n, problem.k, chip.cube_cores
    if k >= _LONG_K or _is_band(problem, chip):
        return True
    if l2_search_failed and min(m, k) >= 384 and n >= 1024 and m * k >= 737_280 and m * n >= 393_216 * cores:
        return True
    if problem.layout == "TN":
        conflicts = (m % 8192 == 0 and n >= 6144) or (n % 8192 == 0 and m >= 6144)
        return conflicts and aligned(n, problem) and k >= 11_000
    if problem.layout != "NT" or not is_16_bit_nd(problem) or cores != 24 or prepass(problem, chip)[1]:
        return False
    return k % 16_384 == 0 and min(m, n) >= 1280 and max(m, n) <= 8192


def single_core(start: Tiling, problem: Problem, chip: Chip) -> tuple[Tiling, bool]:
    """The tiling, and whether it uses the cores well enough for the vendor to keep it."""
    m, n, cores = problem.m, problem.n, chip.cube_cores
    if problem.bias:
        pattern = MK33
    elif min(m, n) < 384:
        pattern = MK14
    else:
        pattern = MK24 if ceil_div(m, 384) * ceil_div(n, 3072) < cores else MK33
    rows, columns, used = _block(start, pattern, problem, cores)
    band = _is_band(problem, chip)
    wide, tall = band and m == 384, band and n == 384
    thin = problem.dtype == "fp32" and problem.layout == "NT" and n <= 64 and m >= 1920
    thin = thin and _LONG_K <= problem.k < MAX_ROW
    if wide or (256 < rows <= 384 and (problem.element_bytes == 2 or aligned(n, problem))):
        pattern, used = MK33, cores
    elif tall:
        pattern, used = NK33, cores
    if (thin or tall) and not any(prepass(problem, chip)):
        variant = Variant.SPLIT_K_N_OUTERMOST
    else:
        pipelined = not wide and _can_pipeline(problem, chip)
        variant = Variant.SPLIT_K_PIPELINED if pipelined else Variant.SINGLE_CORE_SPLIT_K
    tiling = _with_pattern(start, pattern, variant, problem)
    tiling = replace(
        tiling, usedCoreNum=used, singleCoreM=rows, singleCoreN=columns, l2IterateOrder=int(tall)
    )
    return tiling, band or thin or _fills_cores(rows, columns, problem, cores)


def wants_deterministic(problem: Problem, chip: Chip) -> bool:
    m, n, k, cores = problem.m, problem.n, problem.k, chip.cube_cores
    tiles = ceil_div(m, 128) * ceil_div(n, 128)
    if is_tiny(problem) or (k >= 384 * cores and tiles < cores // 2 and problem.layout != "NT"):
        return True
    if problem.layout == "TN" and 1000 <= k <= 4608 and max(m, n) <= 256:
        return True
    rows_aligned = aligned(extents_a(problem).inner, problem) and aligned(extents_b(problem).inner, problem)
    ragged = min(m, n) > 384 and not aligned(n, problem) and (problem.element_bytes == 2 or rows_aligned)
    return k >= _LONG_K and not (ragged and tiles / round_up(tiles, cores) > 0.8)


def deterministic(start: Tiling, problem: Problem, chip: Chip, pattern: Pattern | None = None) -> Tiling:
    m, n, k = problem.m, problem.n, problem.k
    pattern = pattern or (NK33 if _keeps_b_resident(problem) else MK33)
    nz_sums = min(m, n) > 128 and n % 16 != 0
    variant = Variant.DETERMINISTIC_SPLIT_K_NZ if nz_sums else Variant.DETERMINISTIC_SPLIT_K
    tiling = _with_pattern(start, pattern, variant, problem)
    resident, streamed = (min(m, 384), n) if pattern == MK33 else (min(n, 384), m)
    # A core's slices of both operands, and its partial sums, get their share of 70% of L2.
    limit = max(1, (7 * chip.l2_bytes // 10 // chip.cube_cores - 768 * resident) // (768 + 4 * resident))
    if streamed > limit:
        streamed = round_up(ceil_div(streamed, ceil_div(streamed, round_up(limit, 128))), 128)
    rows, columns = (384, streamed) if pattern == MK33 else (streamed, 384)
    used = ceil_div(k, tiling.singleCoreK)
    if is_tiny(problem):
        used = 8 + (k - 6144) // 1024 + ceil_div(m, 16) + ceil_div(n, 16)
    return replace(tiling, usedCoreNum=min(chip.cube_cores, used), singleCoreM=rows, singleCoreN=columns)


def _with_pattern(start: Tiling, pattern: Pattern, variant: Variant, problem: Problem) -> Tiling:
    depth = 256 // problem.element_bytes
    return replace(
        start,
        baseM=128, baseN=128, baseK=depth, singleCoreK=pattern.stepKa * depth, dbL0C=2,
        tilingEnable=int(variant), **pattern._asdict(),
    )  # fmt: skip


def _is_band(problem: Problem, chip: Chip) -> bool:
    """An output 384 wide or high, and very long, at K = 1536."""
    short, long = sorted((problem.m, problem.n))
    fits = 4 * short * long <= 0.65 * chip.l2_bytes
    return problem.k == 1536 and short == 384 and long >= 49_152 and long % 128 == 0 and fits


def _block(start: Tiling, pattern: Pattern, problem: Problem, cores: int) -> tuple[int, int, int]:
    """(singleCoreM, singleCoreN, usedCoreNum), from a grid of blocks that matches the core count."""
    m, n, size = problem.m, problem.n, problem.element_bytes

    def cut(across: int) -> tuple[int, int, int]:
        rows = round_up(ceil_div(m, max(1, cores // across)), (256 if problem.trans_a else 32) // size)
        columns = round_up(ceil_div(n, across), 256 // size)
        return min(rows, m), columns, ceil_div(m, rows) * ceil_div(n, columns)

    block = start.singleCoreM, start.singleCoreN, cores
    down, across = ceil_div(m, 128 * pattern.stepM), _snap(ceil_div(n, 3072), cores)
    if down * across >= cores:
        down = max(1, cores // across)
        rows, columns, count = cut(across)
        block = rows, columns, min(cores, count)
        if count >= cores:
            return block
    across, best, columns = max(1, cores // down), 0, n
    while across <= cores and best < cores and columns >= 1024:
        across = _snap(across, cores)
        rows, columns, count = cut(across)
        if count > best:
            best, block = count, (rows, min(columns, n), count)
        across += 1
    return block


def _snap(count: int, cores: int) -> int:
    """Round up to a divisor of the core count or, above that count, to its nearest multiple."""
    if count <= cores:
        return next(divisor for divisor in range(count, cores + 1) if cores % divisor == 0)
    return (count + (cores - 1) // 2) // cores * cores


def _fills_cores(rows: int, columns: int, problem: Problem, cores: int) -> bool:
    fill = problem.m * problem.n / (rows * columns * cores)
    if aligned(problem.n, problem) and 896 <= problem.n <= 2048:
        return columns > 640 and fill >= 0.85
    return columns >= 512 and fill >= 0.7


def _can_pipeline(problem: Problem, chip: Chip) -> bool:
    if problem.element_bytes != 2 or problem.bias or problem.n % 128:
        return False
    a, b = extents_a(problem), extents_b(problem)
    if any(prepass(problem, chip)):
        return max(a.outer, b.outer) <= MAX_ROW
    return problem.format_b == "ND" and max(a.inner, b.inner) <= MAX_ROW


def _keeps_b_resident(problem: Problem) -> bool:
    m, n = problem.m, problem.n
    row_bytes = n * problem.element_bytes
    if m <= n or m < 128 or row_bytes % 32 or (n == 16 and m >= 2048):
        return False
    return aligned(m, problem) or (not aligned(n, problem) and row_bytes > 256)
