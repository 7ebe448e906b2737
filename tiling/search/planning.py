"""From a workload to tasks, and from finished tasks back to a report on that workload."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from simulator.chips import Chip, list_chips
from tiling.errors import RegistryError
from tiling.problem import Problem
from tiling.registry import get_op
from tiling.search.limits import settings_by_op
from tiling.search.report import TuneReport
from tiling.search.results import TuneResult
from tiling.search.settings import Settings
from tiling.search.tasks import Member, Task
from tiling.workloads.workload import Shape, Skipped, Workload

if TYPE_CHECKING:
    from tiling.banks import Bank

#: Past this distance between a profile's time and the simulated default, the model is not trusted.
TRUSTED_ERROR = 0.25

_KNOWN_TO_THE_WORKLOAD = ("name", "count", "tokens", "group", "alternatives", "ran_as", "measured_us")


@dataclass(frozen=True)
class Plan:
    """The tasks of a workload. They can run anywhere, in any order."""

    tasks: list[Task]
    skipped: list[Skipped]
    notes: list[str]
    #: Each shape of the workload, in order, with its task and its place among that task's members.
    places: list[tuple[Shape, Task, int]]

    def report(self, finished: Mapping[str, list[TuneResult]]) -> TuneReport:
        """The results so far, from those of the tasks by key, in the order of the workload."""
        done = [
            (task.key, _describe(shape, finished[task.key][index]))
            for shape, task, index in self.places
            if task.key in finished
        ]
        doubted = {key: result.problem for key, result in done if result.verdict == "uncertain"}
        results = [_share_doubt(result, doubted[key]) if key in doubted else result for key, result in done]
        return TuneReport(results=results, skipped=self.skipped, notes=self.notes)


def plan(workload: Workload, settings: Settings, baseline: "Bank | None" = None) -> Plan:
    """One task for each bank key. Problems that `baseline` has a record for are timed but not searched."""
    skipped = workload.skipped
    shapes: list[tuple[Shape, Hashable]] = []
    groups: dict[Hashable, list[Shape]] = defaultdict(list)
    for shape in _without_tilings(workload.shapes):
        try:
            group = _group(shape)
        except RegistryError as error:
            skipped.append(Skipped(what=shape.name or str(shape.problem), reason=str(error), bad_input=True))
        else:
            shapes.append((shape, group))
            groups[group].append(shape)
    by_op = settings_by_op(settings, sorted({shape.op for shape, _ in shapes}))
    tasks = {group: _task(members, by_op[members[0].op], baseline) for group, members in groups.items()}
    place = {
        (group, member.problem, member.cann, member.cache): index
        for group, task in tasks.items()
        for index, member in enumerate(task.members)
    }
    places = [
        (s, tasks[group], place[group, s.problem, s.target.cann, s.target.cache]) for s, group in shapes
    ]
    return Plan(list(tasks.values()), skipped, list(workload.notes), places)


def _without_tilings(shapes: list[Shape]) -> Iterator[Shape]:
    """A search takes no tiling, so rows that list tilings for one problem count as one row."""
    seen = {(s.op, s.problem, s.target) for s in shapes if s.tiling is None}
    for shape in shapes:
        if shape.tiling is None:
            yield shape
        elif (key := (shape.op, shape.problem, shape.target)) not in seen:
            seen.add(key)
            yield replace(shape, tiling=None)


def _group(shape: Shape) -> Hashable:
    op = get_op(shape.op)
    alone = op.cannot_run(shape.problem, shape.target) or op.no_tuning(shape.problem, shape.target)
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
    record = baseline.record_for(op, first.problem) if baseline and baseline.soc == chip.soc else None
    installed = record.knowledge if record else None
    return Task(op=op, chip=_portable(chip), members=tuple(members), settings=settings, installed=installed)


def _portable(chip: Chip) -> str | Chip:
    return chip.name if chip in list_chips() else chip


def _describe(shape: Shape, found: TuneResult) -> TuneResult:
    """Add what the workload knows and the task does not."""
    known = {name: getattr(shape, name) for name in _KNOWN_TO_THE_WORKLOAD}
    result = found.model_copy(update=known | {"notes": [*shape.notes, *found.notes]})
    if shape.ran_as is not None:
        result.reach = "yes" if shape.ran_as == result.op else "no"
    if result.reach == "no" and shape.ran_as:
        result.notes.insert(0, f"The profile shows it running as {shape.ran_as}, so it is not exported.")
    elif shape.measured_us and result.default and result.default.origin == "simulated":
        error = result.default.time_us / shape.measured_us - 1
        if abs(error) > TRUSTED_ERROR:
            result.verdict = "uncertain"
            result.reason = (
                f"the simulated default ({result.default.time_us:,.1f} us) is {abs(error):.0%} "
                f"{'above' if error > 0 else 'below'} the profile's measured {shape.measured_us:,.1f} us"
            )
    return result


def _share_doubt(result: TuneResult, doubted: Problem) -> TuneResult:
    """A record serves every problem under its key, so a doubt about one holds back all."""
    if result.verdict != "faster":
        return result
    reason = f"its tiling would also run for {doubted}, where the model is not trusted"
    return result.model_copy(update={"verdict": "uncertain", "reason": reason})
