"""Which part of the product each task computes."""

from typing import NamedTuple

from simulator.lang import Symbols, Value, ceil_div, minimum, select
from tiling.ops.common.spans import Span


class Block(NamedTuple):
    rows: Span
    cols: Span
    k: Span


class Schedule:
    """Core c runs tasks c, c + blockCount and so on. With split-K, they pass over C once for each slice."""

    def __init__(self, s: Symbols, *, splits_k: bool = False) -> None:
        self._s, self._splits_k = s, splits_k
        self._down, self._across = ceil_div(s.m, s.l1M), ceil_div(s.n, s.l1N)
        self._blocks = self._down * self._across
        self.tasks = self._blocks * s.splitK if splits_k else self._blocks

    def slice_of(self, task: Value) -> Value:
        return task // self._blocks

    def block(self, task: Value) -> Block:
        s, k = self._s, Span(0, self._s.k)
        if self._splits_k:
            tiles = Span(0, ceil_div(s.k, s.l1K)).share(self.slice_of(task), s.splitK)
            task, k = task % self._blocks, k.piece(tiles.start * s.l1K, tiles.length * s.l1K)
        row, column = self._swizzle(task)
        return Block(Span(0, s.m).piece(row * s.l1M, s.l1M), Span(0, s.n).piece(column * s.l1N, s.l1N), k)

    def _swizzle(self, number: Value) -> tuple[Value, Value]:
        """Blocks go across a band first, then along it. Every other band runs backwards."""
        offset, by_columns = self._s.swizzleOffset, self._s.swizzleDirection
        banded = select(by_columns, self._across, self._down)
        length = select(by_columns, self._down, self._across)
        band, place = number // (offset * length), number % (offset * length)
        width = minimum(offset, banded - band * offset)
        inside, along = band * offset + place % width, place // width
        along = select(band % 2, length - 1 - along, along)
        return select(by_columns, along, inside), select(by_columns, inside, along)
