"""Single-core split-K: one core adds up all the K slices of its block, keeping a large panel in L1."""

from collections.abc import Iterator
from enum import Enum, auto

from simulator.lang import (
    Symbols,
    Value,
    View,
    barrier,
    ceil_div,
    core_id,
    kernel,
    loop,
    signal,
    task,
    vector_cores,
    wait,
)
from tiling.ops.common.epilogue import WRITTEN, Epilogue, fp32_sums, own_half, own_part
from tiling.ops.common.library import Cube, Feed, Library, Stay
from tiling.ops.common.schedule import blocks_in_runs
from tiling.ops.common.spans import Span, region
from tiling.ops.matmul_v3.kernels.operands import V3Form, operands
from tiling.ops.matmul_v3.kernels.pipelined import PipelinedStrips


class Nest(Enum):
    """The loops within a block, outermost first."""

    ROWS_SLICES = auto()
    SLICES_COLUMNS = auto()
    ROWS_SLICES_COLUMNS = auto()
    COLUMNS_SLICES = auto()
    #: As ROWS_SLICES, without the library.
    PIPELINED = auto()


@kernel
def single_core_split(s: Symbols, form: V3Form, nest: Nest, order: int, converts_strips: bool) -> None:
    """With `converts_strips`, the vector cores convert each strip as it is finished, not all at the end."""
    tensors = operands(s, form)
    sums = tensors.c if form.dtype == "fp32" else fp32_sums(s)
    streamed = "A" if nest is Nest.COLUMNS_SLICES else "B"
    # With one strip, the streamed operand is read once, so caching it would only push out the sums.
    one_strip = s.stepN * s.baseN == s.n if streamed == "A" else s.stepM * s.baseM == s.m
    bypass_l2 = one_strip if converts_strips else 0
    if nest is Nest.PIPELINED:
        compute = PipelinedStrips(s, tensors, sums, bypass_l2).compute
    else:
        a, b = (
            Feed(s, name, source, Stay.PANEL, bypass_l2=bypass_l2 if name == streamed else 0)
            for name, source in (("A", tensors.a), ("B", tensors.b.T))
        )
        library = Library(s, Cube(s, tensors, unit_flag=False), a, b, order, prefetch=streamed)

        def compute(rows: Span, cols: Span) -> None:
            _add_slices(library, nest, sums, rows, cols)

    for rows, cols in _strips(s, nest, core_id()):
        with task(rows.length, cols.length):
            compute(rows, cols)
        if converts_strips:
            signal(WRITTEN)
    if converts_strips:
        _convert_strips(s, nest, tensors.c, sums)
    elif sums is not tensors.c:
        _convert_all(s, tensors.c, sums)


def _strips(s: Symbols, nest: Nest, core: Value) -> Iterator[tuple[Span, Span]]:
    """The parts of the output that a core takes through all of K, one after another."""
    for rows, cols in blocks_in_runs(s, core):
        if nest is Nest.SLICES_COLUMNS:
            yield rows, cols
        elif nest is Nest.COLUMNS_SLICES:
            yield from ((rows, strip) for strip in cols.pieces(s.stepN * s.baseN, "strip"))
        else:
            yield from ((strip, cols) for strip in rows.pieces(s.stepM * s.baseM, "strip"))


def _add_slices(library: Library, nest: Nest, sums: View, rows: Span, cols: Span) -> None:
    s = library.s
    for k in Span(0, s.k).pieces(s.singleCoreK, "slice"):
        if nest in (Nest.ROWS_SLICES, Nest.COLUMNS_SLICES):
            library.call(region(sums, rows, cols), rows, cols, k, atomic=k.start > 0)
        else:
            width = s.stepN * s.baseN
            count = ceil_div(cols.length, width)
            for turn in loop(count, name="column strip"):
                strip = cols.piece(cols.start + (core_id() + turn) % count * width, width)
                library.call(region(sums, rows, strip), rows, strip, k, atomic=k.start > 0)


def _convert_strips(s: Symbols, nest: Nest, c: View, sums: View) -> None:
    with vector_cores():
        epilogue = Epilogue(sums, c, s.stepN * s.baseN if nest is Nest.COLUMNS_SLICES else s.singleCoreN)
        for rows, cols in _strips(s, nest, core_id() // 2):
            wait(WRITTEN)
            half = own_half(rows)
            epilogue.convert(region(c, half, cols), region(sums, half, cols))


def _convert_all(s: Symbols, c: View, sums: View) -> None:
    signal(WRITTEN)
    with vector_cores():
        epilogue = Epilogue(sums, c, s.n)
        wait(WRITTEN)
        barrier()
        part = own_part(Span(0, s.m), Span(0, s.n))
        epilogue.convert(region(c, *part), region(sums, *part))
