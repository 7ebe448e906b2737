"""The times that a problem's arithmetic and its bytes impose, whatever the tiling."""

from dataclasses import dataclass
from typing import Literal

from tiling.arithmetic import round_up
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
    padded = sum(round_up(rows, 16) for rows in problem.group_sizes or [problem.m])
    padded *= problem.batch * round_up(problem.n, 16) * problem.k
    operands = problem.input_bytes
    cached = {"cold": 0, "model": problem.operands["A"].bytes, "warm": operands}[target.cache]
    from_memory = max(0, operands - min(cached, chip.l2_bytes))
    memory_us = from_memory / chip.memory_gb_per_s / 1e3
    rates = chip.sustained_rates
    streaming_rate = rates.memory if problem.format_b == "NZ" else rates.nd_to_nz
    return Roofline(
        compute_us=2e6 * padded / chip.peak_flops(problem.dtype),
        memory_us=max(memory_us, operands / chip.l2_gb_per_s / 1e3),
        streaming_us=max(from_memory / streaming_rate / 1e3, l2_read_us(operands, target)),
        launch_us=chip.constant("launch_us") + chip.constant("launch_per_core_us") * chip.cube_cores,
    )


def l2_read_us(read_bytes: int, target: Target) -> float:
    return read_bytes / target.chip.sustained_rates.l2 / 1e3
