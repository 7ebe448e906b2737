"""GroupedMatmul as a tunable op type."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import simulator
from simulator.chips import Constant
from tiling.errors import UnsupportedError
from tiling.ops.common.costs import LIBRARY_COSTS, TOKEN_PASS
from tiling.ops.grouped_matmul import domain, experts, hints, profiles, rules
from tiling.ops.grouped_matmul.draws import draws, typical_sizes
from tiling.ops.grouped_matmul.host import host_tiling
from tiling.ops.grouped_matmul.tiling import OP, Tiling
from tiling.problem import Problem, Target
from tiling.registry import register_op
from tiling.registry.calls import Claim, ProfiledCall
from tiling.registry.delivery import Delivery
from tiling.registry.op_type import Default, OpType, Violation

if TYPE_CHECKING:
    from simulator.replay.execution import Matrix

_NO_HINT = Tiling(tokens_hint=0)
_GROUP_CYCLES = Constant(
    "group_cycles",
    438.0,
    "cycles",
    "fitted; a core reads one entry of the group list from memory and works out its blocks",
    uncertainty=0.287,
    prior=(200, 0.7),
)


@register_op
class GroupedMatmul(OpType[Tiling]):
    name = OP
    further_members = frozenset({"groups", "group_sizes", "skew", "out_dtype", "per_token", "bias_dtype"})
    profiled_as = (OP,)
    delivery = Delivery("call_argument", established=False)
    device_call = Path(__file__).with_name("device_call.py")
    constants = (*LIBRARY_COSTS, TOKEN_PASS, _GROUP_CYCLES)

    def refusal(self, problem: Problem, target: Target) -> str | None:
        return rules.refusal(problem)

    def default(self, problem: Problem, target: Target) -> Default[Tiling]:
        if problem.dtype == "fp32":
            return Default(_NO_HINT, "fp32 takes the rules that are known for 16-bit inputs")
        if target.cann == "8.1":
            return Default(_NO_HINT, "CANN 8.1 takes the rules that are known for 8.5")
        return Default(_NO_HINT)

    def check(self, tiling: Tiling, problem: Problem, target: Target) -> list[Violation]:
        return rules.check(tiling, problem, target)

    def complete(self, given: Mapping[str, Any], problem: Problem, target: Target) -> Tiling:
        return Tiling(**{"tokens_hint": 0, **given})

    def launch(
        self, tiling: Tiling, problem: Problem, target: Target, *, as_default: bool = False
    ) -> "simulator.Launch":
        from tiling.ops.grouped_matmul import kernel

        host = host_tiling(tiling, problem, target)
        if reason := rules.special_kernel(host):
            raise UnsupportedError(reason)
        return kernel.launch(host, problem, typical_sizes(problem))

    def reference(self, problem: Problem, product: "Matrix", inputs: Mapping[str, "Matrix"]) -> "Matrix":
        sizes = typical_sizes(problem)
        if "bias" in inputs:
            product = product + inputs["bias"].repeat(sizes, axis=0)
        if "scale" in inputs:
            product = product * inputs["scale"].repeat(sizes, axis=0)
        if "perTokenScale" in inputs:
            product = product * inputs["perTokenScale"].T[: len(product)]
        return product

    def derived(
        self, tiling: Tiling, problem: Problem, target: Target, *, as_default: bool = False
    ) -> dict[str, Any]:
        return asdict(host_tiling(tiling, problem, target))

    def draws(self, problem: Problem) -> list[Problem]:
        return list(draws(problem))

    def remarks(self, tiling: Tiling, problem: Problem, target: Target) -> list[str]:
        # The default is judged, so that the bound is never stated beside a large gain.
        plain = replace(tiling, tokens_hint=0)
        bound = None
        if not rules.special_kernel(host_tiling(plain, problem, target)):
            timing = simulator.simulate(self.launch(plain, problem, target), target.chip, target.cache)
            bound = experts.describe_bound(problem, target, timing.time_us)
        found = bound, experts.describe_draws(problem)
        return [sentence for sentence in found if sentence]

    def variant(self, tiling: Tiling) -> str:
        return f"tuning_config=[{tiling.tokens_hint}]" if tiling.tokens_hint else "no tuning_config"

    def caveats(self, tiling: Tiling, problem: Problem, target: Target) -> list[str]:
        return domain.caveats(tiling, problem, target)

    def no_tuning(self, problem: Problem, target: Target) -> str | None:
        return hints.no_effect(problem, target)

    def choices(self, problem: Problem, target: Target) -> Mapping[str, Sequence[Any]]:
        return {"tokens_hint": hints.distinct_hints(problem, target)}

    def claim(self, problem: Problem, target: Target) -> Claim | None:
        return Claim(True, "rule", f"npu_grouped_matmul always runs {OP}") if problem.groups else None

    def read_call(self, call: ProfiledCall) -> list[Problem]:
        return profiles.read_call(call)

    def hidden_by_profile(self, problem: Problem, target: Target, measured_us: float | None) -> str | None:
        return experts.describe_profiled(problem, target, measured_us)

    def paste(self, tiling: Tiling, problem: Problem, target: Target) -> str:
        return hints.call_to_edit(tiling, problem)
