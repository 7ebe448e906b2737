"""MatMulV3's domain: the kinds of tiling and of problem that devices have timed, or that the vendor ships.

A search exploits every flaw of its simulator. So the space keeps inside these edges, the verdict withholds a
gain from beyond them, and the caveats name whatever a time rests on that no device has shown.
"""

import math

from tiling.ops.matmul_v3.default import default_tiling
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.ops.matmul_v3.variants import TIMED_ON_A_DEVICE, Variant, variant_of
from tiling.problem import Problem, Target

LONGEST_TILE_SIDE = 512
MMAD_DEPTH_BYTES = (2048, 1024, 512, 256, 128, 64)
SHORTEST_PANEL_BYTES = 512
SMALLEST_L2_TILE = 4
SHORTEST_K = {Variant.SINGLE_CORE_SPLIT_K: 8192, Variant.DETERMINISTIC_SPLIT_K: 1000}
_LONGEST_CONFLICTING_BYTES = 1024


def longest_panels(problem: Problem, target: Target) -> tuple[float, float]:
    """Along K, in elements, for A and for B.

    Where the row pitch causes bank conflicts, long panels gain more in simulation than on devices.
    """
    size = problem.element_bytes
    if problem.k * size % (2 * target.chip.constant("conflict_free_pitch")):
        return math.inf, math.inf
    default, timed = default_tiling(problem, target).tiling, _LONGEST_CONFLICTING_BYTES // size
    return (
        math.inf if problem.trans_a else max(timed, default.stepKa * default.baseK),
        max(timed, default.stepKb * default.baseK) if problem.trans_b else math.inf,
    )


def beyond(tiling: Tiling, problem: Problem, target: Target) -> str | None:
    """The edge that a tiling other than the default crosses, if any."""
    variant, reason = variant_of(tiling), None
    if problem.k < SHORTEST_K.get(variant, 0):
        reason = f"no device has timed {variant.label} with K under {SHORTEST_K[variant]:,}"
    elif variant is Variant.BASE:
        longest_a, longest_b = longest_panels(problem, target)
        if max(tiling.baseM, tiling.baseN) > LONGEST_TILE_SIDE:
            reason = f"no device has timed a tile with a side over {LONGEST_TILE_SIDE}"
        elif _too_long(tiling.stepKa, tiling.baseK, longest_a) or _too_long(
            tiling.stepKb, tiling.baseK, longest_b
        ):
            reason = "at this K, so long a panel in L1 gains more in simulation than it did on devices"
    return reason if reason and tiling != default_tiling(problem, target).tiling else None


def caveats(tiling: Tiling, problem: Problem, target: Target) -> list[str]:
    found = []
    variant = variant_of(tiling)
    if variant not in TIMED_ON_A_DEVICE:
        found.append(f"unvalidated: variant {variant.value} ({variant.label}) has no device timings")
    if variant is Variant.ATOMIC_SPLIT_K:
        found.append("the last bits vary from run to run, and deterministic mode ignores such a record")
    if reason := beyond(tiling, problem, target):
        found.append(f"unvalidated: {reason}")
    if problem.m <= 128 and problem.trans_b:
        found.append(
            "less certain: no device timings cover decode shapes (M up to 128, B transposed) on this op"
        )
    if problem.format_b == "NZ":
        found.append("less certain: no device timings cover NZ weights with any tiling but the default")
    if target.chip.name.startswith("910_93"):
        found.append("less certain: no device timings cover the 910_93 with any tiling but the default")
    if variant is Variant.SPLIT_K_N_OUTERMOST and (problem.dtype, problem.k) == ("fp32", 1536):
        found.append("less certain: a device on CANN 9.0 ran such fp32 shapes with the base kernel instead")
    return found


def _too_long(steps: int, depth: int, longest: float) -> bool:
    """A panel cannot be shorter than one step."""
    return steps > 1 and steps * depth > longest
