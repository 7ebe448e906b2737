"""What each pipe of each core did, and when."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simulator.chips import Chip
from simulator.engine.layout import Array
from simulator.errors import LimitError
from simulator.ir.program import Activity, Instruction, Launch, Watch
from simulator.replay.log import MAX_LOG_ENTRIES, Times, chosen_cores, record_times
from simulator.run import MAX_INSTRUCTIONS
from simulator.timing import CacheState

#: Waits get a track of their own, so that they are not taken for scalar work.
WAITING = "FLOWCTRL"
_SYNCHRONISING = (Activity.SIGNAL, Activity.WAIT, Activity.BARRIER)
_FIRST_INSTRUCTIONS = 1_000_000
_LEAST_ENTRIES = 50_000


class TimeSpan(NamedTuple):
    """One instruction's time on its pipe, in simulated microseconds from the cores' start."""

    #: The cube core, and which of its two vector cores, or None for the cube core itself.
    core: int
    vector: int | None
    pipe: str
    start_us: float
    end_us: float
    instruction: Instruction


@dataclass(frozen=True)
class Spans:
    """Spans in order of their start, cut to a window."""

    launch: Launch
    chip: Chip
    instructions: list[Instruction]
    records: Array
    window_us: tuple[float, float]

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[TimeSpan]:
        cubes, mhz, (begin, end) = self.launch.cores, self.chip.clock_mhz, self.window_us
        for record in self.records:
            number, core, _, _, started, ended = record.item()
            instruction = self.instructions[number]
            group, vector = (core, None) if core < cubes else divmod(core - cubes, 2)
            pipe = track_of(instruction)
            yield TimeSpan(group, vector, pipe, max(started / mhz, begin), min(ended / mhz, end), instruction)


def track_of(instruction: Instruction) -> str:
    return WAITING if instruction.activity in _SYNCHRONISING else instruction.pipe


def first_spans(launch: Launch, chip: Chip, cache: CacheState, cores: Sequence[int], count: int) -> Spans:
    """Return at most the first `count` spans. This is quick for a launch of any size."""
    watch, entries = Watch(chosen_cores(cores)), max(_LEAST_ENTRIES, 4 * count)
    times = record_times(launch, chip, cache, watch, entries=entries, instructions=_FIRST_INSTRUCTIONS)
    starts = np.sort(times.records["started"][times.records["ended"] > times.records["started"]])
    end = min(times.complete_until, float(starts[count]) if count < len(starts) else math.inf)
    return _within(launch, chip, times, 0.0, end)


def spans_within(
    launch: Launch, chip: Chip, cache: CacheState, cores: Sequence[int] | None, window_us: tuple[float, float]
) -> Spans:
    """Every span in the window. The simulation stops soon after the window ends."""
    begin, end = (time * chip.clock_mhz for time in window_us)
    watch, instructions = Watch(chosen_cores(cores)), _FIRST_INSTRUCTIONS
    while True:
        entries = min(MAX_LOG_ENTRIES, 2 * instructions)
        times = record_times(launch, chip, cache, watch, entries=entries, instructions=instructions)
        if end <= times.complete_until:
            return _within(launch, chip, times, begin, end)
        if len(times.records) == MAX_LOG_ENTRIES or instructions >= MAX_INSTRUCTIONS:
            raise LimitError(
                f"a trace follows at most {MAX_LOG_ENTRIES:,} instructions, which here reach "
                f"{times.complete_until / chip.clock_mhz:,.0f} us: choose fewer cores, or an earlier window"
            )
        instructions = min(8 * instructions, MAX_INSTRUCTIONS)


def _within(launch: Launch, chip: Chip, times: Times, begin: float, end: float) -> Spans:
    started, ended = times.records["started"], times.records["ended"]
    kept = times.records[(ended > started) & (ended > begin) & (started < end)]
    ordered = kept[np.argsort(kept["started"], kind="stable")]
    return Spans(launch, chip, times.instructions, ordered, (begin / chip.clock_mhz, end / chip.clock_mhz))
