"""What each operation computes."""

from collections.abc import Callable

import numpy as np

from simulator.replay.execution.memories import NUMPY_TYPES, Memories
from simulator.replay.execution.regions import Access, Matrix, Move
from simulator.replay.log import Entry

#: From an entry and a way to read its operands by role, the values for its `dst`.
Effect = Callable[[Entry, Callable[[str], Matrix]], Matrix]


def _widened(values: Matrix) -> Matrix:
    return values.astype(np.int32 if values.dtype.kind == "i" else np.float32)


def _transfer(entry: Entry, read: Callable[[str], Matrix]) -> Matrix:
    if not entry.params.get("atomic"):
        return read("src")
    target = read("dst")
    sums: Matrix = _widened(target) + _widened(read("src").astype(target.dtype))
    return sums


def _cast(entry: Entry, read: Callable[[str], Matrix]) -> Matrix:
    dtype = entry.operands["dst"].storage.dtype
    if not dtype.startswith("int"):
        return read("src")
    # Left to itself, NumPy would drop the fraction and wrap round.
    limits = np.iinfo(NUMPY_TYPES[dtype])
    whole: Matrix = np.rint(read("src").astype(np.float64)).clip(limits.min, limits.max)
    return whole


def _mmad(entry: Entry, read: Callable[[str], Matrix]) -> Matrix:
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
    "cast": _cast,
    "add": lambda entry, read: _widened(read("src")) + _widened(read("src2")),
    "multiply": lambda entry, read: _widened(read("src")) * _widened(read("src2")),
}


def apply(entry: Entry, access: Access, memories: Memories) -> None:
    if access.moves is not None:
        for move in access.moves:
            _move(entry, move, memories)
    elif access.writes:
        effect = EFFECTS[entry.instruction.name]
        values = effect(entry, lambda role: memories.read(entry.core, entry.operands[role]))
        memories.write(entry.core, entry.operands["dst"], values)


def _move(entry: Entry, move: Move, memories: Memories) -> None:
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
