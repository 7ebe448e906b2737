"""A kernel's tensors, and the pre-pass that rewrites an operand as NZ before the cube cores start."""

from typing import NamedTuple

from simulator.lang import (
    Symbols,
    View,
    barrier,
    buffer,
    ceil_div,
    copy,
    input_tensor,
    loop,
    maximum,
    minimum,
    output_tensor,
    piece,
    round_up,
    select,
    signal,
    stage,
    vector_cores,
    wait,
    workspace,
)

_PREPASS_DONE = 0
_HALF_UB = 98304
_WHOLE_ROW_BYTES, _PIECE_BYTES = 2048, 4096
_TALL_ROWS, _NARROW_BYTES = 8192, 512


class Form(NamedTuple):
    """What a kernel is compiled for."""

    dtype: str
    trans_a: bool
    trans_b: bool
    nz_b: bool
    bias: bool
    prepass_a: bool
    prepass_b: bool


class Operands(NamedTuple):
    """`a` is M by K, `b` K by N and `bias` 1 by N, however they are stored."""

    a: View
    b: View
    bias: View | None
    c: View


def operands(s: Symbols, form: Form) -> Operands:
    a = input_tensor("A", s.m, s.k, form.dtype, transposed=form.trans_a)
    b = input_tensor("B", s.k, s.n, form.dtype, transposed=form.trans_b, layout="NZ" if form.nz_b else "ND")
    bias = input_tensor("bias", 1, s.n, form.dtype) if form.bias else None
    c = output_tensor("C", s.m, s.n, form.dtype)
    a = _as_nz(s, a) if form.prepass_a else a
    b = _as_nz(s, b) if form.prepass_b else b
    if form.prepass_a or form.prepass_b:
        with vector_cores():
            barrier()
            signal(_PREPASS_DONE)
        wait(_PREPASS_DONE)
    return Operands(a, b, bias, c)


def _as_nz(s: Symbols, operand: View) -> View:
    source = operand.T if operand.transposed else operand
    name, size, c0 = source.storage.name, source.storage.element_bytes, source.storage.c0
    target = workspace(f"{name}_nz", source.rows, source.cols, source.dtype, layout="NZ")
    row_bytes = source.cols * size
    across = select(row_bytes <= _WHOLE_ROW_BYTES, 1, ceil_div(row_bytes, _PIECE_BYTES))
    width = round_up(ceil_div(source.cols, across), c0)
    # Only the routine for tall, narrow operands is double-buffered.
    count = select((source.rows > _TALL_ROWS) & (row_bytes <= _NARROW_BYTES), 2, 1)
    tallest = maximum(_HALF_UB // count // (width * size) // 16, 1) * 16
    height = minimum(tallest, round_up(ceil_div(source.rows, 2 * s.usedCoreNum), 16))
    across = ceil_div(source.cols, width)
    with vector_cores(), stage("pre-pass"):
        plain = buffer("UB", height, width, source.dtype, count=count, name=f"{name}_rows")
        fractals = buffer(
            "UB", height, width, source.dtype, count=count, name=f"{name}_fractals", layout="NZ"
        )
        for number in loop(ceil_div(source.rows, height) * across, name="rectangle", parallel=True):
            top, left = number // across * height, number % across * width
            place = top, left, piece(top, height, source.rows), piece(left, width, source.cols)
            loaded, rearranged = plain.next().cut(*place[2:]), fractals.next().cut(*place[2:])
            copy(loaded, source.at(*place))
            copy(rearranged, loaded)
            copy(target.at(*place), rearranged)
    return target.T if operand.transposed else target
