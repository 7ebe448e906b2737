"""One log entry under inspection."""

import warnings
from typing import NoReturn

from simulator.errors import CheckError, KernelWarning
from simulator.ir.views import Storage
from simulator.replay.execution.regions import MemoryAccess, Move, StridedRegion, first_element
from simulator.replay.log import Log, LogEntry

#: The widths of the instructions' fields.
BITS_8, BITS_12, BITS_16, BITS_21, BITS_32 = (2**bits - 1 for bits in (8, 12, 16, 21, 32))
MAX_NZ_ROWS = 16384


class CheckedCall:
    """One logged call, with the checks that it can be put through. A failed check raises `CheckError`.

    `role` names an operand: dst, src, src2 or bias.
    """

    def __init__(self, entry: LogEntry, log: Log) -> None:
        self.entry, self.log = entry, log
        self.params, self.static = entry.params, entry.instruction.static

    def storage(self, role: str) -> Storage:
        return self.entry.operands[role].storage

    def fail(self, role: str, quantity: str, actual: int | str, limit: str) -> NoReturn:
        storage = self.storage(role)
        raise failure(
            self.entry, self.log, f"{role} {storage.name} in {storage.space}", quantity, actual, limit
        )

    def require_range(self, role: str, quantity: str, actual: int, low: int, high: int) -> int:
        if not low <= actual <= high:
            self.fail(role, quantity, actual, f"{low:,} to {high:,}")
        return actual

    def require_multiple(self, role: str, quantity: str, actual: int, unit: int) -> None:
        if actual % unit:
            self.fail(role, quantity, actual, f"a multiple of {unit:,}")

    def param(self, name: str, low: int, high: int) -> int:
        """Return a parameter, after checking its range. An error names the operand that it belongs to."""
        return self.require_range(
            "dst" if name.startswith("dst") else "src", name, self.params[name], low, high
        )

    def require_aligned(self, role: str, unit: int, offset: int = 0) -> None:
        """Check the alignment of an on-chip operand. Global memory takes any address."""
        operand = self.entry.operands[role]
        if operand.storage.space != "GM":
            inside = (first_element(operand, self.log) + offset) * operand.storage.element_bytes
            self.require_multiple(role, "the byte address", self.log.address(operand) + inside, unit)

    def does_nothing(self, *names: str) -> bool:
        """Whether one of these parameters is zero, which the device accepts."""
        zero = next((name for name in names if not self.params[name]), None)
        if zero:
            instruction = self.entry.instruction
            message = f"{instruction.name} does nothing, as {zero} is 0"
            warnings.warn_explicit(message, KernelWarning, *instruction.line, registry=self.log.warned)
        return zero is not None

    def region(
        self, role: str, shape: tuple[int, ...], steps: tuple[int, ...], offset: int = 0
    ) -> StridedRegion:
        """`offset` and `steps` count elements, from the operand's first."""
        operand = self.entry.operands[role]
        first = first_element(operand, self.log) + offset
        return StridedRegion(operand.storage, self.log.address(operand), first, shape, steps)

    def require_room(self, role: str, regions: list[StridedRegion], offset: int = 0) -> None:
        """The regions must lie between the operand's first element and the end of its slot or tensor."""
        storage, first = self.storage(role), first_element(self.entry.operands[role], self.log) + offset
        size, total = storage.element_bytes, self.log.value(storage.bytes)
        self.require_range(role, "the byte offset", first * size, 0, total)
        needed, room = (max(region.end for region in regions) - first) * size, total - first * size
        if needed > room:
            self.fail(role, "the number of bytes needed", needed, f"at most {room:,}")

    def moving(self, moves: list[Move]) -> MemoryAccess:
        """Check that the moves fit their source and destination, and return the memory that they touch."""
        moves = [move for move in moves if all(move.dst.shape)]
        if moves:
            self.require_room("dst", [move.dst for move in moves])
            self.require_room("src", [move.src for move in moves if move.src])
        return access_of(moves)


def access_of(moves: list[Move]) -> MemoryAccess:
    return MemoryAccess([m.needs or m.src for m in moves if m.src], [m.dst for m in moves], moves)


def failure(
    entry: LogEntry, log: Log, operand: str, quantity: str, actual: int | str, limit: str
) -> CheckError:
    instruction = entry.instruction
    return CheckError(
        str(instruction.line), instruction.name, log.core_name(entry.core), operand, quantity, actual, limit
    )
