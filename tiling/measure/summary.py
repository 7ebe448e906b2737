"""What a device made of a kit's recommendations, beside what was predicted, and in all."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Literal, NamedTuple

from pydantic import BaseModel

from tiling.deliver.choosing import Choice
from tiling.deliver.gate import Gate
from tiling.measure.purpose import Purpose, Replaced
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


class MeasuredTotal(BaseModel):
    """Of the calls that were timed, each as often as the workload makes it."""

    before_us: float
    after_us: float
    savings: list[MeasuredSaving]


@dataclass(eq=False)
class _Timed:
    """One problem on one chip and release, under whichever ops it was tried."""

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
    # A kind of change is taken whole or not at all, and it may cost a record that gained more.
    kinds = sorted({move.change.kind for move in moves})
    choices = [chosen for size in range(len(kinds) + 1) for chosen in combinations(kinds, size)]
    taken = min(choices, key=lambda chosen: _time_us(_calls_after(today, moves, chosen)))
    then = _calls_after(today, moves, taken)
    savings: dict[SavingKind, MeasuredSaving] = {}
    for change, before, after in moves:
        saving = savings.setdefault(
            change.kind, MeasuredSaving(kind=change.kind, counted=change.kind in taken)
        )
        saving.add(change.calls * (before.default_us - after.default_us), change.saved_us)
    for one, calls in then.items():
        if one.kind:
            saving = savings.setdefault(one.kind, MeasuredSaving(kind=one.kind))
            saving.add(calls * (one.default_us - (one.tuned_us or one.default_us)), one.predicted_us)
    before_us = sum(one.default_us * calls for one, calls in today.items())
    ranked = sorted(savings.values(), key=lambda saving: -saving.saved_us)
    return MeasuredTotal(before_us=before_us, after_us=_time_us(then), savings=ranked) if before_us else None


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


def _calls_after(today: dict[_Timed, int], moves: list[_Move], kinds: Sequence[str]) -> dict[_Timed, int]:
    """A change that builds on one that is left out finds no calls to move."""
    calls, waiting = dict(today), [move for move in moves if move.change.kind in kinds]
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
        one = timed.setdefault((chip, cann, problem), _Timed(default.time_us))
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
