"""What each operation computes."""

from collections.abc import Callable

import numpy as np

from simulator.execution.memories import Matrix, Memories
from simulator.log import Entry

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
    "fixpipe": _transfer,
    "mmad": _mmad,
    "fill": lambda entry, read: np.full_like(read("dst"), entry.instruction.static["value"]),
    "cast": lambda entry, read: read("src"),
    "add": lambda entry, read: _widened(read("src")) + _widened(read("src2")),
    "multiply": lambda entry, read: _widened(read("src")) * _widened(read("src2")),
}


def apply(entry: Entry, memories: Memories) -> None:
    effect = EFFECTS.get(entry.instruction.name)
    if effect and all(operand.rows > 0 and operand.cols > 0 for operand in entry.operands.values()):
        values = effect(entry, lambda role: memories.read(entry.core, entry.operands[role]))
        memories.write(entry.core, entry.operands["dst"], values)
