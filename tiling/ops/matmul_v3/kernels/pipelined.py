"""Single-core split-K without the library: it fetches the next slice during this one's last column."""

from simulator.lang import (
    Symbols,
    Value,
    View,
    buffer,
    ceil_div,
    copy,
    maximum,
    otherwise,
    stage,
    when,
)
from tiling.ops.common.library import Cube, Operands
from tiling.ops.common.spans import Span, region


class PipelinedStrips:
    """Each base tile's rows of A have a buffer of their own, and B streams through two."""

    def __init__(self, s: Symbols, tensors: Operands, sums: View, bypass_l2: Value) -> None:
        self._s, self._a, self._b, self._sums, self._bypass_l2 = s, tensors.a, tensors.b.T, sums, bypass_l2
        self._a1, self._b1 = (
            buffer("L1", base, s.singleCoreK, x.dtype, count=count, name=name, transposed=x.transposed)
            for name, x, base, count in (
                ("A1", self._a, s.baseM, maximum(s.stepM, 2)),
                ("B1", self._b, s.baseN, 2),
            )
        )
        self._cube = Cube(s, tensors, unit_flag=False, scalar_cost="handwritten_mmad_cycles")

    def compute(self, rows: Span, cols: Span) -> None:
        s, whole = self._s, Span(0, self._s.k)
        first, first_column = whole.piece(0, s.singleCoreK), cols.piece(cols.start, s.baseN)
        self._load_b(0, first_column, first)
        for m in rows.pieces(s.baseM, "A tile"):
            self._load_a(rows, m, first)
        for k in whole.pieces(s.singleCoreK, "slice"):
            following = whole.piece(k.end, s.singleCoreK)
            for n in cols.pieces(s.baseN, "B tile"):
                turn = k.start // s.singleCoreK * ceil_div(cols.length, s.baseN)
                turn += (n.start - cols.start) // s.baseN
                with when(n.end < cols.end):
                    self._load_b(turn + 1, cols.piece(n.end, s.baseN), k)
                with otherwise(), when(k.end < s.k):
                    self._load_b(turn + 1, first_column, following)
                for m in rows.pieces(s.baseM, "A tile"):
                    self._tile(self._a_slot(rows, m, k), self._b1[turn % 2], m, n, k)
                    with when((n.end == cols.end) & (k.end < s.k)):
                        self._load_a(rows, m, following)

    def _a_slot(self, rows: Span, m: Span, k: Span) -> View:
        s = self._s
        turn = k.start // s.singleCoreK * ceil_div(rows.length, s.baseM) + (m.start - rows.start) // s.baseM
        return self._a1[turn % self._a1.count]

    def _load_a(self, rows: Span, m: Span, k: Span) -> None:
        with stage("load A"):
            copy(self._a_slot(rows, m, k), region(self._a, m, k))

    def _load_b(self, turn: Value, n: Span, k: Span) -> None:
        with stage("load B"):
            copy(self._b1[turn % 2], region(self._b, n, k), bypass_l2=self._bypass_l2)

    def _tile(self, a: View, b: View, m: Span, n: Span, k: Span) -> None:
        self._cube.begin_tile(n, with_bias=k.start == 0)
        for step in Span(0, k.length).pieces(self._s.baseK, "step"):
            parts = region(a, Span(0, m.length), step), region(b, Span(0, n.length), step)
            self._cube.step(*parts, first=step.start == 0, with_bias=k.start == 0)
        self._cube.write(region(self._sums, m, n), atomic=k.start > 0)
