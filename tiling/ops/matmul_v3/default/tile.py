"""The default's base tile: the size of one MMAD."""

from collections.abc import Iterable

from tiling.arithmetic import ceil_div, round_down, round_up
from tiling.ops.matmul_v3.operands import aligned
from tiling.problem import Problem

#: Elements of float32 that fill L0C.
L0C_ELEMENTS = 32_768
#: Bytes in one of the two buffers of L0A or L0B.
L0_HALF = 32_768

Tile = tuple[int, int, int]


def base_tile(problem: Problem, cores: int) -> Tile:
    """(baseM, baseN, baseK): the largest tile, unless that would leave cores idle."""
    m, n = problem.m, problem.n
    rows, columns = (256, 128) if _prefers_tall(problem, cores) else (128, 256)
    tile = rows, columns, 128 // problem.element_bytes
    if m >= 256 and n >= 256 and (round_up(m, 128) // rows) * (round_up(n, 256) // columns) >= cores:
        return tile
    shrink = {"NN": _small_nn, "NT": _small_nt, "TN": _small_tn, "TT": _small_tt}[problem.layout]
    return _fit_l0c(shrink(tile, problem, cores), m, n)


def deepest_k(rows: int, columns: int, size: int) -> int:
    """The largest baseK with which L0A and L0B can be double-buffered."""
    return round_down(L0_HALF // (size * max(rows, columns)), 16)


def _prefers_tall(problem: Problem, cores: int) -> bool:
    m, n = problem.m, problem.n
    if problem.trans_a == problem.trans_b:
        return problem.trans_a
    if problem.format_b == "NZ":
        return False
    if min(m, n) >= 256 * (cores // 2):
        return ceil_div(m, 256) * n + ceil_div(n, 128) * m < ceil_div(m, 128) * n + ceil_div(n, 256) * m
    return m > n


def _small_nn(tile: Tile, problem: Problem, cores: int) -> Tile:
    m, n, size = problem.m, problem.n, problem.element_bytes
    if not aligned(problem.k, problem):
        if not aligned(n, problem):
            return _balance(problem, cores)
        return _spread(m, ceil_div(n, 256), 128, cores), 256, tile[2]
    offers = [
        (_spread(m, ceil_div(n, columns), cap, cores), columns, k_bytes // size)
        for cap, columns, k_bytes in ((128, 256, 128), (128, 128, 256), (64, 512, 64))
    ]
    best = _cheapest(offers, problem, cores)
    return best if aligned(n, problem) else _trim((best[0], best[1], tile[2]), (128, 256), problem, cores)


def _small_nt(tile: Tile, problem: Problem, cores: int) -> Tile:
    if not aligned(problem.k, problem):
        return _balance(problem, cores)
    offers = [
        _trim((rows, columns, k_bytes // problem.element_bytes), (rows, columns), problem, cores)
        for rows, columns, k_bytes in ((64, 64, 512), (128, 128, 256), (128, 256, 128))
    ]
    return _cheapest(offers, problem, cores)


def _small_tn(tile: Tile, problem: Problem, cores: int) -> Tile:
    m, n = problem.m, problem.n
    rows, columns, depth = tile
    match aligned(m, problem), aligned(n, problem):
        case False, False:
            return _balance(problem, cores)
        case False, True:
            return _spread(m, ceil_div(n, columns), 128, cores), columns, depth
        case True, False:
            return rows, _spread(n, ceil_div(m, rows), 256, cores), depth
    return tile


def _small_tt(tile: Tile, problem: Problem, cores: int) -> Tile:
    tile = tile[0], _spread(problem.n, ceil_div(problem.m, tile[0]), 256, cores), tile[2]
    if aligned(problem.m, problem):
        return tile
    return (
        _balance(problem, cores) if aligned(problem.k, problem) else _trim(tile, (128, 256), problem, cores)
    )


def _spread(extent: int, blocks_across: int, cap: int, cores: int) -> int:
    """The tile size that shares an extent among the cores that the other axis leaves over."""
    return min(cap, round_up(max(1, extent // max(1, cores // blocks_across)), 16))


def _trim(tile: Tile, caps: tuple[int, int], problem: Problem, cores: int) -> Tile:
    m, n = problem.m, problem.n
    rows, columns, depth = tile
    down, across = ceil_div(m, caps[0]), ceil_div(n, caps[1])
    if down < across:
        columns = _spread(n, down, caps[1], cores)
    else:
        rows = _spread(m, across, caps[0], cores)
    return round_up(min(m, rows), 16), round_up(min(n, columns), 16), depth


def _cheapest(offers: Iterable[Tile], problem: Problem, cores: int) -> Tile:
    def rows_loaded(tile: Tile) -> int:
        blocks = ceil_div(problem.m, tile[0]) * ceil_div(problem.n, tile[1])
        return (tile[0] + tile[1]) * ceil_div(blocks, cores)

    return min(offers, key=rows_loaded)


def _balance(problem: Problem, cores: int) -> Tile:
    m, n, size = problem.m, problem.n, problem.element_bytes
    if m >= 128:
        return 128, min(256, round_up(ceil_div(n, max(1, cores // ceil_div(m, 128))), 16)), 128 // size
    rows = round_up(m, 16)
    columns = max(round_up(max(1, n // cores), 16), 128 if m >= 64 else 1024)
    columns = min(columns, round_down(L0C_ELEMENTS // rows, 16))
    if columns > 256 and (problem.bias or ceil_div(n, columns) % cores < ceil_div(n, 256) % cores):
        columns = 256
    depth = deepest_k(rows, columns, size)
    return (rows, columns, depth) if depth else (128, 256, 128 // size)


def _fit_l0c(tile: Tile, m: int, n: int) -> Tile:
    rows, columns, depth = tile
    middling = range(129, 256)
    if m in middling and columns > 128:
        columns = 128
    elif n in middling and rows > 128:
        rows = 128
    elif rows * columns > L0C_ELEMENTS:
        rows, columns = (128 if extent in middling else extent for extent in (rows, columns))
    return min(rows, L0C_ELEMENTS // columns), columns, depth
