"""The three families of offers that keep a core's share of an operand, or of both, in L1."""

from collections.abc import Iterator

from tiling.arithmetic import ceil_div, round_up
from tiling.ops.common.gemm_tiler.divisors import largest_divisor
from tiling.ops.common.gemm_tiler.search.plan import (
    L0C_FRACTALS,
    L1_FRACTALS,
    Offer,
    UnitProblem,
    batch_splits,
    largest_share,
)

#: Grids that keep one operand in L1 are tried only from this many cores up.
_FEWEST_CORES = 16
#: The usual tile, in units.
_TILE_M, _TILE_N = 8, 16


def both_resident(p: UnitProblem) -> Iterator[Offer]:
    if not (p.bias or p.batched or p.fp32):
        return
    for batch_cores, cores in batch_splits(p):
        for n_cores in range(1, min(cores, p.n) + 1):
            if not p.trans_b and _cuts_lines(p.n, n_cores, p):
                continue
            for m_cores in range(1, min(cores // n_cores, p.m) + 1):
                rows, columns = ceil_div(p.m, m_cores), ceil_div(p.n, n_cores)
                if (rows + columns) * p.k > L1_FRACTALS or (p.trans_a and _cuts_lines(p.m, m_cores, p)):
                    continue
                tile_m, tile_n = largest_divisor(rows, _TILE_M), largest_divisor(columns, p.line)
                tile_k = _deepest_step(tile_m, tile_n, p)
                tile_batch = 1
                if (tile_m, tile_n, tile_k) == (rows, columns, p.k):
                    tile_batch = _items_at_once(ceil_div(p.batch, batch_cores), rows, columns, p)
                yield Offer(
                    batch_cores, m_cores, n_cores, tile_m, tile_n, tile_k, rows, columns, p.k, p.k, tile_batch
                )


def a_resident(p: UnitProblem) -> Iterator[Offer]:
    previous_depth = 1  # The vendor tests the room for B with the depth of the offer before.
    for batch_cores, cores in batch_splits(p):
        for m_cores in range(1, (min(cores, p.m) if p.m > _TILE_M else 1) + 1):
            if p.trans_a and (p.bias or p.fp32) and _cuts_lines(p.m, m_cores, p):
                continue
            rows = _share_in_lines(p.m, m_cores, p)
            if rows is None or rows * p.k >= L1_FRACTALS or (rows > p.line and rows % _TILE_M):
                continue
            tile_m = rows if rows <= p.line else _TILE_M
            room = L1_FRACTALS - rows * p.k
            for n_cores in _other_axis(p.n, cores, batch_cores, m_cores):
                tile_n = min(_TILE_N, ceil_div(p.n, n_cores))
                tile_k = _deepest_step(tile_m, tile_n, p)
                whole_lines = p.trans_b and _steps_in_lines(tile_k, p) and (p.line + p.bias) * tile_n <= room
                depth_b = p.line if whole_lines else tile_k
                if 2 * (previous_depth + p.bias) * tile_n <= room:
                    yield Offer(
                        batch_cores, m_cores, n_cores, tile_m, tile_n, tile_k, rows, tile_n, p.k, depth_b
                    )
                previous_depth = depth_b


def b_resident(p: UnitProblem) -> Iterator[Offer]:
    for batch_cores, cores in batch_splits(p):
        for n_cores in range(1, (min(cores, p.n) if p.n > p.line else 1) + 1):
            if not p.trans_b and (p.bias or p.fp32) and _cuts_lines(p.n, n_cores, p):
                continue
            columns = _share_in_lines(p.n, n_cores, p)
            if columns is None or columns * p.k >= L1_FRACTALS or (columns > p.line and columns % p.line):
                continue
            tile_n = min(columns, p.line)
            room = L1_FRACTALS - (p.k + p.bias) * columns
            for m_cores in _other_axis(p.m, cores, batch_cores, n_cores):
                rows = ceil_div(p.m, m_cores)
                tile_m = panel_m = min(rows, _TILE_M)
                tile_k = _deepest_step(tile_m, tile_n, p)
                whole_lines = not p.trans_a and _steps_in_lines(tile_k, p) and 2 * p.line * tile_m <= room
                depth_a = p.line if whole_lines else tile_k
                tall = 2 * _TILE_M
                if not p.fp32 and rows >= tall and 2 * tall * depth_a <= room:
                    if tall * tile_k <= p.l0_fractals and tall * tile_n <= L0C_FRACTALS:
                        tile_m = panel_m = tall
                    elif depth_a == p.k:
                        panel_m = tall
                if 2 * panel_m * depth_a <= room:
                    yield Offer(
                        batch_cores, m_cores, n_cores, tile_m, tile_n, tile_k, panel_m, columns, depth_a, p.k
                    )


def _other_axis(units: int, cores: int, batch_cores: int, resident_cores: int) -> range:
    """The core counts to try along the axis of the operand that is not resident."""
    fewest = ceil_div(ceil_div(_FEWEST_CORES, batch_cores), resident_cores)
    return range(fewest, min(cores // resident_cores, units) + 1)


def _cuts_lines(units: int, cores: int, p: UnitProblem) -> bool:
    """An even split of this axis would end a core's rows in the middle of a line."""
    return cores > 1 and ceil_div(units, cores) % p.line > 0


def _share_in_lines(units: int, cores: int, p: UnitProblem) -> int | None:
    """A core's share, widened to whole lines. None if that would leave a core without work."""
    if cores == 1:
        return units
    share = round_up(ceil_div(units, cores), p.line)
    return share if share <= largest_share(units, cores) else None


def _deepest_step(tile_m: int, tile_n: int, p: UnitProblem) -> int:
    """The longest step along K that divides it and fits L0."""
    return largest_divisor(p.k, p.l0_fractals // max(tile_m, tile_n))


def _steps_in_lines(tile_k: int, p: UnitProblem) -> bool:
    return p.k % p.line == 0 and p.line % tile_k == 0


def _items_at_once(items: int, tile_m: int, tile_n: int, p: UnitProblem) -> int:
    """How many of a core's batch items fit L0 together, where each is one tile."""
    most = min(p.l0_fractals // (p.k * max(tile_m, tile_n)), L0C_FRACTALS // (tile_m * tile_n))
    return largest_divisor(items, most)
