"""The instruction log, which execution and the debugging tools replay."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from simulator.chips import Chip
from simulator.engine import layout, machine
from simulator.engine.layout import Array
from simulator.errors import LimitError
from simulator.lang.memory import Buffer, Tensor
from simulator.lang.scalars import Scalar, Value
from simulator.program import Instruction, Launch
from simulator.run import summarise
from simulator.timing import CacheState, Timing

#: An entry takes about 200 bytes.
MAX_LOG_ENTRIES = 4_000_000
_VALUES_AN_OPERAND = 6


class Operand(NamedTuple):
    """A rectangle as it is stored. `stride` counts elements between ND rows, and rows between NZ columns."""

    storage: Tensor | Buffer
    transposed: bool
    #: Of the slot's first byte in its on-chip memory. A tensor starts at 0.
    address: int
    slot: int
    row: int
    col: int
    rows: int
    cols: int
    stride: int


class Entry(NamedTuple):
    """One instruction as one core ran it. Times are simulated cycles from the cores' start."""

    instruction: Instruction
    #: Cube cores come first, then vector cores.
    core: int
    issued: float
    started: float
    ended: float
    operands: dict[str, Operand]
    params: dict[str, int]


@dataclass(frozen=True)
class Log:
    """Iterate it for the entries. Each core's are in its own order, and all are in an order that signals allow."""

    launch: Launch
    chip: Chip
    timing: Timing
    instructions: list[Instruction]
    #: `layout.LOG_ENTRY` records, for tools that filter before they decode.
    records: Array
    values: Array
    _fixed: dict[Scalar, int]

    def value(self, value: Value) -> int:
        """A value that follows from the kernel's symbols alone, such as a tensor's size."""
        return self._fixed[value] if isinstance(value, Scalar) else value

    def core_name(self, core: int) -> str:
        return machine.core_name(core, self.launch.cores)

    def __iter__(self) -> Iterator[Entry]:
        for record in self.records:
            yield self._entry(*record.item())

    def _entry(
        self, number: int, core: int, first: int, issued: float, started: float, ended: float
    ) -> Entry:
        instruction = self.instructions[number]
        count = _VALUES_AN_OPERAND * len(instruction.operands) + len(instruction.params)
        values = iter(self.values[first : first + count].tolist())
        operands = {}
        for role, view in instruction.operands.items():
            slot, *place = islice(values, _VALUES_AN_OPERAND)
            storage = view.storage
            address = 0
            if isinstance(storage, Buffer):
                address = self.value(storage.address) + slot * self.value(storage.bytes)
            operands[role] = Operand(storage, view.transposed, address, slot, *place)
        params = dict(zip(instruction.params, values, strict=True))
        return Entry(instruction, core, issued, started, ended, operands, params)


def record_log(launch: Launch, chip: Chip, cache: CacheState = "cold") -> Log:
    """Simulate a launch and keep every instruction."""
    try:
        counted = machine.run(launch, chip, cache, max_instructions=MAX_LOG_ENTRIES, logging=True).machine[0]
    except LimitError:
        counted = None
    if counted is None or counted.log_entries > MAX_LOG_ENTRIES:
        raise LimitError(
            f"executing or tracing keeps every instruction, up to {MAX_LOG_ENTRIES:,}, and this launch has "
            "more: try a smaller problem"
        )
    room = np.empty(counted.log_entries, layout.LOG_ENTRY), np.empty(counted.log_values, np.int64)
    state = machine.run(launch, chip, cache, max_instructions=MAX_LOG_ENTRIES, logging=True, log=room)
    bytecode = machine.bytecode_of(launch.program, logging=True)
    registers = state.registers[0].tolist()
    fixed = {scalar: registers[at] for scalar, at in bytecode.register_of.items() if scalar.scope.depth == 0}
    return Log(launch, chip, summarise(state, chip), bytecode.logged, *room, fixed)
