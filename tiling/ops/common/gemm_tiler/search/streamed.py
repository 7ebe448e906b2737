"""The family of offers that stream both operands through L1: one for each split of the batch and of N."""

from collections.abc import Iterator

from tiling.arithmetic import ceil_div, round_down, round_up
from tiling.ops.common.gemm_tiler.divisors import largest_divisor
from tiling.ops.common.gemm_tiler.search.plan import (
    L1_FRACTALS,
    Offer,
    UnitProblem,
    batch_splits,
    largest_share,
)


def both_streamed(p: UnitProblem) -> Iterator[Offer]:
    for batch_cores, cores in batch_splits(p):
        for n_cores in range(1, min(cores, p.n) + 1):
            if offer := _offer(batch_cores, _m_cores(cores // n_cores, p), n_cores, p):
                yield offer


def _offer(batch_cores: int, m_cores: int, n_cores: int, p: UnitProblem) -> Offer | None:
    # The rows of a narrow B are short and adjacent, so a whole panel loads as one run of bytes.
    narrow = not p.trans_b and n_cores == 1 and 2 <= p.n <= 8
    tile_m, tile_n = _tile_m(m_cores, p), (p.n if narrow else _tile_n(n_cores, p))
    if tile_m is None or tile_n is None:
        return None

    k = _padded_k(p)
    depth_a, depth_b = _depths(k, tile_m, tile_n, narrow, p)
    tile_k = min(k, 2 if p.fp32 else 4)
    if narrow and min(depth_a, depth_b) * max(tile_m, tile_n) <= p.l0_fractals:
        tile_k = min(depth_a, depth_b)

    panel_m = tile_m
    if p.trans_a and tile_m == tile_n == 16:  # Twice what L0C holds.
        tile_m = 8
        panel_m = panel_m if depth_a == k else tile_m
    elif not p.trans_a and depth_a == k:
        panel_m = _taller_panel(tile_m, m_cores, depth_a, p)

    tile_k = _deeper_step(tile_k, max(tile_m, tile_n), depth_a, p)
    depth_b = max(depth_b, tile_k)
    tile_k = largest_divisor(depth_b, tile_k)
    return Offer(batch_cores, m_cores, n_cores, tile_m, tile_n, tile_k, panel_m, tile_n, depth_a, depth_b)


def _m_cores(available: int, p: UnitProblem) -> int:
    """Count the cores along M. Each gets one unit of rows if it can, else 4 or a multiple of 8."""
    if available >= p.m and not p.trans_a:
        return p.m
    rows = ceil_div(p.m, available)
    return ceil_div(p.m, round_up(rows, 8) if rows > 4 else 4)


def _tile_m(cores: int, p: UnitProblem) -> int | None:
    if p.trans_a:
        return _tile_along_rows(p.m, cores, p)
    return _tile_side(p.m, cores, 16 if p.fp32 else 8)


def _tile_n(cores: int, p: UnitProblem) -> int | None:
    if p.fp32 or not p.trans_b:
        return _tile_along_rows(p.n, cores, p)
    return _tile_side(p.n, cores, 8)


def _tile_side(units: int, cores: int, longest: int) -> int:
    """The longest side whose whole tiles leave no core without work."""
    share = ceil_div(units, cores)
    sides = range(min(share, longest), 0, -1)
    return next(side for side in sides if cores == 1 or round_up(share, side) <= largest_share(units, cores))


def _tile_along_rows(units: int, cores: int, p: UnitProblem) -> int | None:
    """Choose the tile's side along an operand's stored rows.

    Return None if each core has a line or more and the side is no multiple of 8 units.
    """
    side = _tile_side(units, cores, p.line)
    return None if ceil_div(units, cores) >= p.line and side % 8 else side


def _padded_k(p: UnitProblem) -> int:
    """Round an unaligned K of over half a line up to a line, if both operands store K along their rows."""
    if p.ragged and p.trans_b and not p.trans_a and not p.fp32 and p.line // 2 < p.k < p.line:
        return p.line
    return p.k


def _depths(k: int, tile_m: int, tile_n: int, narrow: bool, p: UnitProblem) -> tuple[int, int]:
    """The depths of A's panel and of B's. An operand with rows along K loads a line of them, or two."""
    if narrow and (tile_m + tile_n) * k + p.bias * tile_n <= L1_FRACTALS:
        return k, k
    deep = 2 * p.line if p.ragged and k >= 2 * p.line else p.line
    depth_a = deep if k >= deep and not p.trans_a else min(k, 8)
    depth_b = deep if k >= deep and p.trans_b else min(k, 8 if p.fp32 else 4)
    if narrow and k * tile_n <= L1_FRACTALS // 4 and k % (p.line // 4) == 0:
        depth_b = round_down(k, min(k, 8))
        if depth_b % p.line == 0 and not p.trans_a:
            depth_a = max(depth_a, depth_b)
    if depth_a > depth_b:
        return round_down(depth_a, depth_b), depth_b
    return depth_a, round_down(depth_b, depth_a)


def _taller_panel(tile_m: int, m_cores: int, depth_a: int, p: UnitProblem) -> int:
    """A panel of A that spans a short K grows to about the size of an L0 buffer, if that divides M."""
    least = max(ceil_div(p.l0_fractals, depth_a), tile_m)
    heights = range(least, min(2 * least, ceil_div(p.m, m_cores)) + 1, tile_m)
    return next((height for height in heights if p.m % height == 0), tile_m)


def _deeper_step(tile_k: int, widest: int, depth_a: int, p: UnitProblem) -> int:
    """The next step along K that divides both A's depth and the deepest step that L0 takes."""
    deepest = ceil_div(p.l0_fractals, widest)
    return next(
        (step for step in range(tile_k + 1, deepest + 1) if deepest % step == depth_a % step == 0), tile_k
    )
