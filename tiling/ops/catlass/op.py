"""CatlassMatmul as a tunable op type."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tiling.ops.catlass import domain, paste, rules, space, stock
from tiling.ops.catlass.tiling import OP, Tiling
from tiling.problem import Problem, Target
from tiling.registry import register_op
from tiling.registry.op_type import Default, OpType, Violation
from tiling.registry.space import Family

if TYPE_CHECKING:
    from simulator import Launch
    from simulator.replay.execution import Matrix


@register_op
class CatlassMatmul(OpType[Tiling]):
    name = OP

    def refusal(self, problem: Problem, target: Target) -> str | None:
        return f"{OP} has no kernel with a bias: tune the shape without it" if problem.bias else None

    def default(self, problem: Problem, target: Target) -> Default[Tiling]:
        return Default(stock.complete({}, problem, target.chip))

    def check(self, tiling: Tiling, problem: Problem, target: Target) -> list[Violation]:
        return rules.check(tiling, problem, target.chip)

    def complete(self, given: Mapping[str, Any], problem: Problem, target: Target) -> Tiling:
        return stock.complete(given, problem, target.chip)

    def launch(
        self, tiling: Tiling, problem: Problem, target: Target, *, as_default: bool = False
    ) -> "Launch":
        from tiling.ops.catlass import kernels

        return kernels.launch(tiling, problem)

    def finish_product(self, product: "Matrix", inputs: Mapping[str, "Matrix"]) -> "Matrix":
        return product * inputs["scale"] * inputs["perTokenScale"].T if "scale" in inputs else product

    def caveats(self, tiling: Tiling, problem: Problem, target: Target) -> list[str]:
        return domain.caveats(tiling, problem)

    def beyond_domain(self, tiling: Tiling, problem: Problem, target: Target) -> str | None:
        return domain.beyond(tiling, problem)

    def space(self, problem: Problem, target: Target) -> list[Family[Tiling]]:
        return space.families(problem, target.chip)

    def splits_k(self, tiling: Tiling) -> bool:
        # Only int8 runs async, and integer sums are the same in any order.
        return tiling.splitK > 1 or (tiling.shuffleK and tiling.policy != "async")

    def paste(self, tiling: Tiling, problem: Problem, target: Target) -> str:
        return paste.lines(tiling, problem, target.chip)

    def row_translator(
        self, columns: Sequence[str]
    ) -> Callable[[Mapping[str, str]], Mapping[str, str]] | None:
        from tiling.ops.catlass import mstuner

        return mstuner.translate if mstuner.COLUMNS.issubset(columns) else None

    def variant(self, tiling: Tiling) -> str:
        return tiling.policy + ", split-K" * (tiling.splitK > 1) + ", padded" * (tiling.padA or tiling.padB)
