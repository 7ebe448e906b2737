"""The op types that no record can help. MatMulV2's kernel and tiler stand in for their own."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from simulator import Constant
from tiling.ops.common.aclnn import MATMUL_CALL
from tiling.ops.common.gemm_tiler import gemm_default
from tiling.ops.matmul_v2.calls import batched_claim, float_refusal, read_floats, read_permuted
from tiling.ops.matmul_v2.costs import PRECOMPILED_COSTS, STATIC_LAUNCH
from tiling.ops.matmul_v2.partition import Partition
from tiling.problem import Problem, Target
from tiling.registry import register_op, register_tiling
from tiling.registry.calls import Claim, ProfiledCall
from tiling.registry.delivery import Delivery
from tiling.registry.op_type import Default, OpType, Violation

if TYPE_CHECKING:
    from simulator import Launch


@register_tiling("MatMul")
@register_tiling("BatchMatMulV3")
@register_tiling("TransposeBatchMatMul")
@dataclass(frozen=True)
class FixedTiling:
    """CANN chooses this op's tiling by itself, and a user can set no part of it."""


class _Estimated(OpType[FixedTiling]):
    delivery = Delivery("none")
    constants: ClassVar[tuple[Constant, ...]] = PRECOMPILED_COSTS
    batched: ClassVar[bool] = True
    further_members = frozenset({"batch", "out_dtype", "bias_dtype"})
    why_no_record: ClassVar[str]

    def refusal(self, problem: Problem, target: Target) -> str | None:
        return float_refusal(self.name, problem)

    def default(self, problem: Problem, target: Target) -> Default[FixedTiling]:
        return Default(FixedTiling())

    def check(self, tiling: FixedTiling, problem: Problem, target: Target) -> list[Violation]:
        return []

    def complete(self, given: Mapping[str, Any], problem: Problem, target: Target) -> FixedTiling:
        return FixedTiling()

    def launch(
        self, tiling: FixedTiling, problem: Problem, target: Target, *, as_default: bool = False
    ) -> "Launch":
        from tiling.ops.matmul_v2 import kernel

        costs = kernel.DYNAMIC if self.batched else kernel.STATIC
        return kernel.launch(self._stand_in(problem, target), costs)

    def derived(
        self, tiling: FixedTiling, problem: Problem, target: Target, *, as_default: bool = False
    ) -> dict[str, Any]:
        """The batched ops launch every core, whether or not it gets work."""
        return {"blocks": target.chip.cube_cores if self.batched else self._stand_in(problem, target).blocks}

    def remarks(self, tiling: FixedTiling, problem: Problem, target: Target) -> list[str]:
        return [f"No record can help: {self.why_no_record}."]

    def no_tuning(self, problem: Problem, target: Target) -> str | None:
        return self.why_no_record

    def read_call(self, call: ProfiledCall) -> list[Problem]:
        return read_floats(call, batched=self.batched)

    def _stand_in(self, problem: Problem, target: Target) -> Partition:
        tiling = gemm_default(problem, target.chip, batched=self.batched).tiling
        return Partition.of(tiling, problem, target.chip, batched=self.batched)


@register_op
class StaticMatMul(_Estimated):
    """Graph mode's kernel, compiled for one shape. Only a profile shows that a call runs it."""

    name = "MatMul"
    constants = (STATIC_LAUNCH,)
    batched = False
    further_members = frozenset({"out_dtype", "bias_dtype"})
    profiled_as = ("MatMul",)
    estimate = "graph mode compiles a kernel for each shape, and MatMulV2's default stands in for it"
    why_no_record = "graph mode fixes the tiling as it compiles, and asks a repository of its own first"

    def read_call(self, call: ProfiledCall) -> list[Problem]:
        """Its third input is a fused addend, such as a residual, unless it is a plain vector."""
        fused = call.has_input(2) and len(call.inputs[2].shape) > 1
        return super().read_call(replace(call, inputs=call.inputs[:2]) if fused else call)


@register_op
class BatchMatMulV3(_Estimated):
    name = "BatchMatMulV3"
    profiled_as = ("BatchMatMulV3",)
    device_call = MATMUL_CALL
    estimate = "BatchMatMulV2's kernel and default stand in for this op's, which has no device timings"
    why_no_record = "BatchMatMulV3 has no bank of its own, and discards the tile of any record that it finds"

    def claim(self, problem: Problem, target: Target) -> Claim | None:
        return batched_claim(self.name, problem)


@register_op
class TransposeBatchMatMul(_Estimated):
    """A batched product that also permutes its operands. A model calls it by name."""

    name = "TransposeBatchMatMul"
    profiled_as = ("TransposeBatchMatMul",)
    estimate = "BatchMatMulV2's kernel and default stand in for this op's, without the permutations"
    why_no_record = (
        "TransposeBatchMatMul either asks no bank, or discards the tile of the record that it finds"
    )

    def read_call(self, call: ProfiledCall) -> list[Problem]:
        return read_permuted(call)
