"""The kernel: each core takes one rectangle of C, panel by panel and tile by tile, over all of K.

Its symbols count elements. How each operand stays in L1 is symbolic too, so a search records it only once.
"""

from typing import NamedTuple

from simulator import Launch
from simulator.ir.program import MAX_SLOTS
from simulator.lang import (
    Symbols,
    Value,
    View,
    buffer,
    ceil_div,
    copy,
    fixpipe,
    kernel,
    loop,
    maximum,
    minimum,
    mmad,
    otherwise,
    scalar_work,
    select,
    stage,
    task,
    variable,
    when,
)
from tiling.arithmetic import ceil_div as whole_pieces
from tiling.ops.common.gemm_tiler import UNIT, k_unit
from tiling.ops.common.spans import Span, region
from tiling.ops.matmul_v2.partition import Partition, Residence
from tiling.ops.matmul_v2.tensors import BatchTensors, TensorForms, batch_tensors


class HostCosts(NamedTuple):
    """The names of the chip constants for a launch, and for the scalar work of a multiply and of a load."""

    launch: str
    step: str
    load: str | None


#: A precompiled kernel works out every address as it runs. One compiled for a single shape knows them.
DYNAMIC = HostCosts("launch_us", "aligned_step_cycles", "library_load_cycles")
_RAGGED = DYNAMIC._replace(step="ragged_step_cycles")
STATIC = HostCosts("static_launch_us", "handwritten_mmad_cycles", None)


def launch(p: Partition, costs: HostCosts = DYNAMIC) -> Launch:
    t, problem, k_step = p.tiling, p.problem, k_unit(p.problem)
    cores = min(p.blocks, p.chip.cube_cores)
    busy = whole_pieces(problem.batch, p.items) * p.a.cores * p.b.cores
    streamed = [cut.depth for cut in (p.a, p.b) if cut.residence is Residence.STREAMED] or [p.sizes.k]
    values = {
        "batch": problem.batch, "m": problem.m, "n": problem.n, "k": problem.k,
        "usedCoreNum": cores, "busy_blocks": busy, "items": p.items,
        "shifts": int(p.sizes.aligned), "rotates": int(p.rotates_k), "n_outermost": int(p.n_outermost),
        "deep": max(streamed) * k_step, "shallow": min(streamed) * k_step, "step": t.k_l0 * k_step,
        # Items that are multiplied at once are timed as so many more buffers.
        "sum_buffers": min(t.db_l0c * t.batch_l0, MAX_SLOTS), "bias_buffers": t.db_l0c,
    }  # fmt: skip
    for name, cut, tile, buffers in (("a", p.a, t.m_l0, t.db_al1), ("b", p.b, t.n_l0, t.db_bl1)):
        values |= {
            f"{name}_cores": cut.cores,
            f"{name}_share": cut.share * UNIT,
            f"{name}_panel": cut.panel * UNIT,
            f"{name}_tile": tile * UNIT,
            f"{name}_depth": cut.depth * k_step,
            f"{name}_buffers": min(p.buffers(cut, buffers) * t.batch_l0, MAX_SLOTS),
        }
    m, n, k, _ = p.sizes
    steps = problem.batch * whole_pieces(m, t.m_l0) * whole_pieces(n, t.n_l0) * whole_pieces(k, t.k_l0)
    if costs is DYNAMIC and not p.sizes.aligned:
        costs = _RAGGED
    program = matmul_v2(TensorForms.of(p), p.unit_flag and t.batch_l0 == 1, costs)
    return Launch(program, cores, values, least_mmads=steps, launch_constant=costs.launch)


def _piece(s: Symbols, whole: Span, start: Value, size: Value) -> Span:
    """An aligned kernel moves the last piece back so that it is whole. A ragged one cuts it short."""
    moved = select(s.shifts, maximum(minimum(start, whole.end - size), whole.start), start)
    return whole.piece(moved, size)


def _overlap(one: Span, other: Span) -> Span:
    start = maximum(one.start, other.start)
    return Span(start, maximum(minimum(one.end, other.end) - start, 0))


class _Panels:
    """One operand's way into L1. It is seen with M or N as its rows, and K as its columns."""

    def __init__(self, s: Symbols, name: str, like: View, costs: HostCosts) -> None:
        self._s, self._name, self._costs, self._extent = s, name, costs, Span(0, like.rows)
        self.cores, self._share, self.panel, self.tile, self.depth, self.buffers = (
            getattr(s, f"{name.lower()}_{size}")
            for size in ("cores", "share", "panel", "tile", "depth", "buffers")
        )
        self.held = self.depth >= s.k
        self._l1 = buffer(
            "L1",
            self.panel,
            self.depth,
            like.dtype,
            count=self.buffers,
            name=f"{name}1",
            transposed=like.transposed,
        )
        # Where the panel in the current slot starts.
        self.start, self._start_k = variable(0, f"{name}1.start"), variable(0, f"{name}1.k")

    def shares(self, core: Value) -> tuple[Span, Span]:
        """What a core computes, and the part of it that no other core does."""
        start = core * self._share
        return _piece(self._s, self._extent, start, self._share), self._extent.piece(start, self._share)

    def load(self, source: View, span: Span, k_start: Value) -> None:
        k = _piece(self._s, Span(0, self._s.k), k_start, self.depth)
        self.start.set(span.start)
        self._start_k.set(k.start)
        with stage(f"load {self._name}"):
            if self._costs.load:
                scalar_work(self._costs.load)
            copy(self._l1.next(), region(source, span, k))

    def part(self, span: Span, k: Span) -> View:
        return self._l1.current.at(span.start - self.start, k.start - self._start_k, span.length, k.length)


class _BlockMatmul:
    """A core's buffers, and its work on one rectangle of one product."""

    def __init__(self, s: Symbols, tensors: BatchTensors, unit_flag: bool, costs: HostCosts) -> None:
        self.s, self.tensors, self.unit_flag, self.costs = s, tensors, unit_flag, costs
        a, b = tensors.a.first, tensors.b.first.T
        self.a, self.b = _Panels(s, "A", a, costs), _Panels(s, "B", b, costs)
        self.left = buffer("L0A", self.a.tile, s.step, a.dtype, count=2, name="A2")
        self.right = buffer("L0B", s.step, self.b.tile, a.dtype, count=2, name="B2")
        self.sums = buffer("L0C", self.a.tile, self.b.tile, "fp32", count=s.sum_buffers, name="CO1")
        if bias := tensors.bias:
            count = self.b.buffers
            self.bias_l1 = buffer("L1", 1, self.b.panel, bias.dtype, count=count, name="bias1", layout="ND")
            self.bias_table = buffer("BT", 1, self.b.tile, "fp32", count=s.bias_buffers, name="bias2")

    def run(self, block: Value, item: Value) -> None:
        s, a, b = self.s, self.a, self.b
        sources, c = (self.tensors.a[item], self.tensors.b[item].T), self.tensors.c[item]
        (all_rows, own_rows), (all_cols, own_cols) = (
            a.shares(block % a.cores),
            b.shares(block // a.cores % b.cores),
        )
        down, across = ceil_div(all_rows.length, a.panel), ceil_div(all_cols.length, b.panel)
        for outer in loop(select(s.n_outermost, across, down), name="outer_panel"):
            for inner in loop(select(s.n_outermost, down, across), name="inner_panel"):
                row, col = select(s.n_outermost, inner, outer), select(s.n_outermost, outer, inner)
                rows = _piece(s, all_rows, all_rows.start + row * a.panel, a.panel)
                cols = _piece(s, all_cols, all_cols.start + col * b.panel, b.panel)
                # A panel that spans K stays until another takes its place.
                new_a = a.held & (inner == 0)
                new_b = b.held & select(s.n_outermost, inner == 0, (across > 1) | (outer == 0))
                with task(rows.length, cols.length, new_a, new_b):
                    with when(new_a):
                        a.load(sources[0], rows, 0)
                    with when(new_b):
                        b.load(sources[1], cols, 0)
                    with when(new_b | ~b.held):
                        self.load_bias(cols)
                    for top in loop(rows.start, rows.end, a.tile, name="top"):
                        for left in loop(cols.start, cols.end, b.tile, name="left"):
                            tile = _piece(s, rows, top, a.tile), _piece(s, cols, left, b.tile)
                            self.sum_over_k(block, sources, *tile)
                            self.write(c, tile, (own_rows, own_cols))

    def load_bias(self, cols: Span) -> None:
        if self.tensors.bias:
            with stage("load bias"):
                copy(self.bias_l1.next(), region(self.tensors.bias, Span(0, 1), cols))

    def sum_over_k(self, block: Value, sources: tuple[View, View], rows: Span, cols: Span) -> None:
        s = self.s
        feeds = (self.a, sources[0], rows), (self.b, sources[1], cols)
        self.sums.next()
        if self.tensors.bias:
            offset = select(self.b.held, cols.start - self.b.start, 0)
            with stage("load bias"):
                copy(self.bias_table.next(), self.bias_l1.current.at(0, offset, 1, cols.length))
        pieces, begun = ceil_div(s.k, s.deep), variable(0, "begun")
        for turn in loop(pieces, name="k_panel"):
            deep = Span(0, s.k).piece((turn + block * s.rotates) % pieces * s.deep, s.deep)
            for panels, source, span in feeds:
                with when(~panels.held & (panels.depth > s.shallow)):
                    panels.load(source, span, deep.start)
            for shallow in deep.pieces(s.shallow, "k_part"):
                for panels, source, span in feeds:
                    with when(~panels.held & (panels.depth == s.shallow)):
                        panels.load(source, span, shallow.start)
                for k in shallow.pieces(s.step, "k_step"):
                    self.multiply(self.a.part(rows, k), self.b.part(cols, k), begun)
                    begun.set(1)

    def multiply(self, a: View, b: View, begun: Value) -> None:
        with stage("multiply"):
            scalar_work(self.costs.step)
            left = self.left.next()
            right = self.right[left.slot]
            copy(left, a)
            copy(right, b.T)
            factors = self.sums.current, left.cut(a.rows, a.cols), right.cut(b.cols, b.rows)
            with when(begun == 0 if self.tensors.bias else 0):
                bias = self.bias_table.current.cut(1, b.rows) if self.tensors.bias else None
                mmad(*factors, bias=bias, unit_flag=self.unit_flag)
            with otherwise():
                mmad(*factors, accumulate=begun, unit_flag=self.unit_flag)

    def write(self, c: View, tile: tuple[Span, Span], own: tuple[Span, Span]) -> None:
        """On a device two cores write the same numbers where their shares overlap. Here only one does."""
        rows, cols = map(_overlap, tile, own)
        corner = rows.start - tile[0].start, cols.start - tile[1].start
        with stage("write out"):
            sums = self.sums.current.at(*corner, rows.length, cols.length)
            fixpipe(region(c, rows, cols), sums, unit_flag=self.unit_flag)


@kernel
def matmul_v2(s: Symbols, forms: TensorForms, unit_flag: bool, costs: HostCosts) -> None:
    matmul = _BlockMatmul(s, batch_tensors(s, forms), unit_flag, costs)
    for block in loop(s.busy_blocks, name="block", parallel=True):
        first = block // (matmul.a.cores * matmul.b.cores) * s.items
        for item in loop(first, minimum(first + s.items, s.batch), name="item"):
            matmul.run(block, item)
