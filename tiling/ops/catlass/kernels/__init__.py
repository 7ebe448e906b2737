"""CATLASS's matmul kernels, in the kernel language. Names with capitals are the tiling's fields."""

from simulator.ir.program import Launch
from tiling.arithmetic import ceil_div
from tiling.ops.catlass.kernels.matmul import basic_matmul, quant_matmul, split_k_matmul
from tiling.ops.catlass.kernels.operands import Form
from tiling.ops.catlass.tiling import Tiling
from tiling.problem import Problem


def launch(tiling: Tiling, problem: Problem) -> Launch:
    m, n, k = problem.m, problem.n, problem.k
    form = Form(
        problem.dtype, problem.trans_a, problem.trans_b, problem.format_b == "NZ",
        tiling.padA, tiling.padB, tiling.policy, tiling.unitFlag,
    )  # fmt: skip
    kernel = (
        quant_matmul if problem.dtype == "int8" else split_k_matmul if tiling.splitK > 1 else basic_matmul
    )
    steps = ceil_div(m, tiling.l1M) * ceil_div(n, tiling.l1N) * ceil_div(k, tiling.l0K)
    return Launch(
        kernel(form),
        tiling.blockCount,
        {"m": m, "n": n, "k": k, **{name: value for name, value in vars(tiling).items() if name != "policy"}},
        least_mmads=steps,
    )
