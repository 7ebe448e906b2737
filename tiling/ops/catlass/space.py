"""The search space: Optuna chooses the block, and local search its depths, policy and schedule."""

import math
from functools import partial

from simulator.chips import Chip
from tiling.arithmetic import ceil_div, even_cuts, round_down, round_up
from tiling.ops.catlass import domain, stock
from tiling.ops.catlass.tiling import Policy, Tiling
from tiling.ops.common.bounds import least_tiled_us
from tiling.problem import Problem, Target
from tiling.registry.space import Family, Point, Values
from tiling.roofline import roofline

#: Bytes of K in an L1 tile. Whole lines of 512 load fastest, so they come first.
_TILE_BYTES = (1024, 512, 2048, 4096, 768, 256, 384, 128)
_SECTOR_BYTES = 128
_SWIZZLE_OFFSETS = (3, 1, 2, 4, 6, 8)
#: The shortest K worth a reduction.
_SHORTEST_SPLIT_K = 1024


def families(problem: Problem, chip: Chip) -> list[Family[Tiling]]:
    space = _Space(problem, chip)
    family = partial(Family, space.build, space.block_sides())
    found = [family(space.details(space.whole_k), space.least_us, name="whole K")]
    if problem.dtype != "int8":
        found.append(family(space.details(space.slices), space.least_split_us, name="split-K"))
    return found


class _Space:
    def __init__(self, problem: Problem, chip: Chip) -> None:
        self.problem, self.chip = problem, chip
        self.size, self.unit = problem.element_bytes, stock.tile_unit(problem)
        self.default = stock.complete({}, problem, chip)

    def build(self, point: Point) -> Tiling:
        derived = {"l0M": point["l1M"], "l0N": point["l1N"], "unitFlag": self.default.unitFlag}
        return Tiling(**{**derived, **point})

    def block_sides(self) -> dict[str, list[int]]:
        widths = [n for n in self.sides(self.problem.n) if not domain.straddles_lines(n, self.problem)]
        return {"l1M": self.sides(self.problem.m), "l1N": widths}

    def details(self, slices: Values) -> dict[str, Values]:
        return {
            "l1K": self.tile_depths,
            "l0K": self.step_depths,
            "splitK": slices,
            "padA": lambda point: self.paddings(point, 0),
            "padB": lambda point: self.paddings(point, 1),
            "policy": self.policies,
            "shuffleK": lambda point: (False,) if point["policy"] == "pingpong" else (True, False),
            "swizzleDirection": (self.default.swizzleDirection, 1 - self.default.swizzleDirection),
            "swizzleOffset": self.offsets,
            "blockCount": self.core_counts,
        }

    def least_us(self, point: Point, problem: Problem, target: Target) -> float:
        if not self.fits(point) or point.get("splitK", 1) != 1:
            return math.inf
        return least_tiled_us(problem, target, point["l1M"], point["l1N"])

    def least_split_us(self, point: Point, problem: Problem, target: Target) -> float:
        """Splitting K is tried where whole blocks would leave cores idle, or where the user asks for it."""
        if not self.fits(point) or point.get("splitK") == 1:
            return math.inf
        if "splitK" not in point and (
            problem.k < _SHORTEST_SPLIT_K or self.blocks(point) > self.chip.cube_cores
        ):
            return math.inf
        # As many cores as it takes for the whole blocks' waves to drop out of the bound.
        unbounded = self.chip.cube_cores * domain.MOST_SLICES
        thin = problem.model_copy(update={"k": ceil_div(problem.k, domain.MOST_SLICES)})
        return max(
            least_tiled_us(thin, target, point["l1M"], point["l1N"], unbounded),
            roofline(problem, target).time_us,
        )

    def fits(self, point: Point) -> bool:
        rows, columns = point["l1M"], point["l1N"]
        agree = (point.get("l0M", rows), point.get("l0N", columns)) == (rows, columns)
        return agree and 0 < 4 * rows * columns <= self.chip.l0c_bytes

    def blocks(self, point: Point) -> int:
        return ceil_div(self.problem.m, point["l1M"]) * ceil_div(self.problem.n, point["l1N"])

    def sides(self, extent: int) -> list[int]:
        """Sides that share the extent evenly, those that keep rows on whole sectors, and powers of two."""
        units = self.unit, _SECTOR_BYTES // self.size
        sides = {side for unit in units for side in even_cuts(extent, unit, domain.LONGEST_TILE_SIDE)}
        return sorted(sides | {side for side in (32, 64, 128, 256) if side < extent})

    def tile_depths(self, point: Point) -> list[int]:
        room = stock.deepest_l1(point["l1M"], point["l1N"], self.problem, self.chip)
        whole = max(round_up(self.problem.k, self.unit), point.get("l0K", 0))
        depths = [size // self.size for size in _TILE_BYTES] + [round_down(room, _SECTOR_BYTES // self.size)]
        # One tile over all of K overlaps nothing within a block, so it is not the one to start from.
        shorter = [depth for depth in depths if point.get("l0K", 1) <= depth < whole]
        return [depth for depth in dict.fromkeys([*shorter, whole]) if depth <= room]

    def step_depths(self, point: Point) -> list[int]:
        """The deepest step, and three powers of two. Blocks lend choices by place, so deep ones lead."""
        room = min(stock.deepest_l0(point["l1M"], point["l1N"], self.problem, self.chip), point["l1K"])
        powers = [1 << power for power in range(10, 3, -1) if self.unit <= 1 << power <= room]
        return list(dict.fromkeys([*powers[:1], round_down(room, self.unit), *powers[1:3]]))

    def whole_k(self, point: Point) -> list[int]:
        return [1]

    def slices(self, point: Point) -> list[int]:
        """As many as fill one, two or three waves of cores, and example 09's own number."""
        cores, tile = (
            point.get("blockCount", self.chip.cube_cores),
            (point["l1M"], point["l1N"], point["l1K"] or 1),
        )
        counts = [waves * cores // self.blocks(point) for waves in (1, 2, 3)]
        counts += [stock.stock_split(self.problem, cores, *tile), 2, 4, 8]
        most = min(domain.MOST_SLICES, ceil_div(self.problem.k, tile[2]))
        return [count for count in dict.fromkeys(min(count, most) for count in counts) if count > 1]

    def policies(self, point: Point) -> list[Policy]:
        if self.problem.dtype == "int8":
            return ["async"]
        if point["splitK"] > 1:
            return ["pingpong"]
        if point["padA"] or point["padB"]:
            return ["preload"]
        return [self.default.policy, "pingpong" if self.default.policy == "preload" else "preload"]

    def paddings(self, point: Point, operand: int) -> list[bool]:
        """Padding seldom pays, so it is not the start. B follows A, so that one step pads both."""
        preloads = point["splitK"] == 1 and point.get("policy", "preload") == "preload"
        if not preloads or self.problem.dtype == "int8" or not stock.wants_padding(self.problem)[operand]:
            return [False]
        first = operand == 1 and point["padA"]
        return [first, not first]

    def offsets(self, point: Point) -> list[int]:
        """With one block a core, the swizzle changes only which core has which."""
        if self.blocks(point) * point["splitK"] <= self.chip.cube_cores:
            return [self.default.swizzleOffset]
        extent, side = (
            (self.problem.n, point["l1N"]) if point["swizzleDirection"] else (self.problem.m, point["l1M"])
        )
        return [o for o in _SWIZZLE_OFFSETS if o == self.default.swizzleOffset or o <= ceil_div(extent, side)]

    def core_counts(self, point: Point) -> list[int]:
        """Every core, as the examples launch, and the fewest that need no more waves."""
        cores, tasks = self.chip.cube_cores, self.blocks(point) * max(1, point["splitK"])
        return list(dict.fromkeys([cores, ceil_div(tasks, ceil_div(tasks, cores))]))
