"""The grid of cores for one seed tile: which grids are tried, and which of them wins."""

from bisect import bisect_left
from enum import Enum
from math import gcd, isqrt, sqrt
from typing import NamedTuple

from tiling.arithmetic import ceil_div, round_up
from tiling.ops.common.gemm_tiler.basic_blocks.setting import LINE_BYTES, Setting, row_penalty
from tiling.ops.common.gemm_tiler.divisors import divisors, largest_divisor
from tiling.ops.common.gemm_tiler.record import UNIT

#: What writing the output costs beside a pass over an operand, for each row and column.
_OUTPUT_COST = 2.9
#: Loading an operand again costs more where no other core shares it.
_UNSHARED_PENALTY = 1.2
#: The least size of a streamed panel beside a resident one.
_LEAST_PANEL_BYTES = 65536


class Tile(NamedTuple):
    """A tile of the output, and the depth of its panels along K."""

    rows: int
    columns: int
    depth: int


class WholeK(Enum):
    """The operands whose panels in L1 span all of K."""

    NEITHER = "neither"
    A = "A"
    B = "B"
    BOTH = "both"


class Grid(NamedTuple):
    """Cores along M and N, the tile as it was evened out for them, and what the tiler rates them by."""

    m_cores: int
    n_cores: int
    tile: Tile
    whole_k: WholeK
    #: Higher for fewer loads.
    reuse: float
    tiles_per_core: int
    #: The share of the cores that get work.
    busy: float
    #: The difference between the cores at work along M and along N.
    lopsided: int


def best_grid(tile: Tile, s: Setting) -> Grid:
    down, across = ceil_div(s.m, tile.rows), ceil_div(s.n, tile.columns)
    intensity = 2 * s.m * s.n / (s.cost_a * across + s.cost_b * down) / s.element_bytes
    limits = s.thresholds
    compute_bound = min(intensity, _output_intensity(down, across, s)) >= limits.slow_intensity
    slow_a = s.pitch_a % LINE_BYTES or s.element_bytes * s.m * s.k > s.l2_bytes
    slow_b = s.pitch_b % LINE_BYTES or s.element_bytes * s.n * s.k > s.l2_bytes
    if slow_a and slow_b:
        balance, least_busy = limits.slow_intensity, limits.slow_busy
    else:
        balance, least_busy = limits.fast_intensity, limits.fast_busy

    def merit(grid: Grid, busy: float) -> tuple[float, ...]:
        if compute_bound:
            return -grid.tiles_per_core, grid.busy, -grid.lopsided
        if busy >= least_busy and intensity < balance * busy * busy:  # More cores would only wait for loads.
            return grid.reuse, -grid.busy, -grid.lopsided, -grid.tiles_per_core
        return grid.busy, grid.reuse, -grid.lopsided, -grid.tiles_per_core

    evens_out = intensity >= limits.fast_intensity
    best, *others = (
        _rated(m_cores, n_cores, _evened(tile, m_cores, n_cores, s) if evens_out else tile, s)
        for m_cores, n_cores in _core_counts(tile, down, across, s)
    )
    for grid in others:
        busy = min(grid.busy, best.busy)
        if merit(grid, busy) > merit(best, busy):
            best = grid
    return best


def streamed_depth(side: int, s: Setting) -> int:
    """The depth of the streamed operand's panel, for a tile with this side. It divides K."""
    least, k = ceil_div(_LEAST_PANEL_BYTES // 32, side), s.k_units
    if least < isqrt(k):
        units = next((d for d in divisors(k) if least <= d < isqrt(k)), k)
    else:
        units = k // largest_divisor(k, k // least)
    return units * s.k_unit


def _output_intensity(down: int, across: int, s: Setting) -> float:
    """Operations for each byte written, marked down where the tiles do not cut the output evenly."""
    intensity = s.k if s.quantised else 2 * s.k / s.element_bytes
    if round_up(s.m, UNIT) % down == 0 and round_up(s.n, UNIT) % across == 0:
        return intensity
    if s.element_bytes == 2 and 4 * s.m * s.n >= s.l2_bytes:
        return (0.24 if 2 * s.m * s.n >= s.l2_bytes else 0.32) * intensity
    return 0.4 * intensity


def _core_counts(tile: Tile, down: int, across: int, s: Setting) -> list[tuple[int, int]]:
    """Grids that divide the tiles evenly along one axis, and those near the grids that load least."""
    cores = s.cores
    even_m, even_n = gcd(down, cores), gcd(across, cores)
    grids = {(even_m, min(across, cores // even_m)), (min(down, cores // even_n), even_n)}
    if even_m == 1:
        grids.add((min(down, cores), cores // min(down, cores)))
    if even_n == 1:
        grids.add((cores // min(across, cores), min(across, cores)))
    ratio = row_penalty(s.pitch_a) / row_penalty(s.pitch_b)
    ideals = [
        sqrt(ratio * cores * tile.columns / tile.rows),
        sqrt(cores * down * tile.rows / (ratio * across * tile.columns)),
    ]
    if cores in (even_m, even_n):
        ideals.append(sqrt(cores))
    for ideal in ideals:
        grids.update((min(d, down), min(cores // d, across)) for d in _divisors_around(cores, ideal))
    return sorted(grids)


def _divisors_around(cores: int, ideal: float) -> tuple[int, ...]:
    if ideal <= 1:
        return (1,)
    if ideal >= cores:
        return (cores,)
    above = bisect_left(divisors(cores), ideal)
    return divisors(cores)[above - 1 : above + 1]


def _cores_at_work(tiles: int, cores: int) -> int:
    return ceil_div(tiles, ceil_div(tiles, cores))


def _evened(tile: Tile, m_cores: int, n_cores: int, s: Setting) -> Tile:
    """Shrink the tile so that the cores get equal numbers of tiles.

    A side that runs along an operand's stored rows keeps its length.
    """
    rows = tile.rows if s.trans_a else _evened_side(s.m, tile.rows, m_cores)
    columns = _evened_side(s.n, tile.columns, n_cores) if s.trans_b else tile.columns
    return Tile(rows, columns, tile.depth)


def _evened_side(extent: int, side: int, cores: int) -> int:
    tiles = ceil_div(extent, side)
    evened = UNIT * ceil_div(ceil_div(extent, UNIT), round_up(tiles, cores))
    idles_cores = _cores_at_work(ceil_div(extent, evened), cores) < _cores_at_work(tiles, cores)
    return side if idles_cores else evened


def _rated(m_cores: int, n_cores: int, tile: Tile, s: Setting) -> Grid:
    down, across = ceil_div(s.m, tile.rows), ceil_div(s.n, tile.columns)
    one_row, one_column = down <= m_cores, across <= n_cores
    whole_k = _whole_k(tile, one_row, one_column, s)
    # How often all the cores together load each operand.
    if whole_k is WholeK.NEITHER:
        bonus, loads_a, loads_b = 0, round_up(across, n_cores), round_up(down, m_cores)
    elif whole_k is WholeK.BOTH:
        bonus, loads_a, loads_b = 3, n_cores, (m_cores if one_row or one_column else down)
    else:
        bonus, loads_a, loads_b = 1, n_cores, m_cores
    # The loads that come from memory whatever the grid.
    rows_per_core, columns_per_core = ceil_div(down, m_cores), ceil_div(across, n_cores)
    first_a = first_b = 1
    if not s.quantised and s.element_bytes * s.k * min(s.m, s.n) > s.l2_bytes:
        first_a, first_b = columns_per_core, rows_per_core
    traffic = (
        s.cost_a * (loads_a - first_a) * (_UNSHARED_PENALTY if n_cores == 1 else 1)
        + s.cost_b * (loads_b - first_b) * (_UNSHARED_PENALTY if m_cores == 1 else 1)
        + _OUTPUT_COST * (first_a * s.m + first_b * s.n)
    )
    m_at_work, n_at_work = _cores_at_work(down, m_cores), _cores_at_work(across, n_cores)
    return Grid(
        m_cores, n_cores, tile, whole_k, reuse=bonus + 1 / traffic,
        tiles_per_core=rows_per_core * columns_per_core,
        busy=m_at_work * n_at_work / s.cores, lopsided=abs(m_at_work - n_at_work),
    )  # fmt: skip


def _whole_k(tile: Tile, one_row: bool, one_column: bool, s: Setting) -> WholeK:
    """Choose the operands whose panels in L1 span all of K.

    A alone qualifies only if each core has one row of tiles, and B alone only if it has one column.
    """
    rows, columns, depth = tile
    room, k, extra = s.usable_l1(rows, columns) // s.element_bytes, s.padded_k, s.extra_depth
    if k <= depth and 2 * (rows * depth + columns * (depth + extra)) <= room:
        return WholeK.BOTH
    if one_row and k * rows + 2 * columns * (streamed_depth(columns, s) + extra) <= room:
        return WholeK.A
    if one_column and (k + extra) * columns + 2 * rows * streamed_depth(rows, s) <= room:
        return WholeK.B
    return WholeK.NEITHER
