"""How the tiler of MatMulV2 judges a candidate. This is the vendor's estimate, not our simulator's.

Sizes count fractals of 16 x 16 elements.
"""

from typing import NamedTuple

from tiling.arithmetic import ceil_div

L1 = 1024
L0_HALF = 64
_L0C = 128


class Sizes(NamedTuple):
    m: int
    n: int
    k: int
    #: Some extent is not a whole number of fractals.
    ragged: bool


class Offer(NamedTuple):
    """A grid of cores, a tile in L0, the extents of the panels in L1, and their depths along K."""

    down: int
    across: int
    m0: int
    n0: int
    k0: int
    m1: int
    n1: int
    k_a: int
    k_b: int


class Plan(NamedTuple):
    """An offer that fits, worked out. `rows` and `columns` are one core's share."""

    offer: Offer
    cores: int
    rows: int
    columns: int
    step_m: int
    step_n: int
    a_resident: bool
    b_resident: bool
    buffers_a: int
    buffers_b: int


def plan(offer: Offer, sizes: Sizes) -> Plan | None:
    """None if the offer overflows a buffer or pads too much."""
    down, across, m0, n0, k0, m1, n1, k_a, k_b = offer
    m, n, k, ragged = sizes
    panels_m, panels_n = ceil_div(ceil_div(m, down), m1), ceil_div(ceil_div(n, across), n1)
    rows, columns = min(panels_m * m1, m), min(panels_n * n1, n)
    down, across = ceil_div(m, rows), ceil_div(n, columns)
    if max(panels_m * m1 * down / m, panels_n * n1 * across / n) >= (3 if ragged else 1.35):
        return None
    if m1 * k_a + n1 * k_b > L1 or k0 * max(m0, n0) > L0_HALF or m0 * n0 > _L0C:
        return None
    step_m, step_n = ceil_div(m1, m0), ceil_div(n1, n0)
    a, b = step_m * m0 * k_a, step_n * n0 * k_b
    a_resident, b_resident = panels_m == 1 and k_a >= k, panels_n == 1 and k_b >= k
    buffers_a = 2 if not a_resident and 2 * a + b <= L1 else 1
    buffers_b = 2 if not b_resident and buffers_a * a + 2 * b <= L1 else 1
    return Plan(
        offer, down * across, rows, columns, step_m, step_n, a_resident, b_resident, buffers_a, buffers_b
    )


def cycles(plan: Plan, k: int) -> int:
    _, _, m0, n0, k0, _, _, k_a, k_b = plan.offer
    step_m, step_n = plan.step_m, plan.step_n
    load_a, load_b = _load(16 * step_m * m0, k_a, k), _load(16 * step_n * n0, k_b, k)
    mmad = max(m0 * n0 * k0, 2 * m0 * k0 + 26, 4 * n0 * k0 + 26)
    tile = ceil_div(k, k0) * mmad
    down, across = ceil_div(plan.rows, m0), ceil_div(plan.columns, n0)
    panels_m = ceil_div(plan.rows, step_m * m0)

    def stream(load: int, depth: int, buffers: int = 2) -> int:
        compute = ceil_div(depth, k0) * mmad
        return ceil_div(k, depth) * (max(load, compute) if buffers == 2 else load + compute)

    if plan.a_resident and plan.b_resident:
        return load_a + load_b + down * across * tile
    if plan.a_resident and k_b >= k:
        return load_a + ceil_div(plan.columns, step_n * n0) * (load_b + down * step_n * tile)
    if plan.a_resident:
        return load_a + down * across * stream(load_b, k_b, plan.buffers_b)
    if plan.b_resident and k_a >= k:
        return load_b + panels_m * across * (load_a + step_m * tile)
    if plan.b_resident:
        return load_b + down * across * stream(load_a, k_a, plan.buffers_a)
    if k_a >= k:
        return panels_m * (load_a + across * step_m * (load_b + tile if k_b >= k else stream(load_b, k_b)))
    if k_a == k_b:
        return down * across * stream(load_a + load_b, k_a)
    panel = load_a + ceil_div(k_a, k_b) * max(load_b, ceil_div(k_b, k0) * mmad)
    return down * across * ceil_div(k, k_a) * panel


def _load(rows: int, width: int, k: int) -> int:
    if width == k and 2 <= width <= 8:
        rows, width = 1, width * rows
    return 210 + 8 * rows * (width // 16 + width % 16 // 8 + width % 8 // 4 + (width % 4 > 0))
