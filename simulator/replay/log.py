"""The instruction log, which execution and the debugging tools replay."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from simulator.chips import Chip
from simulator.engine import layout, machine
from simulator.engine.assemble import logged_values
from simulator.engine.layout import Array
from simulator.errors import KernelError, LimitError
from simulator.ir.program import Instruction, Launch, Program, Watch
from simulator.ir.values import Scalar, Value
from simulator.ir.views import Buffer, Tensor
from simulator.run import MAX_INSTRUCTIONS
from simulator.timing import CacheState

#: An entry takes 40 bytes, or about 200 with its operands.
MAX_LOG_ENTRIES = 4_000_000
_VALUES_AN_OPERAND = 6
_RECORDS_A_BATCH = 4096

_watched_programs: WeakKeyDictionary[Program, dict[Watch, Program]] = WeakKeyDictionary()


class LoggedOperand(NamedTuple):
    """A rectangle as it is stored. `stride` counts elements between ND rows, and rows between NZ columns."""

    storage: Tensor | Buffer
    transposed: bool
    slot: int
    row: int
    col: int
    rows: int
    cols: int
    stride: int


class LogEntry(NamedTuple):
    """One instruction as one core ran it. Times are simulated cycles from the cores' start."""

    instruction: Instruction
    #: Cube cores come first, then vector cores.
    core: int
    started: float
    ended: float
    operands: dict[str, LoggedOperand]
    params: dict[str, int]


@dataclass(frozen=True)
class Log:
    """The instructions of a run. Iteration keeps each core's own order, and the order that signals set."""

    launch: Launch
    chip: Chip
    instructions: list[Instruction]
    #: `layout.LOG_ENTRY` records, for tools that filter before they decode.
    records: Array
    values: Array
    #: All the cores that ran, of both kinds.
    cores: int
    fixed: dict[Scalar, int]
    #: For `warnings`, so that a kernel line warns once a run.
    warned: dict[Any, Any] = field(default_factory=dict)

    def value(self, value: Value) -> int:
        """A value that follows from the kernel's symbols alone, such as a tensor's size."""
        return self.fixed[value] if isinstance(value, Scalar) else value

    def address(self, operand: LoggedOperand) -> int:
        """Of the first byte of the operand's slot, in its on-chip memory. A tensor starts at 0."""
        storage = operand.storage
        if isinstance(storage, Tensor):
            return 0
        return self.value(storage.address) + operand.slot * self.value(storage.bytes)

    def core_name(self, core: int) -> str:
        return machine.core_name(core, self.launch.cores)

    def __iter__(self) -> Iterator[LogEntry]:
        counts = [len(logged_values(i, self.launch.program.watch)) for i in self.instructions]
        for start in range(0, len(self.records), _RECORDS_A_BATCH):
            batch = self.records[start : start + _RECORDS_A_BATCH].tolist()
            for number, core, first, _, started, ended in batch:
                instruction, values = self.instructions[number], self.values[first : first + counts[number]]
                yield LogEntry(instruction, core, started, ended, *_decode(instruction, values))


class Times(NamedTuple):
    """The first part of a log, without operands. No entry before `complete_until` cycles is missing."""

    instructions: list[Instruction]
    records: Array
    complete_until: float


def record_log(launch: Launch, chip: Chip, cache: CacheState, watch: Watch) -> Log:
    """Simulate a whole launch, and keep all that is watched."""
    launch = _watched(launch, watch)
    bound = MAX_LOG_ENTRIES if watch.cores is None else MAX_INSTRUCTIONS
    try:
        counted = machine.run(launch, chip, cache, max_instructions=bound, logging=True).machine[0]
    except LimitError:
        counted = None
    if counted is None or counted.log_entries > MAX_LOG_ENTRIES:
        advice = "a smaller problem" if watch.operands else "fewer cores, or a smaller problem"
        raise LimitError(
            f"replaying a kernel keeps each instruction, up to {MAX_LOG_ENTRIES:,}, and this launch has "
            f"more: try {advice}"
        )
    room = np.empty(counted.log_entries, layout.LOG_ENTRY), np.empty(counted.log_values, np.int64)
    state = machine.run(launch, chip, cache, max_instructions=bound, logging=True, log=room)
    bytecode = machine.bytecode_of(launch.program, logging=True)
    registers = state.registers[0].tolist()
    fixed = {scalar: registers[at] for scalar, at in bytecode.register_of.items() if scalar.scope.depth == 0}
    return Log(launch, chip, bytecode.logged, *room, len(state.cores), fixed)


def record_times(
    launch: Launch, chip: Chip, cache: CacheState, watch: Watch, *, entries: int, instructions: int
) -> Times:
    """Keep the first `entries` of what is watched, and stop simulating after about `instructions`."""
    launch = replace(_watched(launch, replace(watch, operands=False, marks=False)), least_mmads=0)
    records = np.empty(entries, layout.LOG_ENTRY)
    records["core"] = -1
    try:
        room = records, np.empty(0, np.int64)
        state = machine.run(launch, chip, cache, max_instructions=instructions, logging=True, log=room)
        whole = state.machine[0].log_entries <= entries
    except LimitError:
        whole = False
    records = records[: np.count_nonzero(records["core"] >= 0)]
    logged = machine.bytecode_of(launch.program, logging=True).logged
    return Times(logged, records, math.inf if whole else _issued_by_all(records))


def chosen_cores(cores: Sequence[int] | None) -> tuple[int, ...] | None:
    return None if cores is None else tuple(sorted(set(cores)))


def _issued_by_all(records: Array) -> float:
    """Return the time that every active core has reached.

    Cores take turns, so one with no entry in the later half of the log has ended or is waiting.
    """
    late = records[len(records) // 2 :]
    latest = (late["issued"][late["core"] == core].max() for core in np.unique(late["core"]))
    return float(min(latest, default=0.0))


def _watched(launch: Launch, watch: Watch) -> Launch:
    for core in watch.cores or ():
        if not 0 <= core < launch.cores:
            raise KernelError(f"this launch has cores 0 to {launch.cores - 1}, and no core {core}")
    known = _watched_programs.setdefault(launch.program, {})
    if watch not in known:
        known[watch] = replace(launch.program, watch=watch)
    return replace(launch, program=known[watch])


def _decode(instruction: Instruction, values: Array) -> tuple[dict[str, LoggedOperand], dict[str, int]]:
    if not len(values):
        return {}, {}
    numbers = iter(values.tolist())
    operands = {
        role: LoggedOperand(view.storage, view.transposed, *islice(numbers, _VALUES_AN_OPERAND))
        for role, view in instruction.operands.items()
    }
    return operands, dict(zip(instruction.params, numbers, strict=True))
