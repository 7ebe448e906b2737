"""What only the whole workload tells about each of its calls."""

from dataclasses import replace
from functools import cache

from tiling.problem import Problem
from tiling.registry import get_op
from tiling.registry.delivery import BankKey
from tiling.workloads.options import WorkloadOptions
from tiling.workloads.routing import AUTO
from tiling.workloads.workload import Shape, Skipped, Workload, not_run_by


def in_scope(entry: Shape | Skipped, options: WorkloadOptions) -> Shape | Skipped:
    """Where one op type is asked for, a model's layers of another kind are skipped."""
    if isinstance(entry, Skipped) or entry.tokens is None or options.op == AUTO or entry.op != options.op:
        return entry
    problem, runner = entry.problem, entry.route.runs_as
    # With --dtype int8 the user asks about these very layers, so each gets the op type's own answer.
    as_asked = problem.dtype == options.dtype == "int8" and not problem.groups and problem.batch == 1
    if as_asked or runner in (None, entry.op) or not get_op(entry.op).cannot_run(problem, entry.target):
        return entry
    return Skipped(
        what=f"{entry.name} {problem}".strip(),
        reason=not_run_by(entry.op, problem),
        op=runner,
        problem=problem,
        count=entry.count,
        tokens=entry.tokens,
        group=entry.group,
    )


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
