"""The problem behind one row of a profile, from its operands' shapes, types and formats."""

import re
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from tiling.arithmetic import round_up
from tiling.errors import InputError, UnsupportedError
from tiling.problem import DType, Problem, WeightFormat
from tiling.workloads.cells import parse_dtype, parse_format, parse_size, printable, quoted

_FRACTAL = 16


class Operands(NamedTuple):
    """A row's cells, as the profiler wrote them."""

    input_shapes: str
    input_types: str
    input_formats: str
    output_shapes: str
    output_types: str
    hf32: str


@dataclass(frozen=True)
class Call:
    #: Profiles have no transpose column, so a square operand leaves several.
    layouts: tuple[Problem, ...]
    #: What the call does that a problem cannot say. A record made for the problem would not match it.
    differences: tuple[str, ...]


def has_shapes(operands: Operands) -> bool:
    return _tensors(operands.input_shapes)[0].upper() not in ("", "N/A")


def read_call(operands: Operands) -> Call:
    """Raises InputError for a faulty row, and UnsupportedError for a sound one that is no `Problem`."""
    inputs, output = _tensors(operands.input_shapes), _tensors(operands.output_shapes)[0]
    if len(inputs) < 2:
        raise InputError(f"a matmul has two inputs, but Input Shapes is {quoted(operands.input_shapes)}")
    dtype, (format_a, format_b) = _dtype(operands), _formats(operands)
    a, b = _matrix(inputs[0], format_a), _matrix(inputs[1], format_b)
    # Where A is NZ, so is the output, unless it has plainly two dimensions.
    c = _matrix(output, format_a if output.count(",") >= 3 else "ND")
    bias = len(inputs) > 2 and bool(inputs[2])
    unit = _FRACTAL if "NZ" in (format_a, format_b) else 1
    layouts = tuple(
        Problem(
            m=c[0], n=c[1], k=k, dtype=dtype, trans_a=trans_a, trans_b=trans_b, format_b=format_b, bias=bias
        )
        for trans_a, (m, k) in ((False, a), (True, a[::-1]))
        for trans_b, (k_of_b, n) in ((False, b), (True, b[::-1]))
        if m == c[0]
        and round_up(k, unit) == round_up(k_of_b, unit)
        and round_up(n, unit) == round_up(c[1], unit)
    )
    if not layouts:
        raise InputError(
            f"the shapes disagree: no transpose of {a[0]}x{a[1]} and {b[0]}x{b[1]} multiplies to "
            f"{c[0]}x{c[1]}; export the profile again"
        )
    return Call(layouts, _differences(operands, dtype, format_a))


def _tensors(cell: str) -> list[str]:
    return [part.strip() for part in cell.strip().strip('"').split(";")]


def _dtype(operands: Operands) -> DType:
    names = _tensors(operands.input_types)[:2]
    if not names[0]:
        raise InputError("Input Data Types is empty")
    try:
        (dtype,) = {parse_dtype(name) for name in names}
    except (InputError, ValueError):
        raise UnsupportedError(f"inputs of type {printable(' and '.join(names))} are not modelled") from None
    return dtype


def _formats(operands: Operands) -> tuple[WeightFormat, WeightFormat]:
    # A framework's label such as NCHW on a matrix still means plain rows.
    names = [*_tensors(operands.input_formats), ""][:2]
    a, b = (parse_format(name) if re.search("FRACTAL|NZ", name.upper()) else "ND" for name in names)
    return a, b


def _matrix(shape: str, storage: WeightFormat) -> tuple[int, int]:
    """Rows and columns. NZ is stored as (column blocks, row blocks, rows a block, columns a block)."""
    sizes = [parse_size(size.strip(), f"a size in {quoted(shape)}") for size in shape.split(",")]
    if len(sizes) < 2:
        raise InputError(f"{quoted(shape)} is not the shape of a matrix")
    if storage == "NZ" and len(sizes) >= 4:
        rows, columns = prod(sizes[:-4]) * sizes[-3] * sizes[-2], sizes[-4] * sizes[-1]
    else:
        rows, columns = prod(sizes[:-1]), sizes[-1]
    return parse_size(str(rows), "a row count"), parse_size(str(columns), "a column count")


def _differences(operands: Operands, dtype: DType, format_a: WeightFormat) -> tuple[str, ...]:
    output_type = _tensors(operands.output_types)[0].upper().removeprefix("DT_")
    found = {
        "A is stored as NZ, so sizes are rounded up to 16": format_a == "NZ",
        "the output is fp32": dtype != "fp32" and output_type in ("FLOAT", "FLOAT32"),
        "it runs in HF32": dtype == "fp32" and operands.hf32.strip().upper() == "YES",
    }
    return tuple(difference for difference, holds in found.items() if holds)
