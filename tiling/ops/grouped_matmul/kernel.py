"""GroupedMatmul's kernel, in the kernel language. Names with capitals are the host's tiling."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simulator import Launch
from simulator.lang import (
    Symbols,
    Value,
    View,
    array_symbol,
    ceil_div,
    core_id,
    gcd,
    in_place,
    input_tensor,
    kernel,
    loop,
    minimum,
    otherwise,
    output_tensor,
    scalar_work,
    select,
    signal,
    variable,
    vector_cores,
    wait,
    when,
    workspace,
)
from tiling import arithmetic
from tiling.ops.common.dequantise import Dequantiser, Scales
from tiling.ops.common.library import Cube, Feed, Library, Operands, Stay, stack
from tiling.ops.common.spans import Span, region
from tiling.ops.grouped_matmul.host import GroupedHostTiling
from tiling.problem import Problem, WeightFormat

_FIXED_FIELDS = {"stepM": 1, "stepN": 1, "dbL0A": 2, "dbL0B": 2, "dbL0C": 1}
_WRITTEN, _RELEASED = 0, 1
#: Tiles of int32 sums that a cube core may be ahead of its vector cores.
_SLOTS = 4
#: A group with more rows of blocks than this is walked diagonally, in square windows.
_MOST_PLAIN_ROWS, _WINDOW = 5, 8


class GroupedForm(NamedTuple):
    """What the kernel is compiled for."""

    dtype: str
    out_dtype: str
    trans_b: bool
    format_b: WeightFormat
    bias_dtype: str | None
    per_token: bool
    a_spans_k: bool
    static: bool
    #: Whether A and C have rows beyond the last group.
    padded: bool

    @property
    def dequantises(self) -> bool:
        return self.dtype == "int8" and self.out_dtype != "int32"


class GroupBlock(NamedTuple):
    group: Value
    rows: Span
    cols: Span
    #: Whether the group has one row of blocks, so that its weight is read once.
    read_once: Value


def launch(host: GroupedHostTiling, problem: Problem, sizes: Sequence[int]) -> Launch:
    form = GroupedForm(
        problem.dtype,
        problem.output_type,
        problem.trans_b,
        problem.format_b,
        problem.bias_type if problem.bias else None,
        problem.scales_rows,
        a_spans_k=host.stepKa * host.baseK >= problem.k,
        static=bool(host.static),
        padded=sum(sizes) < problem.m,
    )
    dimensions = {"m": problem.m, "n": problem.n, "k": problem.k, "groups": len(sizes)}
    values = {**dimensions, **_FIXED_FIELDS, **vars(host), "sizes": tuple(sizes)}
    block_rows = sum(arithmetic.ceil_div(size, host.baseM) for size in sizes)
    steps = arithmetic.ceil_div(problem.n, host.baseN) * arithmetic.ceil_div(problem.k, host.baseK)
    return Launch(grouped_matmul(form), host.usedCoreNum, values, least_mmads=block_rows * steps)


@kernel
def grouped_matmul(s: Symbols, form: GroupedForm) -> None:
    a = input_tensor("A", s.m, s.k, form.dtype)
    weights = stack("B", s.groups, s.k, s.n, form.dtype, layout=form.format_b, transposed=form.trans_b)
    biases = stack("bias", s.groups, 1, s.n, form.bias_dtype) if form.bias_dtype else None
    if form.padded:
        # The spare rows keep whatever they held.
        c = in_place("C", input_tensor("C_before", s.m, s.n, form.out_dtype))
    else:
        c = output_tensor("C", s.m, s.n, form.out_dtype)
    library = _library(s, form, Operands(a, weights[0], biases[0] if biases else None, c))
    slots = _Slots(s) if form.dequantises else None

    turn = variable(0, "turn")
    for block in _blocks(s, core_id()):
        library.set_tensors(b=weights[block.group], bias=biases[block.group] if biases else None)
        library.b.bypass_l2 = block.read_once
        for rows, cols in library.tiles(block.rows, block.cols, Span(0, s.k)):
            if slots:
                with when(turn >= _SLOTS):
                    wait(_RELEASED)
                library.cube.write(slots.tile(core_id(), turn, rows, cols))
                signal(_WRITTEN)
                turn.set(turn + 1)
            else:
                library.cube.write(region(c, rows, cols))
    if slots:
        for _ in loop(minimum(turn, _SLOTS), name="outstanding"):
            wait(_RELEASED)
        with vector_cores():
            _dequantise(s, form, slots, c)


def _library(s: Symbols, form: GroupedForm, tensors: Operands) -> Library:
    plain = form.dtype != "int8" or form.static
    k_shift = not plain and (form.format_b == "NZ" or not form.dequantises)
    a = Feed(s, "A", tensors.a, Stay.PANEL if form.a_spans_k else Stay.TILE)
    b = Feed(s, "B", tensors.b.T, Stay.TILE)
    return Library(s, Cube(s, tensors, unit_flag=plain or k_shift), a, b, order=1, k_shift=k_shift)


class _Slots:
    """The workspace through which each cube core hands tiles of sums to its vector cores."""

    def __init__(self, s: Symbols) -> None:
        self._s = s
        self._sums = workspace("sums", _SLOTS * s.usedCoreNum * s.baseM, s.baseN, "int32")

    def tile(self, core: Value, turn: Value, rows: Span, cols: Span) -> View:
        slot = core + turn % _SLOTS * self._s.usedCoreNum
        return self._sums.at(slot * self._s.baseM, 0, rows.length, cols.length)


def _dequantise(s: Symbols, form: GroupedForm, slots: _Slots, c: View) -> None:
    """The vector cores walk their cube core's blocks. Where only one works, the other just signals."""
    scales = Scales(
        input_tensor("scale", s.groups, s.n, "bf16" if form.out_dtype == "bf16" else "fp32"),
        input_tensor("perTokenScale", 1, s.m, "fp32") if form.per_token else None,
    )
    height = (8192 if form.out_dtype == "bf16" and not form.per_token else 6144) // s.baseN
    dequantiser = Dequantiser(height, s.baseN, form.out_dtype, scales)
    cube, own = core_id() // 2, core_id() % 2
    turn = variable(0, "vector_turn")
    for block in _blocks(s, cube):
        for cols in block.cols.pieces(s.baseN, "tile"):
            sums = slots.tile(cube, turn, block.rows, cols)
            with when(own < s.vectorCores):
                dequantiser.load_columns(cols, block.group)
                wait(_WRITTEN)
                first = block.rows.start + (own + 1) % s.vectorCores * height
                for top in loop(first, block.rows.end, s.vectorCores * height, name="piece"):
                    rows = block.rows.piece(top, height)
                    part = sums.at(top - block.rows.start, 0, rows.length, cols.length)
                    dequantiser.convert(region(c, rows, cols), part, rows)
            with otherwise():
                wait(_WRITTEN)
            signal(_RELEASED)
            turn.set(turn + 1)


def _blocks(s: Symbols, core: Value) -> Iterator[GroupBlock]:
    """A core's blocks. They are dealt in turn, and each group carries on where the last one stopped."""
    cores, across = s.usedCoreNum, ceil_div(s.n, s.singleN)
    top, first_core = variable(0, "top"), variable(0, "first_core")
    for group in loop(s.groups, name="group list"):
        scalar_work("group_cycles")
        rows = Span(top + 0, array_symbol("sizes")[group])
        down = ceil_div(rows.length, s.baseM)
        for number in loop((core - first_core) % cores, down * across, cores, name="block"):
            row, col = block_place(number, down, across)
            cols = Span(0, s.n).piece(col * s.singleN, s.singleN)
            yield GroupBlock(group, rows.piece(rows.start + row * s.baseM, s.baseM), cols, down == 1)
        top.set(rows.end)
        first_core.set((first_core + down * across) % cores)


def block_place(number: Value, down: Value, across: Value) -> tuple[Value, Value]:
    """The row and column of a block in a group of `down` by `across`."""
    band, in_band = number // (_WINDOW * across), number % (_WINDOW * across)
    height = minimum(_WINDOW, down - _WINDOW * band)
    window, in_window = in_band // (_WINDOW * height), in_band % (_WINDOW * height)
    width = minimum(_WINDOW, across - _WINDOW * window)
    diagonal = height * width // gcd(height, width)
    plain = down <= _MOST_PLAIN_ROWS
    return (
        select(plain, number // across, _WINDOW * band + in_window % height),
        select(plain, number % across, _WINDOW * window + (in_window + in_window // diagonal) % width),
    )
