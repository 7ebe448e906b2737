"""Which core computes which block of the output, and in what order."""

from collections.abc import Iterator

from simulator.lang import (
    Symbols,
    Value,
    ceil_div,
    gcd,
    loop,
    maximum,
    minimum,
    select,
    variable,
)
from tiling.ops.common.spans import Span

_STAGGERED, _BY_ROWS = 0, 1


def block(s: Symbols, row: Value, col: Value) -> tuple[Span, Span]:
    return (
        Span(0, s.m).piece(row * s.singleCoreM, s.singleCoreM),
        Span(0, s.n).piece(col * s.singleCoreN, s.singleCoreN),
    )


def block_counts(s: Symbols) -> tuple[Value, Value]:
    return ceil_div(s.m, s.singleCoreM), ceil_div(s.n, s.singleCoreN)


def blocks_by_l2_tile(s: Symbols, core: Value, *, serpentine: bool = True) -> Iterator[tuple[Span, Span]]:
    """A core's blocks. L2 tiles only shape the order of access: no core waits for another between them."""
    down, across = block_counts(s)
    given = (s.l2MTileBlock > 0) & (s.l2NTileBlock > 0)
    tile_height = select(given, s.l2MTileBlock, ceil_div(down, s.l2MTileCnt))
    tile_width = select(given, s.l2NTileBlock, ceil_div(across, s.l2NTileCnt))
    # It rotates, so that a tile's left-over blocks fall on other cores than the last tile's did.
    first_core = variable(0, "first_core")
    for i in loop(s.l2MTileCnt, name="L2 row"):
        for turn in loop(s.l2NTileCnt, name="L2 column"):
            j = select(i % 2, s.l2NTileCnt - 1 - turn, turn) if serpentine else turn
            height = select(i == s.l2MTileCnt - 1, down - i * tile_height, tile_height)
            width = select(j == s.l2NTileCnt - 1, across - j * tile_width, tile_width)
            for u, v in _own_blocks(s, core, height, width, first_core + 0):
                yield block(s, i * tile_height + u, j * tile_width + v)
            first_core.set((first_core + height * width) % s.usedCoreNum)


def _own_blocks(
    s: Symbols, core: Value, height: Value, width: Value, first_core: Value
) -> Iterator[tuple[Value, Value]]:
    cores, blocks = s.usedCoreNum, height * width
    rank, each, extra = (core - first_core) % cores, blocks // cores, blocks % cores
    # The cores with an extra block start at first_core and may wrap round.
    extra_before = minimum(maximum(core - first_core, 0), extra)
    extra_before += minimum(core, maximum(first_core + extra - cores, 0))
    staggered, by_rows = s.l2IterateOrder == _STAGGERED, s.l2IterateOrder == _BY_ROWS
    diagonal = blocks // gcd(height, width)
    for turn in loop(each + (rank < extra), name="block"):
        x = select(staggered, rank + turn * cores, core * each + extra_before + turn)
        v = select(staggered, (x + x // diagonal) % width, select(by_rows, x % width, x // height))
        yield select(by_rows, x // width, x % height), v


def blocks_in_runs(s: Symbols, core: Value) -> Iterator[tuple[Span, Span]]:
    """A core's consecutive share of the blocks, which are numbered down the columns."""
    down, across = block_counts(s)
    own = Span(0, down * across).share(core, s.usedCoreNum)
    for number in loop(own.start, own.end, name="block"):
        yield block(s, number % down, number // down)
