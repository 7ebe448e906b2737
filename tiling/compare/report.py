"""A comparison of two profiles: the model of `compare --json` and the API."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from tiling.problem import CannRelease, Problem
from tiling.search.facts import Fact, Observation
from tiling.workloads.workload import Skipped

Direction = Literal["faster", "slower", "same"]
CallVerdict = Literal["faster", "slower", "same", "new", "gone"]
ChangeKind = Literal["op", "padding", "layout", "type", "bias", "mode", "blocks", "count"]


class CallChange(BaseModel):
    """One call in both profiles, or in one. Every time is measured."""

    problem: Problem | None = Field(description="As it was before, unless it is new. Null under `by_op`.")
    problem_after: Problem | None
    op_before: str | None
    op_after: str | None
    before_us: float | None = Field(description="Of one launch: the median, and under `by_op` the mean.")
    after_us: float | None
    verdict: CallVerdict = Field(description="Of one launch's time. A changed count is under `changes`.")
    noise_us: float | None = Field(description="A smaller change is `same`. Null if no launch repeats.")
    count_before: float = Field(description="Launches in a step.")
    count_after: float
    blocks_before: int | None
    blocks_after: int | None
    change_us: float = Field(description="What it adds to the step; negative if it saves time.")
    changes: dict[ChangeKind, str] = Field(description="What differs about the call, in words.")
    fused: bool = Field(description="The op does other work besides its matmuls.")

    @property
    def title(self) -> str:
        if self.problem:
            return f"{self.op_before or self.op_after} {self.problem}"
        return f"{self.op_before or self.op_after} ({'fused' if self.fused else 'no shapes'})"

    @property
    def moved(self) -> bool:
        """Whether its part in the step's change is more than noise."""
        return self.verdict != "same" or "count" in self.changes


class KernelChange(BaseModel):
    """The measured time in a step of an op type that holds no matmul."""

    op: str
    before_us: float
    after_us: float


class RecordEffect(BaseModel):
    """A bank's record, and one call under its key."""

    op: str
    problem: Problem
    tiling: dict[str, Any]
    took_effect: Literal["yes", "no", "unknown"]
    outcome: Literal["gain", "no_gain", "loss", "unproven"] = "unproven"
    reason: str
    experimental: bool = Field(description="No public timing shows such a record taking effect.")
    blocks_expected: int | None = None
    blocks_before: int | None = None
    blocks_after: int | None = None
    predicted_before_us: float | None = Field(None, description="Simulated, of the default.")
    predicted_after_us: float | None = Field(None, description="Simulated, of the record.")
    before_us: float | None = Field(None, description="Measured.")
    after_us: float | None = Field(None, description="Measured.")
    noise_us: float | None = None
    confirmed: bool = Field(False, description="A measured gain that passes the gate.")
    withheld: str | None = Field(None, description="Why the gate holds it back, given this measurement.")
    #: What the profiles prove about it, the record's own run last.
    facts: list[Fact] = Field([], exclude=True)


class ProfileSummary(BaseModel):
    name: str
    steps: float = Field(description="What its totals were divided by.")
    cann: str | None = Field(description="As its folder or the user names it.")
    device: str | None


class CompareReport(BaseModel):
    """Every time is measured, but for those named `predicted`, which are simulated."""

    answer: list[str] = Field([], description="The findings in plain sentences, the main one first.")
    before_us: float = Field(description="The matmul time of one step, with fused and shapeless ops.")
    after_us: float
    verdict: Direction
    noise_us: float | None = Field(description="Of the step. Null if no launch repeats.")
    steps_basis: Literal["given", "profile", "counts"] = Field(
        description="With `counts`, the step is all that BEFORE holds, and AFTER is scaled by its launches."
    )
    before: ProfileSummary
    after: ProfileSummary
    calls: list[CallChange] = Field(description="The largest change first.")
    by_op: list[CallChange] = Field(description="Fused ops, and those with no shapes, each op as a whole.")
    other_kernels: list[KernelChange] = Field([], description="Outside the totals. No communication.")
    chip: str | None = Field(None, description="What the records were judged for.")
    cann: CannRelease | None = None
    records: list[RecordEffect] = []
    unused_records: int = Field(0, description="Those under whose key the AFTER profile has no call.")
    stored: int | None = Field(None, description="New measurements in the registry. Null if none was asked.")
    skipped: list[Skipped] = []
    notes: list[str] = []
    #: What the second profile showed of the records' calls.
    observations: list[Observation] = Field([], exclude=True)

    @property
    def rows(self) -> list[CallChange]:
        """All that the step is made of, the largest change first."""
        return sorted([*self.calls, *self.by_op], key=lambda row: -abs(row.change_us))
