"""The profiler's kernel_details and op_summary files, read as a stream."""

import re
from array import array
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from operator import itemgetter
from statistics import median

from simulator.errors import TilewrightError
from tiling.errors import InputError, UnsupportedError
from tiling.wording import plural
from tiling.workloads.cells import printable, profiled_number
from tiling.workloads.limits import check_problem_count
from tiling.workloads.options import MissingChipError, WorkloadOptions
from tiling.workloads.profiles.call import Call, Operands, has_shapes, read_call
from tiling.workloads.profiles.device import Device, read_device
from tiling.workloads.shape_list import bad_row
from tiling.workloads.table import Table
from tiling.workloads.workload import Shape, Skipped, Workload

_PROFILE_AGAIN = (
    "profile again with shapes on: in torch_npu.profiler, record_shapes=True and "
    "profiler_level=ProfilerLevel.Level1; with msprof, --task-time=l1"
)
_TYPE_THE_SHAPE = "type the shape as MxNxK, or give kernel_details.csv or op_summary_*.csv of a whole run"

_PLAIN_MATMUL = re.compile(r"matmul(v\d+)?", re.IGNORECASE)
_ANY_MATMUL = re.compile(r"matmul|gemm|mmad", re.IGNORECASE)
_MAX_LISTED_BAD_ROWS = 1000

#: Each cell that is read, under its names in kernel_details and in op_summary.
_CELLS = (
    ("type", "optype"),
    ("durationus", "taskdurationus"),
    ("starttimeus", "taskstarttimeus"),
    ("inputshapes",),
    ("inputdatatypes",),
    ("inputformats",),
    ("outputshapes",),
    ("outputdatatypes",),
    ("hf32eligible",),
)


def is_profile(columns: Collection[str]) -> bool:
    """Also true of the profiler's files that hold no shapes, so that they get their own message."""
    typed = any(name in columns for name in _CELLS[0])
    timed = any(name in columns for name in (*_CELLS[1], "inputshapes"))
    return (typed and timed) or "subblockid" in columns


def records_shapes(columns: Collection[str]) -> bool:
    return {"inputshapes", "outputshapes", "inputdatatypes"} <= set(columns)


@dataclass
class Profile:
    """The matmul calls of one or more files. Memory grows by one number a call."""

    #: Durations by op type and call; NaN where a row has none.
    calls: dict[tuple[str, Call], "array[float]"] = field(default_factory=dict)
    #: Durations by op type and the reason that it is not tuned.
    others: dict[tuple[str, str], "array[float]"] = field(default_factory=dict)
    bad_rows: list[Skipped] = field(default_factory=list)
    bad_row_count: int = 0
    #: One for each kind of chip that the files were recorded on.
    devices: list[Device] = field(default_factory=list)
    #: When the first matmul started, which tells two exports of one run.
    started_us: float | None = None

    def absorb(self, other: "Profile") -> None:
        for call, durations in other.calls.items():
            self.calls.setdefault(call, array("d")).extend(durations)
        for kind, durations in other.others.items():
            self.others.setdefault(kind, array("d")).extend(durations)
        check_problem_count(len(self.calls))
        self.bad_rows = (self.bad_rows + other.bad_rows)[:_MAX_LISTED_BAD_ROWS]
        self.bad_row_count += other.bad_row_count
        self.devices += [new for new in other.devices if not any(map(new.fits, self.devices))]

    def workload(self, options: WorkloadOptions) -> Workload:
        if options.lacks_chip:
            raise MissingChipError("; ".join(map(str, self.devices))) if self.devices else MissingChipError()
        entries: list[Shape | Skipped] = [*self._shapes(options), *self._out_of_scope(), *self.bad_rows]
        if unlisted := self.bad_row_count - len(self.bad_rows):
            entries.append(
                bad_row(f"{unlisted:,} more bad rows", f"the first {len(self.bad_rows):,} are listed")
            )
        workload = Workload(entries)
        if len(self.devices) > 1:
            workload.notes.append(
                f"the profiles come from {len(self.devices)} kinds of chip, so their measured times are "
                "mixed: give each chip's profiles on their own"
            )
        for device in self.devices:
            if not options.chip:
                workload.notes.append(str(device))
            elif not device.fits(options.chip):
                workload.notes.append(f"{device}, not {options.chip.name}: check --chip")
        return workload

    def _shapes(self, options: WorkloadOptions) -> Iterator[Shape | Skipped]:
        target = options.target()
        for number, ((op_type, call), durations) in enumerate(self.calls.items()):
            if call.differences and op_type == options.op:
                what = f"{call.layouts[0]} ({plural(len(durations), 'call')})"
                yield Skipped(what=what, reason=f"{'; '.join(call.differences)}, which is not modelled")
                continue
            timed = [duration for duration in durations if duration > 0]
            notes, ambiguous = call.differences, len(call.layouts) > 1
            if untimed := len(durations) - len(timed):
                calls = f"{untimed:,} of {plural(len(durations), 'call')}"
                notes += (f"no readable duration in {calls}: counted, but left out of the measured time",)
            if ambiguous:
                layouts = " or ".join(problem.layout for problem in call.layouts)
                notes += (f"a square operand hides the transpose: the call is {layouts}, and each is listed",)
            for problem in call.layouts:
                yield Shape(
                    problem,
                    target,
                    options.op,
                    count=len(durations),
                    ran_as=op_type,
                    measured_us=round(median(timed), 4) if timed else None,
                    alternatives=number if ambiguous else None,
                    notes=notes,
                )

    def _out_of_scope(self) -> Iterator[Skipped]:
        for (op_type, reason), durations in self.others.items():
            total = sum(duration for duration in durations if duration > 0)
            what = f"{op_type} ({plural(len(durations), 'call')}, {total:,.0f} us measured)"
            yield Skipped(what=what, reason=reason)

    def add_bad_row(self, where: str, reason: object) -> None:
        self.bad_row_count += 1
        if len(self.bad_rows) < _MAX_LISTED_BAD_ROWS:
            self.bad_rows.append(bad_row(where, reason))


def read_profile(table: Table, op: str) -> Profile:
    _require_shapes(table)
    width = len(table.columns)
    # A column that this profiler does not write reads as an empty cell past the end.
    places = [next((table.columns.index(n) for n in names if n in table.columns), width) for names in _CELLS]
    pick, profile = itemgetter(*places), Profile()
    last_needed = max(place for place in places if place < width)
    for line, cells in table.rows():
        if cells is None or len(cells) <= last_needed:
            profile.add_bad_row(table.where(line), "the row is cut short, or a quote in it never closes")
        elif _ANY_MATMUL.search(cells[places[0]]):
            op_type, duration, start, *operands = pick(
                [*cells[:width], *[""] * max(1, width + 1 - len(cells))]
            )
            op_type, call = _classify(op_type, Operands(*operands), op)
            if isinstance(call, InputError):
                profile.add_bad_row(table.where(line), call)
                continue
            if isinstance(call, Call):
                durations = profile.calls.setdefault((op_type, call), array("d"))
                if not profile.devices and (
                    device := read_device(dict(zip(table.columns, cells, strict=False)))
                ):
                    profile.devices.append(device)
            else:
                durations = profile.others.setdefault((op_type, str(call)), array("d"))
            durations.append(profiled_number(duration))
            if (started := profiled_number(start)) > 0:
                profile.started_us = min(profile.started_us or started, started)
            check_problem_count(max(len(profile.calls), len(profile.others)))
    return profile


@lru_cache(maxsize=4096)
def _classify(op_type: str, operands: Operands, op: str) -> tuple[str, Call | TilewrightError]:
    name = printable(op_type.strip())
    name = op if name.lower() == op.lower() else name
    if not _PLAIN_MATMUL.fullmatch(name):
        if not has_shapes(operands):
            return name, UnsupportedError("a custom kernel records no shapes: type its shape as MxNxK")
        return name, UnsupportedError(f"a batched, grouped, quantised or fused op, which {op} does not run")
    if not has_shapes(operands):
        return name, UnsupportedError(f"no shapes were recorded: {_PROFILE_AGAIN}")
    try:
        return name, read_call(operands)
    except (InputError, UnsupportedError) as error:
        return name, error.with_traceback(None)


def _require_shapes(table: Table) -> None:
    if "subblockid" in table.columns or "ratedfreq" in table.columns:
        raise InputError(f"{table.name} is a single-operator profile, which has no shapes: {_TYPE_THE_SHAPE}")
    if not records_shapes(table.columns):
        raise InputError(f"{table.name} is a profile with no shapes: {_PROFILE_AGAIN}")
