"""What one row of a profile is: a call that an op type can read, or work that only has a time."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from tiling.errors import InputError, UnsupportedError
from tiling.problem import Problem
from tiling.registry import tunable_ops
from tiling.registry.calls import ProfiledCall, ProfiledTensor, matmuls_of
from tiling.workloads.cells import parse_result_type, parse_size, printable, quoted
from tiling.workloads.routing import op_profiled_as

PROFILE_AGAIN = (
    "profile again with shapes on: in torch_npu.profiler, record_shapes=True and "
    "profiler_level=ProfilerLevel.Level1; with msprof, --task-time=l1"
)

_PLAIN = re.compile(r"matmul(v\d+|common)?", re.IGNORECASE)
_MATMUL = re.compile(r"matmul|gemm|mmad", re.IGNORECASE)
_FUSED = re.compile(
    r"mla_?(prolog|preprocess)|ffn(?!worker)|gmm|fused_?(moe|expert)|"
    r"(?=.*matmul).*(swiglu|gelu|routing|add|reduce|gather|all_?to_?all)",
    re.IGNORECASE,
)
_ABSENT = ("", "N/A")


class OperandCells(NamedTuple):
    """A row's cells, as the profiler wrote them."""

    input_shapes: str
    input_types: str
    input_formats: str
    output_shapes: str
    output_types: str
    hf32: str


class ProfileRow(NamedTuple):
    """One launch of an op that holds a matmul. A number that was not recorded is NaN."""

    op_type: str
    operands: OperandCells
    duration_us: float
    start_us: float
    blocks: float


@dataclass(frozen=True)
class ReadCall:
    #: Profiles have no transpose column, so a square operand leaves several.
    layouts: tuple[Problem, ...]
    #: What the call does that we do not model. A record made for the problem would not match it.
    differences: tuple[str, ...]


def is_plain(op_type: str) -> bool:
    return bool(_PLAIN.fullmatch(op_type))


def is_fused(op_type: str) -> bool:
    return bool(_FUSED.search(op_type)) and not op_profiled_as(op_type)


@lru_cache(maxsize=4096)
def matmul_type(op_type: str, name: str = "") -> str | None:
    """The row's op type in its standard spelling, if it holds a matmul. At level 0 only the name tells."""
    op_type = op_type.strip()
    if op_type.upper() in _ABSENT:
        op_type = _type_in_name(name.strip())
    spellings = (each for op in tunable_ops() for each in op.profiled_as if each.lower() == op_type.lower())
    if known := next(spellings, None):
        return known
    return printable(op_type) if _MATMUL.search(op_type) or _FUSED.search(op_type) else None


def _type_in_name(name: str) -> str:
    """Such as aclnnMm_MatMulCommon_MatMulV2, MatMul_19, MatMul109 or MatMulV2_ND_ND_FP16_98513."""
    parts = re.sub(r"(?<![vV\d])_?\d+$", "", name).split("_")
    return parts[0] if op_profiled_as(parts[0]) and not op_profiled_as(parts[-1]) else parts[-1]


@lru_cache(maxsize=4096)
def read_call(op_type: str, cells: OperandCells) -> ReadCall | InputError | UnsupportedError:
    """An InputError stands for a faulty row, and an UnsupportedError for a sound one that is no `Problem`."""
    op = op_profiled_as(op_type)
    if is_fused(op_type):
        return UnsupportedError("a fused op that holds matmuls: out of reach of any tiling")
    if _parts(cells.input_shapes)[0].upper() in _ABSENT:
        if op or is_plain(op_type):
            return UnsupportedError(f"no shapes were recorded: {PROFILE_AGAIN}")
        return UnsupportedError("a custom kernel records no shapes: type its shape as MxNxK")
    if not (op or is_plain(op_type)):
        return UnsupportedError("an op type that is not modelled")
    try:
        call = _operands(cells)
        layouts = op.read_call(call) if op else matmuls_of(call)
        return _with_differences(layouts, call, hf32=cells.hf32.strip().upper() == "YES")
    except (InputError, UnsupportedError) as error:
        return error.with_traceback(None)
    except ValueError:
        return InputError(f"the shapes {quoted(cells.input_shapes)} make no call of {op_type}")


def _operands(cells: OperandCells) -> ProfiledCall:
    shapes, types, formats = map(_parts, (cells.input_shapes, cells.input_types, cells.input_formats))
    if not types[0]:
        raise InputError("Input Data Types is empty")
    types += types[-1:] * len(shapes)
    formats += [""] * len(shapes)
    inputs = tuple(map(_tensor, shapes, types, formats))
    output = _parts(cells.output_shapes)[0]
    # Where A is NZ, so is the output, unless it has plainly two dimensions.
    storage = inputs[0].format if output.count(",") >= 3 else "ND"
    return ProfiledCall(inputs, _tensor(output, _parts(cells.output_types)[0] or types[0], storage))


def _parts(cell: str) -> list[str]:
    return [part.strip() for part in cell.strip().strip('"').split(";")]


def _tensor(shape: str, dtype: str, storage: str) -> ProfiledTensor:
    # An absent optional input is written as nothing, or with no elements.
    sizes = [] if shape in ("", "0") else shape.split(",")
    try:
        name: str = parse_result_type(dtype, "a type")
    except InputError:
        name = printable(dtype.lower().removeprefix("dt_"))
    return ProfiledTensor(
        tuple(parse_size(size.strip(), f"a size in {quoted(shape)}") for size in sizes),
        name,
        # A framework's label such as NCHW on a matrix still means plain rows.
        "NZ" if "NZ" in storage.upper() else "ND",
    )


def _with_differences(layouts: list[Problem], call: ProfiledCall, *, hf32: bool) -> ReadCall:
    dtype = layouts[0].dtype
    widened = dtype in ("fp16", "bf16") and call.output.dtype == "fp32"
    found = {
        "A is stored as NZ, so sizes are rounded up to 16": call.inputs[0].format == "NZ",
        "the output is fp32": widened,
        "it runs in HF32": dtype == "fp32" and hf32,
    }
    return ReadCall(
        tuple(problem.changed(out_dtype="fp32") if widened else problem for problem in layouts),
        tuple(difference for difference, holds in found.items() if holds),
    )
