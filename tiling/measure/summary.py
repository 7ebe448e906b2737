"""What a device made of a kit's recommendations, beside what was predicted, and in all."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from pydantic import BaseModel

from tiling.deliver.choosing import Choice
from tiling.deliver.gate import Gate
from tiling.measure.purpose import ChangeKind, Purpose, Replaced
from tiling.measure.runs import DeviceRun
from tiling.measure.trials import Known
from tiling.problem import Problem
from tiling.registry import get_op
from tiling.search.evidence import Evidence, Subject, gather
from tiling.search.facts import Fact

SavingKind = Literal["bank", "call_argument", "paste", "weight_layout", "padding"]


class MeasuredSaving(BaseModel):
    """Of one kind of action, over all its calls."""

    kind: SavingKind
    #: Negative if the calls got slower.
    saved_us: float = 0.0
    #: Simulated. Null unless the file came from a kit that recorded it.
    predicted_us: float | None = None
    #: False for a change without which the total is better.
    counted: bool = True

    def add(self, saved_us: float, predicted_us: float | None) -> None:
        self.saved_us += saved_us
        if predicted_us is not None:
            self.predicted_us = (self.predicted_us or 0) + predicted_us


class MeasuredChange(BaseModel):
    """One call before and after a padding or another weight layout, both with the default tiling."""

    kind: ChangeKind
    problem: Problem
    problem_after: Problem
    calls: int
    before_us: float
    after_us: float
    #: Simulated, on all the calls.
    predicted_saved_us: float
    #: Whether the total takes it.
    counted: bool


class MeasuredTotal(BaseModel):
    """Of the calls that were timed, each as often as the workload makes it."""

    before_us: float
    after_us: float
    savings: list[MeasuredSaving]
    changes: list[MeasuredChange] = []


@dataclass(eq=False)
class _Timed:
    """One problem on one chip and release, under whichever ops it was tried."""

    problem: Problem
    default_us: float
    calls: int = 0
    predicted_us: float | None = None
    #: With the tiling that now goes out.
    tuned_us: float | None = None
    kind: SavingKind | None = None
    #: By op type, since a later run of one repeats its changes.
    replaces: dict[str, list[Replaced]] = field(default_factory=dict)


class _Move(NamedTuple):
    change: Replaced
    before: _Timed
    after: _Timed

    @property
    def saved_us(self) -> float:
        return self.change.calls * (self.before.default_us - self.after.default_us)

    @property
    def decision(self) -> Hashable:
        """One switch converts all the weights, but each weight is padded on its own."""
        old, new = self.before.problem, self.after.problem
        return (old.n, old.k, new.n, new.k) if self.change.kind == "padding" else self.change.kind


def total_of(runs: Sequence[DeviceRun], stored: Known, gate: Gate) -> MeasuredTotal | None:
    """`stored` includes these runs. A tiling counts only if the gate now lets it out."""
    timed = _by_problem(runs, gather(stored, gate.chip), gate)
    moves = [
        _Move(change, timed[chip, cann, change.problem], after)
        for (chip, cann, _), after in timed.items()
        for changes in after.replaces.values()
        for change in changes
        if (chip, cann, change.problem) in timed
    ]
    today = _calls_today(list(timed.values()), moves)
    taken = _worth_taking(today, moves)
    then = _calls_after(today, taken)
    savings: dict[SavingKind, MeasuredSaving] = {}
    kinds = {move.change.kind for move in taken}
    for move in moves:
        kind = move.change.kind
        if move in taken or kind not in kinds:
            saving = savings.setdefault(kind, MeasuredSaving(kind=kind, counted=kind in kinds))
            saving.add(move.saved_us, move.change.saved_us)
    for one, calls in then.items():
        if one.kind:
            saving = savings.setdefault(one.kind, MeasuredSaving(kind=one.kind))
            saving.add(calls * (one.default_us - (one.tuned_us or one.default_us)), one.predicted_us)
    before_us = sum(one.default_us * calls for one, calls in today.items())
    ranked = sorted(savings.values(), key=lambda saving: -saving.saved_us)
    if not before_us:
        return None
    changes = [_reported(move, move in taken) for move in sorted(moves, key=lambda move: -move.saved_us)]
    return MeasuredTotal(before_us=before_us, after_us=_time_us(then), savings=ranked, changes=changes)


def _worth_taking(today: dict[_Timed, int], moves: list[_Move]) -> list[_Move]:
    """The changes that give the best total. One may cost a record that gained more, or enable another."""

    def without(dropped: set[Hashable]) -> list[_Move]:
        return [move for move in moves if move.decision not in dropped]

    def time_us(dropped: set[Hashable]) -> float:
        return _time_us(_calls_after(today, without(dropped)))

    paddings = list(dict.fromkeys(move.decision for move in moves if move.change.kind == "padding"))
    choices: list[set[Hashable]] = [{"weight_layout"}, set()]
    for dropped in choices:
        for padding in paddings:
            if time_us(dropped | {padding}) <= time_us(dropped):
                dropped.add(padding)
    return without(min(choices, key=time_us))


def _reported(move: _Move, counted: bool) -> MeasuredChange:
    change, before, after = move
    return MeasuredChange(
        kind=change.kind, problem=before.problem, problem_after=after.problem, calls=change.calls,
        before_us=before.default_us, after_us=after.default_us, predicted_saved_us=change.saved_us,
        counted=counted,
    )  # fmt: skip


def _time_us(calls: dict[_Timed, int]) -> float:
    return sum(count * (one.tuned_us or one.default_us) for one, count in calls.items())


def _calls_today(timed: list[_Timed], moves: list[_Move]) -> dict[_Timed, int]:
    """A problem's calls, less those that it gets only through a change."""
    arriving: Counter[_Timed] = Counter()
    leaving: dict[_Timed, Counter[str]] = defaultdict(Counter)
    for change, before, after in moves:
        leaving[before][change.kind] += change.calls
        arriving[after] += change.calls
    return {one: max(0, max([one.calls, *leaving[one].values()]) - arriving[one]) for one in timed}


def _calls_after(today: dict[_Timed, int], moves: list[_Move]) -> dict[_Timed, int]:
    """A change that builds on one that is left out finds no calls to move."""
    calls, waiting = dict(today), moves
    while True:
        left = []
        for move in waiting:
            if calls[move.before] < move.change.calls:
                left.append(move)
                continue
            calls[move.before] -= move.change.calls
            calls[move.after] += move.change.calls
        if len(left) == len(waiting):
            return calls
        waiting = left


def _by_problem(
    runs: Sequence[DeviceRun], evidence: dict[Subject, Evidence[Fact]], gate: Gate
) -> dict[tuple[str, str, Problem], _Timed]:
    groups: dict[tuple[str, str, Problem, str], list[DeviceRun]] = defaultdict(list)
    for run in runs:
        groups[run.chip, run.shape.target.cann, run.problem, run.op].append(run)
    timed: dict[tuple[str, str, Problem], _Timed] = {}
    for (chip, cann, problem, op), group in groups.items():
        stated = group[-1].purpose
        purpose = stated or Purpose(calls=1)
        defaults = (run for run in reversed(group) if run.is_default and run.time_us)
        default = max(defaults, key=lambda run: run.shape.target.cache == purpose.cache, default=None)
        if default is None or default.time_us is None:
            continue
        one = timed.setdefault((chip, cann, problem), _Timed(problem, default.time_us))
        one.calls, one.replaces[op] = max(one.calls, purpose.calls), purpose.replaces
        tried = [run for run in group if not run.is_default and run.shape.target == default.shape.target]
        if not tried:
            continue
        delivery = get_op(op).delivery.kind
        one.kind = None if delivery == "none" else delivery
        if stated:
            one.predicted_us = max(one.predicted_us or 0, purpose.saved_us)
        gain = Choice(replace(gate, cann=default.shape.target.cann), evidence[Subject.of(default)]).gain
        times = [run.time_us for run in tried if gain and run.tiling == gain.tiling and run.time_us]
        one.tuned_us = times[-1] if times else one.tuned_us
    return timed
