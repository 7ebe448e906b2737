"""A kernel's two operands, and how the padding pre-pass cuts them up."""

from typing import NamedTuple

from simulator.lang import Symbols, View, ceil_div, input_tensor, round_up, select
from tiling.ops.catlass.tiling import Policy
from tiling.ops.common.prepass import Pieces, as_nz, finish_prepass

#: A piece is 48 KiB: a quarter of UB.
_PIECE_ROWS, _PIECE_ROW_BYTES = 16, 3072
_TALL_ROWS, _NARROW_COLUMNS = 1024, 96


class Form(NamedTuple):
    """What a kernel is compiled for."""

    dtype: str
    trans_a: bool
    trans_b: bool
    nz_b: bool
    pad_a: bool
    pad_b: bool
    policy: Policy
    unit_flag: bool


def operands(s: Symbols, form: Form) -> tuple[View, View]:
    """A as M by K and B as K by N, however they are stored, once the cube cores may read them."""
    a = input_tensor("A", s.m, s.k, form.dtype, transposed=form.trans_a)
    b = input_tensor("B", s.k, s.n, form.dtype, transposed=form.trans_b, layout="NZ" if form.nz_b else "ND")
    a = as_nz(a, _pieces) if form.pad_a else a
    b = as_nz(b, _pieces) if form.pad_b else b
    if form.pad_a or form.pad_b:
        finish_prepass()
    return a, b


def _pieces(source: View) -> Pieces:
    size, c0, cols = source.storage.element_bytes, source.storage.c0, source.cols
    width = round_up(cols // ceil_div(cols, _PIECE_ROW_BYTES // size), c0)
    # Tall, narrow operands go through a transpose, many whole rows at a time.
    folds = select(cols < _NARROW_COLUMNS, 1, select(cols < 2 * _NARROW_COLUMNS, 2, 4))
    narrow = (cols < 4 * _NARROW_COLUMNS) & (cols % folds == 0) & (cols % c0 != 0)
    height = select((source.rows > _TALL_ROWS) & narrow, _PIECE_ROWS * c0 // folds, _PIECE_ROWS)
    return Pieces(height, width, buffers=2)
