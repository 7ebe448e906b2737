"""An op type's search space under the user's limits, cut into structures that each hold many tilings."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tiling.errors import InputError
from tiling.fields import partial_from_json
from tiling.search.scoring import Scorer
from tiling.space import Family, Point, Values

MAX_STRUCTURES = 100_000
_MAX_TRIES_FOR_A_START = 64


class Region:
    """A family, with its knobs held to the user's limits."""

    def __init__(self, family: Family[Any], scorer: Scorer) -> None:
        self.family, self.scorer = family, scorer
        self.fixed = partial_from_json(type(scorer.cases[0].default), scorer.settings.fix)
        self.axes = {name: self._allowed(name, values, {}) for name, values in family.structure.items()}
        self.details = list(family.details)

    def values(self, knob: str, point: Point) -> Sequence[Any]:
        return self._allowed(knob, self.family.details[knob], point)

    def points(self, structure: Point, like: Point | None = None, depth: int = 0) -> Iterator[Point]:
        """Every point of a structure. The first keeps as many details of `like` as it can."""
        if depth == len(self.details):
            yield structure
            return
        knob = self.details[depth]
        values = self.values(knob, structure)
        if like and like[knob] in values:
            values = [like[knob], *(value for value in values if value != like[knob])]
        for value in values:
            yield from self.points({**structure, knob: value}, like, depth + 1)

    def start(self, structure: Point, like: Point | None = None) -> Point | None:
        """The first point of a structure that may be chosen."""
        points = itertools.islice(self.points(structure, like), _MAX_TRIES_FOR_A_START)
        return next((point for point in points if self.scorer.admits(self.family.build(point))), None)

    def _allowed(self, knob: str, values: Values, point: Point) -> Sequence[Any]:
        if knob in self.fixed:
            return [self.fixed[knob]]
        offered = values(point) if callable(values) else values
        if knob not in self.scorer.settings.ranges:
            return offered
        low, high = self.scorer.settings.ranges[knob]
        return [value for value in offered if low <= value <= high]


@dataclass(eq=False)
class Structure:
    """One choice of a region's main knobs, and the best details found for it so far."""

    region: Region
    #: The index of each knob's value on its axis.
    position: tuple[int, ...]
    knobs: Point
    least_us: float
    point: Point | None = None
    tiling: Any = None
    cost: float = math.inf

    def attempt(self, point: Point | None) -> bool:
        """Score a point, and keep it if it is this structure's best."""
        tiling = None if point is None else self.region.family.build(point)
        cost = self.region.scorer.cost(tiling)
        if cost >= self.cost:
            return False
        self.point, self.tiling, self.cost = point, tiling, cost
        return True

    def visit(self, like: Point | None = None) -> bool:
        return self.attempt(self.region.start(self.knobs, like))


def list_structures(scorer: Scorer) -> list[Structure]:
    """Every structure that could hold a tiling, the lowest bound first."""
    regions = [Region(family, scorer) for family in scorer.families if not family.closed]
    count = sum(math.prod(map(len, region.axes.values())) for region in regions)
    if count > MAX_STRUCTURES:
        raise InputError(
            f"the search space of {scorer.op.name} has {count:,} structures and the limit is "
            f"{MAX_STRUCTURES:,}: make some of its knobs details"
        )
    structures = [structure for region in regions for structure in _structures(region, scorer)]
    return sorted(structures, key=lambda structure: structure.least_us)


def _structures(region: Region, scorer: Scorer) -> Iterator[Structure]:
    bound = region.family.least_us
    for position in itertools.product(*(range(len(axis)) for axis in region.axes.values())):
        knobs = region.fixed | {
            name: axis[index] for (name, axis), index in zip(region.axes.items(), position, strict=True)
        }
        least = sum(c.share * bound(knobs, c.problem, c.target) for c in scorer.cases) if bound else 0.0
        if least < math.inf:
            yield Structure(region, position, knobs, least)
