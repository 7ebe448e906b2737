"""The basic template's kernels: each block is one base tile, and cores take them L2 tile by L2 tile."""

from simulator.lang import Symbols, core_id, kernel, select, signal, task, variable, vector_cores, wait, when
from tiling.ops.common.dequantise import Dequantiser
from tiling.ops.common.schedule import blocks_by_l2_tile
from tiling.ops.common.spans import Span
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


@kernel
def basic_cube(s: Symbols, build: Build) -> None:
    tensors = operands(s, build)
    library = matmul_library(s, build, tensors)
    for rows, cols in blocks_by_l2_tile(s, core_id()):
        with task(rows.length, cols.length):
            library.cube.write(tensors.c.at(*library.call_one_tile(rows, cols, Span(0, s.k))))


@kernel
def basic_vector(s: Symbols, build: Build, workers: int) -> None:
    """Tiles pass through two slots in turn. `workers` of a cube core's two vector cores convert them."""
    tensors, scales, slots = operands(s, build), vector_scales(s, build.mode), SumSlots(s, 2)
    library = matmul_library(s, build, tensors)
    written = variable(0, "written")
    for rows, cols in blocks_by_l2_tile(s, core_id()):
        with when(written >= 2):
            wait(SLOTS_FREE)
        library.call_one_tile(rows, cols, Span(0, s.k))
        library.cube.write(slots.tile(core_id(), written % 2, rows, cols))
        signal(TILE_WRITTEN)
        written.set(written + 1)
    with vector_cores():
        dequantiser = Dequantiser(s.ubCalcM, s.baseN, build.mode.out_dtype, scales)
        cube, worker, read = core_id() // 2, core_id() % 2, variable(0, "read")
        for rows, cols in blocks_by_l2_tile(s, cube):
            wait(TILE_WRITTEN)
            share = rows.share(worker, workers)
            own = Span(share.start, select(worker < workers, share.length, 0))
            sums = slots.tile(cube, read % 2, rows, cols).at(
                own.start - rows.start, 0, own.length, cols.length
            )
            dequantise_rows(s, dequantiser, tensors.c, sums, own, cols)
            signal(SLOTS_FREE)
            read.set(read + 1)
