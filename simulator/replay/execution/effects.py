"""What each operation computes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from simulator.replay.execution.memories import NUMPY_TYPES, Memories
from simulator.replay.execution.regions import Matrix, MemoryAccess, Move
from simulator.replay.log import LogEntry

#: From an entry and a way to read its operands by role, the values for its `dst`.
Effect = Callable[[LogEntry, Callable[[str], Matrix]], Matrix]
#: The fixpipe drops the 13 lowest bits of a float32 scale.
_SCALE_BITS = np.uint32(0xFFFF_E000)


def _widened(values: Matrix) -> Matrix:
    return values.astype(np.int32 if values.dtype.kind == "i" else np.float32)


def _transfer(entry: LogEntry, read: Callable[[str], Matrix]) -> Matrix:
    values = read("src")
    if "scale" in entry.operands:
        factors = (read("scale").astype(np.float32).view(np.uint32) & _SCALE_BITS).view(np.float32)
        values = _converted(entry, values.astype(np.float32) * factors)
    if not entry.params.get("atomic"):
        return values
    target = read("dst")
    sums: Matrix = _widened(target) + _widened(values.astype(target.dtype))
    return sums


def _converted(entry: LogEntry, values: Matrix) -> Matrix:
    dtype = entry.operands["dst"].storage.dtype
    if not dtype.startswith("int"):
        return values
    # Left to itself, NumPy would drop the fraction and wrap round.
    limits = np.iinfo(NUMPY_TYPES[dtype])
    whole: Matrix = np.rint(values.astype(np.float64)).clip(limits.min, limits.max)
    return whole


def _binary(function: Callable[[Matrix, Any], Matrix]) -> Effect:
    def effect(entry: LogEntry, read: Callable[[str], Matrix]) -> Matrix:
        static = entry.instruction.static
        return function(
            _widened(read("src")), static["number"] if "number" in static else _widened(read("src2"))
        )

    return effect


def _mmad(entry: LogEntry, read: Callable[[str], Matrix]) -> Matrix:
    # BLAS has no integer product, and float64 holds these sums exactly.
    kind = np.float64 if entry.operands["src"].storage.dtype == "int8" else np.float32
    product: Matrix = read("src").astype(kind) @ read("src2").astype(kind)
    if entry.params["accumulate"]:
        product += read("dst")
    elif "bias" in entry.operands:
        product += read("bias")
    return product


EFFECTS: dict[str, Effect] = {
    "copy": _transfer,
    "LoadData3D": _transfer,
    "fixpipe": _transfer,
    "mmad": _mmad,
    "fill": lambda entry, read: np.full_like(read("dst"), entry.instruction.static["value"]),
    "cast": lambda entry, read: _converted(entry, read("src")),
    "add": _binary(np.add),
    "subtract": _binary(np.subtract),
    "multiply": _binary(np.multiply),
    "divide": _binary(np.divide),
    "maximum": _binary(np.maximum),
    "exp": lambda entry, read: np.exp(_widened(read("src"))),
    "broadcast": lambda entry, read: np.broadcast_to(read("src"), read("dst").shape),
    "row_sum": lambda entry, read: _widened(read("src")).sum(axis=1, keepdims=True),
    "row_max": lambda entry, read: _widened(read("src")).max(axis=1, keepdims=True),
}


def apply(entry: LogEntry, access: MemoryAccess, memories: Memories) -> None:
    if access.moves is not None:
        for move in access.moves:
            _move(entry, move, memories)
    elif access.writes:
        effect = EFFECTS[entry.instruction.name]
        values = effect(entry, lambda role: memories.read(entry.core, entry.operands[role]))
        memories.write(entry.core, entry.operands["dst"], values)


def _move(entry: LogEntry, move: Move, memories: Memories) -> None:
    target, static = memories.elements(entry.core, move.dst), entry.instruction.static
    if move.src is None:
        target[...] = static.get("value", 0)
        return
    values = memories.elements(entry.core, move.src).reshape(target.shape)
    types = move.src.storage.dtype, move.dst.storage.dtype
    if "scale" in static and types[1] == "int8":
        values = np.rint(values * static["scale"]).clip(-128, 127)
    elif types == ("int32", "fp16"):
        values = values * static["scale"]
    target[...] = values
