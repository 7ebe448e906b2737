"""CatlassMatmul as a tunable op type."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tiling.ops.catlass import paste, rules, space, stock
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
        found = ["order only: devices confirm the order of most CATLASS tilings, not their absolute times"]
        row_bytes = tiling.l1N * problem.element_bytes
        if (
            problem.format_b == "ND"
            and not problem.trans_b
            and tiling.l1N < problem.n
            and row_bytes > 512
            and row_bytes % 512
        ):
            found.append(
                "less certain: this tile's rows of B straddle 512-byte lines, and the one such tile that a "
                "device timed (32x320, on 20x6144x16384) ran 6% slower than the stock tile"
            )
        if problem.dtype == "int8":
            found.append("unvalidated: int8 has no device timings")
        if tiling.splitK > 1:
            found.append("unvalidated: CATLASS's split-K has no device timings")
        if tiling.padA or tiling.padB:
            found.append("unvalidated: CATLASS's padding pre-pass has no device timings")
        if max(stock.pitches(problem)) >= stock.PITCH_LIMIT:
            found.append(
                f"unvalidated: at a pitch of {stock.PITCH_LIMIT:,} or more CATLASS copies row by row, "
                "which has no device timings"
            )
        return found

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
