"""What CATLASS's compiler refuses, and what it accepts but cannot run."""

from collections.abc import Iterator

from simulator.chips import Chip
from tiling.arithmetic import ceil_div
from tiling.ops.catlass.stock import tile_unit
from tiling.ops.catlass.tiling import Tiling
from tiling.problem import Problem
from tiling.registry.op_type import Violation

#: The reduction holds at least this many float32 sums of every slice in UB.
REDUCTION_UNIT = 64
_SIDES = ("l1M", "l1N", "l1K", "l0M", "l0N", "l0K")


def check(tiling: Tiling, problem: Problem, chip: Chip) -> list[Violation]:
    return [
        *_shape(tiling, problem),
        *_capacity(tiling, problem, chip),
        *_schedule(tiling, problem, chip),
        *_kernel(tiling, problem),
    ]


def _shape(t: Tiling, problem: Problem) -> Iterator[Violation]:
    unit = tile_unit(problem)
    for name in _SIDES:
        if (size := getattr(t, name)) == 0 or size % unit:
            yield Violation("alignment", f"{name} must be a positive multiple of {unit}, not {size:,}")
    for side, l1, l0 in (("M", t.l1M, t.l0M), ("N", t.l1N, t.l0N)):
        if l1 != l0:
            yield Violation("same-block", f"l0{side} must equal l1{side} ({l1:,}), not {l0:,}")
    if t.l0K > t.l1K:
        yield Violation("step", f"l0K must be at most l1K ({t.l1K:,}), not {t.l0K:,}")


def _capacity(t: Tiling, problem: Problem, chip: Chip) -> Iterator[Violation]:
    twice = 2 * problem.element_bytes
    for memory, needed, room in (
        ("L1", twice * (t.l1M + t.l1N) * t.l1K, chip.l1_bytes),
        ("L0A", twice * t.l0M * t.l0K, chip.l0a_bytes),
        ("L0B", twice * t.l0N * t.l0K, chip.l0b_bytes),
        ("L0C", 4 * t.l0M * t.l0N, chip.l0c_bytes),
        ("UB", 4 * REDUCTION_UNIT * t.splitK, chip.ub_bytes),
    ):
        if needed > room:
            yield Violation(memory, f"{memory} needs {needed:,} bytes, has {room:,}")


def _schedule(t: Tiling, problem: Problem, chip: Chip) -> Iterator[Violation]:
    if t.swizzleOffset < 1:
        yield Violation("swizzle", f"swizzleOffset must be at least 1, not {t.swizzleOffset}")
    if t.swizzleDirection > 1:
        yield Violation("swizzle", f"swizzleDirection must be 0 or 1, not {t.swizzleDirection:,}")
    if not 1 <= t.blockCount <= chip.cube_cores:
        yield Violation(
            "cores", f"blockCount must be 1 to {chip.cube_cores} on {chip.name}, not {t.blockCount:,}"
        )
    tiles = ceil_div(problem.k, max(1, t.l1K))
    if not 1 <= t.splitK <= tiles:
        yield Violation("slices", f"splitK must be 1 to {tiles:,}, the tiles of l1K in K, not {t.splitK:,}")


def _kernel(t: Tiling, problem: Problem) -> Iterator[Violation]:
    """Whether CATLASS has a kernel with these features together."""
    int8 = problem.dtype == "int8"
    if t.policy == "async" and not int8:
        yield Violation("policy", f"policy async is for int8, not {problem.dtype}: use pingpong or preload")
    if t.policy != "async" and int8:
        yield Violation("policy", f"CATLASS's int8 example has policy async, not {t.policy}", hard=False)
    if t.unitFlag and int8:
        yield Violation("unit-flag", "int8 needs unitFlag false")
    if t.shuffleK and t.policy == "pingpong":
        yield Violation("shuffle", "shuffleK needs policy preload or async, not pingpong")
    for feature, wanted, policy in (
        ("splitK", t.splitK > 1, "pingpong"),
        ("padA", t.padA, "preload"),
        ("padB", t.padB, "preload"),
    ):
        if wanted and int8:
            yield Violation("kernel", f"the int8 kernel has no {feature}")
        elif wanted and t.policy != policy:
            yield Violation("kernel", f"{feature} needs policy {policy}, not {t.policy}")
    if t.padB and problem.format_b == "NZ":
        yield Violation("kernel", "padB rewrites ND as NZ, and B is NZ already")
