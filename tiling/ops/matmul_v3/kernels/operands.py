"""A kernel's tensors, and how its pre-pass cuts them up."""

from functools import partial
from typing import NamedTuple

from simulator.lang import (
    Symbols,
    View,
    ceil_div,
    input_tensor,
    maximum,
    minimum,
    output_tensor,
    round_up,
    select,
)
from tiling.ops.common.prepass import Pieces, as_nz, finish_prepass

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
    a = as_nz(a, partial(_pieces, s)) if form.prepass_a else a
    b = as_nz(b, partial(_pieces, s)) if form.prepass_b else b
    if form.prepass_a or form.prepass_b:
        finish_prepass()
    return Operands(a, b, bias, c)


def _pieces(s: Symbols, source: View) -> Pieces:
    size, c0 = source.storage.element_bytes, source.storage.c0
    row_bytes = source.cols * size
    across = select(row_bytes <= _WHOLE_ROW_BYTES, 1, ceil_div(row_bytes, _PIECE_BYTES))
    width = round_up(ceil_div(source.cols, across), c0)
    # Only the routine for tall, narrow operands is double-buffered.
    count = select((source.rows > _TALL_ROWS) & (row_bytes <= _NARROW_BYTES), 2, 1)
    tallest = maximum(_HALF_UB // count // (width * size) // 16, 1) * 16
    height = minimum(tallest, round_up(ceil_div(source.rows, 2 * s.usedCoreNum), 16))
    return Pieces(height, width, count)
