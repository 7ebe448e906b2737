"""What every reader of users' files produces."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

from pydantic import BaseModel

from simulator.chips import Chip
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.wording import plural
from tiling.workloads.routing import AUTO, DEFAULT_OP, Route, route, route_by_name

__all__ = ["DEFAULT_OP", "WARNING", "Shape", "Skipped", "Workload", "not_run_by"]

#: Starts a note that users must see before any result.
WARNING = "Warning: "


@dataclass(frozen=True)
class Shape:
    """One problem of a workload, with all that the workload says about it."""

    problem: Problem
    target: Target
    #: Given as `auto`, it becomes the op type that runs the call.
    op: str = DEFAULT_OP
    name: str = ""
    count: int = 1
    #: Whole or partial; None means the default.
    tiling: dict[str, Any] | None = None
    #: The op type that a profile shows running it.
    ran_as: str | None = None
    #: Median duration in a profile.
    measured_us: float | None = None
    #: For a model's layer: the tokens per step that it belongs to.
    tokens: int | None = None
    #: Shapes with the same group and tokens run in one step, and are totalled together.
    group: str = ""
    #: Shapes with the same number are the layouts, or op types, that fit one call; totals count only one.
    alternatives: int | None = None
    notes: tuple[str, ...] = ()
    #: Whether the router chose `op`, and so may choose again for a changed problem.
    auto: bool = False
    #: Each duration in a profile, in microseconds.
    durations: Sequence[float] = field(default=(), compare=False, repr=False)
    #: The block count in a profile.
    blocks: int | None = None
    #: Why that count shows that the device does not run the default that we model.
    block_mismatch: str | None = None
    #: Why the call has only its measured time: the profile omits what a simulation needs.
    measured_only: str | None = None
    #: Whether a batched call falls under its bank key. None unless a profile or a model shows all calls.
    batched_under_key: bool | None = None
    #: For a row that lists a tiling: True if it also stands for calls of its own, as a report's row does.
    own_calls: bool = False
    #: For a model's layer: the op that the framework calls by name, which may fuse it with other work.
    called_as: str | None = None

    def __post_init__(self) -> None:
        if self.op == AUTO:
            vars(self).update(op=self._routed().op, auto=True)

    @cached_property
    def route(self) -> Route:
        return self._routed()

    def _routed(self) -> Route:
        if self.called_as and not self.ran_as:
            return route_by_name(self.problem, self.target, self.op, self.called_as)
        return route(self.problem, self.target, self.op, self.ran_as)

    @property
    def measured_total_us(self) -> float | None:
        """Of all its calls. One with no duration counts as the mean of the others."""
        if self.durations:
            return sum(self.durations) / len(self.durations) * self.count
        return self.measured_us * self.count if self.measured_us else None

    def judged_by_its_op(self) -> "Shape":
        """A profiled call, with what its op type makes of the measured time and the block count."""
        op = get_op(self.op)
        if hidden := op.hidden_by_profile(self.problem, self.target, self.measured_us):
            return replace(self, measured_only=hidden)
        if self.blocks and not op.cannot_run(self.problem, self.target):
            return replace(self, block_mismatch=op.block_mismatch(self.problem, self.target, self.blocks))
        return self

    def skipped(self, reason: str) -> "Skipped":
        """In its place, with all that is known of the call."""
        what, total = f"{self.name} {self.problem}".strip(), self.measured_total_us
        if total:
            what = f"{self.ran_as} {what} ({plural(self.count, 'call')}, {total:,.0f} us measured)"
        return Skipped(
            what=what,
            reason=reason,
            op=self.route.runs_as,
            problem=self.problem,
            count=self.count,
            tokens=self.tokens,
            group=self.group,
            measured_total_us=total,
        )

    def with_problem(self, problem: Problem) -> "Shape":
        """The same use of a padded or re-stored problem. What a device showed no longer holds for it."""
        if problem == self.problem:
            return self
        return Shape(
            problem,
            self.target,
            AUTO if self.auto else self.op,
            name=self.name,
            count=self.count,
            tokens=self.tokens,
            group=self.group,
            alternatives=self.alternatives,
            called_as=self.called_as,
        )


class Skipped(BaseModel):
    """Something in a workload that is not tuned."""

    what: str
    reason: str
    #: A fault in the input, as opposed to work that is out of scope.
    bad_input: bool = False
    #: For a model's layer: its share of the model's matmul FLOPs.
    flops_share: float | None = None
    #: For a call that is out of scope: the op type that runs it, and what is known of the call.
    op: str | None = None
    problem: Problem | None = None
    count: int | None = None
    tokens: int | None = None
    group: str = ""
    #: Of all `count` calls together, in a profile.
    measured_total_us: float | None = None
    #: An op that does other work besides its matmuls, so that its time is not all theirs.
    fused: bool = False


def not_run_by(op: str, problem: Problem) -> str:
    """Why a call is skipped when one op type is asked for."""
    kinds = {"grouped": problem.groups, "quantised": problem.dtype == "int8", "batched": problem.batch > 1}
    kind = next((f"a {kind} call" for kind, holds in kinds.items() if holds), "a call")
    return f"{kind} that {op} does not run: --op auto gives it to the op that does"


class WorkloadSource(Protocol):
    def workload(self) -> "Workload": ...


@dataclass
class Workload:
    """Shapes and skipped items, in the order of the input."""

    entries: list[Shape | Skipped] = field(default_factory=list)
    #: Remarks on the input as a whole.
    notes: list[str] = field(default_factory=list)
    #: The models among the input, which advice can lay out at other degrees.
    models: list[WorkloadSource] = field(default_factory=list)
    #: Where a profile's chip was inferred: the others that fit and have the same numbers.
    same_chips: list[Chip] = field(default_factory=list)

    @property
    def shapes(self) -> list[Shape]:
        return [entry for entry in self.entries if isinstance(entry, Shape)]

    @property
    def chips(self) -> list[Chip]:
        return list(dict.fromkeys(shape.target.chip for shape in self.shapes))

    @property
    def calls(self) -> list[Shape]:
        """The shapes, with only the first of each set of alternatives."""
        first = {shape.alternatives: shape for shape in reversed(self.shapes)}
        return [s for s in self.shapes if s.alternatives is None or first[s.alternatives] is s]

    @property
    def skipped(self) -> list[Skipped]:
        return [entry for entry in self.entries if isinstance(entry, Skipped)]

    def with_rivals(self) -> "Workload":
        """For a search: a call that the router gave to one op type but may run another is listed for both."""
        entries: list[Shape | Skipped] = []
        number = max((shape.alternatives or 0 for shape in self.shapes), default=0)
        for entry in self.entries:
            if isinstance(entry, Shape) and entry.auto and entry.alternatives is None and entry.route.rival:
                number += 1
                likelier = replace(entry, alternatives=number)
                entries += [likelier, replace(likelier, op=entry.route.rival)]
            else:
                entries.append(entry)
        return replace(self, entries=entries)
