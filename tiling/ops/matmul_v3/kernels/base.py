"""The base kernel, with or without the K shift: each block is one base tile over all of K."""

from simulator.lang import Symbols, core_id, kernel, task
from tiling.ops.common.costs import LIBRARY_MMAD, RAGGED_STEP
from tiling.ops.common.library import Cube, Feed, Library, Stay
from tiling.ops.common.schedule import blocks_by_l2_tile
from tiling.ops.common.spans import Span
from tiling.ops.matmul_v3.kernels.operands import V3Form, operands


@kernel
def base(s: Symbols, form: V3Form, k_shift: bool) -> None:
    tensors = operands(s, form)
    a, b = Feed(s, "A", tensors.a, Stay.TILE), Feed(s, "B", tensors.b.T, Stay.TILE)
    # With a pre-pass, the kernel is the one for unaligned sizes.
    step = RAGGED_STEP if form.prepass_a or form.prepass_b else LIBRARY_MMAD
    library = Library(s, Cube(s, tensors, unit_flag=True, scalar_cost=step.name), a, b, k_shift=k_shift)
    for rows, cols in blocks_by_l2_tile(s, core_id()):
        with task(rows.length, cols.length):
            place = library.call_one_tile(rows, cols, Span(0, s.singleCoreK))
            library.cube.write(tensors.c.at(*place))
