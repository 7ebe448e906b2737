"""The tiler's choice between its two methods, and what stands in where neither is known to apply."""

from dataclasses import replace
from functools import lru_cache
from math import gcd

from simulator.chips import Chip
from tiling.arithmetic import ceil_div
from tiling.ops.common.gemm_tiler.basic_blocks import basic_block_tiling
from tiling.ops.common.gemm_tiler.record import (
    K_UNIT_BYTES,
    UNIT,
    GemmTunnerTiling,
    core_share,
    gemm_record,
    k_unit,
)
from tiling.ops.common.gemm_tiler.search import searched_tiling
from tiling.problem import Problem
from tiling.registry.op_type import Default

#: Basic blocks need every extent to be longer than this.
_LONGEST_SEARCHED = 256


def uses_basic_blocks(problem: Problem, chip: Chip) -> bool:
    """Whether the vendor tiles this problem by basic blocks, and not by its search.

    It does for int8, and for large problems with aligned rows whose operands do not fit the cores' L1.
    """
    if problem.dtype == "int8":
        return True
    m, n, k, size = problem.m, problem.n, problem.k, problem.element_bytes
    inner_extents = (m if problem.trans_a else k), (k if problem.trans_b else n)
    return (
        min(m, n, k) > _LONGEST_SEARCHED
        and 2 * size * k * (m + n) // chip.cube_cores > chip.l1_bytes
        and all(size * extent % K_UNIT_BYTES == 0 for extent in inner_extents)
    )


@lru_cache(maxsize=4096)
def gemm_default(problem: Problem, chip: Chip, *, batched: bool = False) -> Default[GemmTunnerTiling]:
    """The tiling of a call that has no bank record. `batched` marks a batched matmul whose batch is 1."""
    basic_blocks = uses_basic_blocks(problem, chip)
    if basic_blocks:
        tiling = _basic_blocks_over_batch(problem, chip)
    else:
        tiling = searched_tiling(problem, chip.cube_cores, batched=batched or problem.batch > 1)
    if tiling is None:
        why = "CANN's tiler turns to an older, unpublished method here, for which a plain tiling stands in"
        return Default(_plain_tiling(problem, chip), why)
    return Default(tiling, _why_approximate(problem, basic_blocks))


def _why_approximate(problem: Problem, basic_blocks: bool) -> str | None:
    """The cases for which the tiler's rules are not known, so that those of the nearest case stand in."""
    quantised, batched = problem.dtype == "int8", problem.batch > 1
    if batched and basic_blocks:
        return "how CANN shares the cores among a batch of large or quantised products is not known"
    if batched and (problem.trans_a or problem.dtype == "fp32"):
        return "CANN's rules for a batch are known only for 16-bit data with A not transposed"
    if quantised and problem.layout != "NN":
        return "CANN's rules for a transposed int8 operand are not known, so those for 16-bit data stand in"
    if not quantised and problem.output_type != problem.dtype:
        return "CANN may split K when the output's type is not the input's, by rules that are not known"
    return None


def _basic_blocks_over_batch(problem: Problem, chip: Chip) -> GemmTunnerTiling | None:
    """Cores go to the batch as far as they divide it evenly, and each item is tiled for the rest."""
    batch_cores = gcd(problem.batch, chip.cube_cores)
    tiling = basic_block_tiling(problem, replace(chip, cube_cores=chip.cube_cores // batch_cores))
    return replace(tiling, batch_dim=batch_cores) if tiling else None


def _plain_tiling(problem: Problem, chip: Chip) -> GemmTunnerTiling:
    """Tiles of up to 128 x 128, with both operands streamed. It fits any problem."""
    m, n, k = ceil_div(problem.m, UNIT), ceil_div(problem.n, UNIT), ceil_div(problem.k, k_unit(problem))
    tile_m, tile_n, depth = min(m, 8), min(n, 8), min(k, 8)
    items = core_share(problem.batch, chip.cube_cores, 1)
    rows = core_share(m, chip.cube_cores // items.cores, tile_m)
    columns = core_share(n, chip.cube_cores // (items.cores * rows.cores), tile_n)
    return gemm_record(
        batch_dim=items.cores, m_dim=rows.cores, n_dim=columns.cores,
        m_l0=tile_m, n_l0=tile_n, k_l0=depth, k_al1=depth, k_bl1=depth, db_al1=2, db_bl1=2, db_l0c=2,
    )  # fmt: skip
