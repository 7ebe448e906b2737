"""Kernels that hold one operand, or a strip of it, in L1."""

from simulator.lang import (
    Symbols,
    Value,
    View,
    ceil_div,
    core_id,
    kernel,
    minimum,
    round_up,
    signal,
    task,
    variable,
    vector_cores,
    wait,
    when,
    workspace,
)
from tiling.ops.common.epilogue import RELEASED, WRITTEN, Epilogue, fp32_sums, own_half
from tiling.ops.common.library import Cube, Feed, Library, Stay
from tiling.ops.common.schedule import blocks_by_l2_tile
from tiling.ops.common.spans import Span, region
from tiling.ops.matmul_v3.kernels.operands import V3Form, operands

_PADDED_ROW_BYTES = 512


@kernel
def a_full_load(s: Symbols, form: V3Form) -> None:
    tensors = operands(s, form)
    a, b = Feed(s, "A", tensors.a, Stay.HELD, room=(s.m, s.k)), Feed(s, "B", tensors.b.T, Stay.TILE)
    library = Library(s, Cube(s, tensors, unit_flag=False), a, b)
    a.load(Span(0, s.m), Span(0, s.k))
    for rows, cols in blocks_by_l2_tile(s, core_id()):
        place = library.call_one_tile(rows, cols, Span(0, s.singleCoreK))
        library.cube.write(tensors.c.at(*place))


@kernel
def b_full_load(s: Symbols, form: V3Form, order: int, stay_a: Stay, reloads: bool) -> None:
    """With `reloads`, B is copied for every block, even if it is in L1 already."""
    tensors = operands(s, form)
    a = Feed(s, "A", tensors.a, stay_a)
    b = Feed(s, "B", tensors.b.T, Stay.HELD, room=(minimum(s.singleCoreN, s.n), s.k))
    library = Library(s, Cube(s, tensors, unit_flag=True), a, b, order)
    held = variable(-1, "held")
    for rows, cols in blocks_by_l2_tile(s, core_id(), serpentine=False):
        with when(1 if reloads else held != cols.start):
            b.load(cols, Span(0, s.k))
            held.set(cols.start)
        library.call(region(tensors.c, rows, cols), rows, cols, Span(0, s.singleCoreK))


@kernel
def b_full_load_reshaped(s: Symbols, form: V3Form, nz_output: bool) -> None:
    """Short rows are slow to write, so tiles go out padded or as NZ and the vector cores pack them into C."""
    tensors = operands(s, form)
    a, b = Feed(s, "A", tensors.a, Stay.TILE), Feed(s, "B", tensors.b.T, Stay.HELD, room=(s.n, s.k))
    library = Library(s, Cube(s, tensors, unit_flag=True), a, b)
    height = round_up(s.baseM, 16)
    width = round_up(s.n, 16 if nz_output else _PADDED_ROW_BYTES // tensors.c.storage.element_bytes)
    tiles = workspace(
        "tiles", 2 * s.usedCoreNum * height, width, form.dtype, layout="NZ" if nz_output else "ND"
    )

    def tile(core: Value, turn: Value, rows: Value, cols: Value) -> View:
        return tiles.at((2 * core + turn % 2) * height, 0, rows, cols)

    b.load(Span(0, s.n), Span(0, s.k))
    turn = variable(0, "turn")
    for rows, cols in blocks_by_l2_tile(s, core_id()):
        place = library.call_one_tile(rows, cols, Span(0, s.singleCoreK))
        with when(turn >= 2):
            wait(RELEASED + turn % 2)
        library.cube.write(tile(core_id(), turn, *place[2:]))
        signal(WRITTEN + turn % 2)
        turn.set(turn + 1)

    with vector_cores():
        epilogue = Epilogue(tiles, tensors.c, s.n)
        turn = variable(0, "vector_turn")
        for rows, cols in blocks_by_l2_tile(s, core_id() // 2):
            wait(WRITTEN + turn % 2)
            half, whole = own_half(Span(0, rows.length)), Span(0, cols.length)
            written = tile(core_id() // 2, turn, rows.length, cols.length)
            epilogue.convert(region(region(tensors.c, rows, cols), half, whole), region(written, half, whole))
            signal(RELEASED + turn % 2)
            turn.set(turn + 1)


@kernel
def a_strip_resident(s: Symbols, form: V3Form, order: int, one_strip: bool) -> None:
    """Each core streams its columns of B past a K strip of all of A."""
    tensors = operands(s, form)
    strip, rows = s.stepKa * s.baseK, Span(0, s.m)
    a, b = Feed(s, "A", tensors.a, Stay.HELD, room=(s.m, strip)), Feed(s, "B", tensors.b.T, Stay.TILE)
    library = Library(s, Cube(s, tensors, unit_flag=True), a, b, order)
    sums = tensors.c if one_strip else fp32_sums(s)
    cols = _own_columns(s, core_id())
    for k in Span(0, s.k).pieces(strip, "strip"):
        with task(cols.length, k.length):
            a.load(rows, k)
            library.call(region(sums, rows, cols), rows, cols, k, atomic=k.start > 0)
    if not one_strip:
        signal(WRITTEN)
        with vector_cores():
            epilogue = Epilogue(sums, tensors.c, ceil_div(ceil_div(s.n, s.baseN), s.usedCoreNum) * s.baseN)
            wait(WRITTEN)
            part = own_half(rows), _own_columns(s, core_id() // 2)
            epilogue.convert(region(tensors.c, *part), region(sums, *part))


def _own_columns(s: Symbols, core: Value) -> Span:
    tiles = Span(0, ceil_div(s.n, s.baseN)).share(core, s.usedCoreNum)
    return Span(0, s.n).piece(tiles.start * s.baseN, tiles.length * s.baseN)
