"""The tiler's method for large and for quantised problems.

Each of a fixed list of seed tiles gets a grid of cores and panels in L1, and the fewest estimated cycles win.
"""

from collections.abc import Iterator
from typing import NamedTuple

from simulator.chips import Chip
from tiling.arithmetic import ceil_div, round_down, round_up
from tiling.ops.common.gemm_tiler.basic_blocks.estimate import Estimate
from tiling.ops.common.gemm_tiler.basic_blocks.grids import Tile, best_grid
from tiling.ops.common.gemm_tiler.basic_blocks.panels import panel_depths
from tiling.ops.common.gemm_tiler.basic_blocks.setting import Setting
from tiling.ops.common.gemm_tiler.divisors import largest_divisor
from tiling.ops.common.gemm_tiler.record import K_UNIT_BYTES, UNIT, GemmTunnerTiling, core_share, gemm_record
from tiling.problem import Problem

_L0_BUFFER_BYTES = 32768
_L0C_SUMS = 32768
_BIAS_COLUMNS = 256


class _Seed(NamedTuple):
    rows: int
    columns: int
    depth_bytes: int = 512
    #: Its panels fill L1.
    deep: bool = False


_SEEDS = (
    _Seed(64, 64), _Seed(64, 64, 1024), _Seed(64, 64, 2048, deep=True),
    _Seed(64, 128), _Seed(64, 128, 1024), _Seed(64, 256),
    _Seed(128, 64), _Seed(128, 64, 1024), _Seed(128, 128), _Seed(128, 128, 1024, deep=True),
    _Seed(256, 64), _Seed(96, 320), _Seed(128, 192), _Seed(128, 256), _Seed(192, 128), _Seed(256, 128),
    _Seed(320, 96), _Seed(320, 64), _Seed(64, 320), _Seed(512, 64, 256), _Seed(64, 512, 256),
)  # fmt: skip
_SEEDS_FOR_FEW_ROWS = (*(_Seed(16, 256, depth) for depth in (128, 256, 512, 1024)), _Seed(16, 64, 64))


def basic_block_tiling(problem: Problem, chip: Chip) -> GemmTunnerTiling | None:
    """The tiling of one batch item. None if no seed fits L1."""
    s = Setting.of(problem, chip)
    ranked = ((Estimate(tiling, s).cycles(seed.deep), tiling) for seed, tiling in _tilings(s))
    return min(ranked, key=lambda pair: pair[0], default=(0, None))[1]


def _tilings(s: Setting) -> Iterator[tuple[_Seed, GemmTunnerTiling]]:
    for seed in _SEEDS_FOR_FEW_ROWS if s.quantised and s.m <= UNIT else _SEEDS:
        if s.bias and min(s.n, seed.columns) > _BIAS_COLUMNS:
            continue
        if tiling := _tiling_from(_cut_to_problem(seed, s), s):
            yield seed, tiling


def _cut_to_problem(seed: _Seed, s: Setting) -> Tile:
    # A fractal of int8 is 32 elements along the rows in memory.
    row_unit = 2 * UNIT if s.quantised and s.trans_a else UNIT
    column_unit = 2 * UNIT if s.quantised and not s.trans_b else UNIT
    return Tile(
        round_up(min(seed.rows, s.m), row_unit),
        round_up(min(seed.columns, s.n), column_unit),
        round_up(min(seed.depth_bytes // s.element_bytes, s.k), s.k_unit),
    )


def _tiling_from(seed: Tile, s: Setting) -> GemmTunnerTiling | None:
    grid = best_grid(seed, s)
    rows, columns, _ = grid.tile
    depth_a, depth_b = (depth // s.k_unit for depth in panel_depths(grid, s))
    if not depth_a or not depth_b:
        return None
    deepest_step = _L0_BUFFER_BYTES // (K_UNIT_BYTES * max(rows, columns))
    if s.pairs_k_units:
        deepest_step = round_down(deepest_step, 2)
    down = core_share(ceil_div(s.m, UNIT), grid.m_cores, rows // UNIT)
    across = core_share(ceil_div(s.n, UNIT), grid.n_cores, columns // UNIT)
    buffers = _l1_buffers(
        bytes_a=rows * depth_a * K_UNIT_BYTES,
        bytes_b=columns * (depth_b * K_UNIT_BYTES + s.extra_bytes),
        a_held=depth_a >= s.k_units and down.panels == 1,
        b_held=depth_b >= s.k_units and across.panels == 1,
        room=s.l1_bytes,
    )
    if buffers is None:
        return None
    two_sums_fit = 2 * rows * columns <= _L0C_SUMS and (not s.bias or 2 * columns <= _BIAS_COLUMNS)
    return gemm_record(
        m_dim=down.cores, n_dim=across.cores, m_l0=rows // UNIT, n_l0=columns // UNIT,
        k_l0=largest_divisor(min(depth_a, depth_b), deepest_step), k_al1=depth_a, k_bl1=depth_b,
        db_al1=buffers[0], db_bl1=buffers[1], db_l0c=2 if two_sums_fit else 1,
    )  # fmt: skip


def _l1_buffers(bytes_a: int, bytes_b: int, a_held: bool, b_held: bool, room: int) -> tuple[int, int] | None:
    """Two buffers for each panel that is loaded more than once, as far as they fit. A comes first."""
    choices = ((a, b) for a in ((1,) if a_held else (2, 1)) for b in ((1,) if b_held else (2, 1)))
    return next(((a, b) for a, b in choices if a * bytes_a + b * bytes_b <= room), None)
