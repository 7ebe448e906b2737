"""The models of `simulate --json` and the API."""

from typing import Any

from pydantic import BaseModel

from simulator.timing import CacheState
from tiling.problem import CannRelease, Problem
from tiling.registry.calls import Basis, Reach
from tiling.roofline import Limit
from tiling.simulate.explain import Explanation
from tiling.simulate.inspection import Inspection
from tiling.workloads.workload import Skipped


class Difference(BaseModel):
    """A result beside that of another tiling of the same problem."""

    #: The other tiling, and its simulated time.
    tiling: dict[str, Any]
    time_us: float
    #: The other's time over this one's.
    speedup: float
    #: The verdict, then what made the difference, largest cause first.
    sentences: list[str]


class SimulateResult(BaseModel):
    """One tiling on one problem. Every figure but `measured_us` is simulated."""

    op: str
    chip: str
    cann: CannRelease
    cache: CacheState
    problem: Problem
    name: str = ""
    #: Whether a tiling of `op` reaches the call, how that is known, and why.
    reach: Reach = "unknown"
    reach_basis: Basis = "none"
    reach_reason: str = ""
    #: The median time in a profile, beside the simulated one.
    measured_us: float | None = None
    #: Why the time is only an estimate, if it is.
    estimate: str | None = None
    tiling: dict[str, Any]
    #: What the host makes of the tiling before the launch.
    derived: dict[str, Any] = {}
    variant: str
    is_default: bool
    time_us: float
    tflops: float
    #: Busy share of each pipe, under the profiler's names.
    ratios: dict[str, float]
    working_cores: int
    read_bytes: int
    written_bytes: int
    memory_bytes: int
    l2_hit_rate: float
    buffer_bytes: dict[str, int]
    #: The least time that the chip's peak rates allow, and which of them sets it.
    roofline_us: float
    roofline_limit: Limit
    explanation: Explanation
    against: Difference | None = None
    inspection: Inspection | None = None
    #: True once the kernel has passed the checks and given NumPy's result; null if that was not asked for.
    verified: bool | None = None
    notes: list[str] = []


class SimulateError(BaseModel):
    """An input row that gave no time."""

    error: str
    what: str
    #: What was asked for and found before the error, such as the output of printf.
    inspection: Inspection | None = None


class SimulateReport(BaseModel):
    """One result for each input row, in order."""

    results: list[SimulateResult | SimulateError]
    #: Work that the input holds but that is no matmul of this op type.
    skipped: list[Skipped] = []
    notes: list[str] = []
