"""Handlers that are called before and after each stage of a kernel. They replay the log."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from simulator.chips import Chip
from simulator.debug.timeline import track_of
from simulator.ir.program import Activity, Launch, Watch
from simulator.replay.log import Log, LogEntry, chosen_cores, record_log
from simulator.timing import CacheState


class Rectangle(NamedTuple):
    """A view as a hook sees it. Rows and columns are those of the stored matrix, not of a transpose."""

    name: str
    space: str
    slot: int
    row: int
    col: int
    rows: int
    cols: int


@dataclass(frozen=True)
class StageCall:
    """One run of a stage on one core. Times are simulated microseconds from the cores' start."""

    #: The class, or else the file, that holds the stage.
    module: str
    #: The stage's name.
    function: str
    #: The same for every call of this module's function.
    id: int
    #: Such as `cube core 3`.
    core: str
    arguments: Mapping[str, Any]
    #: Before: when the core came to the stage. After: when the last of the stage's instructions was done.
    time_us: float
    #: These two are set only after.
    result: Any = None
    busy_us: Mapping[str, float] = field(default_factory=dict)


class Handler:
    """A hook for `run_hooks`. Override `before`, `after` or both."""

    def before(self, call: StageCall) -> None:
        """A core has come to a stage."""

    def after(self, call: StageCall) -> None:
        """A core has issued the whole stage."""


@dataclass
class _Open:
    call: StageCall
    busy: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    ended: float = 0.0


def run_hooks(
    launch: Launch,
    chip: Chip,
    handlers: Sequence[Handler],
    cache: CacheState = "cold",
    *,
    cores: Sequence[int] | None = None,
) -> None:
    """Simulate a launch, and call the handlers before and after each stage, in the order of the list.

    `cores` chooses cube cores, each with its vector cores.
    """
    log = record_log(launch, chip, cache, Watch(chosen_cores(cores), operands=False, marks=True))
    stacks: list[list[_Open]] = [[] for _ in range(log.cores)]
    for entry in log:
        stack = stacks[entry.core]
        if entry.instruction.activity is not Activity.MARK:
            for stage in stack:
                stage.busy[track_of(entry.instruction)] += (entry.ended - entry.started) / chip.clock_mhz
                stage.ended = max(stage.ended, entry.ended)
        elif entry.instruction.name == "begin":
            stack.append(_Open(_beginning(entry, log)))
            for handler in handlers:
                handler.before(stack[-1].call)
        else:
            stage = stack.pop()
            time_us = max(stage.ended, entry.started) / chip.clock_mhz
            call = replace(stage.call, time_us=time_us, result=_content(entry), busy_us=dict(stage.busy))
            for handler in handlers:
                handler.after(call)


def _beginning(entry: LogEntry, log: Log) -> StageCall:
    static, core = entry.instruction.static, log.core_name(entry.core)
    time_us = entry.started / log.chip.clock_mhz
    return StageCall(
        static["module"], entry.instruction.stage[-1], static["id"], core, _content(entry), time_us
    )


def _content(entry: LogEntry) -> Any:
    views = {
        name: Rectangle(o.storage.name, o.storage.space, o.slot, o.row, o.col, o.rows, o.cols)
        for name, o in entry.operands.items()
    }
    return entry.instruction.static["content"].filled(entry.params | views)
