"""QuantBatchMatmulV3 as a tunable op type."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simulator import Constant
from tiling.ops.common.costs import LIBRARY_COSTS, TOKEN_PASS
from tiling.ops.common.gemm_tiler import GemmTunnerTiling
from tiling.ops.quant_batch_matmul_v3 import domain
from tiling.ops.quant_batch_matmul_v3.classic import base_tile, forced_tile, overridden, tidied
from tiling.ops.quant_batch_matmul_v3.default import default_tiling, host_tiling, runs_as_basic
from tiling.ops.quant_batch_matmul_v3.keys import QuantCodec
from tiling.ops.quant_batch_matmul_v3.mode import Mode
from tiling.ops.quant_batch_matmul_v3.profile import problems_of
from tiling.ops.quant_batch_matmul_v3.rules import violations
from tiling.ops.quant_batch_matmul_v3.space import RecordSpace
from tiling.ops.quant_batch_matmul_v3.template import is_classic, on_a_closed_list
from tiling.problem import Problem, Target
from tiling.registry import register_op, register_tiling
from tiling.registry.calls import Claim, ProfiledCall
from tiling.registry.delivery import Delivery
from tiling.registry.op_type import Default, OpType, Violation
from tiling.registry.space import Family

if TYPE_CHECKING:
    from simulator import Launch
    from simulator.replay.execution import Matrix

OP = "QuantBatchMatmulV3"
#: Fixpipe keeps a float32 scale's sign, its exponent and the first 10 bits of its mantissa.
_FIXPIPE_SCALE_BITS = np.uint32(0xFFFF_E000)

register_tiling(OP)(GemmTunnerTiling)


_LAUNCH = Constant(
    "quant_launch_us",
    5.698,
    "us",
    "fitted; a launch as for the 16-bit ops, and the set-up of scales and workspace",
    0.247,
    prior=(4.0, 0.5),
)


@register_op
class QuantBatchMatmulV3(OpType[GemmTunnerTiling]):
    name = OP
    further_members = frozenset({"out_dtype", "per_token", "per_tensor", "bias_dtype"})
    profiled_as = (OP,)
    delivery = Delivery("bank", established=False, codec=QuantCodec())
    device_call = Path(__file__).with_name("device_call.py")
    constants = (*LIBRARY_COSTS, TOKEN_PASS, _LAUNCH)

    def refusal(self, problem: Problem, target: Target) -> str | None:
        mode = Mode.of(problem)
        if problem.dtype != "int8":
            return f"{OP} takes int8, not {problem.dtype}"
        if mode.out_dtype == "fp32":
            return f"{OP} writes fp16, bf16, int8 or int32, not fp32"
        if mode.out_dtype == "int8" and mode.per_token:
            return f"{OP} has no per-token scale for an int8 output: set per_token to false"
        if mode.float_bias and not mode.on_vector_cores:
            return f"a bias of {mode.float_bias} needs a bf16 output or per-token scales: use int32"
        if mode.float_bias not in (None, "fp32", mode.out_dtype):
            return f"the bias must be int32, fp32 or {mode.out_dtype} like the output, not {mode.float_bias}"
        return None

    def default(self, problem: Problem, target: Target) -> Default[GemmTunnerTiling]:
        return default_tiling(problem, target)

    def check(self, tiling: GemmTunnerTiling, problem: Problem, target: Target) -> list[Violation]:
        if runs_as_basic(tiling, problem, target.chip):
            return []
        return violations(tiling, problem, target.chip, whole_key=False)

    def complete(self, given: Mapping[str, Any], problem: Problem, target: Target) -> GemmTunnerTiling:
        default = self.default(problem, target).tiling
        if given.items() <= vars(default).items():
            return default
        return RecordSpace(problem, target).complete(given)

    def launch(
        self, tiling: GemmTunnerTiling, problem: Problem, target: Target, *, as_default: bool = False
    ) -> "Launch":
        from tiling.ops.quant_batch_matmul_v3 import kernels

        return kernels.launch(host_tiling(tiling, problem, target), problem, target.cann)

    def reference(self, problem: Problem, product: "Matrix", inputs: Mapping[str, "Matrix"]) -> "Matrix":
        """An int32 bias comes before the scales, and a floating-point one after them."""
        mode = Mode.of(problem)
        sums: Matrix = product + inputs["bias"] if mode.int_bias else product
        if mode.on_vector_cores:
            scaled: Matrix = sums * inputs["scale"] * (inputs["token"].T if mode.per_token else 1)
            return scaled + inputs["bias"] if mode.float_bias else scaled
        if mode.out_dtype == "int32":
            return sums
        scale = (inputs["scale"].astype(np.float32).view(np.uint32) & _FIXPIPE_SCALE_BITS).view(np.float32)
        scaled = (sums.astype(np.float32) * scale).astype(np.float64)
        return np.clip(np.rint(scaled), -128, 127) if mode.out_dtype == "int8" else scaled

    def derived(
        self, tiling: GemmTunnerTiling, problem: Problem, target: Target, *, as_default: bool = False
    ) -> dict[str, Any]:
        host = host_tiling(tiling, problem, target)
        members = {name: value for name, value in vars(host).items() if value is not None}
        return members | {"kernel": host.kernel.value, "blocks": host.usedCoreNum}

    def remarks(self, tiling: GemmTunnerTiling, problem: Problem, target: Target) -> list[str]:
        host, tile = host_tiling(tiling, problem, target), forced_tile(problem, target.chip)
        if host.template == "basic" or tile is None:
            return []
        fixed = f"CANN fixes this layer's tile at {' x '.join(map(str, tile))}"
        if tile == base_tile(tiling) or tiling == self.default(problem, target).tiling:
            return [f"{fixed}, so a record can change only its grid, panels and buffers."]
        return [f"{fixed} and replaces this tiling whole, so the time is that of the replacement."]

    def caveats(self, tiling: GemmTunnerTiling, problem: Problem, target: Target) -> list[str]:
        return domain.caveats(OP, tiling, problem, target)

    def beyond_domain(self, tiling: GemmTunnerTiling, problem: Problem, target: Target) -> str | None:
        return domain.beyond(tiling, problem, target)

    def no_tuning(self, problem: Problem, target: Target) -> str | None:
        if not is_classic(problem, target.chip):
            unless = (
                ", unless a closed list of shapes excepts it"
                if on_a_closed_list(problem, target.chip)
                else ""
            )
            return f"no record can help: {domain.READS_NO_BANK}{unless}"
        if problem.trans_a:
            return "the rules for a record are not known where A is transposed"
        return None

    def space(self, problem: Problem, target: Target) -> list[Family[GemmTunnerTiling]]:
        return RecordSpace(problem, target).families()

    def claim(self, problem: Problem, target: Target) -> Claim | None:
        if problem.dtype != "int8" or problem.groups:
            return None
        return Claim(True, "rule", f"npu_quant_matmul runs {OP} for every int8 matmul")

    def read_call(self, call: ProfiledCall) -> list[Problem]:
        return problems_of(call)

    def block_mismatch(self, problem: Problem, target: Target, blocks: int) -> str | None:
        default = self.default(problem, target)
        expected = host_tiling(default.tiling, problem, target).usedCoreNum
        if blocks == expected or default.approximate:
            return None
        return (
            f"the device ran {blocks} blocks where the default that we model has {expected}: "
            "a bank record, a closed list of shapes or another release chose its tiling"
        )

    def check_record(self, tiling: GemmTunnerTiling, problem: Problem, target: Target) -> list[Violation]:
        return violations(tiling, problem, target.chip, whole_key=True)

    def slow_tilings(
        self, tiling: GemmTunnerTiling, problem: Problem, target: Target
    ) -> list[GemmTunnerTiling]:
        """Fewer cores, with the tile that the host would not replace; and last any smallest tile."""
        kept = overridden(tiling, problem, target.chip)
        grids = (kept.m_dim, max(1, kept.n_dim // 4)), (1, 1)
        choices = [_tile_of(kept) | {"m_dim": m, "n_dim": n} for m, n in grids]
        if forced_tile(problem, target.chip) is None:
            choices.append({"m_l0": 1, "n_l0": 2, "k_l0": 1, "m_dim": 1, "n_dim": 1})
        slower = (self.complete(given, problem, target) for given in choices)
        return list(dict.fromkeys(tidied(record, problem) for record in slower))


def _tile_of(record: GemmTunnerTiling) -> dict[str, int]:
    return {"m_l0": record.m_l0, "n_l0": record.n_l0, "k_l0": record.k_l0}
