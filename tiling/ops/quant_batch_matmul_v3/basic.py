"""The basic template, which works its tiling out from the shape alone. Each block is one base tile."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from operator import le
from typing import NamedTuple

from simulator.chips import Chip
from tiling.arithmetic import ceil_div, round_down, round_up
from tiling.ops.quant_batch_matmul_v3.host_tiling import (
    MAX_BIAS_COLUMNS,
    RESERVED_BYTES,
    HostTiling,
    KernelName,
    rows_a_pass,
)
from tiling.ops.quant_batch_matmul_v3.mode import Mode
from tiling.ops.quant_batch_matmul_v3.template import (
    MIB,
    assumed_l2_bytes,
    footprint,
    is_nz_decode,
    widest_tile,
)
from tiling.problem import Problem

_STAGGERED, _BY_ROWS, _BY_COLUMNS = 0, 1, 2
_HEIGHTS = (64, 80, 96, 128, 192, 256, 320, 384, 512)
_WIDTHS = {"NZ": (64, 96, 128, 160, 192, 256, 320, 384, 512), "ND": (128, 256, 512, 1024)}
_MOST_BLOCKS_AN_L2_TILE, _MOST_CLASHES = 625, 6


class _Grid(NamedTuple):
    """Blocks down and across, and how the cores' first blocks lie among them."""

    down: int
    across: int
    cores: int

    @property
    def tiles(self) -> int:
        return self.down * self.across

    @property
    def rounds(self) -> int:
        return ceil_div(self.tiles, self.cores)

    @property
    def used(self) -> int:
        return min(self.tiles, self.cores)

    @property
    def preferred_order(self) -> int | None:
        half = max(1, self.used // 2)
        if self.down % half == 0:
            return _BY_COLUMNS
        return _BY_ROWS if self.across % half == 0 else None

    def order(self, rows: int, columns: int) -> int:
        return self.preferred_order or (_BY_COLUMNS if columns // 5 > rows else _BY_ROWS)

    def first_blocks(self, order: int) -> tuple[Counter[int], Counter[int]]:
        """How many cores start in each row, and in each column."""
        each, extra = divmod(self.tiles, self.used)
        starts = [core * each + min(core, extra) for core in range(self.used)]
        if order == _BY_ROWS:
            return Counter(x // self.across for x in starts), Counter(x % self.across for x in starts)
        return Counter(x % self.down for x in starts), Counter(x // self.down for x in starts)

    def clashes(self, order: int) -> tuple[int, int]:
        """The most cores that start in one row, and in one column."""
        rows, columns = self.first_blocks(order)
        return max(rows.values()), max(columns.values())


class _Tile(NamedTuple):
    x: int
    y: int
    grid: _Grid
    #: The rows of A and columns of B that all blocks together read.
    load: int

    @classmethod
    def of(cls, x: int, y: int, problem: Problem, cores: int) -> "_Tile":
        grid = _Grid(ceil_div(problem.m, x), ceil_div(problem.n, y), cores)
        return cls(x, y, grid, problem.m * grid.across + problem.n * grid.down)

    @property
    def work(self) -> int:
        return self.x * self.y * self.grid.rounds

    @property
    def intensity(self) -> float:
        return self.x * self.y / (self.x + self.y)

    def first_round(self, problem: Problem) -> tuple[int, int]:
        """The larger clash, and the rows and columns that the first blocks read."""
        order = self.grid.order(problem.m, problem.n)
        rows, columns = self.grid.first_blocks(order)
        return max(self.grid.clashes(order)), self.x * len(rows) + self.y * len(columns)


@lru_cache(maxsize=4096)
def basic_tiling(problem: Problem, chip: Chip) -> HostTiling:
    mode, cores = Mode.of(problem), chip.cube_cores
    tile = (_decode_tile if is_nz_decode(problem) else _searched_tile)(problem, cores, mode)
    x, y, vector = tile.x, tile.y, mode.on_vector_cores
    base_k = 1 << min(32768 // max(x, y), 1024).bit_length() - 1
    db_l0c = 2 if x * y <= 16384 and (y <= 128 or (vector and not mode.int_bias)) else 1
    tables = y * db_l0c * ((4 if mode.int_bias else 0) + (0 if vector else 8))
    step_a, step_b = _steps(x, y, base_k, tables, problem, chip)
    height, width, order = _l2_tile(tile, problem, chip, mode)
    kernel = _kernel(tile, problem, mode)
    return HostTiling(
        template="basic", kernel=kernel, usedCoreNum=tile.grid.used,
        singleCoreM=x, singleCoreN=y, singleCoreK=problem.k, baseM=x, baseN=y, baseK=base_k,
        depthA1=2 * step_a, depthB1=2 * step_b, stepKa=step_a, stepKb=step_b, dbL0C=db_l0c,
        ubCalcM=rows_a_pass(kernel, x, y, problem.m, mode, chip) if vector else None,
        ubCalcN=y if vector else None,
        mTileCntL2=ceil_div(tile.grid.down, height), nTileCntL2=ceil_div(tile.grid.across, width),
        mTileBlock=height, nTileBlock=width, calOrder=order,
        workspace=2 * 4 * x * y * tile.grid.used if vector else None,
    )  # fmt: skip


def _kernel(tile: _Tile, problem: Problem, mode: Mode) -> KernelName:
    if not mode.per_token:
        return KernelName.BASIC_BF16 if mode.on_vector_cores else KernelName.BASIC_CUBE
    if problem.k <= 1152:
        vector_bound = tile.grid.tiles >= 682
    else:
        vector_bound = problem.k <= 1536 and problem.m >= 12544 and problem.n >= 1280
    offered = mode.out_dtype == "bf16" and problem.format_b == "NZ" and not problem.trans_b
    return KernelName.BASIC_TOKEN_2V if offered and vector_bound else KernelName.BASIC_TOKEN


def _decode_tile(problem: Problem, cores: int, mode: Mode) -> _Tile:
    share = round_up(ceil_div(problem.n, cores), 32)
    width = max(64, share)
    if width > widest_tile(mode):
        width = 256
    elif problem.m > 16 and share >= 64:
        width = next((y for y in (256, 512) if 0.8 * cores <= ceil_div(problem.n, y) <= cores), width)
    return _Tile.of(round_up(problem.m, 16), width, problem, cores)


def _searched_tile(problem: Problem, cores: int, mode: Mode) -> _Tile:
    best = _Tile.of(min(128, round_up(problem.m, 16)), min(256, round_up(problem.n, 32)), problem, cores)
    upright = _Tile.of(256, 128, problem, cores)
    few = min(best.grid.tiles, upright.grid.tiles) <= cores // 2
    to_fill_cores = few and problem.format_b == "NZ" and problem.k >= 512
    least = best.load
    for tile in _candidates(problem, cores, mode):
        if tile == best:
            continue
        if to_fill_cores:
            used, tiles = best.grid.used, tile.grid.tiles
            wins = used < tiles <= cores or (tiles == used and tile.y > best.y)
        elif 0.9 * tile.load > least:
            continue
        else:
            wins = _loads_less(tile, best, least) or _runs_better(tile, best, least, problem, mode)
            least = min(least, tile.load)
        if wins:
            best = tile
    return best


def _candidates(problem: Problem, cores: int, mode: Mode) -> Iterator[_Tile]:
    for height in _HEIGHTS:
        for width in _WIDTHS[problem.format_b]:
            x, y = min(height, round_up(problem.m, 16)), min(width, round_up(problem.n, 32))
            odd_width = problem.k <= 2048 and width in (160, 192, 320)
            too_wide = (mode.int_bias and y > MAX_BIAS_COLUMNS) or (not mode.on_vector_cores and y > 512)
            if not odd_width and not too_wide and x * y <= 32768:
                yield _Tile.of(x, y, problem, cores)
        if height >= problem.m:
            return


def _loads_less(tile: _Tile, best: _Tile, least: int) -> bool:
    large = tile.grid.rounds >= 5 and min(tile.x, tile.y) >= 128
    return tile.load < 0.9 * least or (large and tile.load < 0.95 * best.load)


def _runs_better(tile: _Tile, best: _Tile, least: int, problem: Problem, mode: Mode) -> bool:
    if problem.format_b == "ND" and (tile.y == 256 or (tile.y == 512 and tile.load < least)):
        return True
    if tile.work < 0.9 * best.work:
        return True
    if tile.work > best.work:
        return False
    if tile.grid.rounds >= 5 and tile.intensity > best.intensity:
        return True
    if tile.x + tile.y != best.x + best.y:
        return False
    if tile.x < tile.y and abs(problem.m - problem.n) < 0.1 * problem.n:
        return True
    (clash, read), (best_clash, best_read) = tile.first_round(problem), best.first_round(problem)
    most, weight = (8, 0.75) if mode.on_vector_cores else (6, 0.85)
    return (
        (mode.on_vector_cores or problem.n < problem.k)
        and clash <= most
        and clash / 2 <= best_clash
        and read * max(1.3, weight * clash / best_clash) <= best_read
    )


def _steps(x: int, y: int, base_k: int, tables: int, problem: Problem, chip: Chip) -> tuple[int, int]:
    """Base tiles along K in a panel of A, and of B. Each operand starts with half of L1."""
    room = chip.l1_bytes - RESERVED_BYTES
    depth_a, depth_b = room // 2 // (x * base_k), room // 2 // (y * base_k)
    if (depth_a * x + depth_b * y) * base_k >= room - tables:
        depth_a, depth_b = (depth_a // 2, depth_b) if depth_a >= depth_b else (depth_a, depth_b // 2)
    short, long = sorted((depth_a // 2, depth_b // 2))
    whole_lines = round_down(short * base_k, 256)
    aligned = (min(whole_lines, 256) if problem.k <= 512 else whole_lines) // base_k
    if aligned:
        short, long = aligned, round_down(long, aligned)
        if min(x, y) < 128:
            long = short if min(x, y) < 64 else min(long, 2 * short)
    else:
        long = round_down(long, short)
    step_a, step_b = (long, short) if depth_a // 2 >= depth_b // 2 else (short, long)
    even = aligned > 0 and aligned % 2 == 0
    if problem.format_b == "ND" and even and step_a <= 4 and (step_b - 2) * y >= step_a * x:
        return 2 * step_a, 2
    return step_a, step_b


def _whole_order(tile: _Tile, problem: Problem) -> int:
    """The order of blocks where no L2 tiles are cut."""
    grid = tile.grid
    if problem.n > 5 * problem.m:
        return grid.preferred_order or _BY_COLUMNS
    by_columns = max(grid.clashes(_BY_COLUMNS))
    if by_columns >= 9 and by_columns > max(grid.clashes(_BY_ROWS)):
        return _STAGGERED
    rows, columns = (math.gcd(count, grid.rounds) in (count, grid.rounds) for count in grid[:2])
    if rows and columns:
        return _BY_COLUMNS if tile.x < tile.y else _BY_ROWS
    if rows or columns:
        return _BY_COLUMNS if columns else _BY_ROWS
    return grid.preferred_order or _BY_ROWS


def _l2_tile(tile: _Tile, problem: Problem, chip: Chip, mode: Mode) -> tuple[int, int, int]:
    """Blocks down and across one L2 tile, and their order.

    The first cut that fits L2 is taken. A later one must be even, fill the cores, and clash no more.
    """
    m, n, grid = problem.m, problem.n, tile.grid
    limit = assumed_l2_bytes(chip) * (110 if mode.on_vector_cores else 100) // 192
    height, width, order = grid.down, grid.across, _whole_order(tile, problem)
    if footprint(m, n, problem) < limit:
        return height, width, order
    fitting = (cut for cut in _cuts(tile, problem) if footprint(*cut, problem) < limit)
    allowed = dict.fromkeys(product((False, True), repeat=2), (_MOST_CLASHES, _MOST_CLASHES))
    for place, (rows, columns) in enumerate(fitting):
        part = _Grid(rows // tile.x, columns // tile.y, grid.cores)
        even = not (0 < m % rows < 0.8 * rows or 0 < n % columns < 0.8 * columns)
        if place > 0 and (part.used < grid.used or not even):
            continue
        clashes = _clashes_by_kind(rows, columns, tile, problem)
        calm = {kind: pair for kind, pair in clashes.items() if all(map(le, pair, allowed[kind]))}
        if place == 0 or calm == clashes:
            allowed |= calm
            height, width, order = part.down, part.across, part.order(rows, columns)
    if height >= m // tile.x or m * problem.k <= 15 * MIB:
        height = grid.down
    if width >= n // tile.y or n * problem.k <= 15 * MIB:
        width = grid.across
    return height, width, order


def _clashes_by_kind(
    rows: int, columns: int, tile: _Tile, problem: Problem
) -> dict[tuple[bool, ...], tuple[int, int]]:
    """The clashes in a whole L2 tile and in those at the edges, by whether each side is a remainder."""

    def grid(height: int, width: int) -> _Grid:
        return _Grid(ceil_div(height, tile.x), ceil_div(width, tile.y), tile.grid.cores)

    order = grid(rows, columns).order(rows, columns)
    sides = product((rows, problem.m % rows), (columns, problem.n % columns))
    return {(h < rows, w < columns): grid(h, w).clashes(order) for h, w in sides if h and w}


def _cuts(tile: _Tile, problem: Problem) -> Iterator[tuple[int, int]]:
    """Rows and columns of an L2 tile, the tallest and widest first."""

    def part(extent: int, base: int, blocks: int) -> int:
        return round_up(ceil_div(extent, ceil_div(extent, blocks * base)), base)

    last_columns = 0
    for i in range(_MOST_BLOCKS_AN_L2_TILE, 0, -1):
        rows = part(problem.m, tile.x, i)
        if i > 1 and rows == part(problem.m, tile.x, i - 1):
            continue
        for j in range(_MOST_BLOCKS_AN_L2_TILE // i, 0, -1):
            columns = part(problem.n, tile.y, j)
            if columns != last_columns:
                last_columns = columns
                yield rows, columns
