"""The cycles by which the search ranks its plans. This is the vendor's estimate, not our simulator's."""

from tiling.arithmetic import ceil_div
from tiling.ops.common.gemm_tiler.record import UNIT
from tiling.ops.common.gemm_tiler.search.plan import Candidate, GemmPlan, UnitProblem

_LOAD_LATENCY = 210
_CYCLES_PER_REQUEST = 8
_L0_LATENCY = 26
_CYCLES_PER_OUTPUT_FRACTAL = 8


def cycles(plan: GemmPlan, p: UnitProblem) -> int:
    one_pass = _pass_cycles(plan, p)
    if not p.batched:
        return one_pass
    c = plan.candidate
    outputs = c.tile_batch * plan.tile_rows * plan.tile_columns * c.tile_m * c.tile_n
    return p.batch // plan.items.cores // c.tile_batch * (one_pass + _CYCLES_PER_OUTPUT_FRACTAL * outputs)


def _pass_cycles(plan: GemmPlan, p: UnitProblem) -> int:
    """One core's time for one batch item, or for those that it multiplies at once."""
    c = plan.candidate
    load_a, load_b, step = _load_a(plan, p), _load_b(plan, p), _step_cycles(c, p)
    tile = ceil_div(p.k, c.tile_k) * step
    tiles = plan.tile_rows * plan.tile_columns
    panels_a = ceil_div(plan.tile_rows, plan.panel_tiles_m)
    panels_b = ceil_div(plan.tile_columns, plan.panel_tiles_n)
    # The tiles that one panel of each operand takes part in.
    tiles_of_a, tiles_of_b = plan.panel_tiles_m * plan.tile_columns, plan.panel_tiles_n * plan.tile_rows
    a_spans_k, b_spans_k = c.depth_a >= p.k, c.depth_b >= p.k

    def piece(load: int, depth: int, buffers: int = 2) -> int:
        """Load a piece of K and multiply it. With two buffers those overlap."""
        multiply = ceil_div(depth, c.tile_k) * step
        return max(load, multiply) if buffers == 2 else load + multiply

    def streamed_tile(load: int, depth: int, buffers: int = 2) -> int:
        return ceil_div(p.k, depth) * piece(load, depth, buffers)

    if plan.a_resident and plan.b_resident:
        return load_a + load_b + tiles * tile
    if plan.a_resident and b_spans_k:
        return load_a + panels_b * (load_b + tiles_of_b * tile)
    if plan.a_resident:
        return load_a + tiles * streamed_tile(load_b, c.depth_b, plan.buffers_b)
    if plan.b_resident and a_spans_k:
        return load_b + panels_a * plan.tile_columns * (load_a + plan.panel_tiles_m * tile)
    if plan.b_resident:
        return load_b + tiles * streamed_tile(load_a, c.depth_a, plan.buffers_a)
    if a_spans_k and b_spans_k:
        return panels_a * (load_a + tiles_of_a * (load_b + tile))
    if a_spans_k:
        return panels_a * (load_a + tiles_of_a * streamed_tile(load_b, c.depth_b))
    if b_spans_k:
        return panels_b * (load_b + tiles_of_b * streamed_tile(load_a, c.depth_a))
    if c.depth_a == c.depth_b:
        return tiles * streamed_tile(load_a + load_b, c.depth_a)
    (shallow, load_shallow), (deep, load_deep) = sorted([(c.depth_a, load_a), (c.depth_b, load_b)])
    return tiles * ceil_div(p.k, deep) * (load_deep + ceil_div(deep, shallow) * piece(load_shallow, shallow))


def _step_cycles(c: Candidate, p: UnitProblem) -> int:
    """One step along K takes as long as the slowest of the multiply and the copies to L0A and L0B."""
    multiply = c.tile_m * c.tile_n * c.tile_k * (2 if p.fp32 else 1)
    copy_a, copy_b = 2 * c.tile_m * c.tile_k + _L0_LATENCY, 4 * c.tile_n * c.tile_k + _L0_LATENCY
    return max(multiply, c.tile_batch * copy_a, c.tile_batch * copy_b)


def _load_a(plan: GemmPlan, p: UnitProblem) -> int:
    c = plan.candidate
    height = plan.panel_tiles_m * c.tile_m
    if p.trans_a:
        return _load(UNIT * c.depth_a, height, p.m, c, p)
    return _load(UNIT * height, c.depth_a, p.k, c, p)


def _load_b(plan: GemmPlan, p: UnitProblem) -> int:
    c = plan.candidate
    width = plan.panel_tiles_n * c.tile_n
    outer, inner, pitch = (width, c.depth_b, p.k) if p.trans_b else (c.depth_b, width, p.n)
    if p.b_is_nz:
        return _load(inner, UNIT * outer, pitch, c, p)
    return _load(UNIT * outer, inner, pitch, c, p)


def _load(rows: int, width: int, pitch: int, c: Candidate, p: UnitProblem) -> int:
    """A row goes in requests of 16, 8 and 4 units, and one for the rest. Short adjacent rows go as one."""
    adjacent = width == pitch
    if p.fp32:
        width *= 2
    if adjacent and 2 <= width <= 8:
        rows, width = 1, rows * width
    requests = width // 16 + width % 16 // 8 + width % 8 // 4 + (1 if width % 4 else 0)
    return _LOAD_LATENCY + _CYCLES_PER_REQUEST * c.tile_batch * rows * requests
