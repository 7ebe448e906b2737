"""One call of the library: the order of its panels and base tiles, and its steps along K."""

from collections.abc import Iterator
from dataclasses import dataclass

from simulator.lang import (
    Symbols,
    Value,
    View,
    ceil_div,
    core_id,
    loop,
    maximum,
    minimum,
    scalar_work,
    when,
)
from tiling.ops.common.library.cube import Cube
from tiling.ops.common.library.feeds import Feed, Stay
from tiling.ops.common.spans import Span


@dataclass
class Library:
    s: Symbols
    cube: Cube
    a: Feed
    b: Feed
    #: iterateOrder: 1 keeps the panel of A longest, 0 that of B.
    order: int = 0
    #: The name of the operand whose next panel is requested early.
    prefetch: str | None = None
    k_shift: bool = False

    def set_tensors(self, *, a: View | None = None, b: View | None = None, bias: View | None = None) -> None:
        """Make later calls read another batch or group. `a` is M by K, and `b` K by N."""
        if a:
            self.a.source = a
        if b:
            self.b.source = b.T
        if bias:
            self.cube.bias = bias

    def call(self, dst: View, rows: Span, cols: Span, k: Span, *, atomic: Value = 0) -> None:
        """Write, or add, the product of these ranges to `dst`. The range that starts K brings the bias."""
        for m, n in self.tiles(rows, cols, k):
            self.cube.write(dst.at(m.start - rows.start, n.start - cols.start, m.length, n.length), atomic)

    def tiles(self, rows: Span, cols: Span, k: Span) -> Iterator[tuple[Span, Span]]:
        """A call that leaves the writing to the kernel: each base tile is given while it is in L0C."""
        scalar_work("library_call_cycles")
        ranges = [(self.a, rows), (self.b, cols)]
        (outer, outer_whole), (inner, inner_whole) = ranges if self.order else ranges[::-1]
        for outer_panel in outer_whole.pieces(outer.panel, f"{outer.name} panel"):
            for inner_panel in inner_whole.pieces(inner.panel, f"{inner.name} panel"):
                turns = [
                    (outer, outer_whole, outer_panel, inner_panel.start == inner_whole.start),
                    (inner, inner_whole, inner_panel, 1),
                ]
                self._load_panels(turns if self.order else turns[::-1], k)
                for inner_tile in inner_panel.pieces(inner.base, f"{inner.name} tile"):
                    for outer_tile in outer_panel.pieces(outer.base, f"{outer.name} tile"):
                        m, n = (outer_tile, inner_tile) if self.order else (inner_tile, outer_tile)
                        self.accumulate(m, n, k)
                        yield m, n

    def call_one_tile(self, rows: Span, cols: Span, k: Span) -> tuple[Value, Value, Value, Value]:
        """Leave the block's first base tile in L0C, and return its place. Any more stays uncomputed."""
        scalar_work("library_call_cycles")
        m, n = rows.piece(rows.start, self.a.base), cols.piece(cols.start, self.b.base)
        self.accumulate(m, n, k)
        return m.start, n.start, m.length, n.length

    def accumulate(self, m: Span, n: Span, k: Span) -> None:
        with_bias = k.start == 0
        self.cube.begin_tile(n, with_bias)
        for run, first in self._runs(m, n, k):
            for step in run.pieces(self.s.baseK, "step"):
                a, b = self.a.tile(m, step), self.b.tile(n, step)
                self.cube.step(a, b, first=step.start == first, with_bias=with_bias)

    def _load_panels(self, turns: list[tuple[Feed, Span, Span, Value]], k: Span) -> None:
        """Each turn is a feed, its whole range, its panel, and whether that is new. A comes first."""
        spanning = [turn for turn in turns if turn[0].stay is Stay.PANEL]
        for feed, whole, panel, is_new in spanning:
            with when(is_new):
                feed.load(panel, k, requested=self._prefetches(feed) & (panel.start > whole.start))
        for feed, whole, panel, is_new in spanning:
            with when(is_new & self._prefetches(feed) & (panel.end < whole.end)):
                feed.request(whole.piece(panel.end, feed.panel), k)

    def _prefetches(self, feed: Feed) -> Value:
        return feed.count == 2 if feed.name == self.prefetch else 0

    def _runs(self, m: Span, n: Span, k: Span) -> Iterator[tuple[Span, Value]]:
        """The stretches of K that need no further load, each with where the tile's first one starts."""
        refilled = [(feed, span) for feed, span in ((self.a, m), (self.b, n)) if feed.stay is Stay.TILE]
        if not refilled:
            yield k, k.start
            return
        lengths = refilled[0][0].panel_k, refilled[-1][0].panel_k
        for group, first in self._groups(k):
            for run in group.pieces(minimum(*lengths), "run"):
                for feed, span in refilled:
                    with when((run.start - k.start) % feed.panel_k == 0):
                        feed.load(span, k.piece(run.start, feed.panel_k))
                yield run, first

    def _groups(self, k: Span) -> Iterator[tuple[Span, Value]]:
        if not self.k_shift:
            yield k, k.start
            return
        length = maximum(self.a.panel_k, self.b.panel_k)
        count = ceil_div(k.length, length)
        for turn in loop(count, name="group"):
            start = k.start + (core_id() + turn) % count * length
            yield k.piece(start, length), k.start + core_id() % count * length
