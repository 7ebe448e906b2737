"""How deep the panels of A and B are in L1, once a tile has its grid."""

from tiling.arithmetic import round_down, round_up
from tiling.ops.common.gemm_tiler.basic_blocks.grids import Grid, Tile, WholeK, streamed_depth
from tiling.ops.common.gemm_tiler.basic_blocks.setting import LINE_BYTES, Setting
from tiling.ops.common.gemm_tiler.divisors import divisors, largest_divisor

#: The least size of the larger panel, where both are streamed.
_LEAST_PANEL_BYTES = 65536


def panel_depths(grid: Grid, s: Setting) -> tuple[int, int]:
    """Elements along K in A's panel and in B's."""
    rows, columns, depth = grid.tile
    k, size = s.padded_k, s.element_bytes
    if s.k <= depth:
        return depth, depth
    if grid.whole_k is WholeK.A:
        depth_b = streamed_depth(columns, s)
        if s.trans_b:
            room = s.l1_bytes - size * k * rows - 2 * s.extra_depth * columns
            depth_b = _raised_to_lines(depth_b, columns, room, s)
        return k, depth_b
    if grid.whole_k is WholeK.B:
        depth_a = streamed_depth(rows, s)
        if not s.trans_a:
            room = s.l1_bytes - size * k * columns - (0 if s.quantised else s.extra_depth * columns)
            depth_a = _raised_to_lines(depth_a, rows, room, s)
        return depth_a, k
    return _both_streamed(grid.tile, s)


def _raised_to_lines(depth: int, side: int, room: int, s: Setting) -> int:
    """The next depth of whole lines that divides K, if two such panels fit in `room` bytes."""
    depths = (units * s.k_unit for units in divisors(s.k_units))
    raised = next((d for d in depths if d >= depth and d * s.element_bytes % LINE_BYTES == 0), depth)
    return raised if 2 * side * raised * s.element_bytes <= room else depth


def _both_streamed(tile: Tile, s: Setting) -> tuple[int, int]:
    rows, columns, depth = tile
    size = s.element_bytes
    least = _LEAST_PANEL_BYTES // (size * max(rows, columns))
    shallow = next((d for d in range(round_up(least, s.k_unit), depth, s.k_unit) if depth % d == 0), depth)
    in_lines = min(round_up(shallow, LINE_BYTES // size), depth)  # For an operand whose rows run along K.
    depth_a, depth_b = (shallow if s.trans_a else in_lines), (in_lines if s.trans_b else shallow)

    room = (s.usable_l1(rows, columns) - 2 * s.extra_depth * columns) // size
    odd_rows = s.padded_k * size % (LINE_BYTES // 2) > 0
    if s.trans_b and not s.trans_a:
        depth_a = depth_b = round_down(min(s.padded_k, room // (2 * (rows + columns))), in_lines)
        return _grown(depth_a, rows, depth_b, columns, room, s)
    if odd_rows and not s.trans_a:
        return _grown(depth_a, rows, depth_b, columns, room, s)
    if odd_rows and s.trans_b:
        depth_b, depth_a = _grown(depth_b, columns, depth_a, rows, room, s)
    return depth_a, depth_b


def _grown(
    depth: int, side: int, other_depth: int, other_side: int, room: int, s: Setting
) -> tuple[int, int]:
    """Deepen one panel as far as L1 allows, then give the other the deepest divisor of it that still fits."""
    deepest = min(s.padded_k, (room - 2 * other_side * other_depth) // (2 * side))
    if not 0 < depth <= deepest:
        return depth, other_depth
    depth = round_down(deepest, depth)
    other_units = min(s.k_units, (room - 2 * side * depth) // (2 * s.k_unit * other_side))
    return depth, s.k_unit * largest_divisor(depth // s.k_unit, other_units)
