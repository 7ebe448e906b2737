"""Declaring tensors in global memory and buffers on a core."""

from simulator.ir.program import MAX_SLOTS, SPACES
from simulator.ir.recorder import active, kernel_line, misuse
from simulator.ir.values import Value
from simulator.ir.views import Buffer, Layout, Role, Tensor, View, require_fixed

_FRACTAL_SPACES = ("L1", "L0A", "L0B", "L0C")


def input_tensor(
    name: str, rows: Value, cols: Value, dtype: str, *, layout: Layout = "ND", transposed: bool = False
) -> View:
    """A read-only `rows` by `cols` matrix. If `transposed`, it is stored as `cols` by `rows`."""
    return _tensor(name, "input", rows, cols, dtype, layout, transposed)


def output_tensor(name: str, rows: Value, cols: Value, dtype: str) -> View:
    """A result, which the kernel must write whole."""
    return _tensor(name, "output", rows, cols, dtype, "ND", transposed=False)


def workspace(
    name: str, rows: Value, cols: Value, dtype: str, *, layout: Layout = "ND", transposed: bool = False
) -> View:
    """Scratch room in global memory, through which cores pass data."""
    return _tensor(name, "workspace", rows, cols, dtype, layout, transposed)


def in_place(name: str, source: View) -> View:
    """An output that starts as the input `source` and shares its memory."""
    tensor = source.storage
    if not isinstance(tensor, Tensor) or tensor.role != "input" or tensor.output_name:
        raise misuse(f"{tensor.name} cannot be paired with {name}: it is not an input, or is paired already")
    _require_new(name)
    tensor.output_name = name
    return source


def buffer(
    space: str,
    rows: Value,
    cols: Value,
    dtype: str,
    *,
    count: Value = 1,
    name: str | None = None,
    layout: Layout | None = None,
    transposed: bool = False,
    address: "Value | None" = None,
) -> Buffer:
    """Reserve `count` slots of `rows` by `cols` in L1, L0A, L0B, L0C, BT (bias table), FB (fixpipe) or UB.

    Buffers follow one another unless `address` places one. L1 and L0 hold NZ unless `layout` says otherwise.
    """
    recorder = active()
    if space not in SPACES:
        raise misuse(f"unknown memory {space!r}; the on-chip memories are {', '.join(SPACES)}")
    if recorder.inside("loop") or recorder.inside("branch"):
        raise misuse("declare buffers outside loops and branches")
    if isinstance(count, int) and not 1 <= count <= MAX_SLOTS:
        raise misuse(f"a buffer has 1 to {MAX_SLOTS} slots, not {count}")
    name = name or recorder.new_name(f"{space}_")
    start = recorder.next_address.get(space, 0) if address is None else address
    require_fixed(name, count, start)
    if isinstance(start, int) and start < 0:
        raise misuse(f"a buffer's address cannot be negative, as {start} is")
    # The cube reads B by columns, so L0B always holds it transposed.
    transposed = transposed or space == "L0B"
    stored = (cols, rows) if transposed else (rows, cols)
    layout = layout or ("NZ" if space in _FRACTAL_SPACES else "ND")
    made = Buffer(name, space, dtype, layout, *stored, kernel_line(), count, start, transposed)
    recorder.next_address[space] = start + count * made.bytes
    recorder.buffers.append(made)
    return made


def _tensor(
    name: str, role: Role, rows: Value, cols: Value, dtype: str, layout: Layout, transposed: bool
) -> View:
    _require_new(name)
    stored = (cols, rows) if transposed else (rows, cols)
    tensor = Tensor(name, "GM", dtype, layout, *stored, kernel_line(), role)
    active().tensors.append(tensor)
    return View(tensor, 0, 0, 0, *stored, transposed)


def _require_new(name: str) -> None:
    if any(name in (tensor.name, tensor.output_name) for tensor in active().tensors):
        raise misuse(f"there is already a tensor named {name!r}")
