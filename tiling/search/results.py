"""What tuning found for one problem."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from simulator.timing import CacheState
from tiling.problem import CannRelease, Problem
from tiling.registry.calls import Basis, Reach
from tiling.registry.delivery import DeliveryKind

Verdict = Literal["faster", "keep_default", "uncertain", "unsupported"]
Origin = Literal["simulated", "measured", "imported"]
#: `rejected` is any of the faults, where a results file does not say which.
Outcome = Literal["ok", "wrong", "no_effect", "failed", "rejected"]
#: What the gate makes of a gain: it goes out, it goes out only with `--experimental`, or it never does.
Clearance = Literal["cleared", "experimental", "barred"]


class Candidate(BaseModel):
    """A tiling and its time."""

    tiling: dict[str, Any]
    time_us: float
    origin: Origin = "simulated"
    #: Source lines that apply it, for an op type that has no bank.
    paste: str = ""
    #: What the host makes of the tiling, such as `blocks`.
    derived: dict[str, Any] = {}
    #: A device compared its numbers with the right ones.
    checked: bool = False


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
    #: Of all its calls in the profile.
    measured_total_us: float | None = None
    #: The profile's block count.
    blocks: int | None = None
    #: How the profile's block count shows that the device does not run the default that we model.
    block_mismatch: str | None = None
    #: Whether a batched call falls under its bank key. Null unless a profile or a model tells.
    batched_under_key: bool | None = None
    #: The forms of its bank key that a probe found CANN to use. Null without one, when all are written.
    key_forms: list[str] | None = None
    #: Null unless the verdict is `faster`.
    clearance: Clearance | None = None
    #: Why a gain that the search found does not go out.
    withheld: str | None = None
    speedup: float | None = None
    #: Lowest and highest speedup over both cache states and the uncertainty of the fitted constants.
    speedup_range: tuple[float, float] | None = None
    default: Candidate | None = None
    best: Candidate | None = None
    #: The op type's default, where `default` holds the user's own tiling instead.
    stock: Candidate | None = Field(None, exclude_if=lambda stock: stock is None)
    #: The best few distinct tilings, fastest first, for a trial on a device.
    candidates: list[Candidate] = []
    #: Tilings that a device showed to be slower, wrong or without effect. They are never exported.
    rejected: list[dict[str, Any]] = []
    #: (tilings simulated, best time so far) at each improvement.
    progress: list[tuple[int, float]] = []
    #: How many tilings the search simulated, and how many more it rejected as illegal.
    tilings_tried: int = 0
    tilings_rejected: int = 0
    notes: list[str] = []
    #: What the simulated times came from. They are stale once either differs.
    simulator_version: str | None = None
    chip_fingerprint: str | None = None

    @property
    def target_text(self) -> str:
        return f"{self.op} on {self.conditions}"

    @property
    def conditions(self) -> str:
        return f"{self.chip}, CANN {self.cann}, {self.cache} cache"
