"""Vector work after the cube's: adding partial sums, and converting them into C."""

from collections.abc import Callable

from simulator.lang import (
    Symbols,
    Value,
    View,
    add,
    buffer,
    cast,
    ceil_div,
    copy,
    core_count,
    core_id,
    loop,
    minimum,
    round_up,
    scalar_work,
    stage,
    workspace,
)
from tiling.ops.common.spans import Span, region

#: Flags between a cube core and its vector cores. Each of two workspace buffers has its own.
WRITTEN, RELEASED = 1, 3
#: 48 KiB of fp32: a quarter of UB.
_PIECE_ELEMENTS = 12288


class Epilogue:
    """Declare it inside `vector_cores()`. `source` is the workspace; `width` the longest row to convert."""

    def __init__(self, source: View, c: View, width: Value, *, reduces: bool = False) -> None:
        layout = source.storage.layout
        whole_rows = 16 if layout == "NZ" else 1
        self._width = minimum(round_up(width, 16), _PIECE_ELEMENTS // whole_rows)
        self._height = _PIECE_ELEMENTS // self._width // whole_rows * whole_rows
        shape, count = (self._height, self._width), 1 if reduces else 2
        self._sums = buffer("UB", *shape, source.dtype, count=count, name="sums", layout=layout)
        self._result = buffer("UB", *shape, c.dtype, count=count, name="result")
        if reduces:
            self._partial = buffer("UB", *shape, source.dtype, name="partial", layout=layout)

    def convert(self, dst: View, src: View) -> None:
        with stage("convert"):
            for rows in Span(0, dst.rows).pieces(self._height, "rows"):
                for cols in Span(0, dst.cols).pieces(self._width, "columns"):
                    self._write(region(dst, rows, cols), self._read(region(src, rows, cols)))

    def reduce(self, dst: View, partial: Callable[[Value], View], count: Value) -> None:
        """Add the partial sums in a fixed order, which makes the result repeatable."""
        with stage("reduce"):
            for rows in Span(0, dst.rows).pieces(self._height, "rows"):
                for cols in Span(0, dst.cols).pieces(self._width, "columns"):
                    sums = self._read(region(partial(0), rows, cols))
                    for number in loop(1, count, name="partial"):
                        scalar_work("reduction_step_cycles")
                        copy(self._partial[0], region(partial(number), rows, cols))
                        add(sums, sums, self._partial[0].cut(rows.length, cols.length))
                    self._write(region(dst, rows, cols), sums)

    def _read(self, src: View) -> View:
        sums = self._sums.next().cut(src.rows, src.cols)
        copy(sums, src)
        return sums

    def _write(self, dst: View, sums: View) -> None:
        result = self._result.next().cut(dst.rows, dst.cols)
        cast(result, sums)
        copy(dst, result)


def fp32_sums(s: Symbols) -> View:
    """Where K slices meet when C itself is not fp32."""
    return workspace("sums", s.m, round_up(s.n, 64), "fp32")


def own_half(rows: Span) -> Span:
    """What this vector core takes of rows that its cube core has finished."""
    return rows.share(core_id() % 2, 2)


def own_part(rows: Span, cols: Span) -> tuple[Span, Span]:
    """What this vector core takes of a matrix that all of them share."""
    down = minimum(rows.length, core_count())
    width = round_up(ceil_div(cols.length, core_count() // down), 16)
    return rows.share(core_id() % down, down), cols.piece(cols.start + core_id() // down * width, width)
