"""Split-K across cores: reduced in a fixed order by the vector cores, or added atomically."""

from collections.abc import Iterator

from simulator.lang import (
    Symbols,
    Value,
    View,
    barrier,
    buffer,
    ceil_div,
    copy,
    core_count,
    core_id,
    fill,
    kernel,
    loop,
    minimum,
    round_up,
    signal,
    stage,
    vector_cores,
    wait,
    when,
    workspace,
)
from tiling.ops.common.epilogue import RELEASED, WRITTEN, Epilogue
from tiling.ops.common.library import Cube, Feed, Library, Stay
from tiling.ops.common.schedule import block, block_counts
from tiling.ops.common.spans import Span, region
from tiling.ops.matmul_v3.kernels.operands import V3Form, operands


@kernel
def deterministic_split(s: Symbols, form: V3Form, order: int, nz_sums: bool, flat: bool) -> None:
    """Every core visits every block with its own K slices. `flat` reduces blocks as runs of elements."""
    tensors = operands(s, form)
    a, b = Feed(s, "A", tensors.a, Stay.PANEL), Feed(s, "B", tensors.b.T, Stay.PANEL)
    library = Library(s, Cube(s, tensors, unit_flag=False), a, b, order, prefetch="B" if order else "A")
    down, across = block_counts(s)
    blocks = down * across
    height, width = round_up(minimum(s.singleCoreM, s.m), 16 if nz_sums else 1), minimum(s.singleCoreN, s.n)
    buffers = minimum(blocks, 2) * s.usedCoreNum
    partials = workspace("partials", buffers * height, width, "fp32", layout="NZ" if nz_sums else "ND")

    def partial(turn: Value, core: Value) -> View:
        return partials.at((turn % 2 * s.usedCoreNum + core) * height, 0, height, width)

    slices = Span(0, ceil_div(s.k, s.singleCoreK)).share(core_id(), s.usedCoreNum)
    for turn, rows, cols in _all_blocks(s, order):
        with when(turn >= 2):
            wait(RELEASED + turn % 2)
        for number in loop(slices.start, slices.end, name="slice"):
            k = Span(0, s.k).piece(number * s.singleCoreK, s.singleCoreK)
            library.call(partial(turn, core_id()), rows, cols, k, atomic=number > slices.start)
        signal(WRITTEN + turn % 2)

    with vector_cores():
        epilogue = Epilogue(partials, tensors.c, height * width if flat else width, reduces=True)
        for turn, rows, cols in _all_blocks(s, order):
            wait(WRITTEN + turn % 2)
            barrier()

            def own(matrix: View, rows: Span = rows, cols: Span = cols) -> View:
                return _own_run(matrix, rows, cols) if flat else _own_rows(matrix, rows, cols)

            dst = own(region(tensors.c, rows, cols))
            epilogue.reduce(dst, lambda core, turn=turn: own(partial(turn, core)), s.usedCoreNum)  # type: ignore[misc]
            with when(turn + 2 < blocks):
                # Every vector core reads every cube core's buffer.
                barrier()
                signal(RELEASED + turn % 2)


def _all_blocks(s: Symbols, order: int) -> Iterator[tuple[Value, Span, Span]]:
    down, across = block_counts(s)
    for turn in loop(down * across, name="block"):
        row, col = (turn % down, turn // down) if order else (turn // across, turn % across)
        yield turn, *block(s, row, col)


def _own_rows(matrix: View, rows: Span, cols: Span) -> View:
    return region(matrix, Span(0, rows.length).share(core_id(), core_count()), Span(0, cols.length))


def _own_run(matrix: View, rows: Span, cols: Span) -> View:
    return matrix.flat(*_own_elements(rows.length * cols.length, core_count()))


def _own_elements(count: Value, cores: Value) -> Span:
    length = round_up(ceil_div(count, cores), 8)
    return Span(0, count).piece(core_id() * length, length)


@kernel
def atomic_split(s: Symbols, form: V3Form) -> None:
    """One base tile and one K slice for each core."""
    tensors = operands(s, form)
    a, b = Feed(s, "A", tensors.a, Stay.TILE), Feed(s, "B", tensors.b.T, Stay.TILE)
    library = Library(s, Cube(s, tensors, unit_flag=True), a, b)
    zeros = buffer("L1", 1, ceil_div(s.m * s.n, s.usedCoreNum), form.dtype, name="zeros", layout="ND")
    own = _own_elements(s.m * s.n, s.usedCoreNum)
    with when(own.length > 0), stage("zero C"):
        fill(zeros[0].cut(1, own.length))
        copy(tensors.c.flat(*own), zeros[0].cut(1, own.length))
    down, across = block_counts(s)
    rows, cols = block(s, core_id() % down, core_id() // down % across)
    k = Span(0, s.k).piece(core_id() // (down * across) * s.singleCoreK, s.singleCoreK)
    place = library.call_one_tile(rows, cols, k)
    barrier()
    library.cube.write(tensors.c.at(*place), atomic=1)
