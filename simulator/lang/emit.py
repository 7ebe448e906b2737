"""Adding an instruction to the recording."""

from collections.abc import Mapping
from typing import Any

from simulator.lang.memory import Buffer, Tensor, View
from simulator.lang.recorder import active, kernel_line, misuse
from simulator.lang.scalars import Value, require_values
from simulator.program import Action, Instruction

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
    action: Action,
    pipe: str = "SCALAR",
    operands: Mapping[str, View] | None = None,
    params: Mapping[str, Value] | None = None,
    **static: Any,
) -> None:
    recorder = active()
    operands, params = operands or {}, params or {}
    require_views(name, **operands)
    require_values(*params.values())
    spaces = {view.space for view in operands.values()} - {"GM"}
    if action is not Action.MARK and spaces and ("UB" in spaces) != (recorder.section == "vector"):
        where = "inside" if "UB" in spaces else "outside"
        raise misuse(f"{name} on {' and '.join(sorted(spaces))} belongs {where} vector_cores()")
    target = operands["dst"].storage if "dst" in operands else None
    if isinstance(target, Tensor) and target.role == "input" and not target.output_name:
        raise misuse(f"{name} writes to the input {target.name}; pair it with an output by in_place()")
    stage = tuple(recorder.stages)
    recorder.scope.statements.append(
        Instruction(name, action, pipe, operands, params, static, kernel_line(), stage)
    )


def emit_transfer(name: str, dst: View, src: View, params: Mapping[str, Value], **static: Any) -> None:
    """Move data on whichever pipe joins the two memories."""
    require_views(name, dst=dst, src=src)
    pipe = ROUTES.get((src.space, dst.space))
    if pipe is None:
        reachable = ", ".join(to for origin, to in ROUTES if origin == src.space) or "nothing"
        raise misuse(f"{name} has no route from {src.space} to {dst.space}; {src.space} reaches {reachable}")
    action = Action.LOAD if src.space == "GM" else Action.STORE if dst.space == "GM" else Action.MOVE
    emit(name, action, pipe, {"dst": dst, "src": src}, params, **static)


def require_views(operation: str, **operands: View) -> None:
    for role, view in operands.items():
        if not isinstance(view, View):
            hint = "; pick a slot with .next() or [i]" if isinstance(view, Buffer) else ""
            raise misuse(f"{role} of {operation} must be a view, not {type(view).__name__}{hint}")
        require_values(*view.values())
        if isinstance(view.storage, Buffer) and not active().is_open(view.storage.scope):
            raise misuse(f"buffer {view.storage.name} is used outside the section that declared it")
