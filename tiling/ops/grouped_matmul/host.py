"""What CANN's host code makes of a call. It sees M and the number of groups, but never their sizes."""

from dataclasses import dataclass, replace

from tiling.arithmetic import ceil_div, round_up
from tiling.ops.grouped_matmul.tiling import EXPERT_PAIRS, RUNNING_TOTALS, Tiling
from tiling.problem import Problem, Target

_L1_BYTES = 524_032
_HALF_L1 = 262_144
_WIDEST_BLOCK = 1024
#: The share of cores that wide blocks must keep busy.
_BALANCE = 0.95


@dataclass(frozen=True)
class GroupedHostTiling:
    """The tiling that the kernel gets, under the vendor's names."""

    usedCoreNum: int
    baseM: int
    baseN: int
    baseK: int
    #: A block is baseM by singleN.
    singleN: int
    stepKa: int
    stepKb: int
    depthA1: int
    depthB1: int
    #: For each cube core. They dequantise.
    vectorCores: int = 0
    #: 1 if the kernel has this tiling compiled in.
    static: int = 0
    #: Not 0 if the kernel tiles again on the device, once it knows the rows.
    preTiling: int = 0
    #: 1 if another kernel runs, which ignores the tile.
    fixedAxis: int = 0


def group_count(problem: Problem) -> int:
    return problem.groups or 1


def host_tiling(tiling: Tiling, problem: Problem, target: Target) -> GroupedHostTiling:
    hint, fixed_axis = tiling.tokens_hint, _runs_fixed_axis(tiling, problem)
    host = _base(hint, problem, target)
    if problem.dtype != "int8":
        host = _for_short_k(host, problem)
        return _with_wide_blocks(host, hint, problem) if target.cann >= "9.1" else host
    if not fixed_axis:
        host = _for_few_rows(_for_one_expert(host, hint, problem, target.chip.cube_cores), problem, target)
    host = _with_wide_blocks(host, hint, problem)
    if fixed_axis:
        return replace(host, vectorCores=1, fixedAxis=1)
    host = replace(host, vectorCores=_vector_cores(tiling, problem))
    if group_count(problem) == 1 and hint == 0 and host.usedCoreNum == 24:
        return replace(host, preTiling=1)
    return replace(host, static=int(_is_compiled_in(host, problem)))


def _base(hint: int, problem: Problem, target: Target) -> GroupedHostTiling:
    """Choose the usual tile, the cores, and the longest panels that L1 can double-buffer."""
    m, groups, size = problem.m, group_count(problem), problem.element_bytes
    base_m, base_n = (256, 128) if _takes_tall_tile(hint, problem) else (128, 256)
    base_m, base_k = min(base_m, round_up(m, 16)), 128 // size
    cores = target.chip.cube_cores
    if target.cann >= "9.1":
        most_block_rows = m if m <= groups else groups + (m - groups) // base_m
        cores = min(cores, most_block_rows * ceil_div(problem.n, base_n))
    room = _L1_BYTES
    if problem.dtype == "int8":
        room -= 8 * base_n
    if problem.bias:
        room -= 4 * base_n
    room_a = _HALF_L1 if base_m > base_n else room - _HALF_L1
    step_a = room_a // (2 * base_m * base_k * size)
    step_b = (room - room_a) // (2 * base_n * base_k * size)
    if step_a > step_b:
        step_a -= step_a % step_b
    else:
        step_b -= step_b % step_a
    return GroupedHostTiling(cores, base_m, base_n, base_k, base_n, step_a, step_b, 2 * step_a, 2 * step_b)


def _takes_tall_tile(hint: int, problem: Problem) -> bool:
    if problem.dtype != "int8" or not 1 <= hint <= 256:
        return False
    return hint > 128 or (problem.output_type == "int32" and problem.n == 2048 and problem.k in (7168, 7680))


def _for_short_k(host: GroupedHostTiling, problem: Problem) -> GroupedHostTiling:
    plain = problem.format_b == "ND" and not problem.trans_b
    many_rows = problem.m > 2048 and problem.m >= 256 * group_count(problem)
    if not (plain and many_rows and problem.n == 2560 and 320 <= problem.k <= 384):
        return host
    step = ceil_div(problem.k, 64)
    return replace(host, singleN=1280, stepKa=step, stepKb=step // 2, depthA1=2 * step, depthB1=step // 2 * 2)


def _for_one_expert(host: GroupedHostTiling, hint: int, problem: Problem, cores: int) -> GroupedHostTiling:
    """As few cores as finish the one row of tiles in the same number of rounds."""
    tiles = ceil_div(problem.n, host.baseN)
    uneven = tiles < cores or (tiles < 3 * cores and tiles % cores <= cores // 2)
    if group_count(problem) == 1 and 1 <= hint <= 256 and uneven:
        return replace(host, usedCoreNum=ceil_div(tiles, ceil_div(tiles, cores)))
    return host


def _for_few_rows(host: GroupedHostTiling, problem: Problem, target: Target) -> GroupedHostTiling:
    """Wider blocks where groups are short, chosen to fill the last round of cores."""
    n, groups, cores = problem.n, group_count(problem), target.chip.cube_cores
    if problem.format_b != "NZ" or problem.output_type == "int32" or problem.m > 32 * groups:
        return host
    if groups * ceil_div(n, host.baseN) <= cores:
        return host
    if n >= 2048:
        return replace(host, singleN=_WIDEST_BLOCK)
    if problem.trans_b:
        return host

    def last_round(width: int) -> int:
        return groups * ceil_div(n, width) % cores

    best = host.singleN
    for width in range(_WIDEST_BLOCK, host.baseN, -host.baseN):
        if last_round(width) == 0:
            return replace(host, singleN=width)
        if last_round(width) > last_round(best) or (last_round(width) == last_round(best) and n % width == 0):
            best = width
    return replace(host, singleN=best)


def _with_wide_blocks(host: GroupedHostTiling, hint: int, problem: Problem) -> GroupedHostTiling:
    """The widest blocks that the expected rows spread evenly, with A kept in L1 if it fits."""
    if hint <= 0 or problem.format_b != "NZ" or problem.n < host.baseN:
        return host
    width = _balanced_width(host, group_count(problem) * ceil_div(hint, host.baseM), problem.n)
    if width == host.baseN:
        return host
    size, steps = problem.element_bytes, ceil_div(problem.k, host.baseK)
    room = _L1_BYTES - host.depthB1 * host.baseN * host.baseK * size - (2048 if problem.bias else 0)
    for height in (host.baseM, min(host.baseM, round_up(hint, 16) + 16)):
        if height * steps * host.baseK * size < room:
            return replace(host, singleN=width, baseM=height, stepKa=steps, depthA1=steps)
    return replace(host, singleN=width)


def _balanced_width(host: GroupedHostTiling, block_rows: int, n: int) -> int:
    cores = host.usedCoreNum
    if block_rows * ceil_div(n, host.baseN) > cores:
        for parts in range(1, cores + 1):
            width = ceil_div(n, parts)
            blocks = block_rows * ceil_div(n, width)
            if (width == n or width % host.baseN == 0) and blocks / round_up(blocks, cores) >= _BALANCE:
                return width
    return host.baseN


def _vector_cores(tiling: Tiling, problem: Problem) -> int:
    if problem.output_type == "int32":
        return 0
    busy = tiling.tokens_hint >= 128 and problem.scales_rows and not 1024 < problem.k < 2048
    return 2 if busy and tiling.group_list_type != EXPERT_PAIRS else 1


def _runs_fixed_axis(tiling: Tiling, problem: Problem) -> bool:
    types = problem.dtype, problem.output_type, problem.format_b
    return (
        types == ("int8", "fp16", "NZ")
        and problem.scales_rows
        and not (problem.trans_b or problem.bias)
        and (group_count(problem), problem.k, problem.n) in ((4, 2048, 7168), (4, 7168, 4096))
        and tiling.group_list_type == RUNNING_TOTALS
        and 128 <= tiling.tokens_hint <= 512
        and (tiling.workspace_hint == -1 or tiling.workspace_hint >= 4 * problem.m * problem.n)
    )


def _is_compiled_in(host: GroupedHostTiling, problem: Problem) -> bool:
    shape = host.baseM, host.baseN, host.stepKa, host.stepKb, host.depthA1, host.depthB1
    return shape == (128, 256, 4, 4, 8, 8) and host.vectorCores < 2 and problem.k <= 8192 and not problem.bias
