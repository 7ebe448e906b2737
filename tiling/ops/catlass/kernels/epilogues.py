"""Vector work after the cube's: adding the slices of split-K, and dequantising int8's sums."""

from dataclasses import replace

from simulator.lang import (
    Value,
    View,
    add,
    buffer,
    cast,
    ceil_div,
    copy,
    core_id,
    fill,
    input_tensor,
    loop,
    maximum,
    minimum,
    multiply,
    piece,
    round_up,
    stage,
)
from tiling.ops.catlass.kernels.schedule import Block
from tiling.ops.catlass.rules import REDUCTION_UNIT
from tiling.ops.common.spans import Span, region

_UB_FLOATS = 49152
_PIECE_ROWS, _PIECE_COLUMNS = 32, 256


def add_slices(c: View, planes: View, slices: Value, cores: Value) -> None:
    """C is taken flat, in chunks. One copy reads a chunk from every plane."""
    size, unit = c.rows * c.cols, REDUCTION_UNIT
    longest = _UB_FLOATS // unit // slices * unit
    chunk = minimum(maximum(unit, round_up(size // (2 * cores), unit)), longest)
    parts = buffer("UB", slices, chunk, "fp32", name="parts")[0]
    # The parts can fill UB, so the result takes their place.
    result = buffer("UB", 1, chunk, c.dtype, name="result", address=0)[0]
    for start in loop(0, size, chunk, name="chunk", parallel=True):
        with stage("reduce"):
            length = piece(start, chunk, size)
            copy(parts, replace(planes.flat(start, length), stored_rows=slices, stride=size))
            sums = parts.cut(1, length)
            for number in loop(1, slices, name="slice"):
                add(sums, sums, parts.at(number, 0, 1, length))
            if c.dtype != "fp32":
                cast(result, sums)
                sums = result.cut(1, length)
            copy(c.flat(start, length), sums)


class PerTokenEpilogue:
    """C = sums x `scale` of the column x `perTokenScale` of the row. Declare it inside `vector_cores()`."""

    def __init__(self, c: View) -> None:
        self._c, shape = c, (_PIECE_ROWS, _PIECE_COLUMNS)
        self._scale = input_tensor("scale", 1, c.cols, c.dtype)
        self._token_scale = input_tensor("perTokenScale", 1, c.rows, c.dtype)
        self._sums = buffer("UB", *shape, "int32", count=2, name="sums")
        self._by_column = buffer("UB", 1, _PIECE_COLUMNS, c.dtype, count=2, name="by_column")
        self._by_row = buffer("UB", 1, _PIECE_ROWS, c.dtype, count=2, name="by_row")
        self._result = buffer("UB", *shape, c.dtype, count=2, name="result")
        self._product = buffer("UB", *shape, "fp32", name="product")[0]
        self._factors = buffer("UB", 1, _PIECE_COLUMNS, "fp32", name="factors")[0]
        # Arithmetic covers a whole piece even at an edge, so all of it must hold numbers.
        for inputs in (self._sums, self._by_column, self._by_row):
            fill(inputs[0])
            fill(inputs[1])

    def scale(self, sums: View, block: Block) -> None:
        """The two vector cores of a cube core take alternate pieces."""
        across = ceil_div(sums.cols, _PIECE_COLUMNS)
        for number in loop(core_id() % 2, ceil_div(sums.rows, _PIECE_ROWS) * across, 2, name="piece"):
            rows = Span(0, sums.rows).piece(number // across * _PIECE_ROWS, _PIECE_ROWS)
            cols = Span(0, sums.cols).piece(number % across * _PIECE_COLUMNS, _PIECE_COLUMNS)
            top, left = block.rows.start + rows.start, block.cols.start + cols.start
            with stage("dequantise"):
                slot = self._sums.next().slot
                copy(self._sums[slot], region(sums, rows, cols))
                copy(self._by_column[slot], self._scale.at(0, left, 1, cols.length))
                copy(self._by_row[slot], self._token_scale.at(0, top, 1, rows.length))
                self._compute(slot)
                result = self._result[slot].cut(rows.length, cols.length)
                copy(self._c.at(top, left, rows.length, cols.length), result)

    def _compute(self, slot: Value) -> None:
        product, factors = self._product, self._factors
        cast(product, self._sums[slot])
        cast(factors, self._by_column[slot])
        multiply(product, product, factors)
        cast(factors, self._by_row[slot])
        multiply(product, product, factors.cut(1, _PIECE_ROWS).T)
        cast(self._result[slot], product)
