"""The rules of the operations on views. Each is held to the limits of the instruction that it stands for."""

from collections.abc import Callable

from simulator.ir.views import BLOCK_BYTES, FRACTAL_BYTES, FRACTAL_ROWS, burst_unit
from simulator.replay.checks.call import BITS_12, BITS_16, BITS_21, MAX_NZ_ROWS, CheckedCall
from simulator.replay.execution.regions import MemoryAccess, regions_of

L0C_FRACTAL_BYTES = 1024
FIXPIPE_SOURCE_BYTES = 64
MAX_FIXPIPE_ND_ROWS = 8192
_NOTHING = MemoryAccess([], [])


def on_views(call: CheckedCall) -> MemoryAccess:
    entry, name = call.entry, call.entry.instruction.name
    if any(operand.rows <= 0 or operand.cols <= 0 for operand in entry.operands.values()):
        return _NOTHING
    for role in entry.operands:
        _require_inside(call, role)
    _RULES.get(name, _vector)(call)
    regions = {role: regions_of(operand, call.log) for role, operand in entry.operands.items()}
    writes = regions.pop("dst", [])
    if entry.params.get("accumulate"):
        regions["bias"] = writes
    return MemoryAccess([region for part in regions.values() for region in part], writes)


def _require_inside(call: CheckedCall, role: str) -> None:
    operand, log = call.entry.operands[role], call.log
    storage = operand.storage
    if call.entry.instruction.operands[role].is_flat:
        call.require_range(role, "the row stride", operand.stride, 0, log.value(storage.bytes))
        call.require_room(role, regions_of(operand, log))
        return
    rows, cols = log.value(storage.rows), log.value(storage.cols)
    if storage.layout == "NZ" or storage.space != "GM":
        cols += -cols % storage.c0
        rows += -rows % FRACTAL_ROWS * (storage.layout == "NZ")
    for kind, first, count, size in (
        ("row", operand.row, operand.rows, rows),
        ("column", operand.col, operand.cols, cols),
    ):
        call.require_range(role, f"the first stored {kind}", first, 0, size - 1)
        if first + count > size:
            call.fail(role, f"the end of the stored {kind}s", first + count, f"at most {size:,}")


def _copy(call: CheckedCall) -> None:
    dst, src = call.entry.operands["dst"], call.entry.operands["src"]
    if dst.storage.space in ("L0A", "L0B"):
        _load(call)
        return
    call.require_aligned("dst", burst_unit(dst.storage.space))
    call.require_aligned("src", BLOCK_BYTES)
    if src.storage.space == dst.storage.space:
        return
    if (src.storage.layout, dst.storage.layout) == ("ND", "NZ"):
        call.require_range("src", "nValue (rows)", src.rows, 0, MAX_NZ_ROWS)
        call.require_range("src", "dValue (columns)", src.cols, 0, BITS_16)
        if src.rows > 1:
            call.require_range("src", "srcDValue (the row pitch)", src.stride, 1, BITS_16)
        call.require_range("dst", "dstNzC0Stride (the buffer's rows)", dst.stride, 1, MAX_NZ_ROWS)
    elif src.storage.layout == "NZ":
        call.require_range(
            "src", "blockCount (columns of fractals)", -(-src.cols // src.storage.c0), 0, BITS_12
        )
    else:
        call.require_range("src", "blockCount (rows)", src.rows, 0, BITS_12)
        call.require_range("src", "blockLen (bytes a row)", src.cols * src.storage.element_bytes, 0, BITS_21)


def _load(call: CheckedCall) -> None:
    src = call.entry.operands["src"]
    call.require_aligned("dst", FRACTAL_BYTES)
    call.require_aligned("src", BLOCK_BYTES)
    if src.storage.layout == "NZ":
        call.require_multiple("src", "kStartPt (the first stored column)", src.col, src.storage.c0)
        if src.storage.dtype != "fp32":
            call.require_multiple("src", "mStartPt (the first stored row)", src.row, FRACTAL_ROWS)


def _load_3d(call: CheckedCall) -> None:
    storage = call.storage("src")
    call.require_multiple("src", "kExtension", call.params["kExtension"], storage.c0)
    if storage.dtype != "fp32":
        call.require_multiple("src", "mExtension", call.params["mExtension"], FRACTAL_ROWS)
    _load(call)


def _mmad(call: CheckedCall) -> None:
    (m, k), (depth, n) = _seen(call, "src"), _seen(call, "src2")
    call.require_aligned("dst", L0C_FRACTAL_BYTES)
    for role in ("src", "src2"):
        call.require_aligned(role, FRACTAL_BYTES)
    for role, name, size in (("src", "m", m), ("src2", "n", n), ("src", "k", k)):
        call.require_range(role, name, size, 0, BITS_12)
    if depth != k:
        call.fail("src2", "the number of rows", depth, f"{k:,}, as src has columns")
    if "bias" in call.entry.operands:
        call.require_aligned("bias", burst_unit("BT"))
        _require_shape(call, "bias", [(1, n)])


def _fixpipe(call: CheckedCall) -> None:
    dst = call.entry.operands["dst"]
    nz = dst.storage.layout == "NZ"
    call.require_aligned("src", FIXPIPE_SOURCE_BYTES)
    call.require_aligned("dst", BLOCK_BYTES)
    call.require_range("dst", "nSize (columns)", dst.cols, 0, BITS_12)
    call.require_range("dst", "mSize (rows)", dst.rows, 0, BITS_16 if nz else MAX_FIXPIPE_ND_ROWS)
    if nz:
        call.require_multiple("dst", "the first column", dst.col, dst.storage.c0)
    if "scale" in call.entry.operands:
        call.require_aligned("scale", burst_unit("FB"))
        _require_shape(call, "scale", [(1, _seen(call, "dst")[1]), (1, 1)])


def _vector(call: CheckedCall) -> None:
    for role in call.entry.operands:
        call.require_aligned(role, BLOCK_BYTES)
    if "src2" in call.entry.operands:
        _require_repeatable(call, "src2", over="src")


def _broadcast(call: CheckedCall) -> None:
    _vector(call)
    _require_repeatable(call, "src", over="dst")


def _require_repeatable(call: CheckedCall, role: str, over: str) -> None:
    rows, cols = _seen(call, over)
    _require_shape(call, role, [(rows, cols), (1, cols), (rows, 1), (1, 1)])


def _require_shape(call: CheckedCall, role: str, allowed: list[tuple[int, int]]) -> None:
    if (shape := _seen(call, role)) not in allowed:
        limit = " or ".join(f"{rows} x {cols}" for rows, cols in dict.fromkeys(allowed))
        call.fail(role, "the shape", f"{shape[0]} x {shape[1]}", limit)


def _seen(call: CheckedCall, role: str) -> tuple[int, int]:
    operand = call.entry.operands[role]
    return (operand.cols, operand.rows) if operand.transposed else (operand.rows, operand.cols)


_RULES: dict[str, Callable[[CheckedCall], None]] = {
    "copy": _copy,
    "LoadData3D": _load_3d,
    "mmad": _mmad,
    "fixpipe": _fixpipe,
    "broadcast": _broadcast,
    "printf": lambda call: None,
}
