"""MatMulV3's search space: double-buffered base tiles and the vendor's split-K patterns, inside `domain`."""

import math
from dataclasses import fields
from functools import partial
from typing import Any

from simulator.chips import Chip
from tiling.arithmetic import ceil_div, even_cuts, round_down, round_up
from tiling.banks.keys import sizes_under_key
from tiling.ops.common.bounds import least_loading_us, least_split_us, least_tiled_us
from tiling.ops.matmul_v3 import domain
from tiling.ops.matmul_v3.default.base import MAX_BIAS_COLUMNS
from tiling.ops.matmul_v3.default.l2_tiles import l2_blocks
from tiling.ops.matmul_v3.default.split_k import MK14, MK24, MK33, NK33, Pattern, deterministic
from tiling.ops.matmul_v3.prepass import prepass
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.ops.matmul_v3.variants import Variant
from tiling.problem import Problem, Target
from tiling.registry.space import Family, Point

_FIELDS = frozenset(field.name for field in fields(Tiling))

#: Patterns that no device timing covers. The vendor's banks hold them, but only for 16-bit types.
_SHIPPED_PATTERNS = (Pattern(6, 6, 1, 1, 3, 3, 1), Pattern(4, 8, 1, 2, 2, 2, 1))

_UNALIGNED_K = (
    "K is unaligned, so only split-K tilings were searched: a base-variant record would give wrong sums "
    "for the other values of K under its key. Padding K lifts this."
)


def families(problem: Problem, target: Target) -> list[Family[Tiling]]:
    chip = target.chip
    found = [_Base(problem, target).family()]
    if problem.k >= domain.SHORTEST_K[Variant.SINGLE_CORE_SPLIT_K]:
        found.append(_single_core(problem, chip))
    if problem.k >= domain.SHORTEST_K[Variant.DETERMINISTIC_SPLIT_K]:
        found.append(_deterministic(problem, chip))
    return found


def _tiling(point: Point, **derived: Any) -> Tiling:
    """A field that is a knob, or that the user has fixed, keeps its value."""
    return Tiling(**derived | {name: value for name, value in point.items() if name in _FIELDS})


class _Base:
    def __init__(self, problem: Problem, target: Target) -> None:
        self.problem, self.chip, self.size = problem, target.chip, problem.element_bytes
        self.longest_a, self.longest_b = domain.longest_panels(problem, target)

    def family(self) -> Family[Tiling]:
        widest = MAX_BIAS_COLUMNS if self.problem.bias else domain.LONGEST_TILE_SIDE
        return Family(
            self.build,
            structure={
                "baseM": self.sides(self.problem.m, domain.LONGEST_TILE_SIDE),
                "baseN": self.sides(self.problem.n, widest),
            },
            details={
                "baseK": self.depths,
                "stepKa": self.steps_a,
                "stepKb": self.steps_b,
                "l2MTileBlock": partial(self.l2_tiles, 0),
                "l2NTileBlock": partial(self.l2_tiles, 1),
                "l2IterateOrder": (0, 1),
                "usedCoreNum": self.core_counts,
            },
            least_us=self.least_us,
            closed=_UNALIGNED_K if len(sizes_under_key(self.problem)[2]) > 1 else None,
        )

    def build(self, point: Point) -> Tiling | None:
        down, across = self.blocks(point)
        return _tiling(
            {**point, "tilingEnable": int(Variant.BASE)},
            singleCoreM=point["baseM"], singleCoreN=point["baseN"], singleCoreK=self.problem.k,
            depthA1=2 * point["stepKa"], depthB1=2 * point["stepKb"],
            stepM=1, stepN=1, iterateOrder=0, dbL0A=2, dbL0B=2, dbL0C=1,
            l2MTileCnt=ceil_div(down, point["l2MTileBlock"] or down),
            l2NTileCnt=ceil_div(across, point["l2NTileBlock"] or across),
        )  # fmt: skip

    def least_us(self, point: Point, problem: Problem, target: Target) -> float:
        rows, columns = point["baseM"], point["baseN"]
        if not 0 < 4 * rows * columns <= self.chip.l0c_bytes:
            return math.inf
        least = least_tiled_us(problem, target, rows, columns)
        if any(prepass(problem, self.chip)):
            return least
        return max(least, least_loading_us(problem, target, rows, columns))

    def blocks(self, point: Point) -> tuple[int, int]:
        return ceil_div(self.problem.m, point["baseM"]), ceil_div(self.problem.n, point["baseN"])

    def sides(self, extent: int, longest: int) -> list[int]:
        """Sides that share the extent evenly, and those that keep rows on whole 128-byte sectors."""
        sides = {*even_cuts(extent, 16, longest), *even_cuts(extent, 128 // self.size, longest), 128, 256}
        return sorted(side for side in sides if side <= round_up(extent, 16))

    def depths(self, point: Point) -> list[int]:
        """The two deepest MMADs that fit L0 twice over, and are not twice as deep as K."""
        room = self.chip.l0a_bytes // 2 // max(point["baseM"], point["baseN"])
        depths = [depth // self.size for depth in domain.MMAD_DEPTH_BYTES if depth <= room]
        return ([depth for depth in depths if depth < 2 * self.problem.k] or depths[-1:])[:2]

    def steps_a(self, point: Point) -> list[int]:
        room, shortest, usable = self.panels(point)
        rows, columns = point["baseM"], point["baseN"]
        steps = {shortest, 2 * shortest, 4 * shortest, room // (rows + columns), room // 2 // rows}
        fitting = [step for step in steps if step in usable and step * rows + shortest * columns <= room]
        return sorted(step for step in fitting if step * point["baseK"] <= self.longest_a or step == shortest)

    def steps_b(self, point: Point) -> list[int]:
        """Each must divide stepKa or be a multiple of it."""
        room, _, usable = self.panels(point)
        rows, columns, step_a = point["baseM"], point["baseN"], max(1, point["stepKa"])
        steps = {step_a // part for part in (1, 2, 4) if step_a % part == 0}
        steps |= {2 * step_a, 4 * step_a, round_down(room // 2 // columns, step_a)}
        fitting = [step for step in steps if step_a * rows + step * columns <= room]
        sane = [step for step in fitting if step in usable or step == step_a]
        return sorted(step for step in sane if step * point["baseK"] <= self.longest_b or step == min(sane))

    def panels(self, point: Point) -> tuple[int, int, range]:
        """Rows of baseK elements that half of L1 holds, the shortest step, and all sane steps."""
        row_bytes = max(1, point["baseK"]) * self.size
        room = (self.chip.l1_bytes - 4 * point["baseN"] * self.problem.bias) // 2 // row_bytes
        whole_k = ceil_div(self.problem.k * self.size, row_bytes)
        shortest = min(ceil_div(domain.SHORTEST_PANEL_BYTES, row_bytes), whole_k)
        while shortest > 1 and shortest * (point["baseM"] + point["baseN"]) > room:
            shortest //= 2
        return room, shortest, range(shortest, 2 * whole_k)

    def l2_tiles(self, axis: int, point: Point) -> list[int]:
        """Blocks per L2 tile: the default's number, and even cuts once a core has several blocks."""
        blocks = self.blocks(point)
        default = l2_blocks(point["baseM"], point["baseN"], self.problem, self.chip)[axis]
        sizes = [min(int(default), blocks[axis])]
        if blocks[0] * blocks[1] > 2 * self.chip.cube_cores:
            cuts = [ceil_div(blocks[axis], count) for count in (1, 2, 3, 4)]
            cuts += [ceil_div(blocks[axis], ceil_div(blocks[axis], size)) for size in (32, 16, 12, 8, 6, 4)]
            sizes += [size for size in cuts if size >= min(domain.SMALLEST_L2_TILE, blocks[axis])]
        return list(dict.fromkeys(sizes))

    def core_counts(self, point: Point) -> list[int]:
        """All the cores that get a block, and the fewest that need no more waves."""
        down, across = self.blocks(point)
        most = min(self.chip.cube_cores, down * across)
        return list(dict.fromkeys([most, ceil_div(down * across, ceil_div(down * across, most))]))


def _split_k_fields(pattern: Pattern, problem: Problem) -> dict[str, int]:
    depth = 256 // problem.element_bytes
    return dict(
        pattern._asdict(),
        baseM=128, baseN=128, baseK=depth, singleCoreK=pattern.stepKa * depth, dbL0A=2, dbL0B=2, dbL0C=2,
        l2MTileCnt=1, l2NTileCnt=1, l2MTileBlock=0, l2NTileBlock=0, l2IterateOrder=0,
    )  # fmt: skip


def _single_core(problem: Problem, chip: Chip) -> Family[Tiling]:
    """One block for each core, on a grid with as many columns as the rows leave cores for."""
    cores, row_unit = chip.cube_cores, 256 // problem.element_bytes

    def grid(rows: int) -> tuple[int, int]:
        down = ceil_div(problem.m, max(1, rows))
        return down, round_up(ceil_div(problem.n, max(1, cores // down)), row_unit)

    def build(point: Point) -> Tiling:
        down, columns = grid(point["singleCoreM"])
        return _tiling(
            {**point, "tilingEnable": int(Variant.SINGLE_CORE_SPLIT_K)},
            **_split_k_fields(point["pattern"], problem),
            singleCoreN=columns,
            usedCoreNum=down * ceil_div(problem.n, point.get("singleCoreN") or columns),
        )

    def least_us(point: Point, problem: Problem, target: Target) -> float:
        rows = max(1, point["singleCoreM"])
        return least_tiled_us(problem, target, rows, point.get("singleCoreN") or grid(rows)[1])

    units = [row_unit] if problem.trans_a else [16, 128]
    heights = {round_up(ceil_div(problem.m, down), unit) for down in range(1, cores + 1) for unit in units}
    patterns = (MK33, MK24, MK14, *(_SHIPPED_PATTERNS if problem.element_bytes == 2 else ()))
    structure = {"pattern": patterns, "singleCoreM": sorted(h for h in heights if h >= 64)}
    return Family(build, structure, {"l2IterateOrder": (0, 1)}, least_us)


def _deterministic(problem: Problem, chip: Chip) -> Family[Tiling]:
    """The default's two patterns and blocks, on any number of cores."""
    starts = {}
    for pattern in (MK33, NK33):
        blank = Tiling(
            **_split_k_fields(pattern, problem), usedCoreNum=1, singleCoreM=1, singleCoreN=1, tilingEnable=3
        )
        start = vars(deterministic(blank, problem, chip, pattern))
        starts[pattern] = start | {name: round_up(start[name], 16) for name in ("singleCoreM", "singleCoreN")}
    slice_k = starts[MK33]["singleCoreK"]
    most = min(chip.cube_cores, ceil_div(problem.k, slice_k))
    return Family(
        lambda point: _tiling(
            {**point, "tilingEnable": int(Variant.DETERMINISTIC_SPLIT_K)}, **starts[point["pattern"]]
        ),
        structure={"pattern": (MK33, NK33), "usedCoreNum": range(2, most + 1)},
        least_us=lambda point, problem, target: least_split_us(
            problem, target, slice_k, point["usedCoreNum"] or 1
        ),
    )
