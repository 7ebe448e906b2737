"""One block's way through L1 and L0, under each of the three policies."""

from simulator.lang import (
    Symbols,
    Value,
    View,
    buffer,
    ceil_div,
    copy,
    core_count,
    core_id,
    fixpipe,
    loop,
    mmad,
    otherwise,
    piece,
    scalar_work,
    stage,
    when,
)
from tiling.ops.catlass.kernels.operands import Form, operands
from tiling.ops.catlass.kernels.schedule import Block, Schedule
from tiling.ops.catlass.stock import PITCH_LIMIT
from tiling.ops.common.spans import Span, region


class BlockMmad:
    """L1, L0A and L0B each have two buffers, so one tile loads while the one before is multiplied."""

    def __init__(self, s: Symbols, form: Form, schedule: Schedule) -> None:
        self._s, self._form, self._schedule = s, form, schedule
        self._a, self._b = operands(s, form)
        self._a1 = buffer("L1", s.l1M, s.l1K, form.dtype, count=2, name="A1", transposed=form.trans_a)
        self._b1 = buffer("L1", s.l1K, s.l1N, form.dtype, count=2, name="B1", transposed=form.trans_b)
        self._a2 = buffer("L0A", s.l0M, s.l0K, form.dtype, count=2, name="A2")
        self._b2 = buffer("L0B", s.l0K, s.l0N, form.dtype, count=2, name="B2")
        self._sums = buffer("L0C", s.l0M, s.l0N, "int32" if form.dtype == "int8" else "fp32", name="CO1")
        self._looks_ahead = form.policy != "pingpong"
        if self._looks_ahead:
            self._load_first_tile(core_id())

    def multiply(self, task: Value, block: Block) -> None:
        """Leave the sums of this task's block in L0C."""
        if not self._looks_ahead:
            self._load(block, 0)
        tiles = ceil_div(block.k.length, self._s.l1K)
        for turn in loop(tiles, name="K tile"):
            # Adding 0 keeps the slot's number, which the next load moves on.
            slot = self._a1.current.slot + 0
            with when(turn + 1 < tiles):
                self._load(block, turn + 1)
            if self._looks_ahead:
                with otherwise():
                    self._load_first_tile(task + core_count())
            self._multiply_tile(slot, block, self._tile(block, turn).length, turn)

    def write(self, dst: View) -> None:
        with stage("write out"):
            fixpipe(dst, self._sums[0], unit_flag=self._form.unit_flag)

    def _tile(self, block: Block, turn: Value) -> Span:
        s = self._s
        if self._looks_ahead:
            turn = (turn + core_id() * s.shuffleK) % ceil_div(block.k.length, s.l1K)
        return block.k.piece(block.k.start + turn * s.l1K, s.l1K)

    def _load_first_tile(self, task: Value) -> None:
        with when(task < self._schedule.tasks):
            self._load(self._schedule.block(task), 0)

    def _load(self, block: Block, turn: Value) -> None:
        k, a = self._tile(block, turn), self._a1.next()
        with stage("load A"):
            _copy_to_l1(a, region(self._a, block.rows, k))
        with stage("load B"):
            _copy_to_l1(self._b1[a.slot], region(self._b, k, block.cols))

    def _multiply_tile(self, slot: Value, block: Block, depth: Value, turn: Value) -> None:
        s, rows, cols = self._s, block.rows.length, block.cols.length
        for start in loop(0, depth, s.l0K, name="step"):
            with stage("multiply"):
                scalar_work("handwritten_mmad_cycles")
                length = piece(start, s.l0K, depth)
                # Preload starts each tile in the first half of L0, so an odd number of steps stalls it.
                half = start // s.l0K % 2 if self._form.policy == "preload" else self._a2.next().slot
                left, right = self._a2[half].cut(rows, length), self._b2[half].cut(length, cols)
                copy(left, self._a1[slot].at(0, start, rows, length))
                copy(right, self._b1[slot].at(start, 0, length, cols))
                mmad(self._sums[0], left, right, accumulate=turn | start, unit_flag=self._form.unit_flag)


def _copy_to_l1(dst: View, src: View) -> None:
    """One instruction or, where the pitch is too long for one, one for each row or column of fractals."""
    dst, src = (dst.T, src.T) if src.transposed else (dst, src)
    storage = src.storage
    with when(storage.pitch < PITCH_LIMIT):
        copy(dst, src)
    with otherwise():
        rows, cols = Span(0, src.rows), Span(0, src.cols)
        nz = storage.layout == "NZ"
        for part in cols.pieces(storage.c0, "burst") if nz else rows.pieces(1, "row"):
            place = (rows, part) if nz else (part, cols)
            copy(region(dst, *place), region(src, *place))
