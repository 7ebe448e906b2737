"""The classic template's kernels: each core computes one block of the output.

Only the first of a cube core's two vector cores works. The other just answers the signals.
"""

from collections.abc import Iterator

from simulator.lang import Symbols, Value, ceil_div, core_id, kernel, signal, vector_cores, wait, when
from tiling.ops.common.dequantise import Dequantiser
from tiling.ops.common.library import Stay
from tiling.ops.common.spans import Span, region
from tiling.ops.quant_batch_matmul_v3.kernels.parts import (
    SLOTS_FREE,
    TILE_WRITTEN,
    Build,
    SumSlots,
    dequantise_rows,
    matmul_library,
    operands,
    vector_scales,
)

#: A call announces this many tiles one by one, and the others together at its end.
_SINGLY_ANNOUNCED = 13
#: A flag counts to 15, so the cube gets no more tiles than that ahead.
_MOST_TILES_AHEAD = 15


@kernel
def classic_cube(s: Symbols, build: Build, stay_a: Stay, stay_b: Stay, order: int) -> None:
    tensors = operands(s, build)
    rows, cols = _block(s, core_id(), s.singleCoreM, s.singleCoreN)
    library = matmul_library(s, build, tensors, stay_a, stay_b, order)
    library.call(region(tensors.c, rows, cols), rows, cols, Span(0, s.k))


@kernel
def classic_vector(s: Symbols, build: Build, stay_a: Stay, stay_b: Stay, order: int) -> None:
    """The vector core asks for one strip at a time, and for the next only when it has converted this one."""
    tensors, scales = operands(s, build), vector_scales(s, build.mode)
    slots = SumSlots(s, ceil_div(s.singleCoreM, s.baseM) * ceil_div(s.singleCoreN, s.baseN))
    library = matmul_library(s, build, tensors, stay_a, stay_b, order)
    for rows, cols in _strips(s, core_id()):
        wait(SLOTS_FREE)
        for m, n in library.tiles(rows, cols, Span(0, s.k)):
            slot = _place_in_strip(s, rows, cols, m, n)
            library.cube.write(slots.tile(core_id(), slot, m, n))
            with when((slot < _SINGLY_ANNOUNCED) | ((m.end == rows.end) & (n.end == cols.end))):
                signal(TILE_WRITTEN)
    with vector_cores():
        dequantiser, cube = Dequantiser(s.ubCalcM, s.baseN, build.mode.out_dtype, scales), core_id() // 2
        for rows, cols in _strips(s, cube):
            signal(SLOTS_FREE)
            for m in rows.pieces(s.baseM, "tile row"):
                for n in cols.pieces(s.baseN, "tile"):
                    slot = _place_in_strip(s, rows, cols, m, n)
                    with when(slot <= _SINGLY_ANNOUNCED):
                        wait(TILE_WRITTEN)
                    with when(core_id() % 2 == 0):
                        dequantise_rows(s, dequantiser, tensors.c, slots.tile(cube, slot, m, n), m, n)


@kernel
def token_opt(s: Symbols, build: Build, holds_a: bool) -> None:
    """One call a tile. The vector core multiplies a tile's two scales together while the cube computes it."""
    tensors, scales = operands(s, build), vector_scales(s, build.mode)
    slots, whole_k = SumSlots(s, ceil_div(s.realSingleCoreN, s.baseN)), Span(0, s.k)
    library = matmul_library(s, build, tensors, Stay.HELD if holds_a else Stay.TILE)
    rows, cols = _block(s, core_id(), s.realSingleCoreM, s.realSingleCoreN)
    for m in rows.pieces(s.baseM, "tile row"):
        for n in cols.pieces(s.baseN, "tile"):
            slot = (n.start - cols.start) // s.baseN
            with when(_cube_pauses(rows, m, slot)):
                wait(SLOTS_FREE)
            if holds_a:
                with when(slot == 0):
                    library.a.load(m, whole_k)
            library.call_one_tile(m, n, whole_k)
            library.cube.write(slots.tile(core_id(), slot, m, n))
            signal(TILE_WRITTEN)
    with vector_cores():
        dequantiser = Dequantiser(s.ubCalcM, s.baseN, build.mode.out_dtype, scales, tile_height=s.baseM)
        cube, works = core_id() // 2, core_id() % 2 == 0
        rows, cols = _block(s, cube, s.realSingleCoreM, s.realSingleCoreN)
        for m in rows.pieces(s.baseM, "tile row"):
            dequantiser.load_tokens(Span(m.start, m.length * works))
            for n in cols.pieces(s.baseN, "tile"):
                slot = (n.start - cols.start) // s.baseN
                with when(_cube_pauses(rows, m, slot)):
                    signal(SLOTS_FREE)
                own, sums = Span(m.start, m.length * works), slots.tile(cube, slot, m, n)
                dequantiser.combine(own, Span(n.start, n.length * works))
                wait(TILE_WRITTEN)
                dequantise_rows(s, dequantiser, tensors.c, sums, own, n, reloads=False)


def _block(s: Symbols, core: Value, height: Value, width: Value) -> tuple[Span, Span]:
    """Blocks are numbered down the columns."""
    down = ceil_div(s.m, height)
    return Span(0, s.m).piece(core % down * height, height), Span(0, s.n).piece(core // down * width, width)


def _strips(s: Symbols, core: Value) -> Iterator[tuple[Span, Span]]:
    rows, cols = _block(s, core, s.realSingleCoreM, s.realSingleCoreN)
    for strip_rows in rows.pieces(s.singleCoreM, "strip row"):
        for strip_cols in cols.pieces(s.singleCoreN, "strip"):
            yield strip_rows, strip_cols


def _place_in_strip(s: Symbols, rows: Span, cols: Span, m: Span, n: Span) -> Value:
    """A strip is one tile high or one tile wide, so one of the two terms is 0."""
    return (m.start - rows.start) // s.baseM + (n.start - cols.start) // s.baseN


def _cube_pauses(rows: Span, m: Span, slot: Value) -> Value:
    """Before a new row, and after every 15 tiles, it waits until all earlier tiles have been read."""
    return (slot % _MOST_TILES_AHEAD == 0) & ((slot > 0) | (m.start > rows.start))
