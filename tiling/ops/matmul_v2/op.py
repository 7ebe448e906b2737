"""MatMulV2 as a tunable op type, and BatchMatMulV2, which runs the same kernel for each item of a batch."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar

from simulator import Constant
from simulator.chips import Chip
from tiling.banks.keys import sizes_under_key
from tiling.ops.common.aclnn import MATMUL_CALL, plain_claim
from tiling.ops.common.gemm_tiler import GemmTunnerTiling, gemm_default, gemm_record
from tiling.ops.matmul_v2 import completion, domain, estimates, rules  # noqa: F401  (importing registers them)
from tiling.ops.matmul_v2.calls import batched_claim, float_refusal, read_floats
from tiling.ops.matmul_v2.costs import BATCHED_LAUNCH, PRECOMPILED_COSTS
from tiling.ops.matmul_v2.key import MatMulV2Codec
from tiling.ops.matmul_v2.partition import Partition, padded_operands, unit_sizes
from tiling.problem import Problem, Target
from tiling.registry import register_op, register_tiling
from tiling.registry.calls import Claim, ProfiledCall
from tiling.registry.delivery import Delivery
from tiling.registry.op_type import Default, OpType, Violation
from tiling.registry.space import Family

if TYPE_CHECKING:
    from simulator import Launch

register_tiling("MatMulV2")(GemmTunnerTiling)
register_tiling("BatchMatMulV2")(GemmTunnerTiling)

#: A row that starts off such a boundary straddles bus requests.
_SECTOR_BYTES = 128


class _OnGemmKernel(OpType[GemmTunnerTiling]):
    batched: ClassVar[bool] = False
    constants: ClassVar[tuple[Constant, ...]] = PRECOMPILED_COSTS
    device_call = MATMUL_CALL

    def refusal(self, problem: Problem, target: Target) -> str | None:
        return float_refusal(self.name, problem)

    def default(self, problem: Problem, target: Target) -> Default[GemmTunnerTiling]:
        return gemm_default(problem, target.chip, batched=self.batched)

    def check(self, tiling: GemmTunnerTiling, problem: Problem, target: Target) -> list[Violation]:
        return rules.check(tiling, problem, target.chip, batched=self.batched)

    def complete(self, given: Mapping[str, Any], problem: Problem, target: Target) -> GemmTunnerTiling:
        default = self.default(problem, target).tiling
        return completion.complete(given, default, problem, target.chip, batched=self.batched)

    def launch(
        self, tiling: GemmTunnerTiling, problem: Problem, target: Target, *, as_default: bool = False
    ) -> "Launch":
        from tiling.ops.matmul_v2 import kernel

        launch = kernel.launch(self._partition(tiling, problem, target))
        return replace(launch, launch_constant=BATCHED_LAUNCH.name) if self.batched else launch

    def derived(
        self, tiling: GemmTunnerTiling, problem: Problem, target: Target, *, as_default: bool = False
    ) -> dict[str, Any]:
        return self._partition(tiling, problem, target).derived(as_default=as_default)

    def remarks(self, tiling: GemmTunnerTiling, problem: Problem, target: Target) -> list[str]:
        from tiling.ops.matmul_v2.tensors import TensorForms

        forms, found = TensorForms.of(self._partition(tiling, problem, target)), []
        for name, rewrite in (("A", forms.rewrite_a), ("B", forms.rewrite_b)):
            row = problem.operands[name].cols * problem.element_bytes
            if rewrite == "converted":
                found.append(f"The rows of {name} are too long to load, so it is first converted to NZ.")
            elif rewrite == "padded":
                found.append(f"{name} is first copied, to pad its rows to multiples of 512 bytes.")
            elif row > _SECTOR_BYTES and row % _SECTOR_BYTES and (name == "A" or problem.format_b == "ND"):
                found.append(
                    f"The rows of {name} are {row:,} bytes long, so many start off a {_SECTOR_BYTES}-byte "
                    "boundary and load slowly."
                )
        return found

    def caveats(self, tiling: GemmTunnerTiling, problem: Problem, target: Target) -> list[str]:
        return domain.caveats(self.name, *self._with_default(tiling, problem, target))

    def beyond_domain(self, tiling: GemmTunnerTiling, problem: Problem, target: Target) -> str | None:
        return domain.beyond(*self._with_default(tiling, problem, target))

    def read_call(self, call: ProfiledCall) -> list[Problem]:
        return read_floats(call, batched=self.batched)

    def block_mismatch(self, problem: Problem, target: Target, blocks: int) -> str | None:
        ours = self._partition(self.default(problem, target).tiling, problem, target).blocks
        if blocks == ours:
            return None
        return (
            f"the device ran {blocks} blocks and our default has {ours}, so a record or another tiler is at "
            "work there, and we cannot tell what a new record would replace"
        )

    def _partition(self, tiling: GemmTunnerTiling, problem: Problem, target: Target) -> Partition:
        return Partition.of(tiling, problem, target.chip, batched=self.batched)

    def _with_default(
        self, tiling: GemmTunnerTiling, problem: Problem, target: Target
    ) -> tuple[Partition, Partition]:
        default = self.default(problem, target).tiling
        return self._partition(tiling, problem, target), self._partition(default, problem, target)


@register_op
class MatMulV2(_OnGemmKernel):
    name = "MatMulV2"
    further_members = frozenset({"out_dtype", "bias_dtype"})
    profiled_as = ("MatMulV2", "MatMulCommon")
    # No public source shows a custom record of this op being hit.
    delivery = Delivery("bank", established=False, codec=MatMulV2Codec())

    def claim(self, problem: Problem, target: Target) -> Claim | None:
        return plain_claim(self.name, problem, target)

    def no_tuning(self, problem: Problem, target: Target) -> str | None:
        if problem.output_type == "fp32":
            return (
                "no record is exported for fp32: CANN picks among its fp32 kernels, some of which split K, "
                "by closed rules, so we cannot show that a record would be safe"
            )
        if _may_be_padded(problem, target.chip):
            return (
                "no record is exported where CANN may first pad the unaligned rows, since its rule for that "
                "is closed: pad them yourself, as `advise` shows"
            )
        return None

    def space(self, problem: Problem, target: Target) -> list[Family[GemmTunnerTiling]]:
        from tiling.ops.matmul_v2.space import TilingSpace

        return [TilingSpace(_widest_bias(problem), target).family()]

    def check_record(self, tiling: GemmTunnerTiling, problem: Problem, target: Target) -> list[Violation]:
        return self.check(tiling, _widest_bias(problem), target)

    def export_refusal(self, tiling: GemmTunnerTiling, problem: Problem, target: Target) -> str | None:
        return self.no_tuning(problem, target) or super().export_refusal(tiling, problem, target)

    def slow_tilings(
        self, tiling: GemmTunnerTiling, problem: Problem, target: Target
    ) -> list[GemmTunnerTiling]:
        """Fewer cores, so that a profile's block count shows a hit too; and last the smallest tile."""
        fewer = replace(tiling, m_dim=max(1, tiling.m_dim // 4), n_dim=max(1, tiling.n_dim // 4))
        k = min(unit_sizes(problem).k, 2)
        slower = [fewer, replace(tiling, m_dim=1, n_dim=1), gemm_record(k_al1=k, k_bl1=k), gemm_record()]
        return [t for t in dict.fromkeys(slower) if t != tiling and not self.check_record(t, problem, target)]


@lru_cache(maxsize=256)
def _may_be_padded(problem: Problem, chip: Chip) -> bool:
    """At any size under the problem's key. The largest is the likeliest."""
    m, n, k = (sizes[-1] for sizes in sizes_under_key(problem))
    return any(padded_operands(problem.changed(m=m, n=n, k=k), chip))


@lru_cache(maxsize=256)
def _widest_bias(problem: Problem) -> Problem:
    """The key holds no bias type, and one record serves fp16 and bf16, so it leaves room for an fp32 bias."""
    return problem.changed(bias_dtype="fp32") if problem.bias and problem.dtype == "fp16" else problem


@register_op
class BatchMatMulV2(_OnGemmKernel):
    name = "BatchMatMulV2"
    constants = (*PRECOMPILED_COSTS, BATCHED_LAUNCH)
    batched = True
    further_members = frozenset({"batch", "out_dtype", "bias_dtype"})
    profiled_as = ("BatchMatMulV2", "BatchMatMul")
    delivery = Delivery("none")

    def claim(self, problem: Problem, target: Target) -> Claim | None:
        return batched_claim(self.name, problem)

    def no_tuning(self, problem: Problem, target: Target) -> str | None:
        return (
            "BatchMatMulV2's key holds each dimension of the batch, in an order that is not known, "
            "so no record is written for it"
        )
