"""One base tile's way through L0: the steps along K, and the write-out."""

from simulator.lang import (
    Symbols,
    Value,
    View,
    buffer,
    copy,
    fixpipe,
    mmad,
    otherwise,
    scalar_work,
    select,
    stage,
    when,
)
from tiling.ops.common.library.operands import Operands
from tiling.ops.common.spans import Span


class Cube:
    """`scalar_cost` names the chip constant for the scalar work of one step."""

    def __init__(
        self, s: Symbols, tensors: Operands, *, unit_flag: bool, scalar_cost: str = "library_mmad_cycles"
    ) -> None:
        dtype, halves = tensors.a.dtype, select((s.dbL0A == 2) & (s.dbL0B == 2), 2, 1)
        sums = "int32" if dtype == "int8" else "fp32"
        self._unit_flag, self._scalar_cost, self.bias = unit_flag, scalar_cost, tensors.bias
        self._a = buffer("L0A", s.baseM, s.baseK, dtype, count=halves, name="A2")
        self._b = buffer("L0B", s.baseK, s.baseN, dtype, count=halves, name="B2")
        self._sums = buffer("L0C", s.baseM, s.baseN, sums, count=1 if unit_flag else s.dbL0C, name="CO1")
        if self.bias:
            self._bias_l1 = buffer("L1", 1, s.baseN, self.bias.dtype, name="bias1", layout="ND")
            self._bias_table = buffer("BT", 1, s.baseN, sums, name="bias2")

    def begin_tile(self, cols: Span, with_bias: Value) -> None:
        self._sums.next()
        if self.bias:
            with when(with_bias), stage("load bias"):
                copy(self._bias_l1[0], self.bias.at(0, cols.start, 1, cols.length))
                copy(self._bias_table[0], self._bias_l1[0].cut(1, cols.length))

    def step(self, a: View, b: View, *, first: Value, with_bias: Value) -> None:
        """Multiply parts of two panels. `b` has N as its rows."""
        with stage("multiply"):
            scalar_work(self._scalar_cost)
            left = self._a.next()
            right = self._b[left.slot]
            copy(left, a)
            copy(right, b.T)
            factors = self._sums.current, left.cut(a.rows, a.cols), right.cut(b.cols, b.rows)
            with when(first & with_bias if self.bias else 0):
                bias = self._bias_table[0].cut(1, b.rows) if self.bias else None
                mmad(*factors, bias=bias, unit_flag=self._unit_flag)
            with otherwise():
                mmad(*factors, accumulate=first == 0, unit_flag=self._unit_flag)

    def write(self, dst: View, atomic: Value = 0, scale: View | None = None) -> None:
        """`scale` is a row in FB, by which fixpipe multiplies the sums."""
        with stage("write out"):
            fixpipe(dst, self._sums.current, atomic=atomic, unit_flag=self._unit_flag, scale=scale)
