"""The cycles by which the search ranks its plans. This is the vendor's estimate, not our simulator's."""

from tiling.arithmetic import ceil_div
from tiling.ops.common.gemm_tiler.record import UNIT
from tiling.ops.common.gemm_tiler.search.plan import GemmPlan, Offer, UnitProblem

_LOAD_LATENCY = 210
_CYCLES_PER_REQUEST = 8
_L0_LATENCY = 26
_CYCLES_PER_OUTPUT_FRACTAL = 8


def cycles(plan: GemmPlan, p: UnitProblem) -> int:
    one_pass = _pass_cycles(plan, p)
    if not p.batched:
        return one_pass
    o = plan.offer
    outputs = o.tile_batch * plan.tile_rows * plan.tile_columns * o.tile_m * o.tile_n
    return p.batch // plan.items.cores // o.tile_batch * (one_pass + _CYCLES_PER_OUTPUT_FRACTAL * outputs)


def _pass_cycles(plan: GemmPlan, p: UnitProblem) -> int:
    """One core's time for one batch item, or for those that it multiplies at once."""
    o = plan.offer
    load_a, load_b, step = _load_a(plan, p), _load_b(plan, p), _step_cycles(o, p)
    tile = ceil_div(p.k, o.tile_k) * step
    tiles = plan.tile_rows * plan.tile_columns
    panels_a = ceil_div(plan.tile_rows, plan.panel_tiles_m)
    panels_b = ceil_div(plan.tile_columns, plan.panel_tiles_n)
    # The tiles that one panel of each operand takes part in.
    tiles_of_a, tiles_of_b = plan.panel_tiles_m * plan.tile_columns, plan.panel_tiles_n * plan.tile_rows
    a_spans_k, b_spans_k = o.depth_a >= p.k, o.depth_b >= p.k

    def piece(load: int, depth: int, buffers: int = 2) -> int:
        """Load a piece of K and multiply it. With two buffers those overlap."""
        multiply = ceil_div(depth, o.tile_k) * step
        return max(load, multiply) if buffers == 2 else load + multiply

    def streamed_tile(load: int, depth: int, buffers: int = 2) -> int:
        return ceil_div(p.k, depth) * piece(load, depth, buffers)

    if plan.a_resident and plan.b_resident:
        return load_a + load_b + tiles * tile
    if plan.a_resident and b_spans_k:
        return load_a + panels_b * (load_b + tiles_of_b * tile)
    if plan.a_resident:
        return load_a + tiles * streamed_tile(load_b, o.depth_b, plan.buffers_b)
    if plan.b_resident and a_spans_k:
        return load_b + panels_a * plan.tile_columns * (load_a + plan.panel_tiles_m * tile)
    if plan.b_resident:
        return load_b + tiles * streamed_tile(load_a, o.depth_a, plan.buffers_a)
    if a_spans_k and b_spans_k:
        return panels_a * (load_a + tiles_of_a * (load_b + tile))
    if a_spans_k:
        return panels_a * (load_a + tiles_of_a * streamed_tile(load_b, o.depth_b))
    if b_spans_k:
        return panels_b * (load_b + tiles_of_b * streamed_tile(load_a, o.depth_a))
    if o.depth_a == o.depth_b:
        return tiles * streamed_tile(load_a + load_b, o.depth_a)
    (shallow, load_shallow), (deep, load_deep) = sorted([(o.depth_a, load_a), (o.depth_b, load_b)])
    return tiles * ceil_div(p.k, deep) * (load_deep + ceil_div(deep, shallow) * piece(load_shallow, shallow))


def _step_cycles(o: Offer, p: UnitProblem) -> int:
    """One step along K takes as long as the slowest of the multiply and the copies to L0A and L0B."""
    multiply = o.tile_m * o.tile_n * o.tile_k * (2 if p.fp32 else 1)
    copy_a, copy_b = 2 * o.tile_m * o.tile_k + _L0_LATENCY, 4 * o.tile_n * o.tile_k + _L0_LATENCY
    return max(multiply, o.tile_batch * copy_a, o.tile_batch * copy_b)


def _load_a(plan: GemmPlan, p: UnitProblem) -> int:
    o = plan.offer
    height = plan.panel_tiles_m * o.tile_m
    if p.trans_a:
        return _load(UNIT * o.depth_a, height, p.m, o, p)
    return _load(UNIT * height, o.depth_a, p.k, o, p)


def _load_b(plan: GemmPlan, p: UnitProblem) -> int:
    o = plan.offer
    width = plan.panel_tiles_n * o.tile_n
    outer, inner, pitch = (width, o.depth_b, p.k) if p.trans_b else (o.depth_b, width, p.n)
    if p.b_is_nz:
        return _load(inner, UNIT * outer, pitch, o, p)
    return _load(UNIT * outer, inner, pitch, o, p)


def _load(rows: int, width: int, pitch: int, o: Offer, p: UnitProblem) -> int:
    """A row goes in requests of 16, 8 and 4 units, and one for the rest. Short adjacent rows go as one."""
    adjacent = width == pitch
    if p.fp32:
        width *= 2
    if adjacent and 2 <= width <= 8:
        rows, width = 1, rows * width
    requests = width // 16 + width % 16 // 8 + width % 8 // 4 + (1 if width % 4 else 0)
    return _LOAD_LATENCY + _CYCLES_PER_REQUEST * o.tile_batch * rows * requests
