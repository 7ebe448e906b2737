"""The times that a problem's arithmetic and its bytes impose, whatever the tiling."""

from dataclasses import dataclass
from typing import Literal

from tiling.arithmetic import round_up
from tiling.problem import Problem, Target

Limit = Literal["compute", "memory"]

#: How far above its least time a call may be and still be at that limit. No kernel fills and drains its pipes
#: for free: the vendor's large matmuls take 15% more than their arithmetic. Streaming a weight costs less.
_CLOSE: dict[Limit, float] = {"compute": 1.2, "memory": 1.1}


@dataclass(frozen=True)
class Roofline:
    """`compute_us` and `memory_us` come from the chip's peak rates, with no launch cost."""

    compute_us: float
    memory_us: float
    #: The time to read the operands at the rates that loads really sustain.
    streaming_us: float
    launch_us: float
    #: The same in the layout that streams fastest. No tiling, padding or layout reads them in less.
    least_read_us: float

    @property
    def time_us(self) -> float:
        return max(self.compute_us, self.memory_us)

    @property
    def limit(self) -> Limit:
        return "compute" if self.compute_us >= self.memory_us else "memory"

    def limit_reached_by(self, time_us: float) -> Limit | None:
        """What "at the memory limit" and "at the compute limit" mean, wherever they are said.

        Once the launch is paid, the time is close to the least that any tiling, padding or weight layout
        could take. So none of them can gain much. A tiny problem is at neither limit.
        """
        least: dict[Limit, float] = {"compute": self.compute_us, "memory": self.least_read_us}
        limit = max(least, key=least.__getitem__)
        is_close = time_us <= self.launch_us + _CLOSE[limit] * least[limit]
        return limit if is_close and least[limit] >= self.launch_us else None

    def limit_text(self, time_us: float) -> str | None:
        """The limit that a time is at, with the figure that shows it."""
        limit = self.limit_reached_by(time_us)
        if limit == "compute":
            return f"at the compute limit: the cubes need {min(1, self.compute_us / time_us):.0%} of the time"
        if limit == "memory":
            share = min(1, self.least_read_us / time_us)
            return f"at the memory limit: reading each operand once takes {share:.0%} of the time"
        return None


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
        least_read_us=max(from_memory / rates.memory / 1e3, l2_read_us(operands, target)),
        launch_us=chip.constant("launch_us") + chip.constant("launch_per_core_us") * chip.cube_cores,
    )


def l2_read_us(read_bytes: int, target: Target) -> float:
    return read_bytes / target.chip.sustained_rates.l2 / 1e3
