"""Whether a call through aclnn runs MatMulV3. These are the open rules; a closed one decides the rest."""

from tiling.ops.matmul_v3.operands import MAX_ROW, extents_a, extents_b, is_16_bit_nd
from tiling.problem import Problem, Target


def bypass(problem: Problem, target: Target) -> str | None:
    """Why a record for this problem would not be looked up, or None."""
    if problem.format_b == "NZ":
        return None
    if problem.k == 1 and not problem.bias and problem.dtype != "bf16":
        return "with K = 1, aclnn runs an element-wise multiply instead"
    if not _stays_nd(problem, target.chip.cube_cores):
        runs = "MatMulV3" if problem.n % 256 == 0 and target.cann > "8.5" else "MatMulV2"
        return f"aclnn converts both operands to NZ and runs {runs} on those"
    if problem.n == 1 and not problem.trans_b:
        return "with N = 1, aclnn treats B as transposed: tune that layout instead"
    if problem.m == 1 and problem.trans_a:
        return "with M = 1, aclnn treats A as not transposed: tune that layout instead"
    return None


def always_reached(problem: Problem, target: Target) -> bool:
    if target.cann < "9.2":
        return False
    if problem.dtype == "fp32":
        return problem.format_b == "NZ"
    n, k = problem.n, problem.k
    few_rows = is_16_bit_nd(problem) and not problem.trans_a and problem.m <= 256
    return few_rows and 9216 <= k <= 20_480 and 9216 < n <= 32_768 and n % 128 == k % 128 == 0


def _stays_nd(problem: Problem, cores: int) -> bool:
    m, n, k = problem.m, problem.n, problem.k
    if problem.dtype == "fp32" or k == 1 or max(m, n) * k <= MAX_ROW:
        return True
    rows = extents_a(problem).inner, extents_b(problem).inner
    if all(128 <= row <= MAX_ROW or (row < 128 and row % 16 == 0) for row in rows):
        return True
    if k >= 15_000 and problem.layout != "NT" and 2 * (m // 128) * (n // 128) < cores:
        return True
    return k >= max(27_392, 2 * m, 2 * n) and (k % 128 == 0 or 2 * (m + n) * k < 2**31)
