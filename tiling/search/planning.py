"""From a workload to tasks, and from finished tasks back to a report on that workload."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

from simulator.chips import Chip, list_chips
from tiling.errors import RegistryError
from tiling.registry import get_op
from tiling.search.limits import settings_by_op
from tiling.search.neighbours import join_neighbours
from tiling.search.report import Missing, TuneReport
from tiling.search.results import TuneResult
from tiling.search.settings import Settings
from tiling.search.tasks import Member, Task
from tiling.search.verdict import evidence_for, with_evidence
from tiling.workloads.scope import elsewhere_note
from tiling.workloads.workload import Shape, Skipped, Workload

if TYPE_CHECKING:
    from tiling.banks import Bank

_KNOWN_TO_THE_WORKLOAD = (
    *("name", "count", "tokens", "group", "alternatives", "ran_as", "measured_us", "measured_total_us"),
    *("blocks", "block_mismatch", "batched_under_key"),
)
_MISSING_NAMED = 3


@dataclass(frozen=True)
class Plan:
    """The tasks of a workload. They can run anywhere, in any order."""

    tasks: list[Task]
    skipped: list[Skipped]
    notes: list[str]
    #: Each shape of the workload, in order, with its task and its place among that task's members.
    #: A call that has only a measured time has no task.
    places: list[tuple[Shape, Task | None, int]]
    settings: Settings
    same_chips: list[str]

    def report(self, finished: Mapping[str, list[TuneResult]]) -> TuneReport:
        """The results so far, from those of the tasks by key. They have yet to pass the gate."""
        results, missing, shapes = [], [], []
        for shape, task, index in self.places:
            if task and task.key not in finished:
                missing.append(
                    Missing(name=shape.name, op=shape.op, problem=shape.problem, tokens=shape.tokens)
                )
                continue
            found = (
                finished[task.key]
                if task
                else _task([shape], self.settings, None).failed(shape.measured_only or "")
            )
            results.append(_describe(shape, found[index]))
            shapes.append(shape)
        times = (result.default.time_us if result.default else 0 for result in results)
        notes = [*self.notes, *elsewhere_note(zip(shapes, times, strict=True), self.skipped)]
        chips = {shape.target.chip.name: shape.target.chip for shape, _, _ in self.places}
        evidence = evidence_for(results, (), chips.__getitem__)
        return TuneReport(
            results=[
                with_evidence(*pair, self.settings.margin) for pair in zip(results, evidence, strict=True)
            ],
            skipped=self.skipped,
            notes=[self._partial(missing), *notes] if missing else notes,
            missing=missing,
            same_chips=self.same_chips,
            margin=self.settings.margin,
            experimental=self.settings.experimental,
        )

    def described(self, task: Task, results: list[TuneResult]) -> list[TuneResult]:
        """One task's results, for each shape of the workload that they serve."""
        return [_describe(shape, results[index]) for shape, index in self._served[task.key]]

    @cached_property
    def _served(self) -> dict[str, list[tuple[Shape, int]]]:
        served = defaultdict(list)
        for shape, task, index in self.places:
            if task:
                served[task.key].append((shape, index))
        return served

    def _partial(self, missing: list[Missing]) -> str:
        named = ", ".join(f"{item.name} {item.problem}".strip() for item in missing[:_MISSING_NAMED])
        more = f" and {len(missing) - _MISSING_NAMED:,} more" if len(missing) > _MISSING_NAMED else ""
        return (
            f"This report is partial. Its totals leave out {len(missing):,} of {len(self.places):,} shapes, "
            f"which are not tuned yet: {named}{more}."
        )


def plan(workload: Workload, settings: Settings, baseline: "Bank | None" = None) -> Plan:
    """One task for each bank key, or for each run of sizes of a layer if the settings share work.

    Problems that `baseline` has a record for are timed but not searched.
    """
    skipped = workload.skipped
    shapes: list[tuple[Shape, Hashable]] = []
    groups: dict[Hashable, list[Shape]] = defaultdict(list)
    for shape in without_tilings(workload.with_rivals().shapes):
        try:
            group = _group(shape)
        except RegistryError as error:
            skipped.append(Skipped(what=shape.name or str(shape.problem), reason=str(error), bad_input=True))
        else:
            shapes.append((shape, group))
            if not shape.measured_only:
                groups[group].append(shape)
    by_op = settings_by_op(settings, sorted({shape.op for shape, _ in shapes}))
    tasks = {group: _task(members, by_op[members[0].op], baseline) for group, members in groups.items()}
    held = join_neighbours(tasks) if settings.share_work else {g: (task, 0) for g, task in tasks.items()}
    place = {
        (group, member.problem, member.cann, member.cache): held[group][1] + index
        for group, task in tasks.items()
        for index, member in enumerate(task.members)
    }
    places: list[tuple[Shape, Task | None, int]] = [
        (s, None, 0)
        if s.measured_only
        else (s, held[group][0], place[group, s.problem, s.target.cann, s.target.cache])
        for s, group in shapes
    ]
    return Plan(
        [held[group][0] for group in tasks if held[group][1] == 0],
        skipped,
        list(workload.notes),
        places,
        settings,
        [chip.name for chip in workload.same_chips],
    )


def without_tilings(shapes: list[Shape]) -> Iterator[Shape]:
    """A search takes no tiling, so rows that only list tilings for one call count as one row."""

    def call(shape: Shape) -> Hashable:
        return shape.op, shape.problem, shape.target, shape.tokens, shape.group

    listed = {call(shape) for shape in shapes if shape.tiling is None or shape.own_calls}
    seen: set[Hashable] = set()
    for shape in shapes:
        if shape.tiling is None:
            yield shape
        elif shape.own_calls or not (call(shape) in listed or (call(shape), shape.name) in seen):
            seen.add((call(shape), shape.name))
            yield replace(shape, tiling=None)


def _group(shape: Shape) -> Hashable:
    op = get_op(shape.op)
    alone = (
        shape.measured_only
        or op.cannot_run(shape.problem, shape.target)
        or op.no_tuning(shape.problem, shape.target)
    )
    key = None if alone else op.bank_key(shape.problem)
    return (op.name, shape.problem, shape.target) if key is None else (op.name, key, shape.target.chip)


def _task(shapes: list[Shape], settings: Settings, baseline: "Bank | None") -> Task:
    counts: Counter[Member] = Counter()
    for shape in shapes:
        counts[Member(problem=shape.problem, cann=shape.target.cann, cache=shape.target.cache)] += shape.count
    unit = math.gcd(*counts.values()) or 1
    members = [member.model_copy(update={"weight": max(1, n // unit)}) for member, n in counts.items()]
    members.sort(key=lambda member: (-member.problem.flops, str(member.problem), member.cann, member.cache))
    first = shapes[0]
    op, chip = get_op(first.op).name, first.target.chip
    record = baseline.record_on(chip, op, first.problem) if baseline else None
    installed = record.knowledge if record else None
    return Task(op=op, chip=_portable(chip), members=tuple(members), settings=settings, installed=installed)


def _portable(chip: Chip) -> str | Chip:
    return chip.name if chip in list_chips() else chip


def _describe(shape: Shape, found: TuneResult) -> TuneResult:
    """Add what the workload knows and the task does not."""
    known = {name: getattr(shape, name) for name in _KNOWN_TO_THE_WORKLOAD}
    routed, notes = shape.route, [*shape.notes, *found.notes]
    if routed.reach == "no" and routed.basis == "device":
        notes.insert(0, f"The profile shows it running as {shape.ran_as}, so it is not exported.")
    elif routed.reach == "no" and routed.basis == "rule" and found.default:
        notes.append(f"Not exported: {routed.reason}")
    reach = {"reach": routed.reach, "reach_basis": routed.basis, "reach_reason": routed.reason}
    return found.model_copy(update=known | reach | {"notes": notes})
