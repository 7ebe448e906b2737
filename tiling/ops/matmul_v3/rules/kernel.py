"""Whether CANN has compiled a kernel for this variant, type, format and pre-pass."""

from functools import lru_cache

from tiling.ops.matmul_v3.operands import extents_a, extents_b, is_16_bit_nd
from tiling.ops.matmul_v3.prepass import prepass
from tiling.ops.matmul_v3.variants import DEFAULT_ONLY, Variant
from tiling.problem import Problem, Target
from tiling.registry.op_type import Violation

#: A default may break these two: the runtime can pick any kernel, and can cancel a pre-pass.
RULES = ("default-only", "prepass")

_FLOAT32_ONLY = {Variant.ATOMIC_SPLIT_K, Variant.A_FULL_LOAD, Variant.B_FULL_LOAD_NZ_OUTPUT}
_NO_PREPASS = _FLOAT32_ONLY | {Variant.K_SHIFT, Variant.A_STRIP_RESIDENT, Variant.SPLIT_K_N_OUTERMOST}
_NO_PREPASS_OF_B = _NO_PREPASS | {Variant.B_FULL_LOAD, Variant.B_FULL_LOAD_PADDED_OUTPUT}
_NO_FLOAT32_BIAS = {Variant.A_STRIP_RESIDENT, Variant.B_FULL_LOAD}


@lru_cache(maxsize=1024)
def exists(variant: Variant, problem: Problem, target: Target) -> tuple[Violation, ...]:
    found = []

    def broken(rule: str, text: str, hard: bool = True) -> None:
        found.append(Violation(rule, f"variant {variant.value} ({variant.label}) {text}", hard))

    if variant in DEFAULT_ONLY:
        broken("default-only", "can only be chosen by CANN's default: a bank cannot carry it")
    if target.cann < variant.first_release:
        broken("release", f"needs CANN {variant.first_release} or later, not {target.cann}")
    if variant in _FLOAT32_ONLY and problem.dtype != "fp32":
        broken("dtype", f"needs fp32, not {problem.dtype}")
    if variant is Variant.SPLIT_K_PIPELINED and problem.element_bytes != 2:
        broken("dtype", f"needs fp16 or bf16, not {problem.dtype}")
    if variant is Variant.A_STRIP_RESIDENT and (problem.trans_a or not is_16_bit_nd(problem)):
        broken("dtype", f"needs fp16 or bf16, ND weights and A not transposed, not {problem}")
    if variant is Variant.ATOMIC_SPLIT_K and (problem.layout != "NT" or problem.bias):
        broken("layout", f"needs the layout NT and no bias, not {problem}")
    if variant in _NO_FLOAT32_BIAS and problem.bias and problem.element_bytes == 2:
        broken("bias-type", "has no kernel for 16-bit inputs with a float32 bias", hard=False)
    for_a, for_b = prepass(problem, target.chip)
    if (for_a and variant in _NO_PREPASS) or (for_b and variant in _NO_PREPASS_OF_B):
        # Such records of variant 20 did run on a device under 8.1.
        ran = variant is Variant.B_FULL_LOAD and target.cann == "8.1"
        operand = "B" if for_b else "A"
        broken("prepass", f"has no kernel with the ND-to-NZ pre-pass that {operand} needs here", not ran)
    elif problem.dtype == "fp32" and _hf32_needs_prepass(variant, problem):
        broken("hf32", "has no kernel with the ND-to-NZ pre-pass that HF32 mode would need here", hard=False)
    return tuple(found)


def _hf32_needs_prepass(variant: Variant, problem: Problem) -> bool:
    """Whether HF32 mode needs a pre-pass that this variant lacks. One record serves both modes."""
    rows = [4 * extents_a(problem).inner] if variant in _NO_PREPASS else []
    if variant in _NO_PREPASS_OF_B and problem.format_b == "ND":
        rows.append(4 * extents_b(problem).inner)
    return any(row >= 512 and row % 256 for row in rows)
