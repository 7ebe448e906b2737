"""The default at decode sizes, where MatMulV3 borrows the search of the Gemm tiler."""

from dataclasses import replace

from simulator.chips import Chip
from tiling.ops.common.gemm_tiler import UNIT, searched_tiling
from tiling.ops.matmul_v3.operands import is_16_bit_nd
from tiling.ops.matmul_v3.prepass import prepass
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.problem import Problem


def applies(problem: Problem, chip: Chip) -> bool:
    small = problem.m <= 128 and problem.layout == "NT" and is_16_bit_nd(problem)
    return small and not problem.bias and not any(prepass(problem, chip))


def retile(start: Tiling, problem: Problem, cores: int) -> Tiling:
    """Take the cores, the base tile and the panels from the search. If it finds nothing, `start` stays."""
    found = searched_tiling(problem, cores)
    if found is None:
        return start
    step_a, step_b = found.k_al1 // found.k_l0, found.k_bl1 // found.k_l0
    return replace(
        start,
        usedCoreNum=min(cores, found.m_dim * found.n_dim),
        baseM=UNIT * found.m_l0, baseN=UNIT * found.n_l0, baseK=UNIT * found.k_l0,
        stepM=found.m_al1, stepN=found.n_bl1, stepKa=step_a, stepKb=step_b,
        depthA1=found.m_al1 * step_a * found.db_al1, depthB1=found.n_bl1 * step_b * found.db_bl1,
        dbL0C=found.db_l0c, l2MTileBlock=1, l2NTileBlock=1,
    )  # fmt: skip
