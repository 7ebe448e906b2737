"""How the vendor's W8A8 kernels turn int32 sums into their output, on a vector core."""

from typing import NamedTuple

from simulator.lang import Value, View, add, broadcast, buffer, cast, copy, multiply, scalar_work, stage
from tiling.ops.common.spans import Span


class Scales(NamedTuple):
    """The output is sums x `column` x `token` + `bias`."""

    #: A row of N scales for each group, or one scale for the whole tensor.
    column: View
    #: 1 by M, in fp32.
    token: View | None = None
    #: 1 by N, in floating point. An int32 bias is the cube's to add.
    bias: View | None = None


class Dequantiser:
    """Converts passes of up to `height` by `width`. Declare it inside `vector_cores()`.

    With `tile_height`, `combine` multiplies a tile's two scales together ahead of its passes.
    """

    def __init__(
        self, height: Value, width: Value, out_dtype: str, scales: Scales, tile_height: "Value | None" = None
    ) -> None:
        self._scales, self._combines = scales, tile_height is not None
        self._sums = buffer("UB", height, width, "int32", count=2, name="sums")
        self._result = buffer("UB", height, width, out_dtype, count=2, name="result")
        self._product = buffer("UB", height, width, "fp32", name="product")[0]
        self._column = _Row("scale", width, scales.column.dtype)
        self._bias = _Row("bias", width, scales.bias.dtype) if scales.bias else None
        if scales.token:
            tokens = height if tile_height is None else tile_height
            self._token = _Row("token", tokens, "fp32")
            self._factors = buffer("UB", tokens, width, "fp32", name="factors")[0]
        self._tile_top: Value = 0

    def load_columns(self, cols: Span, row: Value = 0) -> None:
        """Fetch the scales and the bias of these columns. `row` is the group."""
        column, bias = self._scales.column, self._scales.bias
        per_tensor = isinstance(column.cols, int) and column.cols == 1
        with stage("load scales"):
            self._column.load(column if per_tensor else column.at(row, cols.start, 1, cols.length))
            if self._bias and bias:
                self._bias.load(bias.at(row, cols.start, 1, cols.length))

    def load_tokens(self, rows: Span) -> None:
        if self._scales.token:
            self._token.load(self._scales.token.at(0, rows.start, 1, rows.length))

    def combine(self, rows: Span, cols: Span) -> None:
        """Multiply the loaded token scales by the scales of these columns, for a whole tile."""
        self._tile_top = rows.start
        self.load_columns(cols)
        with stage("combine scales"):
            factors = self._spread_tokens(rows.length, cols.length)
            multiply(factors, factors, self._column.values)

    def convert(self, dst: View, sums: View, rows: Span) -> None:
        """One pass, over the columns last loaded. `rows` says where in M it lies."""
        size = dst.rows, dst.cols
        with stage("dequantise"):
            loaded, product = self._sums.next().cut(*size), self._product.cut(*size)
            copy(loaded, sums)
            cast(product, loaded)
            if self._combines:
                multiply(product, product, self._factors.at(rows.start - self._tile_top, 0, *size))
            else:
                multiply(product, product, self._column.values)
                if self._scales.token:
                    self.load_tokens(rows)
                    multiply(product, product, self._spread_tokens(*size))
            if self._bias:
                add(product, product, self._bias.values)
            result = self._result.next().cut(*size)
            cast(result, product)
            copy(dst, result)

    def _spread_tokens(self, rows: Value, cols: Value) -> View:
        scalar_work("token_pass_cycles")
        factors = self._factors.cut(rows, cols)
        broadcast(factors, self._token.values.T)
        return factors


class _Row:
    """A row of numbers in UB. `values` is the one last loaded, in fp32."""

    values: View

    def __init__(self, name: str, length: Value, dtype: str) -> None:
        self._loaded = buffer("UB", 1, length, dtype, count=2, name=name)
        self._widened = None if dtype == "fp32" else buffer("UB", 1, length, "fp32", name=f"{name}_fp32")[0]

    def load(self, source: View) -> None:
        self.values = self._loaded.next().cut(1, source.cols)
        copy(self.values, source)
        if self._widened:
            cast(self._widened, self.values)
            self.values = self._widened.cut(1, source.cols)
