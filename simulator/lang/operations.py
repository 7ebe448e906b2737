"""Operations on views: copies, the cube's MMAD, fixpipe and vector arithmetic."""

from simulator.ir.dtypes import ELEMENT_BYTES
from simulator.ir.program import Action
from simulator.lang.emit import emit, emit_transfer, require_fixpipe_types, require_views
from simulator.lang.memory import View
from simulator.lang.recorder import misuse
from simulator.lang.scalars import Value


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
    emit("mmad", Action.MMAD, "CUBE", operands, {"accumulate": accumulate}, unit_flag=unit_flag)


def fixpipe(dst: View, src: View, *, atomic: Value = 0, unit_flag: bool = False) -> None:
    """Write `dst` from the corner of `src` in L0C, converting the layout and the type."""
    require_fixpipe_types("fixpipe", dst, src)
    emit_transfer("fixpipe", dst, src.cut(dst.rows, dst.cols), {"atomic": atomic}, unit_flag=unit_flag)


def fill(dst: View, value: float = 0) -> None:
    """Set every element of a view in L1 or UB."""
    require_views("fill", dst=dst)
    if dst.space not in ("L1", "UB"):
        raise misuse(f"fill works in L1 or UB, not {dst.space}")
    if not isinstance(value, int | float) or not _holds(dst.dtype, value):
        raise misuse(f"fill needs a plain number that {dst.dtype} holds, not {value!r}")
    emit("fill", Action.MOVE, "VECTOR" if dst.space == "UB" else "MTE2", {"dst": dst}, value=value)


def cast(dst: View, src: View) -> None:
    """Convert `src` to the type of `dst`, rounding to nearest even. Integers saturate."""
    _vector("cast", dst, src=src)


def add(dst: View, a: View, b: View) -> None:
    """`dst` = `a` + `b`. A `b` of one row or one column is repeated."""
    _vector("add", dst, src=a, src2=b)


def multiply(dst: View, a: View, b: View) -> None:
    """`dst` = `a` * `b`, element by element. A `b` of one row or one column is repeated."""
    _vector("multiply", dst, src=a, src2=b)


def scalar_work(cycles: "Value | str") -> None:
    """Keep the scalar unit busy, for a number of cycles or for the chip constant of that name."""
    if isinstance(cycles, str):
        emit("scalar_work", Action.SCALAR, constant=cycles)
    else:
        emit("scalar_work", Action.SCALAR, params={"cycles": cycles})


def _holds(dtype: str, value: float) -> bool:
    limit = 2 ** (8 * ELEMENT_BYTES[dtype] - 1)
    return not dtype.startswith("int") or bool(-limit <= value < limit)


def _vector(name: str, dst: View, **sources: View) -> None:
    _require_spaces(name, {"dst": dst, **sources}, dst="UB", src="UB", src2="UB")
    first = sources["src"]
    emit(name, Action.MOVE, "VECTOR", {"dst": dst.cut(first.rows, first.cols), **sources})


def _require_spaces(operation: str, operands: dict[str, View], **spaces: str) -> None:
    require_views(operation, **operands)
    for role, view in operands.items():
        if view.space != spaces[role]:
            raise misuse(
                f"{operation} needs {view.storage.name} ({role}) in {spaces[role]}, not {view.space}"
            )
