"""MatMulV3 as a tunable op type."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tiling.banks.keys import GemmCodec
from tiling.ops.common.aclnn import MATMUL_CALL, plain_claim
from tiling.ops.common.costs import LIBRARY_COSTS, RAGGED_STEP, REDUCTION_STEP
from tiling.ops.matmul_v3 import completion, domain, rules
from tiling.ops.matmul_v3.default import default_tiling
from tiling.ops.matmul_v3.on_request import family_on_request
from tiling.ops.matmul_v3.prepass import prepass
from tiling.ops.matmul_v3.tiling import OP, Tiling
from tiling.ops.matmul_v3.variants import (
    RESHAPED_OUTPUTS,
    WHOLE_K,
    Variant,
    decode,
    variant_of,
)
from tiling.problem import Problem, Target
from tiling.registry import register_op
from tiling.registry.calls import Claim
from tiling.registry.delivery import Delivery
from tiling.registry.op_type import Default, OpType, Violation
from tiling.registry.space import Family

if TYPE_CHECKING:
    from simulator import Launch


@register_op
class MatMulV3(OpType[Tiling]):
    name = OP
    further_members = frozenset({"out_dtype", "bias_dtype"})
    constants = (*LIBRARY_COSTS, RAGGED_STEP, REDUCTION_STEP)
    profiled_as = (OP,)
    delivery = Delivery("bank", established=True, codec=GemmCodec(), logs_hit="Get tiling from repo success")
    device_call = MATMUL_CALL

    def refusal(self, problem: Problem, target: Target) -> str | None:
        if problem.dtype == "int8":
            return "MatMulV3 takes fp16, bf16 and fp32, not int8"
        if problem.out_dtype or problem.bias_dtype:
            what = (
                f"an output of {problem.out_dtype}"
                if problem.out_dtype
                else f"a bias of {problem.bias_dtype}"
            )
            return f"MatMulV3 with {problem.dtype} inputs and {what} is not modelled"
        if problem.format_b == "NZ" and 1 in (problem.n, problem.k):
            return (
                f"CANN refuses NZ weights with {'N' if problem.n == 1 else 'K'} = 1: keep this weight as ND"
            )
        return None

    def default(self, problem: Problem, target: Target) -> Default[Tiling]:
        return default_tiling(problem, target)

    def check(self, tiling: Tiling, problem: Problem, target: Target) -> list[Violation]:
        return rules.check(tiling, problem, target)

    def complete(self, given: Mapping[str, Any], problem: Problem, target: Target) -> Tiling:
        return completion.complete(given, problem, target)

    def launch(
        self, tiling: Tiling, problem: Problem, target: Target, *, as_default: bool = False
    ) -> "Launch":
        from tiling.ops.matmul_v3 import kernels

        variant = variant_of(tiling)
        # With the pre-pass that the default cancels, these variants would have no kernel at all.
        if variant in RESHAPED_OUTPUTS and tiling == default_tiling(problem, target).tiling:
            as_default = True
        converted = prepass(problem, target.chip, variant if as_default else None)
        return kernels.launch(tiling, problem, target.cann, prepass=converted)

    def caveats(self, tiling: Tiling, problem: Problem, target: Target) -> list[str]:
        return domain.caveats(tiling, problem, target)

    def beyond_domain(self, tiling: Tiling, problem: Problem, target: Target) -> str | None:
        return domain.beyond(tiling, problem, target)

    def space(self, problem: Problem, target: Target) -> list[Family[Tiling]]:
        from tiling.ops.matmul_v3.space import families

        return [*families(problem, target), family_on_request(problem, target)]

    def splits_k(self, tiling: Tiling) -> bool:
        variant = variant_of(tiling)
        return variant not in WHOLE_K or variant is Variant.K_SHIFT

    def variant(self, tiling: Tiling) -> str:
        variant = decode(tiling.tilingEnable)
        return f"unknown ({tiling.tilingEnable})" if variant is None else variant.label

    def claim(self, problem: Problem, target: Target) -> Claim:
        return plain_claim(OP, problem, target)

    def check_record(self, tiling: Tiling, problem: Problem, target: Target) -> list[Violation]:
        return rules.check_record(tiling, problem, target)

    def batch_hazard(self, tiling: Tiling) -> str | None:
        return rules.batch_hazard(tiling)

    def without_hazard(self, tiling: Tiling) -> Tiling:
        return rules.without_hazard(tiling)

    def slow_tilings(self, tiling: Tiling, problem: Problem, target: Target) -> list[Tiling]:
        smallest = {"tilingEnable": 0, "usedCoreNum": 1, "baseM": 16, "baseN": 16, "baseK": 16}
        return [
            *(replace(tiling, usedCoreNum=max(1, tiling.usedCoreNum // share)) for share in (4, 32)),
            self.complete(smallest | {"stepKa": 1, "stepKb": 1}, problem, target),
        ]
