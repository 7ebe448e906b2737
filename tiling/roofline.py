"""The times that a problem's arithmetic and its bytes impose, whatever the tiling."""

from dataclasses import dataclass
from typing import Literal

from tiling.arithmetic import ceil_div, round_up
from tiling.problem import Problem, Target

Limit = Literal["compute", "memory"]

#: No kernel fills and drains its pipes for free.
_CLOSE = 1.2


@dataclass(frozen=True)
class Roofline:
    """`compute_us` and `memory_us` come from the chip's peak rates, with no launch cost."""

    compute_us: float
    memory_us: float
    #: The time to read the operands at the rates that loads really sustain.
    streaming_us: float
    launch_us: float

    @property
    def time_us(self) -> float:
        return max(self.compute_us, self.memory_us)

    @property
    def limit(self) -> Limit:
        return "compute" if self.compute_us >= self.memory_us else "memory"

    def limit_reached_by(self, time_us: float) -> Limit | None:
        """The limit that a time is close to, once the launch is paid. A tiny problem is at neither."""
        least_us = max(self.compute_us, self.streaming_us)
        if least_us < self.launch_us or time_us > self.launch_us + _CLOSE * least_us:
            return None
        return "compute" if self.compute_us >= self.streaming_us else "memory"


def roofline(problem: Problem, target: Target) -> Roofline:
    """Every cube core works on whole fractals, and each operand is read once. Output may stay in L2."""
    chip = target.chip
    padded = round_up(problem.m, 16) * round_up(problem.n, 16) * problem.k
    operands = (problem.m + problem.n) * problem.k * problem.element_bytes
    from_memory = operands if target.cache == "cold" else max(0, operands - chip.l2_bytes)
    memory_us = from_memory / chip.memory_gb_per_s / 1e3
    rates = chip.sustained_rates
    streaming_rate = rates.memory if problem.format_b == "NZ" else rates.nd_to_nz
    return Roofline(
        compute_us=2e6 * padded / chip.peak_flops(problem.dtype),
        memory_us=max(memory_us, operands / chip.l2_gb_per_s / 1e3),
        streaming_us=max(from_memory / streaming_rate / 1e3, _l2_us(operands, target)),
        launch_us=chip.constant("launch_us") + chip.constant("launch_per_core_us") * chip.cube_cores,
    )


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
    l2_us = _l2_us(rows_read * problem.k * size, target)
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
    operands = (problem.m + problem.n) * problem.k * problem.element_bytes
    l2_us = _l2_us(operands + 4 * cores * problem.m * problem.n, target)
    return chip.constant("launch_us") + max(
        roof.compute_us * chip.cube_cores * busiest_share, l2_us, roof.time_us
    )


def _l2_us(read_bytes: int, target: Target) -> float:
    return read_bytes / target.chip.sustained_rates.l2 / 1e3
