"""What tuning found for one problem."""

from typing import Any, Literal

from pydantic import BaseModel

from simulator.timing import CacheState
from tiling.problem import CannRelease, Problem
from tiling.registry.calls import Basis, Reach
from tiling.registry.delivery import DeliveryKind

Verdict = Literal["faster", "keep_default", "uncertain", "unsupported"]
Origin = Literal["simulated", "measured", "imported"]
Outcome = Literal["ok", "wrong", "no_effect", "failed"]


class Candidate(BaseModel):
    """A tiling and its time."""

    tiling: dict[str, Any]
    time_us: float
    origin: Origin = "simulated"
    #: Source lines that apply it, for an op type that has no bank.
    paste: str = ""
    #: What the host makes of the tiling, such as `blocks`.
    derived: dict[str, Any] = {}


class TuneResult(BaseModel):
    """The outcome for one problem. `default`, `best` and `speedup` are null only if it is unsupported."""

    op: str
    chip: str
    cann: CannRelease
    cache: CacheState
    problem: Problem
    name: str = ""
    count: int = 1
    tokens: int | None = None
    group: str = ""
    #: Results with the same number are the layouts that fit one profiled call.
    alternatives: int | None = None
    verdict: Verdict
    reason: str
    reach: Reach
    reach_basis: Basis = "none"
    reach_reason: str = ""
    #: How the op type's tilings reach a device.
    delivery: DeliveryKind = "bank"
    #: No public device timing shows that delivery taking effect.
    experimental: bool = False
    ran_as: str | None = None
    #: The profile's own time for the default.
    measured_us: float | None = None
    speedup: float | None = None
    #: Lowest and highest speedup over both cache states and the uncertainty of the fitted constants.
    speedup_range: tuple[float, float] | None = None
    default: Candidate | None = None
    best: Candidate | None = None
    #: The best few distinct tilings, fastest first, for a trial on a device.
    candidates: list[Candidate] = []
    #: Tilings that a device showed to be slower, wrong or without effect. They are never exported.
    rejected: list[dict[str, Any]] = []
    #: (tilings simulated, best time so far) at each improvement.
    progress: list[tuple[int, float]] = []
    notes: list[str] = []
    #: What the simulated times came from. They are stale once either differs.
    simulator_version: str | None = None
    chip_fingerprint: str | None = None

    @property
    def target_text(self) -> str:
        return f"{self.op} on {self.chip}, CANN {self.cann}, {self.cache} cache"
