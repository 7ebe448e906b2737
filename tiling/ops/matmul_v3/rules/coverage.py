"""Rules of each variant. The hard ones see to it that every output is computed once, over all of K."""

from collections.abc import Callable, Iterator

from simulator.chips import Chip
from tiling.arithmetic import ceil_div, round_up
from tiling.ops.matmul_v3.default.split_k import MK33, NK33, Pattern
from tiling.ops.matmul_v3.prepass import prepass
from tiling.ops.matmul_v3.rules import full_load
from tiling.ops.matmul_v3.rules.blocks import (
    at_most,
    block_counts,
    equal,
    l2_tiles,
    multiple,
    one_tile_per_block,
    whole_fractals,
    whole_k,
)
from tiling.ops.matmul_v3.rules.common import l1_bytes, overflow
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.ops.matmul_v3.variants import (
    BASE_KERNELS,
    DETERMINISTIC_SPLITS,
    RESHAPED_OUTPUTS,
    SINGLE_CORE_SPLITS,
    Variant,
)
from tiling.problem import Problem
from tiling.registry.op_type import Violation


def _base(t: Tiling, problem: Problem, chip: Chip) -> Iterator[Violation]:
    down, across = block_counts(t, problem)
    yield from one_tile_per_block(t)
    yield from whole_k(t, problem)
    yield from l2_tiles(t, problem)
    yield from whole_fractals(t, problem, prepass(problem, chip))
    if t.stepM * t.stepN > 1:
        yield Violation("steps", f"stepM and stepN should be 1, are {t.stepM} and {t.stepN}", hard=False)
    yield from at_most("idle-cores", "usedCoreNum", t.usedCoreNum, "the block count", down * across, False)


def _slices(t: Tiling) -> Iterator[Violation]:
    """A core's slice of K must fit one panel, since these kernels never load a second along K."""
    yield from at_most("slice", "singleCoreK", t.singleCoreK, "stepKa x baseK", t.stepKa * t.baseK)
    yield from at_most("slice", "singleCoreK", t.singleCoreK, "stepKb x baseK", t.stepKb * t.baseK)
    yield from multiple("slice-fractals", "singleCoreK", t.singleCoreK, 16, hard=False)


def _single_core_split(t: Tiling, problem: Problem, chip: Chip) -> Iterator[Violation]:
    down, across = block_counts(t, problem)
    for_a, for_b = prepass(problem, chip)
    casts_per_strip = problem.element_bytes == 2 and problem.n % 128 == 0 and not for_a
    yield from _slices(t)
    # Float32 defaults cut a pre-passed A at multiples of 8 rows.
    yield from whole_fractals(t, problem, (False, for_b or casts_per_strip), always=True)
    yield from equal("pattern", "iterateOrder", t.iterateOrder, "", 1, False)
    yield from equal("pattern", "depthB1", t.depthB1, "2 x stepN x stepKb", 2 * t.stepN * t.stepKb, False)
    yield from equal("pattern", "dbL0C", t.dbL0C, "", 2, False)
    yield from equal("block-per-core", "usedCoreNum", t.usedCoreNum, "the block count", down * across, False)


def _deterministic_split(t: Tiling, problem: Problem, chip: Chip) -> Iterator[Violation]:
    depth = 256 // problem.element_bytes
    if (t.baseM, t.baseN, t.baseK) != (128, 128, depth):
        tile = f"{t.baseM}x{t.baseN}x{t.baseK}"
        yield Violation(
            "fixed-tile", f"this variant is compiled for a base tile of 128x128x{depth}, not {tile}"
        )
    yield from _slices(t)
    # The reduction adds every core's buffer, and a core with no slice never writes its own.
    slices = ceil_div(problem.k, t.singleCoreK)
    yield from at_most("slice-per-core", "usedCoreNum", t.usedCoreNum, "the number of K slices", slices)
    yield from whole_fractals(t, problem, (False, False))
    pattern = MK33 if t.iterateOrder else NK33
    if pattern != Pattern(t.depthA1, t.depthB1, t.stepM, t.stepN, t.stepKa, t.stepKb, t.iterateOrder):
        for name, wanted in pattern._asdict().items():
            yield from equal("pattern", name, getattr(t, name), "", wanted, False)
    yield from equal("pattern", "singleCoreK", t.singleCoreK, "3 x baseK", 3 * t.baseK, False)


def _atomic_split(t: Tiling, problem: Problem, chip: Chip) -> Iterator[Violation]:
    down, across = block_counts(t, problem)
    pieces = down * across * ceil_div(problem.k, t.singleCoreK)
    yield from equal("piece-per-core", "usedCoreNum", t.usedCoreNum, "blocks x K slices", pieces)
    yield from one_tile_per_block(t)
    yield from whole_fractals(t, problem, (False, False), prudent=False)
    zeros = 4 * round_up(ceil_div(round_up(problem.m * problem.n, 8), t.usedCoreNum), 8)
    if (needed := l1_bytes(t, problem) + zeros) > chip.l1_bytes:
        yield overflow("L1 with the zeroing buffer", needed, chip.l1_bytes)
    yield from multiple("rows", "N", problem.n, 8, hard=False)
    yield from multiple("slice-fractals", "singleCoreK", t.singleCoreK, 8, hard=False)


RULES: dict[Variant, Callable[[Tiling, Problem, Chip], Iterator[Violation]]] = {
    **dict.fromkeys(BASE_KERNELS, _base),
    **dict.fromkeys(SINGLE_CORE_SPLITS, _single_core_split),
    **dict.fromkeys(DETERMINISTIC_SPLITS, _deterministic_split),
    **dict.fromkeys(RESHAPED_OUTPUTS, full_load.reshaped_output),
    Variant.ATOMIC_SPLIT_K: _atomic_split,
    Variant.A_FULL_LOAD: full_load.a_resident,
    Variant.A_STRIP_RESIDENT: full_load.a_strip_resident,
    Variant.B_FULL_LOAD: full_load.b_resident,
}
