"""From two profiles, and any banks, to the report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from simulator.chips import Chip
from simulator.run import MAX_INSTRUCTIONS
from tiling.compare.changes import change_of, count_text, shift_of, shift_of_step
from tiling.compare.deployment import Deployment
from tiling.compare.matching import MatchedCall, has_shapes, length_ratio, match_calls, per_step, timed_calls
from tiling.compare.noise import SINGLE_LAUNCH, Shift
from tiling.compare.records import RecordJudge
from tiling.compare.report import CompareReport, KernelChange, ProfileSummary
from tiling.problem import DEFAULT_CANN, Target
from tiling.wording import plural
from tiling.workloads.cells import nearest_release, printable, release_note
from tiling.workloads.profiles.call import PROFILE_AGAIN
from tiling.workloads.profiles.profile import Profile
from tiling.workloads.profiles.shapes import batched_problems
from tiling.workloads.workload import WARNING, Skipped

_Basis = Literal["given", "profile", "counts"]


@dataclass(frozen=True)
class Recording:
    """A profile, with what its user says of it. That wins over what its files say."""

    name: str
    profile: Profile
    cann: str | None = None
    steps: int | None = None

    @property
    def release(self) -> str | None:
        return self.cann or next(iter(self.profile.releases), None)

    def summary(self, steps: float) -> ProfileSummary:
        device = "; ".join(map(str, self.profile.devices)).replace("the profile ran on ", "")
        release = printable(self.release)[:40] if self.release else None
        return ProfileSummary(name=printable(self.name), steps=steps, cann=release, device=device or None)


def compare_profiles(
    before: Recording,
    after: Recording,
    deployment: Deployment | None = None,
    chip: Chip | None = None,
    *,
    max_instructions: int = MAX_INSTRUCTIONS,
) -> CompareReport:
    """Its records have yet to `pass_through_gate`, and so it has no `answer` yet."""
    by_op = not (has_shapes(before.profile) and has_shapes(after.profile))
    matched = match_calls(timed_calls(before.profile, by_op=by_op), timed_calls(after.profile, by_op=by_op))
    steps_before, steps_after, basis = _steps(before, after, length_ratio(matched))
    pairs = per_step(matched, steps_before, steps_after)
    shifts = list(map(shift_of, pairs))
    rows = sorted(map(change_of, pairs, shifts), key=lambda row: -abs(row.change_us))
    step = shift_of_step(pairs, shifts)
    report = CompareReport(
        before_us=round(step.before_us, 4),
        after_us=round(step.after_us, 4),
        verdict=step.direction,
        noise_us=round(step.noise_us, 4) if step.noise_us else None,
        steps_basis=basis,
        before=before.summary(steps_before),
        after=after.summary(steps_after),
        calls=[row for row in rows if row.problem],
        by_op=[row for row in rows if not row.problem],
        other_kernels=_other_kernels(before.profile, after.profile, steps_before, steps_after),
        skipped=[*_left_out(before), *_left_out(after)],
    )
    report.notes += _notes(report, before.profile, after.profile, shifts)
    if by_op:
        report.notes.append(f"a profile has no shapes, so both are compared by op: {PROFILE_AGAIN}")
    if deployment:
        _judge_records(report, before, after, deployment, chip, pairs, shifts, max_instructions)
    return report


def _steps(before: Recording, after: Recording, ratio: float) -> tuple[float, float, _Basis]:
    given = before.steps or after.steps
    first, second = before.steps or before.profile.steps, after.steps or after.profile.steps
    # A server's profile numbers all its steps alike, so one number on each side proves nothing.
    if not given and (first or 1) == (second or 1) == 1:
        return 1, ratio, "counts"
    steps_before = first or (second or 1) / ratio
    return steps_before, second or steps_before * ratio, "given" if given else "profile"


def _other_kernels(before: Profile, after: Profile, first: float, second: float) -> list[KernelChange]:
    """Nothing if a file was cut down to its matmuls."""
    if not (before.other_us and after.other_us):
        return []
    old, new = before.other_us, after.other_us
    # Level 0 records no op types.
    if {"", "N/A"}.issuperset(old) or {"", "N/A"}.issuperset(new):
        old, new = ({"all op types": sum(times.values())} for times in (old, new))
    kernels = (
        KernelChange(
            op=printable(op)[:100] or "unnamed",
            before_us=round(old.get(op, 0) / first, 4),
            after_us=round(new.get(op, 0) / second, 4),
        )
        for op in old | new
    )
    return sorted(kernels, key=lambda kernel: -abs(kernel.after_us - kernel.before_us))


def _left_out(recording: Recording) -> Iterator[Skipped]:
    yield from recording.profile.bad_rows
    for (op, call), launches in recording.profile.calls.items():
        if not launches.durations:
            what = op if isinstance(call, str) else f"{op} {call.layouts[0]}"
            yield Skipped(what=f"{what} in {printable(recording.name)}", reason="it has no readable duration")


def _unlike_chips(before: Profile, after: Profile) -> bool:
    return any(not old.fits(new) for old in before.devices for new in after.devices)


def _notes(
    report: CompareReport, before: Profile, after: Profile, shifts: Sequence[Shift | None]
) -> Iterator[str]:
    if _unlike_chips(before, after):
        yield f"{WARNING}BEFORE ran on {report.before.device}, but AFTER on {report.after.device}"
    if not any(shifts):
        yield f"{WARNING}no call is in both profiles: are they of the same model and input?"
    first, second = report.before.steps, report.after.steps
    if report.steps_basis != "counts" and (first, second) != (1, 1):
        yield f"totals are for one step: BEFORE holds {count_text(first)}, and AFTER {count_text(second)}"
    if single := sum(shift.noise_us is None for shift in shifts if shift):
        yield (
            f"one launch gives no noise, which is so for {plural(single, 'call')}: there, a change above "
            f"{SINGLE_LAUNCH:.0%} was taken as real. Profile more steps to be sure"
        )
    if unlisted := sum(profile.bad_row_count - len(profile.bad_rows) for profile in (before, after)):
        yield f"{plural(unlisted, 'more bad row')} could not be read"


def _judge_records(
    report: CompareReport,
    before: Recording,
    after: Recording,
    deployment: Deployment,
    named: Chip | None,
    pairs: Sequence[MatchedCall],
    shifts: Sequence[Shift | None],
    max_instructions: int,
) -> None:
    if not deployment.banks:
        report.notes.append("the folder holds no bank, so there is no record to judge")
        return
    devices = after.profile.devices
    chips = deployment.chips(named, devices)
    chip, misfit = chips[0], next((device for device in devices if not device.fits(chips[0])), None)
    if misfit or not any(bank.is_for(chip) or not bank.soc for bank in deployment.banks):
        names = ", ".join(dict.fromkeys(bank.soc or chip.name for bank in deployment.banks))
        cause = f"{misfit}, not {chip.name}" if misfit else f"the chip is {chip.name}"
        report.notes.insert(0, f"{WARNING}no record was judged: the bank is for {names}, and {cause}")
        return
    written = after.release or before.release
    if written:
        cann = nearest_release(written)
        report.notes += release_note(written)
    else:
        cann = next((result.cann for result in deployment.results), DEFAULT_CANN)
        report.notes.append(f"the profiles name no CANN release, so {cann} was assumed: see --cann")
    confounded = None
    if _unlike_chips(before.profile, after.profile):
        confounded = "the profiles are from different chips, so the record's own part is unknown"
    elif before.release and nearest_release(before.release) != cann:
        confounded = "the release changed too, so the record's own part is unknown"
    report.chip, report.cann = chip.name, cann
    source = f"profiles {report.before.name[-200:]} and {report.after.name[-200:]}"
    target = Target(chip, cann, "model")
    batched = batched_problems(after.profile)
    judge = RecordJudge(
        deployment, chips, target, pairs, shifts, confounded, source, batched, max_instructions
    )
    judge.fill(report)
