"""The kernel's tensors, and the passes that rewrite an operand before the cube cores start."""

from functools import partial
from typing import Literal, NamedTuple

from simulator.lang import (
    Symbols,
    View,
    buffer,
    ceil_div,
    copy,
    input_tensor,
    loop,
    minimum,
    output_tensor,
    piece,
    round_up,
    stage,
    vector_cores,
    workspace,
)
from tiling.ops.common.library import Stack, stack
from tiling.ops.common.prepass import as_nz, finish_prepass, vendor_pieces
from tiling.ops.matmul_v2.partition import Partition
from tiling.problem import Problem

#: `padded` lengthens the rows. `converted` makes NZ of rows that are too long for the copy into L1.
Rewrite = Literal["none", "padded", "converted"]

_MAX_ROW = 65_535
_PADDED_TO = 256
#: A vector core copies rectangles of this many 16-bit elements, two of which fit UB.
_PIECE_ELEMENTS, _WIDEST_PIECE = 32_768, 4096


class TensorForms(NamedTuple):
    """The types and layouts that a kernel is compiled for."""

    dtype: str
    out_dtype: str
    bias_dtype: str | None
    trans_a: bool
    trans_b: bool
    format_b: Literal["ND", "NZ"]
    rewrite_a: Rewrite
    rewrite_b: Rewrite

    @classmethod
    def of(cls, partition: Partition) -> "TensorForms":
        problem = partition.problem
        a, b = (
            "converted" if too_long else "padded" if padded else "none"
            for too_long, padded in zip(_too_long(problem), partition.padded, strict=True)
        )
        bias = problem.bias_type if problem.bias else None
        layouts = problem.trans_a, problem.trans_b, problem.format_b
        return cls(problem.dtype, problem.output_type, bias, *layouts, a, b)  # type: ignore[arg-type]


def _too_long(problem: Problem) -> tuple[bool, bool]:
    a, b = problem.m if problem.trans_a else problem.k, problem.k if problem.trans_b else problem.n
    return a > _MAX_ROW, b > _MAX_ROW and problem.format_b == "ND"


class BatchTensors(NamedTuple):
    """Each `a` is M by K, each `b` K by N and each `c` M by N. The batch shares one bias."""

    a: Stack
    b: Stack
    bias: View | None
    c: Stack


def batch_tensors(s: Symbols, forms: TensorForms) -> BatchTensors:
    a = stack("A", s.batch, s.m, s.k, forms.dtype, transposed=forms.trans_a)
    b = stack("B", s.batch, s.k, s.n, forms.dtype, layout=forms.format_b, transposed=forms.trans_b)
    bias = input_tensor("bias", 1, s.n, forms.bias_dtype) if forms.bias_dtype else None
    c = Stack(output_tensor("C", s.batch * s.m, s.n, forms.out_dtype).cut(s.m, s.n))
    a, b = _rewritten(s, a, forms.rewrite_a), _rewritten(s, b, forms.rewrite_b)
    if not forms.rewrite_a == forms.rewrite_b == "none":
        finish_prepass()
    return BatchTensors(a, b, bias, c)


def _rewritten(s: Symbols, operand: Stack, rewrite: Rewrite) -> Stack:
    if rewrite == "none":
        return operand
    first = operand.first
    stored = (first.T if first.transposed else first).cut(first.storage.rows, first.storage.cols)
    rewritten = _padded(s, stored) if rewrite == "padded" else as_nz(stored, partial(vendor_pieces, s))
    return Stack((rewritten.T if first.transposed else rewritten).cut(first.rows, first.cols))


def _padded(s: Symbols, source: View) -> View:
    """A copy in a workspace, in which every row starts on a 512-byte line."""
    name, pitch = source.storage.name, round_up(source.cols, _PADDED_TO)
    target = workspace(f"{name}_padded", source.rows, pitch, source.dtype)
    across = ceil_div(pitch, _WIDEST_PIECE)
    width = round_up(ceil_div(pitch, across), _PADDED_TO)
    height = minimum(_PIECE_ELEMENTS // width, ceil_div(source.rows, 2 * s.usedCoreNum))
    with vector_cores(), stage("pad"):
        slots = buffer("UB", height, width, source.dtype, count=2, name=f"{name}_rows")
        for number in loop(ceil_div(source.rows, height) * across, name="rectangle", parallel=True):
            top, left = number // across * height, number % across * width
            place = top, left, piece(top, height, source.rows), piece(left, width, source.cols)
            slot = slots.next().cut(*place[2:])
            copy(slot, source.at(*place))
            copy(target.at(*place), slot)
    return target
