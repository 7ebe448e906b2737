"""Checking each entry of a log against its operation's rules."""

from collections.abc import Callable, Hashable, Iterator

from simulator.ir.views import Buffer
from simulator.replay.checks import copies, fractals
from simulator.replay.checks.call import CheckedCall
from simulator.replay.checks.views import on_views
from simulator.replay.execution.regions import MemoryAccess
from simulator.replay.log import Log, LogEntry

_VENDOR_CALLS: dict[str, Callable[[CheckedCall], MemoryAccess]] = {
    "Copy": copies.vector_copy,
    "DataCopy": copies.data_copy,
    "DataCopyPad": copies.data_copy_pad,
    "DataCopySlices": copies.data_copy_slices,
    "Nd2Nz": fractals.nd_to_nz,
    "Nz2Nd": fractals.nz_to_nd,
    "LoadData2D": fractals.load_2d,
    "LoadData3D": fractals.load_3d,
    "Fixpipe": fractals.fixpipe,
}
_MOST_REMEMBERED = 50_000


def checked_entries(log: Log) -> Iterator[tuple[LogEntry, MemoryAccess]]:
    """Each entry with what it touches. The first that breaks a rule raises `CheckError`."""
    known: dict[Hashable, MemoryAccess] = {}
    for entry in log:
        key = entry.instruction, *entry.operands.values(), *entry.params.values()
        access = known.get(key)
        if access is None:
            access = _check(CheckedCall(entry, log))
            if len(known) == _MOST_REMEMBERED:
                known.clear()
            known[key] = access
        yield entry, access


def _check(call: CheckedCall) -> MemoryAccess:
    for role, operand in call.entry.operands.items():
        if isinstance(operand.storage, Buffer):
            call.require_range(role, "the slot", operand.slot, 0, call.log.value(operand.storage.count) - 1)
    return _VENDOR_CALLS.get(call.entry.instruction.name, on_views)(call)
