"""The pre-pass: vector cores rewrite an operand as NZ before the cube cores start."""

from collections.abc import Callable
from typing import NamedTuple

from simulator.lang import (
    Symbols,
    Value,
    View,
    barrier,
    buffer,
    ceil_div,
    copy,
    loop,
    maximum,
    minimum,
    piece,
    round_up,
    select,
    signal,
    stage,
    vector_cores,
    wait,
    workspace,
)

_DONE = 0
_HALF_UB = 98304
_WHOLE_ROW_BYTES, _PIECE_BYTES = 2048, 4096
_TALL_ROWS, _NARROW_BYTES = 8192, 512


class Pieces(NamedTuple):
    """The rectangles that the vector cores take in turn, and how many of them UB holds."""

    height: Value
    width: Value
    buffers: Value


def vendor_pieces(s: Symbols, source: View) -> Pieces:
    """How CANN's own kernels cut up an operand."""
    size, c0 = source.storage.element_bytes, source.storage.c0
    row_bytes = source.cols * size
    across = select(row_bytes <= _WHOLE_ROW_BYTES, 1, ceil_div(row_bytes, _PIECE_BYTES))
    width = round_up(ceil_div(source.cols, across), c0)
    # Only the routine for tall, narrow operands is double-buffered.
    count = select((source.rows > _TALL_ROWS) & (row_bytes <= _NARROW_BYTES), 2, 1)
    tallest = maximum(_HALF_UB // count // (width * size) // 16, 1) * 16
    height = minimum(tallest, round_up(ceil_div(source.rows, 2 * s.usedCoreNum), 16))
    return Pieces(height, width, count)


def as_nz(operand: View, cut: Callable[[View], Pieces]) -> View:
    """The operand's NZ copy in a workspace. `cut` is given the operand as it is stored."""
    source = operand.T if operand.transposed else operand
    name = source.storage.name
    target = workspace(f"{name}_nz", source.rows, source.cols, source.dtype, layout="NZ")
    height, width, count = cut(source)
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


def finish_prepass() -> None:
    """Hold the cube cores until every vector core has written its pieces."""
    with vector_cores():
        barrier()
        signal(_DONE)
    wait(_DONE)
