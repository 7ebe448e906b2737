"""How the default groups blocks so that the operands of one group stay in L2."""

from functools import lru_cache

from simulator.chips import Chip
from tiling.arithmetic import ceil_div, round_up
from tiling.problem import Problem


@lru_cache(maxsize=4096)
def l2_blocks(base_m: int, base_n: int, problem: Problem, chip: Chip) -> tuple[int, int, bool]:
    """Blocks per L2 tile along M and N, and whether they are the fallback of a failed search."""
    m, n, cores = problem.m, problem.n, chip.cube_cores
    budget = chip.l2_bytes * 100 // 192
    if _footprint(m, n, problem) <= budget:
        return ceil_div(m, base_m), ceil_div(n, base_n), False
    # At most this many cores may read the same panel at once; fewer if it is cut along its rows.
    loose, tight = (5, 4) if cores == 20 else (6, 3)
    if base_n >= base_m:
        along_m = _cuts(m, base_m, cores, tight if problem.trans_a else loose)
        pairs = [(x, y) for y in _cuts(n, base_n, cores, loose) for x in along_m]
    else:
        along_n = _cuts(n, base_n, cores, loose if problem.trans_b else tight)
        pairs = [(x, y) for x in _cuts(m, base_m, cores, loose) for y in along_n]
    kept, most_m, most_n = None, cores, cores
    for (rows, sharing_m), (columns, sharing_n) in pairs:
        if sharing_m <= most_m and sharing_n <= most_n and _footprint(rows, columns, problem) <= budget:
            kept, most_m, most_n = (rows // base_m, columns // base_n, False), sharing_m, sharing_n
    return kept or (min(4, ceil_div(m, base_m)), min(max(1, cores // 4), ceil_div(n, base_n)), True)


def _footprint(rows: int, columns: int, problem: Problem) -> int:
    return problem.element_bytes * ((rows + columns) * problem.k + rows * columns)


def _cuts(extent: int, base: int, cores: int, most_sharing: int) -> list[tuple[int, int]]:
    """List the L2 tile sizes for one axis, largest first.

    Each comes with the number of cores that share a block in the last tile.
    """
    cuts = {}
    for blocks in range(cores, max(1, cores // most_sharing) - 1, -1):
        size = round_up(ceil_div(extent, max(1, extent // (base * blocks))), base)
        sharing = ceil_div(cores, ceil_div((extent - 1) % size + 1, base))
        if sharing <= most_sharing:
            cuts[size] = sharing
    return list(cuts.items())
