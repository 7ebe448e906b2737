"""Rules for every variant: ranges, buffer capacities, alignment and the shape of the panels in L1."""

from collections.abc import Iterator

from simulator.chips import Chip
from tiling.arithmetic import round_up
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.ops.matmul_v3.variants import UNIT_FLAG, Variant
from tiling.problem import Problem
from tiling.registry.op_type import Violation

SIZES = (
    "singleCoreM", "singleCoreN", "singleCoreK", "baseM", "baseN", "baseK",
    "depthA1", "depthB1", "stepM", "stepN", "stepKa", "stepKb", "usedCoreNum",
)  # fmt: skip


def zero_sizes(t: Tiling) -> list[Violation]:
    values = vars(t)
    return [
        Violation("positive", f"{name} must be at least 1, is {values[name]}")
        for name in SIZES
        if values[name] < 1
    ]


def ranges(t: Tiling, chip: Chip) -> Iterator[Violation]:
    if t.usedCoreNum > chip.cube_cores:
        yield Violation("cores", f"usedCoreNum is {t.usedCoreNum:,}, {chip.name} has {chip.cube_cores} cores")
    if t.iterateOrder not in (0, 1):
        yield Violation("iterate-order", f"iterateOrder must be 0 or 1, is {t.iterateOrder}")
    for name, buffers in (("dbL0A", t.dbL0A), ("dbL0B", t.dbL0B), ("dbL0C", t.dbL0C)):
        if buffers not in (1, 2):
            yield Violation("buffer-count", f"{name} must be 1 or 2, is {buffers}")


def overflow(memory: str, needed: int, size: int) -> Violation:
    return Violation(memory.lower().replace(" ", "-"), f"{memory} needs {needed:,} bytes, has {size:,}")


def capacities(t: Tiling, variant: Variant | None, problem: Problem, chip: Chip) -> Iterator[Violation]:
    rows, columns = round_up(t.baseM, 16), round_up(t.baseN, 16)
    line = (2 if t.dbL0A == t.dbL0B == 2 else 1) * t.baseK * problem.element_bytes
    if rows * line > chip.l0a_bytes:
        yield overflow("L0A", rows * line, chip.l0a_bytes)
    if columns * line > chip.l0b_bytes:
        yield overflow("L0B", columns * line, chip.l0b_bytes)
    tile = 4 * rows * columns
    needed = tile * (1 if variant in UNIT_FLAG else t.dbL0C)
    if needed > chip.l0c_bytes:
        yield overflow("L0C", needed, chip.l0c_bytes)
    elif t.dbL0C * tile > chip.l0c_bytes:
        message = f"dbL0C asks for {t.dbL0C * tile:,} bytes of L0C, which has {chip.l0c_bytes:,}"
        yield Violation("l0c-ignored", f"{message} (this variant ignores it)", hard=False)
    if (needed := l1_bytes(t, problem)) > chip.l1_bytes:
        yield overflow("L1", needed, chip.l1_bytes)
    if problem.bias and 4 * t.baseN > chip.bias_bytes:
        yield overflow("the bias table", 4 * t.baseN, chip.bias_bytes)


def l1_bytes(t: Tiling, problem: Problem) -> int:
    tiles = t.depthA1 * round_up(t.baseM, 16) + t.depthB1 * t.baseN
    return tiles * t.baseK * problem.element_bytes + 4 * t.baseN * problem.bias


def alignment(t: Tiling, variant: Variant | None, problem: Problem) -> Iterator[Violation]:
    # With B resident, float32 tiles in multiples of 8 occur in defaults and have run on devices.
    unit = 8 if problem.dtype == "fp32" and variant is Variant.B_FULL_LOAD else 16
    for name, size, hard_unit in (("baseM", t.baseM, 1), ("baseN", t.baseN, unit), ("baseK", t.baseK, unit)):
        if size % 16:
            yield Violation("fractals", f"{name} must be a multiple of 16, is {size:,}", size % hard_unit > 0)


def panels(t: Tiling) -> Iterator[Violation]:
    if t.stepKa % t.stepKb and t.stepKb % t.stepKa:
        yield Violation(
            "k-steps", f"one of stepKa ({t.stepKa}) and stepKb ({t.stepKb}) must divide the other"
        )
    for depth_name, depth, across_name, across, along_name, along in (
        ("depthA1", t.depthA1, "stepM", t.stepM, "stepKa", t.stepKa),
        ("depthB1", t.depthB1, "stepN", t.stepN, "stepKb", t.stepKb),
    ):
        panel = across * along
        if depth != panel and depth != 2 * panel:
            message = (
                f"{depth_name} should be 1 or 2 times {across_name} x {along_name} = {panel}, is {depth}"
            )
            yield Violation("depth", message, hard=depth < panel)
        if across > 1 and along * t.baseK < t.singleCoreK:
            yield Violation(
                "wide-panel",
                f"{across_name} above 1 needs {along_name} x baseK ({along * t.baseK:,}) "
                f"to cover singleCoreK ({t.singleCoreK:,})",
            )
