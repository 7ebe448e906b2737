"""Device printf: each core's buffer in Ascend C's byte layout, and the host's reader."""

import re
import struct
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from simulator.chips import Chip
from simulator.errors import KernelError
from simulator.ir.program import Launch
from simulator.replay.execution.memories import Memories
from simulator.replay.execution.regions import Matrix, MemoryAccess
from simulator.replay.execution.replay import log_for_execution, replay
from simulator.replay.log import Log, LogEntry

BLOCK_BYTES = 1 << 20
BASE_ADDRESS = 0x1000_0000

#: Length, index, blocks launched, free bytes, magic, status, next address; then the meta record.
_HEAD = struct.Struct("<6IQ2IH2BI")
_RECORD = struct.Struct("<2I")
_SLOT = 8
_BLOCKS, _FIRST_CUBE_BLOCK = 75, 50
_MOST_BLOCK_BYTES = 1 << 26
_MAGIC, _OVERFLOWED = 0x5AA5BCCD, 7
_PRINTF, _ASSERT, _META = 1, 4, 5
_CORE_TYPES = {0: "mixed", 1: "cube", 2: "vector"}
_SPECIFIER = re.compile(rb"%%|%(?:l{0,2}([diuxX])|([fFps]))")


def printf_buffers(
    launch: Launch, chip: Chip, inputs: Mapping[str, Matrix], *, block_bytes: int = BLOCK_BYTES
) -> memoryview:
    """Run a kernel on data, and return its 75 printf blocks as the device would leave them.

    Unwritten data and races do not stop the run, since printing is how a user looks for them.
    """
    return buffers_of(log_for_execution(launch, chip), inputs, block_bytes)


def buffers_of(log: Log, inputs: Mapping[str, Matrix], block_bytes: int = BLOCK_BYTES) -> memoryview:
    _require_size(block_bytes)
    cubes, mixed = log.launch.cores, log.cores > log.launch.cores
    # NumPy's zeros take no memory until they are written.
    dump = np.zeros(_BLOCKS * block_bytes, np.uint8).data
    blocks = []
    for core in range(log.cores):
        index, kind = (_FIRST_CUBE_BLOCK + core, 1) if core < cubes else (core - cubes, 2)
        blocks.append(dump[index * block_bytes : (index + 1) * block_bytes] if index < _BLOCKS else None)
        if (block := blocks[-1]) is not None:
            free, address = block_bytes - _HEAD.size, BASE_ADDRESS + index * block_bytes + _HEAD.size
            head = block_bytes, index, log.cores, free, _MAGIC, 0, address
            _HEAD.pack_into(block, 0, *head, _META, _SLOT, cubes, kind, mixed, 0)

    def write(entry: LogEntry, _: MemoryAccess, memories: Memories) -> None:
        if entry.instruction.name == "printf" and (block := blocks[entry.core]) is not None:
            static = entry.instruction.static
            elements = {name: memories.read(entry.core, view).item() for name, view in entry.operands.items()}
            _append(block, _record(static["form"], static["content"].filled(entry.params | elements)))

    replay(log, inputs, write)
    return dump


def decode_printf(dump: bytes | memoryview, *, block_bytes: int = BLOCK_BYTES) -> str:
    """The text, core by core. Each core that printed gets a heading, and a warning if it dropped records."""
    _require_size(block_bytes)
    parts = []
    for start in range(0, len(dump) - _HEAD.size + 1, block_bytes):
        length, index, launched, free, magic, status, *_, cubes, kind, _, _ = _HEAD.unpack_from(dump, start)
        used = (
            bytes(dump[start + _HEAD.size : start + min(max(length - free, 0), block_bytes)])
            if magic == _MAGIC
            else b""
        )
        if used or (magic, status) == (_MAGIC, _OVERFLOWED):
            core = f"AIC-{index - _FIRST_CUBE_BLOCK}" if index >= _FIRST_CUBE_BLOCK else f"AIV-{index}"
            parts.append(
                f"{core}: {_CORE_TYPES.get(kind, 'unknown')} core, block dim {cubes}, "
                f"total blocks {launched}, "
                f"{free:,} of {length:,} bytes free, status {status}, magic {magic:x}\n"
            )
            if status == _OVERFLOWED:
                parts.append(f"warning: the printf buffer of {core} overflowed, and records were dropped\n")
            text = b"".join(map(_formatted, _values(used))).decode(errors="replace")
            parts.append(text + "\n" * (text[-1:] not in ("", "\n")))
    return "".join(parts)


def _require_size(block_bytes: int) -> None:
    if not _HEAD.size <= block_bytes <= _MOST_BLOCK_BYTES:
        raise KernelError(
            f"a printf block has {_HEAD.size} to {_MOST_BLOCK_BYTES:,} bytes, not {block_bytes:,}"
        )


def _record(form: str, arguments: Sequence[int | float | str]) -> bytes:
    slots, strings, items = b"", b"", [form, *arguments]
    for item in items:
        if isinstance(item, str):
            slots += struct.pack("<Q", _SLOT * len(items) + len(strings) - len(slots))
            strings += item.encode() + b"\0"
        elif isinstance(item, float):
            slots += np.array([item, 0], "<f4").tobytes()
        else:
            slots += struct.pack("<Q", item % 2**64)
    value = slots + strings + bytes(-len(strings) % _SLOT)
    return _RECORD.pack(_PRINTF, len(value)) + value


def _append(block: memoryview, record: bytes) -> None:
    """A record that does not fit is dropped whole. A later, smaller one may still fit."""
    length, index, launched, free, magic, status, address, *meta = _HEAD.unpack_from(block)
    if len(record) > free:
        status = _OVERFLOWED
    else:
        block[length - free : length - free + len(record)] = record
        free, address = free - len(record), address + len(record)
    _HEAD.pack_into(block, 0, length, index, launched, free, magic, status, address, *meta)


def _values(records: bytes) -> Iterator[bytes]:
    """Yield the payload of each printf or assert record. Stop at a record that runs past the end."""
    at = 0
    while at + _RECORD.size <= len(records):
        kind, length = _RECORD.unpack_from(records, at)
        at += _RECORD.size + length
        if at <= len(records) and kind in (_PRINTF, _ASSERT):
            yield records[at - length : at]


def _formatted(value: bytes) -> bytes:
    """Format one record. Its arguments carry no type, so the format string says how to read each."""
    slots_end = min(int.from_bytes(value[:_SLOT], "little"), len(value))
    form, slots = _string(value, 0), iter(range(_SLOT, slots_end - _SLOT + 1, _SLOT))
    text, done = b"", 0
    for match in _SPECIFIER.finditer(form):
        if letter := match[1] or match[2]:
            text, done, slot = text + form[done : match.start()], match.end(), next(slots, None)
            if slot is None:
                return text
            text += _argument(letter.decode(), value, slot)
    return text + form[done:]


def _argument(letter: str, value: bytes, slot: int) -> bytes:
    if letter == "s":
        return _string(value, slot)
    code, style = {"d": ("q", "d"), "i": ("q", "d"), "u": ("Q", "d"), "p": ("Q", "#x")}.get(
        letter, ("f" if letter in "fF" else "Q", letter)
    )
    return format(struct.unpack_from(f"<{code}", value, slot)[0], style).encode()


def _string(value: bytes, slot: int) -> bytes:
    return value[slot + int.from_bytes(value[slot : slot + _SLOT], "little") :].partition(b"\0")[0]
