"""Adding an instruction to the recording."""

from collections.abc import Collection, Mapping
from typing import Any

from simulator.errors import CheckError
from simulator.ir.program import Activity, Instruction
from simulator.ir.recorder import active, kernel_line, misuse
from simulator.ir.values import Value, require_values
from simulator.ir.views import Buffer, Tensor, View

#: The pipe that carries each route, by (source, destination).
ROUTES = {
    ("GM", "L1"): "MTE2",
    ("GM", "L0A"): "MTE2",
    ("GM", "L0B"): "MTE2",
    ("GM", "UB"): "MTE2",
    ("L1", "L0A"): "MTE1",
    ("L1", "L0B"): "MTE1",
    ("L1", "BT"): "MTE1",
    ("L1", "FB"): "FIXP",
    ("L1", "GM"): "MTE3",
    ("L0C", "GM"): "FIXP",
    ("L0C", "L1"): "FIXP",
    ("UB", "GM"): "MTE3",
    ("UB", "L1"): "MTE3",
    ("UB", "UB"): "VECTOR",
}


def emit(
    name: str,
    activity: Activity,
    pipe: str = "SCALAR",
    operands: Mapping[str, View] | None = None,
    params: Mapping[str, Value] | None = None,
    **static: Any,
) -> None:
    active().scope.statements.append(instruction(name, activity, pipe, operands or {}, params or {}, static))


def instruction(
    name: str,
    activity: Activity,
    pipe: str,
    operands: Mapping[str, View],
    params: Mapping[str, Value],
    static: Mapping[str, Any],
) -> Instruction:
    recorder = active()
    require_views(name, **operands)
    require_values(*params.values())
    spaces = {view.space for view in operands.values()} - {"GM"}
    if activity is not Activity.MARK and spaces and ("UB" in spaces) != (recorder.section == "vector"):
        where = "inside" if "UB" in spaces else "outside"
        raise misuse(f"{name} on {' and '.join(sorted(spaces))} belongs {where} vector_cores()")
    target = operands["dst"].storage if "dst" in operands else None
    if isinstance(target, Tensor) and target.role == "input" and not target.output_name:
        raise misuse(f"{name} writes to the input {target.name}; pair it with an output by in_place()")
    return Instruction(name, activity, pipe, operands, params, static, kernel_line(), tuple(recorder.stages))


def emit_transfer(
    name: str,
    dst: View,
    src: View,
    params: Mapping[str, Value],
    routes: Collection[tuple[str, ...]] = ROUTES,
    tables: Mapping[str, View] | None = None,
    /,
    **static: Any,
) -> None:
    """Move data on whichever pipe joins the two memories."""
    require_views(name, dst=dst, src=src)
    if (src.space, dst.space) not in routes:
        near = [route for route in routes if route[0] == src.space] or routes
        allowed = " or ".join(" to ".join(route) for route in near)
        raise _refusal(name, dst, "the route", f"{src.space} to {dst.space}", allowed)
    atomic = params.get("atomic", 0)
    if dst.space != "GM" and not (isinstance(atomic, int) and atomic == 0):
        raise misuse(f"an atomic {name} adds to global memory only, not to {dst.space}")
    pipe = ROUTES[src.space, dst.space]
    activity = Activity.LOAD if src.space == "GM" else Activity.STORE if dst.space == "GM" else Activity.MOVE
    emit(name, activity, pipe, {"dst": dst, "src": src, **(tables or {})}, params, **static)


def require_fixpipe_types(name: str, dst: View, src: View, *, scaled: bool = False) -> None:
    """Only with a scale can sums become int8, or integer sums fp16."""
    require_views(name, dst=dst, src=src)
    if src.space != "L0C":
        raise _refusal(name, src, "the source", f"in {src.space}", "in L0C")
    allowed = ["fp32", "fp16", "bf16"] if src.dtype == "fp32" else ["int32", *["fp16"] * scaled]
    allowed += ["int8"] * scaled
    if dst.space == "L1":
        allowed = [dtype for dtype in allowed if not dtype.endswith("32")]
        if dst.storage.layout != "NZ":
            raise _refusal(name, dst, "the layout in L1", dst.storage.layout, "NZ")
    if dst.dtype not in allowed:
        limit = " or ".join(allowed) or "quantised with a scale"
        raise _refusal(name, dst, f"the type in {dst.space}", dst.dtype, f"{limit} for {src.dtype} sums")


def _refusal(name: str, view: View, quantity: str, actual: str, limit: str) -> CheckError:
    """A check that needs no run to fail."""
    cores = f"every {active().section or 'cube'} core"
    return CheckError(str(kernel_line()), name, cores, view.storage.name, quantity, actual, limit)


def require_views(operation: str, **operands: View) -> None:
    for role, view in operands.items():
        if not isinstance(view, View):
            hint = "; pick a slot with .next() or [i]" if isinstance(view, Buffer) else ""
            raise misuse(f"{role} of {operation} must be a view, not {type(view).__name__}{hint}")
        require_values(*view.values())
        if isinstance(view.storage, Buffer) and not active().is_open(view.storage.scope):
            raise misuse(f"buffer {view.storage.name} is used outside the section that declared it")
