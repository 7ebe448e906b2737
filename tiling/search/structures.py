"""An op type's search space under the user's limits, cut into structures that each hold many tilings."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tiling.arithmetic import round_up
from tiling.errors import InputError
from tiling.registry.fields import partial_from_json
from tiling.registry.space import Family, Point, Values
from tiling.search.scoring import Scorer

MAX_STRUCTURES = 100_000
_MAX_TRIES_FOR_A_START = 64
_LEAST_PROGRESS = 0.002

#: For some details, a value and its place among those on offer.
Choices = dict[str, tuple[Any, int]]


class Region:
    """A family, with its knobs held to the user's limits."""

    def __init__(self, family: Family[Any], scorer: Scorer) -> None:
        self.family, self.scorer = family, scorer
        self.fixed = partial_from_json(type(scorer.cases[0].default), scorer.settings.fix)
        self.axes = {name: self._allowed(name, values, {}) for name, values in family.structure.items()}
        self.details = list(family.details)
        #: What its best refined structure chose. Every later visit starts from these.
        self.favoured: Choices = {}
        #: The most that each detail has moved the time, as a share of it.
        self.effects: dict[str, float] = {}
        self._before = {knob: [*self.axes, *self.details[:place]] for place, knob in enumerate(self.details)}
        self._values: dict[tuple[Any, ...], Sequence[Any]] = {}

    def values(self, knob: str, point: Point) -> Sequence[Any]:
        """A detail's values. They depend only on the knobs before it, and are worked out once."""
        key = knob, *(point[name] for name in self._before[knob])
        if key not in self._values:
            self._values[key] = self._allowed(knob, self.family.details[knob], point)
        return self._values[key]

    def points(self, structure: Point, like: Choices | None = None, depth: int = 0) -> Iterator[Point]:
        """Every point of a structure. The first comes as close to the choices `like` as it can."""
        if depth == len(self.details):
            yield structure
            return
        knob = self.details[depth]
        values = self.values(knob, structure)
        if like and knob in like and values:
            value, place = like[knob]
            first = value if value in values else values[min(place, len(values) - 1)]
            values = [first, *(value for value in values if value != first)]
        for value in values:
            yield from self.points({**structure, knob: value}, like, depth + 1)

    def choices(self, point: Point) -> Choices:
        """The details in which a point departs from their first values."""
        places = {knob: self.values(knob, point).index(point[knob]) for knob in self.details}
        return {knob: (point[knob], place) for knob, place in places.items() if place}

    def start(self, structure: Point, like: Choices | None) -> Point | None:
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
        within = [value for value in offered if low <= value <= high]
        return within or (_round_values(low, high) if offered else [])


def _round_values(low: int, high: int) -> list[int]:
    """For a range that misses all of a space's own values: its first multiples of each power of two."""
    return sorted({value for power in range(12) if (value := round_up(max(low, 1), 1 << power)) <= high})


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

    def attempt(self, point: Point | None) -> float:
        """The cost of a point, which is kept if it is this structure's best."""
        tiling = None if point is None else self.region.family.build(point)
        cost = self.region.scorer.cost(tiling)
        if cost < self.cost:
            self.point, self.tiling, self.cost = point, tiling, cost
        return cost

    def visit(self, like: Choices | None = None) -> bool:
        """Score one tiling, if it holds any."""
        return self.attempt(self.region.start(self.knobs, like)) < math.inf

    def descend(self, gap: float) -> None:
        """Vary one detail at a time while that helps, but none too weak to gain the share `gap`."""
        before = math.inf
        while self.cost < before * (1 - _LEAST_PROGRESS):
            before = self.cost
            for knob in self.region.details:
                if 2 * self.region.effects.get(knob, math.inf) >= gap:
                    self._vary(knob)
            gap -= before / self.cost - 1

    def _vary(self, knob: str) -> None:
        """The later details start afresh, but for those that were chosen; or they all stay as they are."""
        region, point, cost = self.region, self.point, self.cost
        if point is None or region.scorer.remaining <= 0:
            return
        likes = region.choices(point), {name: (point[name], 0) for name in region.details}
        for (place, value), like in itertools.product(enumerate(region.values(knob, point)), likes):
            if value != point[knob]:
                moved = self.attempt(next(region.points(self.knobs, like | {knob: (value, place)}), None))
                if moved < math.inf:
                    region.effects[knob] = max(region.effects.get(knob, 0), abs(moved / cost - 1))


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
