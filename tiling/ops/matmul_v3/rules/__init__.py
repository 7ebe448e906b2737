"""The one legality check, for search, import and export. The runtime itself checks almost nothing."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import product

from simulator.chips import Chip
from tiling.banks.keys import sizes_under_key
from tiling.ops.matmul_v3.default import default_tiling
from tiling.ops.matmul_v3.prepass import prepass
from tiling.ops.matmul_v3.rules import common, coverage, kernel
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.ops.matmul_v3.variants import WHOLE_K, decode, unknown_variant
from tiling.problem import Problem, Target
from tiling.registry.op_type import Violation


def check(tiling: Tiling, problem: Problem, target: Target) -> list[Violation]:
    """Return every broken rule. The default tiling may use a kernel that a bank's record may not."""
    found = list(_violations(tiling, problem, target))
    if any(v.rule in kernel.RULES for v in found) and tiling == default_tiling(problem, target).tiling:
        return [Violation(v.rule, v.message, v.hard and v.rule not in kernel.RULES) for v in found]
    return found


def check_record(tiling: Tiling, problem: Problem, target: Target) -> list[Violation]:
    """Every rule broken for some size under the problem's bank key, each named once."""
    found = list(_violations(tiling, problem, target))
    depths = sizes_under_key(problem)[2]
    if len(depths) > 1 and decode(tiling.tilingEnable) in WHOLE_K:
        message = (
            f"K is unaligned, so the record would serve K = {depths[0]:,} to {depths[-1]:,}, "
            f"but this variant sums exactly singleCoreK = {tiling.singleCoreK:,} terms"
        )
        found = [Violation("whole-k", message), *(v for v in found if v.rule != "whole-k")]
    for other in _others_under_key(problem, target.chip):
        named = {(v.rule, v.hard) for v in found}
        found += [
            Violation(v.rule, f"at {other.m}x{other.n}x{other.k}, under the same key, {v.message}", v.hard)
            for v in _violations(tiling, other, target)
            if (v.rule, v.hard) not in named
        ]
    return found


def batch_hazard(tiling: Tiling) -> str | None:
    """BatchMatMulV3 reads MatMulV3's records, and takes their L2 counts for those of the whole batch."""
    if tiling.l2MTileCnt == tiling.l2NTileCnt == 1:
        return None
    return (
        f"its L2 counts are {tiling.l2MTileCnt} and {tiling.l2NTileCnt}, not 1 and 1, so a BatchMatMulV3 "
        "of the same sizes could leave its output unwritten"
    )


def without_hazard(tiling: Tiling) -> Tiling:
    """With block sizes of 0, the one L2 tile holds the whole output."""
    return replace(tiling, l2MTileCnt=1, l2NTileCnt=1, l2MTileBlock=0, l2NTileBlock=0)


def _violations(tiling: Tiling, problem: Problem, target: Target) -> Iterator[Violation]:
    variant = decode(tiling.tilingEnable)
    if variant is None:
        yield Violation("variant", unknown_variant(tiling.tilingEnable))
    yield from common.ranges(tiling, target.chip)
    yield from common.capacities(tiling, variant, problem, target.chip)
    if zeros := common.zero_sizes(tiling):
        yield from zeros  # The other rules divide by these fields.
        return
    yield from common.alignment(tiling, variant, problem)
    yield from common.panels(tiling)
    if variant is not None:
        yield from kernel.exists(variant, problem, target)
        yield from coverage.RULES[variant](tiling, problem, target.chip)


@lru_cache(maxsize=1024)
def _others_under_key(problem: Problem, chip: Chip) -> list[Problem]:
    """Choose the other sizes under the bank key that a record must be checked for.

    The smallest and the largest bound every count. One more is added for each other choice of pre-pass.
    """
    sizes = sizes_under_key(problem)
    if all(len(axis) == 1 for axis in sizes):
        return []

    def sized(m: int, n: int, k: int) -> Problem:
        return problem.model_copy(update={"m": m, "n": n, "k": k})

    others = [sized(*(axis[0] for axis in sizes)), sized(*(axis[-1] for axis in sizes))]
    seen = {prepass(other, chip) for other in (problem, *others)}
    # The decision depends on a size's last two bits, and on thresholds that the two ends straddle.
    for extents in product(*(axis[:4] for axis in sizes)):
        if (decision := prepass(other := sized(*extents), chip)) not in seen:
            seen.add(decision)
            others.append(other)
    return [other for other in dict.fromkeys(others) if other != problem]
