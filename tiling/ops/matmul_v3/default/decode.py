"""The default at decode sizes, which MatMulV3 borrows from the tiler of MatMulV2.

Current releases ship that tiler as a binary. This follows its behaviour as published in 2025.
Sizes here count fractals of 16 x 16 elements.
"""

from collections.abc import Iterator
from dataclasses import replace

from simulator.chips import Chip
from tiling.arithmetic import ceil_div, round_down, round_up
from tiling.ops.matmul_v3.default.decode_cost import L0_HALF, L1, Offer, Plan, Sizes, cycles, plan
from tiling.ops.matmul_v3.operands import is_16_bit_nd
from tiling.ops.matmul_v3.prepass import prepass
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.problem import Problem


def applies(problem: Problem, chip: Chip) -> bool:
    small = problem.m <= 128 and problem.layout == "NT" and is_16_bit_nd(problem)
    return small and not problem.bias and not any(prepass(problem, chip))


def retile(start: Tiling, problem: Problem, cores: int) -> Tiling:
    extents = problem.m, problem.n, problem.k
    m, n, k = (ceil_div(extent, 16) for extent in extents)
    sizes = Sizes(m, n, k, ragged=any(extent % 16 for extent in extents))
    offers = [*_a_resident(sizes, cores), *_b_resident(sizes, cores), *_both_streamed(sizes, cores)]
    plans = [found for offer in offers if (found := plan(offer, sizes))]
    if not plans:
        return start
    best = min(plans, key=lambda p: (cycles(p, sizes.k), p.offer.m0 * p.offer.n0 * p.offer.k0))
    return _as_tiling(best, start, cores)


def _as_tiling(best: Plan, start: Tiling, cores: int) -> Tiling:
    offer = best.offer
    step_a, step_b = offer.k_a // offer.k0, offer.k_b // offer.k0
    return replace(
        start,
        usedCoreNum=min(cores, best.cores), baseM=16 * offer.m0, baseN=16 * offer.n0, baseK=16 * offer.k0,
        stepM=best.step_m, stepN=best.step_n, stepKa=step_a, stepKb=step_b,
        depthA1=best.step_m * step_a * best.buffers_a, depthB1=best.step_n * step_b * best.buffers_b,
        dbL0C=2 if offer.m0 * offer.n0 <= 64 else 1, l2MTileBlock=1, l2NTileBlock=1,
    )  # fmt: skip


def _dividing_k0(k: int, widest: int) -> int:
    return next(k0 for k0 in range(max(1, L0_HALF // widest), 0, -1) if k % k0 == 0)


def _a_resident(sizes: Sizes, cores: int) -> Iterator[Offer]:
    m, n, k, _ = sizes
    if m * k >= L1:
        return
    previous = 1  # The vendor tests the room with the previous grid's depth.
    for across in range(16, min(cores, n) + 1):
        n0 = min(16, ceil_div(n, across))
        k0 = _dividing_k0(k, max(m, n0))
        k_b = 16 if k % 16 == 0 and 16 % k0 == 0 and m * k + 16 * n0 <= L1 else k0
        if m * k + 2 * previous * n0 <= L1:
            yield Offer(1, across, m, n0, k0, m, n0, k, k_b)
        previous = k_b


def _b_resident(sizes: Sizes, cores: int) -> Iterator[Offer]:
    m, n, k, _ = sizes
    if n <= 16:
        return
    for across in range(2, min(cores, n) + 1):
        n1 = round_up(ceil_div(n, across), 16)
        if n1 > _most_per_core(n, across) or k * n1 >= L1:
            continue
        for down in range(ceil_div(16, across), min(cores // across, m) + 1):
            m0 = ceil_div(m, down)
            k0 = _dividing_k0(k, max(m0, 16))
            k_a = 16 if k % 16 == 0 and 16 % k0 == 0 and 32 * m0 + k * n1 <= L1 else k0
            if 2 * m0 * k_a + k * n1 <= L1:
                yield Offer(down, across, m0, 16, k0, m0, n1, k_a, k)


def _both_streamed(sizes: Sizes, cores: int) -> Iterator[Offer]:
    m, n, k, ragged = sizes
    if ragged and 9 <= k <= 15:
        k = 16
    deep = 32 if ragged and k >= 32 else 16
    k_a, k_b = (deep, deep) if k >= deep else (round_down(min(k, 8), min(k, 4)), min(k, 4))
    for across in range(1, min(cores, n) + 1):
        down = min(cores // across, m)
        if down != m:
            down = 1 if ceil_div(m, down) > 4 else ceil_div(m, 4)
        m0, n0 = _l0_extent(m, down), _l0_extent(n, across)
        m1 = m0
        if k_a == k:
            least = max(ceil_div(L0_HALF, k_a), m0)
            heights = range(least, min(2 * least, ceil_div(m, down)) + 1, m0)
            m1 = next((height for height in heights if m % height == 0), m0)
        top = ceil_div(L0_HALF, max(m0, n0))
        k0 = next((d for d in range(min(k, 4) + 1, top + 1) if top % d == k_a % d == 0), min(k, 4))
        depth_b = max(k_b, k0)
        k0 = next(d for d in range(k0, 0, -1) if depth_b % d == 0)
        yield Offer(down, across, m0, n0, k0, m1, n0, k_a, depth_b)


def _most_per_core(extent: int, parts: int) -> int:
    """The largest share that still needs this many parts."""
    return max(ceil_div(extent, parts), ceil_div(extent, parts - 1) - 1)


def _l0_extent(extent: int, parts: int) -> int:
    share = ceil_div(extent, parts)
    sizes = range(min(share, 8), 0, -1)
    return next(s for s in sizes if parts == 1 or round_up(share, s) <= _most_per_core(extent, parts))
