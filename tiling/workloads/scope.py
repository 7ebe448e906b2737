"""What only the whole workload tells about each of its calls."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from tiling.problem import Problem
from tiling.registry import get_op
from tiling.registry.delivery import BankKey
from tiling.workloads.options import WorkloadOptions
from tiling.workloads.routing import AUTO, route
from tiling.workloads.workload import Shape, Skipped, Workload, not_run_by

#: Starts the note on the time that other ops take.
ELSEWHERE = "Other ops run "


def in_scope(entry: Shape | Skipped, options: WorkloadOptions) -> Shape | Skipped:
    """Where one op type is asked for, a model's layers of another kind are skipped."""
    if isinstance(entry, Skipped) or entry.tokens is None or options.op == AUTO or entry.op != options.op:
        return entry
    problem = entry.problem
    if not get_op(entry.op).cannot_run(problem, entry.target):
        return entry
    runner = route(problem, entry.target, AUTO).runs_as
    # With --dtype int8 the user asks about these very layers, so each gets the op type's own answer.
    as_asked = problem.dtype == options.dtype == "int8" and not problem.groups and problem.batch == 1
    if as_asked or runner in (None, entry.op):
        return entry
    return replace(entry, op=AUTO).skipped(not_run_by(entry.op, problem))


def mark_batched_keys(workload: Workload, profiled: list[Problem] | None) -> None:
    """Tell each shape whether a batched call has its bank key. `profiled` is None if a profile hides some."""
    listed = (entry.problem for entry in workload.entries if entry.problem and entry.problem.batch > 1)
    batched = {problem.changed(batch=1) for problem in (*listed, *(profiled or ()))}

    @cache
    def keys(op: str) -> set[BankKey | None]:
        return set(map(get_op(op).bank_key, batched)) - {None}

    for place, entry in enumerate(workload.entries):
        if not isinstance(entry, Shape):
            continue
        if keys(entry.op) and get_op(entry.op).bank_key(entry.problem) in keys(entry.op):
            workload.entries[place] = replace(entry, batched_under_key=True)
        elif (entry.durations or (entry.tokens and workload.models)) and profiled is not None:
            workload.entries[place] = replace(entry, batched_under_key=False)


def elsewhere_note(timed: Iterable[tuple[Shape, float]], skipped: Sequence[Skipped]) -> list[str]:
    """Where one op type was asked for: the share of the time that runs others, if any does.

    Each shape comes with the simulated time of one call, which a profile's own time replaces.
    """
    spent: Counter[str | None] = Counter()
    seen, measured, asked = set[int](), set[bool](), set[str]()
    for shape, time_us in timed:
        if shape.auto:
            return []
        asked.add(shape.op)
        if shape.alternatives is None or shape.alternatives not in seen:
            found = shape.route
            runner = found.runs_as if found.reach == "no" and found.runs_as != shape.op else None
            spent.update({runner: shape.measured_total_us or time_us * shape.count})
            measured.add(bool(shape.measured_us))
        seen |= set() if shape.alternatives is None else {shape.alternatives}
    known = [item for item in skipped if item.op and not item.fused]
    for item in known:
        if item.measured_total_us:
            spent.update({None if item.op in asked else item.op: item.measured_total_us})
            measured.add(True)
    total = spent.total()
    if not (others := [(op, time_us / total) for op, time_us in spent.most_common() if op and time_us]):
        return []
    origin = " and ".join("measured" if each else "simulated" for each in sorted(measured))
    shares = ", ".join(f"{op} {share:.0%}" for op, share in others) if others[1:] else others[0][0]
    untimed = ", and the skipped layers too" if any(not item.measured_total_us for item in known) else ""
    whole = sum(share for _, share in others)
    return [
        f"{ELSEWHERE}{whole:.0%} of the {origin} matmul time ({shares}){untimed}: "
        "run this again with --op auto to work on those."
    ]
