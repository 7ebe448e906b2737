"""The tiler's method for small problems: list offers in four families, and take the fewest cycles."""

from itertools import chain

from tiling.ops.common.gemm_tiler.record import GemmTunnerTiling, operand_passes
from tiling.ops.common.gemm_tiler.search.cycles import cycles
from tiling.ops.common.gemm_tiler.search.plan import GemmPlan, UnitProblem, plan_of
from tiling.ops.common.gemm_tiler.search.resident import a_resident, b_resident, both_resident
from tiling.ops.common.gemm_tiler.search.streamed import both_streamed
from tiling.problem import Problem


def searched_tiling(problem: Problem, cores: int, *, batched: bool = False) -> GemmTunnerTiling | None:
    """Return the tiling that the vendor's search rates fastest, or None if none fits."""
    p = UnitProblem.of(problem, cores, batched)
    best: GemmPlan | None = None
    fewest = 0
    for offer in chain(both_resident(p), a_resident(p), b_resident(p), both_streamed(p)):
        if (plan := plan_of(offer, p)) is None:
            continue
        cost = cycles(plan, p)
        if best is None or cost < fewest or (cost == fewest and _wins_tie(plan, best, p)):
            best, fewest = plan, cost
    return best.record() if best else None


def _wins_tie(plan: GemmPlan, best: GemmPlan, p: UnitProblem) -> bool:
    """Whether `plan` beats `best` at equal cycles. If nothing tells them apart, `best` stays.

    A grid wins outright if most of its cores lie along an operand's unaligned rows.
    """
    m_cores, n_cores = plan.rows.cores, plan.columns.cores
    if p.trans_a and p.m_ragged and m_cores > n_cores > 1:
        return True
    if not p.trans_b and p.n_ragged and n_cores > m_cores > 1:
        return True
    return _tie_breaks(plan, p) < _tie_breaks(best, p)


def _tie_breaks(plan: GemmPlan, p: UnitProblem) -> tuple[int, ...]:
    o, rows, columns = plan.offer, plan.rows, plan.columns
    passes_a, passes_b = operand_passes(
        a_held=plan.a_resident, b_held=plan.b_resident,
        a_spans_k=o.depth_a >= p.k, b_spans_k=o.depth_b >= p.k,
        tile_rows=rows.units // o.tile_m, tile_columns=columns.units // o.tile_n,
    )  # fmt: skip
    loaded = rows.units * passes_a + columns.units * passes_b
    l0c_used = o.tile_m * o.tile_n * plan.buffers_c
    shared = columns.cores * rows.units + rows.cores * columns.units if p.bias or p.fp32 else 0
    return o.tile_m * o.tile_n * o.tile_k, plan.items.units, loaded, -l0c_used, shared
