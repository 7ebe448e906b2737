"""The tiling that MatMulV3 picks when no bank has a record.

The thresholds in this package are the vendor's: they describe its behaviour, and are not ours to tune.
"""

from dataclasses import replace
from functools import lru_cache

from simulator.chips import Chip
from tiling.ops.matmul_v3.default import base, decode, full_load, split_k, strip
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.ops.matmul_v3.variants import DETERMINISTIC_SPLITS, RESHAPED_OUTPUTS, SINGLE_CORE_SPLITS, Variant
from tiling.problem import Problem, Target
from tiling.registry.op_type import Default

_NEAREST_IN_8_1 = {
    Variant.SPLIT_K_N_OUTERMOST: Variant.SINGLE_CORE_SPLIT_K,
    Variant.SPLIT_K_PIPELINED: Variant.SINGLE_CORE_SPLIT_K,
    Variant.DETERMINISTIC_SPLIT_K_NZ: Variant.DETERMINISTIC_SPLIT_K,
}


@lru_cache(maxsize=1024)
def default_tiling(problem: Problem, target: Target) -> Default[Tiling]:
    tiling = _choose(problem, target)
    if target.cann == "8.1":
        variant = _NEAREST_IN_8_1.get(Variant(tiling.tilingEnable), tiling.tilingEnable)
        why = "the default of CANN 8.1 is not published, so the rules of 8.5 stand in for it"
        return Default(replace(tiling, tilingEnable=int(variant)), why)
    if decode.applies(problem, target.chip) and tiling.tilingEnable != Variant.A_STRIP_RESIDENT:
        why = "at decode sizes CANN uses a closed tiler, for which its version of 2025 stands in"
        return Default(tiling, why)
    if tiling.tilingEnable == Variant.BASE and full_load.tries_b_resident(tiling, problem, target.chip):
        why = "CANN tries to hold B in L1, gives up, and may keep that attempt's steps, which overflow L1"
        return Default(tiling, why)
    return Default(tiling)


def variant_default(variant: Variant, problem: Problem, chip: Chip, order: int | None = None) -> Tiling:
    """What the default would be if it had to use this variant. `order` picks the pattern of variant 3."""
    start = base.first_tiling(problem, chip)
    plain = base.finish(base.with_l2_tiles(start, problem, chip)[0], problem, chip)
    # Only the base kernel can use the panels of the decode tiler.
    start = base.cap_for_bias(replace(start, usedCoreNum=chip.cube_cores, stepM=1, stepN=1), problem)
    if variant in SINGLE_CORE_SPLITS:
        tiling = split_k.single_core(replace(plain, usedCoreNum=chip.cube_cores), problem, chip)[0]
    elif variant in DETERMINISTIC_SPLITS:
        pattern = None if order is None else split_k.MK33 if order else split_k.NK33
        tiling = split_k.deterministic(plain, problem, chip, pattern)
    elif variant in RESHAPED_OUTPUTS:
        tiling = full_load.reshaped_output(replace(start, dbL0C=1), problem, chip)
    elif variant is Variant.A_FULL_LOAD:
        tiling = full_load.a_resident(start, problem)
    elif variant is Variant.A_STRIP_RESIDENT:
        tiling = base.cap_for_bias(strip.a_strip_resident(start, problem, chip), problem)
    elif variant is Variant.B_FULL_LOAD:
        tiling = full_load.b_resident(start, problem)
    else:
        tiling = plain
    return replace(tiling, tilingEnable=int(variant))


def _choose(problem: Problem, target: Target) -> Tiling:
    """The first variant that accepts the problem wins. Fields that it does not set keep earlier values."""
    chip = target.chip
    start = base.first_tiling(problem, chip)
    if full_load.wants_reshaped_output(problem, chip):
        return full_load.reshaped_output(start, problem, chip)
    if full_load.wants_a_resident(problem, chip):
        return full_load.a_resident(start, problem)
    if target.cann >= Variant.A_STRIP_RESIDENT.first_release and strip.wanted(problem):
        return base.cap_for_bias(strip.a_strip_resident(start, problem, chip), problem)
    if full_load.tries_b_resident(start, problem, chip) and full_load.b_fits(start, problem):
        return base.cap_for_bias(full_load.b_resident(start, problem), problem)
    if full_load.wants_b_halves_resident(problem):
        return full_load.b_halves_resident(start, problem)
    start, l2_search_failed = base.with_l2_tiles(start, problem, chip)
    if split_k.tries_single_core(problem, chip, l2_search_failed):
        tiling, worthwhile = split_k.single_core(start, problem, chip)
        if worthwhile:
            return tiling
    if split_k.wants_deterministic(problem, chip):
        return split_k.deterministic(start, problem, chip)
    return base.finish(start, problem, chip)
