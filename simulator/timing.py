"""What one simulation reports."""

from dataclasses import dataclass
from typing import Literal

#: What L2 holds at the start. `cold`: none of the operands. `warm`: what a benchmark loop leaves of them.
#: `model`: the activations, which the kernel before has just written, but not the weights.
CacheState = Literal["cold", "warm", "model"]


@dataclass(frozen=True)
class Timing:
    """Simulated figures of one launch. Nothing here is measured."""

    time_us: float
    #: The part of `time_us` before the cores start.
    launch_us: float
    #: When each launched cube core finished, from its start.
    core_times_us: tuple[float, ...]
    #: Cube cores that issued at least one MMAD.
    working_cores: int
    #: Busy share of the mean core's time, under the profiler's names (`aic_mac_ratio`, `aiv_vec_ratio`, ...).
    ratios: dict[str, float]
    #: Bytes that cores read from and wrote to global memory, through L2.
    read_bytes: int
    written_bytes: int
    #: Bytes that crossed between L2 and device memory.
    memory_bytes: int
    l2_hit_rate: float
    #: Multiply-accumulates issued, with padding to whole fractals.
    issued_macs: int
    #: Bytes reserved per core in each on-chip memory (`L1`, `L0A`, `L0B`, `L0C`, `BT`, `FB`, `UB`).
    buffer_bytes: dict[str, int]
    instructions: int


@dataclass(frozen=True)
class StageTime:
    """Simulated figures of one stage on one kind of core. They include the stages inside it."""

    module: str
    function: str
    #: cube or vector.
    kind: str
    #: The cores that ran it, and their calls in all.
    cores: int
    calls: int
    #: By pipe, on the mean one of those cores. Pipes overlap, so stages do not add up to the kernel's time.
    busy_us: dict[str, float]
