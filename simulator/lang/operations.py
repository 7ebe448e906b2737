"""Operations on views: copies, the cube's MMAD, fixpipe and vector arithmetic."""

from collections.abc import Mapping
from typing import Any, overload

from simulator.ir import values
from simulator.ir.dtypes import ELEMENT_BYTES
from simulator.ir.program import Activity
from simulator.ir.recorder import misuse
from simulator.ir.values import Value
from simulator.ir.views import View
from simulator.lang.emit import ROUTES, emit, emit_transfer, require_fixpipe_types, require_views


def copy(dst: View, src: View, *, atomic: Value = 0, bypass_l2: Value = 0) -> None:
    """Copy `src` to the corner of `dst`, changing layout on the way.

    `atomic` adds to global memory instead of storing. `bypass_l2` reads it without caching.
    """
    require_views("copy", dst=dst, src=src)
    if src.space == "L0C":
        raise misuse("data leaves L0C by fixpipe(), not copy()")
    if dst.dtype != src.dtype and dst.space != "BT":
        raise misuse(f"copy cannot turn {src.dtype} into {dst.dtype}; use cast() or fixpipe()")
    if dst.transposed != src.transposed and (src.space, dst.space) not in (("L1", "L0A"), ("L1", "L0B")):
        raise misuse(
            f"only a copy from L1 to L0 can transpose; store {dst.storage.name} as {src.storage.name} is"
        )
    emit_transfer("copy", dst.cut(src.rows, src.cols), src, {"atomic": atomic, "bypass_l2": bypass_l2})


def mmad(
    dst: View, a: View, b: View, *, accumulate: Value = 0, bias: View | None = None, unit_flag: bool = False
) -> None:
    """`dst` = `a` x `b`, added to what `dst` holds if `accumulate`, else to `bias` or to zero.

    With `unit_flag` here and on the fixpipe, one L0C buffer drains while the cube works in it.
    """
    operands = {"dst": dst, "src": a, "src2": b} | ({"bias": bias} if bias else {})
    _require_spaces("mmad", operands, dst="L0C", src="L0A", src2="L0B", bias="BT")
    sums = "int32" if a.dtype == "int8" else "fp32"
    if a.dtype != b.dtype or a.dtype == "int32" or dst.dtype != sums:
        raise misuse(
            "mmad multiplies int8 into int32, and fp16, bf16 or fp32 into fp32, "
            f"not {a.dtype} by {b.dtype} into {dst.dtype}"
        )
    operands["dst"] = dst.cut(a.rows, b.cols)
    emit("mmad", Activity.MMAD, "CUBE", operands, {"accumulate": accumulate}, unit_flag=unit_flag)


def fixpipe(
    dst: View, src: View, *, atomic: Value = 0, unit_flag: bool = False, scale: View | None = None
) -> None:
    """Write `dst` from the corner of `src` in L0C, converting the layout and the type.

    `scale` is a row of `scale64` in FB: a factor for each column, or one for all. It turns int32 sums into
    fp16, or any sums into int8. As on the device, a factor keeps only the top 10 bits of its fraction.
    """
    require_fixpipe_types("fixpipe", dst, src, scaled=scale is not None)
    tables = {} if scale is None else {"scale": scale}
    _require_spaces("fixpipe", tables, scale="FB")
    if scale is not None and scale.dtype != "scale64":
        raise misuse(f"fixpipe takes its scale as scale64, not {scale.dtype}")
    if scale is not None and (dst.dtype, src.dtype) != ("fp16", "int32") and dst.dtype != "int8":
        raise misuse(f"fixpipe cannot scale {src.dtype} sums into {dst.dtype}")
    src = src.cut(dst.rows, dst.cols)
    emit_transfer("fixpipe", dst, src, {"atomic": atomic}, ROUTES, tables, unit_flag=unit_flag)


def fill(dst: View, value: float = 0) -> None:
    """Set every element of a view in L1 or UB."""
    require_views("fill", dst=dst)
    if dst.space not in ("L1", "UB"):
        raise misuse(f"fill works in L1 or UB, not {dst.space}")
    if not isinstance(value, int | float) or not _holds(dst.dtype, value):
        raise misuse(f"fill needs a plain number that {dst.dtype} holds, not {value!r}")
    emit("fill", Activity.MOVE, "VECTOR" if dst.space == "UB" else "MTE2", {"dst": dst}, value=value)


def cast(dst: View, src: View) -> None:
    """Convert `src` to the type of `dst`, rounding to nearest even. Integers saturate."""
    _vector("cast", dst, src=src)


def add(dst: View, a: View, b: View | float) -> None:
    """`dst` = `a` + `b`. A `b` of one row or one column is repeated, and so is a plain number."""
    _binary("add", dst, a, b)


def subtract(dst: View, a: View, b: View | float) -> None:
    """`dst` = `a` - `b`, with `b` as in `add`."""
    _binary("subtract", dst, a, b)


def multiply(dst: View, a: View, b: View | float) -> None:
    """`dst` = `a` * `b`, element by element, with `b` as in `add`."""
    _binary("multiply", dst, a, b)


def divide(dst: View, a: View, b: View | float) -> None:
    """`dst` = `a` / `b`, element by element, with `b` as in `add`."""
    _require_floats("divide", dst=dst, src=a)
    _binary("divide", dst, a, b)


@overload
def maximum(a: Value, b: Value) -> Value: ...
@overload
def maximum(a: View, b: View, other: View | float) -> None: ...
def maximum(a: Any, b: Any, other: Any = None) -> Any:
    """The larger of two integers. On views, `maximum(dst, a, b)` works element by element, like `add`."""
    if other is None and not isinstance(a, View):
        return values.maximum(a, b)
    _binary("maximum", a, b, other)
    return None


def exp(dst: View, src: View) -> None:
    """`dst` = e to the power of `src`, element by element."""
    _require_floats("exp", dst=dst, src=src)
    _vector("exp", dst, src=src)


def broadcast(dst: View, src: View) -> None:
    """Repeat `src`, which is one row or one column, over all of `dst`."""
    operands = {"dst": dst, "src": src}
    _require_spaces("broadcast", operands, dst="UB", src="UB")
    emit("broadcast", Activity.MOVE, "VECTOR", operands)


def row_sum(dst: View, src: View) -> None:
    """Write the sum of each row of `src` to the first column of `dst`."""
    _reduce_rows("row_sum", dst, src)


def row_max(dst: View, src: View) -> None:
    """Write the largest element of each row of `src` to the first column of `dst`."""
    _reduce_rows("row_max", dst, src)


def scalar_work(cycles: "Value | str") -> None:
    """Keep the scalar unit busy, for a number of cycles or for the chip's or op's constant of that name."""
    if isinstance(cycles, str):
        emit("scalar_work", Activity.SCALAR, constant=cycles)
    else:
        emit("scalar_work", Activity.SCALAR, params={"cycles": cycles})


def _holds(dtype: str, value: float) -> bool:
    limit = 2 ** (8 * ELEMENT_BYTES[dtype] - 1)
    return not dtype.startswith("int") or bool(-limit <= value < limit)


def _binary(name: str, dst: View, a: View, b: View | float) -> None:
    if isinstance(b, int | float):
        _vector(name, dst, {"number": b}, src=a)
    else:
        _vector(name, dst, src=a, src2=b)


def _reduce_rows(name: str, dst: View, src: View) -> None:
    _require_spaces(name, {"dst": dst, "src": src}, dst="UB", src="UB")
    emit(name, Activity.MOVE, "VECTOR", {"dst": dst.cut(src.rows, 1), "src": src}, reduces=True)


def _require_floats(operation: str, **operands: View) -> None:
    require_views(operation, **operands)
    for view in operands.values():
        if view.dtype.startswith("int"):
            raise misuse(f"{operation} works on floating point, and {view.storage.name} is {view.dtype}")


def _vector(name: str, dst: View, static: Mapping[str, Any] | None = None, /, **sources: View) -> None:
    _require_spaces(name, {"dst": dst, **sources}, dst="UB", src="UB", src2="UB")
    first = sources["src"]
    emit(name, Activity.MOVE, "VECTOR", {"dst": dst.cut(first.rows, first.cols), **sources}, **(static or {}))


def _require_spaces(operation: str, operands: dict[str, View], **spaces: str) -> None:
    require_views(operation, **operands)
    for role, view in operands.items():
        if view.space != spaces[role]:
            raise misuse(
                f"{operation} needs {view.storage.name} ({role}) in {spaces[role]}, not {view.space}"
            )
