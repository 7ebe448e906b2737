"""Which op aclnn runs for a plain matmul: its open rules, then a pattern that stands in for its closed test.

The pattern was fitted to calls in device profiles, and to shapes on which a MatMulV3 record took effect.
"""

from dataclasses import dataclass, replace
from pathlib import Path

from tiling.problem import Problem, Target
from tiling.registry.calls import Basis, Claim

#: What a kit runs for any of the ops that aclnn chooses among.
MATMUL_CALL = Path(__file__).with_name("device_call.py")

_V2, _V3 = "MatMulV2", "MatMulV3"
#: The longest row that the copy into L1 can convert to NZ.
_MAX_ROW = 65_535
#: From these lengths of K on, aclnn keeps operands as ND so that MatMulV3 can split K.
_LONG_K, _VERY_LONG_K = 15_000, 27_392

#: A big problem has M and N above this, and K at least this.
_BIG_SIDE = 1024
_BIG_BYTES = 24 << 20
#: Only MatMulV3 cuts a problem into tiles that fit L2.
_L2_BUDGET = 192 << 20
#: The data place the bound on M and N between 1,024 and 1,152, so each fitted bound is doubted so much.
_DOUBT = 1152 / 1024


@dataclass(frozen=True)
class _Choice:
    op: str | None
    basis: Basis
    reason: str
    near_bound: bool = False
    as_given: bool = True


def plain_claim(op: str, problem: Problem, target: Target) -> Claim:
    """The claim of MatMulV2 or of MatMulV3."""
    choice = _choose(problem, target)
    return Claim(choice.op == op, choice.basis, choice.reason, choice.near_bound, choice.as_given)


def _choose(problem: Problem, target: Target) -> _Choice:
    if problem.groups or problem.batch > 1 or problem.dtype == "int8":
        kind = "grouped" if problem.groups else "batched" if problem.batch > 1 else "quantised"
        return _Choice(None, "rule", f"a {kind} call runs an op of its own")
    if problem.format_b == "NZ":
        return _by_rule(problem, target) or _by_pattern(problem, target)
    if problem.k == 1 and not problem.bias and problem.dtype != "bf16":
        return _Choice(None, "rule", "with K = 1, aclnn runs an element-wise multiply instead")
    if not _stays_nd(problem, target.chip.cube_cores):
        op = _V3 if problem.n % 256 == 0 and target.cann > "8.5" else _V2
        reason = f"aclnn converts both operands to NZ and runs {op} on those"
        return _Choice(op, "rule", reason, as_given=False)
    if problem.n == 1 and not problem.trans_b:
        layout, reason = {"trans_b": True}, "with N = 1, aclnn treats B as transposed"
    elif problem.m == 1 and problem.trans_a:
        layout, reason = {"trans_a": False}, "with M = 1, aclnn treats A as not transposed"
    else:
        return _by_rule(problem, target) or _by_pattern(problem, target)
    op_then = _choose(problem.changed(**layout), target).op
    return _Choice(op_then, "rule", f"{reason}: tune that layout instead", as_given=False)


def _stays_nd(problem: Problem, cores: int) -> bool:
    m, n, k = problem.m, problem.n, problem.k
    if problem.output_type == "fp32" or k == 1 or max(m, n) * k <= _MAX_ROW:
        return True
    rows = m if problem.trans_a else k, k if problem.trans_b else n
    if all(128 <= row <= _MAX_ROW or (row < 128 and row % 16 == 0) for row in rows):
        return True
    if _has_long_k_and_few_tiles(problem, cores):
        return True
    return k >= max(_VERY_LONG_K, 2 * m, 2 * n) and (k % 128 == 0 or 2 * (m + n) * k < 2**31)


def _has_long_k_and_few_tiles(problem: Problem, cores: int) -> bool:
    tiles = (problem.m // 128) * (problem.n // 128)
    return problem.k >= _LONG_K and problem.layout != "NT" and 2 * tiles < cores


def _by_rule(problem: Problem, target: Target) -> _Choice | None:
    m, n, k = problem.m, problem.n, problem.k
    if problem.dtype != "fp32" and problem.output_type == "fp32" and target.cann > "8.5":
        return _Choice(_V3, "rule", "aclnn gives 16-bit inputs with an fp32 output to MatMulV3")
    if target.cann < "9.2":
        return None
    if problem.dtype == "fp32":
        nz = problem.format_b == "NZ"
        return _Choice(_V3, "rule", "from CANN 9.2, aclnn gives fp32 NZ weights to MatMulV3") if nz else None
    few_rows = problem.format_b == "ND" and not problem.trans_a and m <= 256
    if few_rows and 9216 <= k <= 20_480 and 9216 < n <= 32_768 and n % 128 == k % 128 == 0:
        return _Choice(_V3, "rule", "from CANN 9.2, aclnn gives few rows on a weight this large to MatMulV3")
    return None


def _by_pattern(problem: Problem, target: Target) -> _Choice:
    cores = target.chip.cube_cores
    if kind := _kind_for_v3(problem, cores):
        choice = _Choice(_V3, "pattern", f"on devices, {kind} ran as MatMulV3")
    else:
        choice = _Choice(_V2, "pattern", "on devices, calls of about this size ran as MatMulV2")
    if all(bool(_kind_for_v3(problem, cores, ease)) == bool(kind) for ease in (_DOUBT, 1 / _DOUBT)):
        return choice
    other = _V2 if kind else _V3
    return replace(choice, reason=f"{choice.reason}, but this one is close to {other}'s", near_bound=True)


def _kind_for_v3(problem: Problem, cores: int, ease: float = 1) -> str | None:
    """The line of the pattern that holds. An `ease` above 1 moves the fitted bounds in MatMulV3's favour."""
    m, n, k, nd = problem.m, problem.n, problem.k, problem.format_b == "ND"
    if nd and k >= max(_VERY_LONG_K, 2 * m, 2 * n):
        return "calls with so long a K"
    if nd and _has_long_k_and_few_tiles(problem, cores):
        return "calls with a long K and a small output"
    if min(m, n) * ease <= _BIG_SIDE or k * ease < _BIG_SIDE:
        return None
    size = (problem.input_bytes + problem.output_bytes) * ease
    if size > _L2_BUDGET:
        return "calls too large for L2"
    return "calls this large" if nd and k < _LONG_K * ease and size >= _BIG_BYTES else None
