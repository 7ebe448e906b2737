"""MatMulV3's kernels, in the kernel language. Names with capitals are the tiling's fields."""

from simulator.ir.program import Launch, Program
from tiling.arithmetic import ceil_div
from tiling.ops.common.library import Stay
from tiling.ops.matmul_v3.kernels.base import base
from tiling.ops.matmul_v3.kernels.full_load import (
    a_full_load,
    a_strip_resident,
    b_full_load,
    b_full_load_reshaped,
)
from tiling.ops.matmul_v3.kernels.multi_core_split import atomic_split, deterministic_split
from tiling.ops.matmul_v3.kernels.operands import V3Form
from tiling.ops.matmul_v3.kernels.single_core_split import Nest, single_core_split
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.ops.matmul_v3.variants import Variant, variant_of
from tiling.problem import CannRelease, Problem


def launch(tiling: Tiling, problem: Problem, cann: CannRelease, prepass: tuple[bool, bool]) -> Launch:
    """`prepass` says whether vector cores first rewrite A, and B, as NZ."""
    m, n, k = problem.m, problem.n, problem.k
    form = V3Form(
        problem.dtype, problem.trans_a, problem.trans_b, problem.format_b == "NZ", problem.bias, *prepass
    )
    steps = ceil_div(m, tiling.baseM) * ceil_div(n, tiling.baseN) * ceil_div(k, tiling.baseK)
    return Launch(
        _program(tiling, problem, cann, form),
        tiling.usedCoreNum,
        {"m": m, "n": n, "k": k, **vars(tiling)},
        least_mmads=steps,
    )


def _program(tiling: Tiling, problem: Problem, cann: CannRelease, form: V3Form) -> Program:
    order = tiling.iterateOrder
    panel_spans_k = tiling.stepKa * tiling.baseK >= problem.k
    match variant := variant_of(tiling):
        case Variant.BASE | Variant.K_SHIFT:
            return base(form, variant is Variant.K_SHIFT)
        case Variant.SINGLE_CORE_SPLIT_K | Variant.SPLIT_K_N_OUTERMOST | Variant.SPLIT_K_PIPELINED:
            by_strip = (
                form.dtype != "fp32" and problem.n % 128 == 0 and not (form.prepass_a or form.prepass_b)
            )
            return single_core_split(form, _nest(tiling, variant, cann), order, by_strip)
        case Variant.DETERMINISTIC_SPLIT_K:
            return deterministic_split(form, order, False, order == 1 and tiling.singleCoreN == problem.n)
        case Variant.DETERMINISTIC_SPLIT_K_NZ:
            return deterministic_split(form, order, True, False)
        case Variant.ATOMIC_SPLIT_K:
            return atomic_split(form)
        case Variant.A_FULL_LOAD:
            return a_full_load(form)
        case Variant.A_STRIP_RESIDENT:
            return a_strip_resident(form, order, panel_spans_k)
        case Variant.B_FULL_LOAD:
            return b_full_load(form, order, Stay.PANEL if panel_spans_k else Stay.TILE, cann != "8.1")
        case Variant.B_FULL_LOAD_PADDED_OUTPUT | Variant.B_FULL_LOAD_NZ_OUTPUT:
            return b_full_load_reshaped(form, variant is Variant.B_FULL_LOAD_NZ_OUTPUT)


def _nest(tiling: Tiling, variant: Variant, cann: CannRelease) -> Nest:
    if variant is Variant.SPLIT_K_PIPELINED:
        return Nest.PIPELINED
    if variant is Variant.SPLIT_K_N_OUTERMOST:
        return Nest.COLUMNS_SLICES
    if tiling.l2IterateOrder == 0:
        return Nest.ROWS_SLICES
    return Nest.ROWS_SLICES_COLUMNS if cann == "8.1" else Nest.SLICES_COLUMNS
