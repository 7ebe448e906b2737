"""A profile as a workload: its target, a shape for each call in scope, and a time for all the rest."""

from collections.abc import Iterator
from dataclasses import replace
from statistics import median

from tiling.problem import PLAIN_MEMBERS, Problem
from tiling.registry import get_op
from tiling.wording import plural
from tiling.workloads.cells import nearest_release, printable, release_note
from tiling.workloads.options import MissingChipError, WorkloadOptions
from tiling.workloads.profiles.call import ReadCall, is_fused, is_plain
from tiling.workloads.profiles.device import chips_that_fit, same_numbers
from tiling.workloads.profiles.profile import Launches, Profile
from tiling.workloads.routing import AUTO, op_profiled_as
from tiling.workloads.shape_list import bad_row
from tiling.workloads.workload import WARNING, Shape, Skipped, Workload, not_run_by


def workload_of(profile: Profile, options: WorkloadOptions) -> Workload:
    workload = Workload()
    if any(isinstance(call, ReadCall) for _, call in profile.calls):
        options = _with_release(profile, _with_chip(profile, options, workload), workload.notes)
    for number, ((op_type, call), launches) in enumerate(profile.calls.items()):
        if isinstance(call, str):
            workload.entries.append(_skipped(op_type, launches, call))
        else:
            workload.entries += _entries(op_type, call, launches, options, number)
    workload.entries += profile.bad_rows
    if unlisted := profile.bad_row_count - len(profile.bad_rows):
        listed = f"the first {len(profile.bad_rows):,} are listed"
        workload.entries.append(bad_row(f"{unlisted:,} more bad rows", listed))
    return workload


def batched_problems(profile: Profile) -> list[Problem] | None:
    """Every layout of every batched call. None if some batched call has no shapes."""
    calls = [call for op_type, call in profile.calls if _is_batched(op_type)]
    if any(isinstance(call, str) for call in calls):
        return None
    return [problem for call in calls if isinstance(call, ReadCall) for problem in call.layouts]


def _is_batched(op_type: str) -> bool:
    return "batchmatmul" in op_type.lower() and "quant" not in op_type.lower()


def _with_chip(profile: Profile, options: WorkloadOptions, workload: Workload) -> WorkloadOptions:
    devices, notes = profile.devices, workload.notes
    if options.chip:
        misfits = [device for device in devices if not device.fits(options.chip)]
        notes += [f"{WARNING}{device}, not {options.chip.name}: check --chip" for device in misfits]
    if len(devices) > 1:
        notes.append(
            f"the profiles come from {len(devices)} kinds of chip, so their measured times are "
            "mixed: give each chip's profiles on their own"
        )
    if options.chip:
        return options
    if not (fitting := chips_that_fit(devices)):
        if options.lacks_chip:
            raise MissingChipError(*map(str, devices))
        notes += map(str, devices)
        return options
    chip, *others = fitting
    workload.same_chips = [other for other in others if same_numbers(chip, other)]
    note = f"no --chip was given: {devices[0]}, so {chip.name} was assumed"
    if workload.same_chips:
        names = ", ".join(other.name for other in workload.same_chips)
        note += f". CANN loads a bank only under the exact name, so any bank is also written for {names}"
    if len(others) > len(workload.same_chips):
        note += ". The chips that fit are not all alike: `npu-smi info` names yours, for --chip"
    notes.append(note)
    return replace(options, chip=chip)


def _with_release(profile: Profile, options: WorkloadOptions, notes: list[str]) -> WorkloadOptions:
    if not profile.releases:
        if not options.names_cann:
            notes.append(f"the profile names no CANN release, so {options.cann} was assumed: see --cann")
        return options
    written = profile.releases[0]
    recorded = f"the profile was recorded under CANN {printable(' and '.join(profile.releases))[:80]}"
    if not options.names_cann:
        release = nearest_release(written)
        notes.append(f"{recorded}, as its folder says")
        notes += release_note(written)
        return replace(options, cann=release)
    if nearest_release(written) != options.cann:
        notes.append(f"{recorded}: under --cann {options.cann}, its calls may run other ops or tilings")
    return options


def _entries(
    op_type: str, call: ReadCall, launches: Launches, options: WorkloadOptions, number: int
) -> Iterator[Shape | Skipped]:
    target, runner, first = options.target(), op_profiled_as(op_type), call.layouts[0]
    unmodelled = f"{'; '.join(call.differences)}, which is not modelled" if call.differences else None
    own = runner is not None and options.op in (AUTO, runner.name)
    # A plain call of another op is listed too, with what the named op type would make of it.
    layouts = call.layouts if own else tuple(map(_plain, call.layouts))
    if options.op == AUTO and not own:
        yield _skipped(op_type, launches, "an op type that is not modelled", first)
    elif own and unmodelled and options.op != AUTO:
        yield _skipped(op_type, launches, unmodelled, first)
    elif not own and (not is_plain(op_type) or get_op(options.op).cannot_run(layouts[0], target)):
        yield _skipped(op_type, launches, not_run_by(options.op, first), first)
    else:
        for problem in layouts:
            shape = Shape(
                problem,
                target,
                options.op,
                count=launches.count,
                ran_as=op_type,
                measured_us=round(median(launches.durations), 4) if launches.durations else None,
                alternatives=number if len(layouts) > 1 else None,
                notes=(*(() if own else call.differences), *_notes(call, launches)),
                durations=launches.durations,
                blocks=max(launches.blocks, key=launches.blocks.__getitem__, default=None),
                measured_only=unmodelled if own else None,
            )
            yield shape.judged_by_its_op() if own and not unmodelled and options.chip else shape


def _plain(problem: Problem) -> Problem:
    return Problem(**{name: getattr(problem, name) for name in PLAIN_MEMBERS})


def _notes(call: ReadCall, launches: Launches) -> Iterator[str]:
    if untimed := launches.count - len(launches.durations):
        calls = f"{untimed:,} of {plural(launches.count, 'call')}"
        yield f"no readable duration in {calls}: counted, but left out of the measured time"
    if len(call.layouts) > 1:
        layouts = " or ".join(problem.layout for problem in call.layouts)
        yield f"a square operand hides the transpose: the call is {layouts}, and each is listed"


def _skipped(op_type: str, launches: Launches, reason: str, problem: Problem | None = None) -> Skipped:
    runner, total = op_profiled_as(op_type), sum(launches.durations)
    what = f"{op_type} {problem}" if problem else op_type
    calls = plural(launches.count, "call")
    if untimed := launches.count - len(launches.durations):
        calls += f", {untimed:,} with no readable duration"
    return Skipped(
        what=f"{what} ({calls}, {total:,.0f} us measured)",
        reason=reason,
        op=runner.name if runner else op_type,
        problem=problem,
        count=launches.count,
        measured_total_us=round(total, 4) or None,
        fused=is_fused(op_type),
    )
