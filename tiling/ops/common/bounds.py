"""Times that a kind of kernel cannot beat, which let a search pass over tilings unsimulated."""

from tiling.arithmetic import ceil_div, round_up
from tiling.problem import Problem, Target
from tiling.roofline import l2_read_us, roofline


def least_tiled_us(
    problem: Problem, target: Target, tile_m: int, tile_n: int, cores: int | None = None
) -> float:
    """A simulated time that no kernel beats if it reads both operands for each tile of the output."""
    chip, size = target.chip, problem.element_bytes
    cores = cores or chip.cube_cores
    tile_m, tile_n = min(tile_m, problem.m), min(tile_n, problem.n)
    whole_tiles = (problem.m // tile_m) * (problem.n // tile_n)
    tile_us = 2e6 * round_up(tile_m, 16) * round_up(tile_n, 16) * problem.k / chip.peak_flops(problem.dtype)
    busiest_us = ceil_div(whole_tiles, cores) * tile_us * chip.cube_cores
    rows_read = problem.m * ceil_div(problem.n, tile_n) + problem.n * ceil_div(problem.m, tile_m)
    l2_us = l2_read_us(rows_read * problem.k * size, target)
    return chip.constant("launch_us") + max(busiest_us, l2_us, roofline(problem, target).time_us)


def least_loading_us(problem: Problem, target: Target, tile_m: int, tile_n: int) -> float:
    """The same, from the bus requests that it takes to load the operands as they are stored."""
    chip, size = target.chip, problem.element_bytes

    def requests(side: int, rows_across: bool) -> float:
        """For each value of K. A request moves 512 bytes, 256, or up to 128."""
        lines, rest = divmod(side * size, 512)
        return lines + rest // 256 + ceil_div(rest % 256, 128) if rows_across else side * size / 512

    tile_m, tile_n = min(tile_m, problem.m), min(tile_n, problem.n)
    for_a = requests(tile_m, problem.trans_a and tile_m < problem.m)
    for_b = requests(tile_n, not problem.trans_b and problem.format_b == "ND" and tile_n < problem.n)
    down, across = problem.m // tile_m, problem.n // tile_n
    total = for_a * down * ceil_div(problem.n, tile_n) + for_b * across * ceil_div(problem.m, tile_m)
    busiest = max(total / chip.cube_cores, ceil_div(down * across, chip.cube_cores) * (for_a + for_b))
    return chip.constant("launch_us") + busiest * problem.k * chip.constant("request_cycles") / chip.clock_mhz


def least_split_us(problem: Problem, target: Target, slice_k: int, cores: int) -> float:
    """The same, for a kernel that shares slices of K among cores and then reads every core's float32 sums."""
    chip, roof = target.chip, roofline(problem, target)
    busiest_share = ceil_div(problem.k // slice_k, cores) * slice_k / problem.k
    operands = problem.input_bytes
    l2_us = l2_read_us(operands + 4 * cores * problem.m * problem.n, target)
    return chip.constant("launch_us") + max(
        roof.compute_us * chip.cube_cores * busiest_share, l2_us, roof.time_us
    )
