"""The matmul calls of one or more profiles, counted and timed, whatever form the files have."""

from array import array
from collections import Counter
from dataclasses import dataclass, field

from tiling.errors import InputError
from tiling.workloads.limits import check_problem_count
from tiling.workloads.profiles.call import ProfileRow, ReadCall, read_call
from tiling.workloads.profiles.device import ProfiledChip
from tiling.workloads.shape_list import bad_row
from tiling.workloads.workload import Skipped

_MAX_LISTED_BAD_ROWS = 1000


@dataclass
class Launches:
    """Of one call. Memory grows by one number a launch."""

    count: int = 0
    #: In microseconds, of the launches that have one.
    durations: "array[float]" = field(default_factory=lambda: array("d"))
    blocks: Counter[int] = field(default_factory=Counter)

    def absorb(self, other: "Launches") -> None:
        self.count += other.count
        self.durations.extend(other.durations)
        self.blocks += other.blocks


@dataclass
class Profile:
    #: Which of the profiler's exports it is. One run may be there in several.
    form: str = ""
    #: By op type, and by the call or else the reason that it has no problem.
    calls: dict[tuple[str, ReadCall | str], Launches] = field(default_factory=dict)
    bad_rows: list[Skipped] = field(default_factory=list)
    bad_row_count: int = 0
    #: One for each kind of chip that the files were recorded on.
    devices: list[ProfiledChip] = field(default_factory=list)
    #: The CANN releases that their folders name.
    releases: list[str] = field(default_factory=list)
    #: When the first matmul started, which tells two exports of one run.
    started_us: float | None = None
    #: The steps that the profiler numbered, summed over the files. None unless every file numbers them.
    steps: int | None = None
    #: By op type, the time of the kernels that hold no matmul, without communication. Read only on request.
    other_us: dict[str, float] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return not (self.calls or self.bad_rows)

    def add(self, row: ProfileRow, where: str) -> bool:
        """Whether the row gave a problem."""
        call = read_call(row.op_type, row.operands)
        if isinstance(call, InputError):
            self.add_bad_row(where, call)
            return False
        key = row.op_type, call if isinstance(call, ReadCall) else str(call)
        if (launches := self.calls.get(key)) is None:
            launches = self.calls[key] = Launches()
            check_problem_count(len(self.calls))
        launches.count += 1
        if row.duration_us > 0:
            launches.durations.append(row.duration_us)
        if row.blocks >= 1:
            launches.blocks[int(row.blocks)] += 1
        if row.start_us > 0:
            self.started_us = min(self.started_us or row.start_us, row.start_us)
        return isinstance(call, ReadCall)

    def add_other(self, op_type: str, duration_us: float) -> None:
        if duration_us > 0:
            self.other_us[op_type] = self.other_us.get(op_type, 0) + duration_us
            check_problem_count(len(self.other_us))

    def add_bad_row(self, where: str, reason: object) -> None:
        self.bad_row_count += 1
        if len(self.bad_rows) < _MAX_LISTED_BAD_ROWS:
            self.bad_rows.append(bad_row(where, reason))

    def chips_at(self, clock_mhz: float) -> list[ProfiledChip]:
        """Where only the clock was recorded, the largest block count of a matmul bounds the cores."""
        shaped = (launches for (_, call), launches in self.calls.items() if isinstance(call, ReadCall))
        blocks = max((count for launches in shaped for count in launches.blocks), default=0)
        return [ProfiledChip(clock_mhz, blocks, cores_known=False)] if blocks and clock_mhz > 0 else []

    def absorb(self, other: "Profile") -> None:
        if not self.calls:
            self.steps = other.steps
        elif other.calls:
            self.steps = self.steps + other.steps if self.steps and other.steps else None
        for op_type, duration_us in other.other_us.items():
            self.add_other(op_type, duration_us)
        for key, launches in other.calls.items():
            self.calls.setdefault(key, Launches()).absorb(launches)
        check_problem_count(len(self.calls))
        self.bad_rows = (self.bad_rows + other.bad_rows)[:_MAX_LISTED_BAD_ROWS]
        self.bad_row_count += other.bad_row_count
        self.releases += [release for release in other.releases if release not in self.releases]
        for device in other.devices:
            alike = [device, *filter(device.fits, self.devices)]
            surest = max(alike, key=lambda each: (each.cores_known, each.cube_cores))
            self.devices = [*(each for each in self.devices if each not in alike), surest]
