"""An op type's search space under the user's limits, cut into structures that each hold many tilings."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tiling.arithmetic import round_up
from tiling.errors import InputError
from tiling.registry.fields import partial_from_json
from tiling.registry.space import Family, Point, Values
from tiling.search.scoring import Scorer

MAX_STRUCTURES = 100_000
#: A structure counts as empty if so many of its points in a row are illegal.
_TRIES_FOR_A_START = 64
_PAIRS = 40
#: A smaller share of the time is no progress.
LEAST_PROGRESS = 0.002

#: A value for each of a family's details, in their order.
Details = tuple[Any, ...]
#: Preferred values of some details, each with the index to take where that value is not on offer.
Preferences = Mapping[str, tuple[Any, int]]


class Subspace:
    """A family, with its knobs held to the user's limits."""

    def __init__(self, family: Family[Any], number: int, scorer: Scorer) -> None:
        self.family, self.scorer = family, scorer
        self.name = family.name or f"family {number}"
        self.fixed = partial_from_json(type(scorer.cases[0].default), scorer.settings.fix)
        self.axes = {name: self._allowed(name, values, {}) for name, values in family.structure.items()}
        self.details = list(family.details)
        #: The most that a change of each detail has moved the time, as a share of it.
        self.effects: dict[str, float] = {}
        #: The details of its best refined structure. Other structures are screened with them.
        self.preferred: Preferences = {}

    def learn_from(self, other: "Subspace") -> None:
        """Start with what a search of the same family has learnt on a like problem."""
        self.effects, self.preferred = dict(other.effects), other.preferred

    def could_close(self, knob: str, gap: float) -> bool:
        """Whether a detail's effect so far is large enough to make up this share of the time."""
        return 2 * self.effects.get(knob, math.inf) >= gap

    def values(self, knob: str, point: Point) -> Sequence[Any]:
        return self._allowed(knob, self.family.details[knob], point)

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


class Structure:
    """One choice of a family's main knobs, and the best details found for it so far."""

    def __init__(self, subspace: Subspace, knobs: Point, lower_bound: float) -> None:
        self.subspace, self.knobs, self.lower_bound = subspace, knobs, lower_bound
        self.details: Details = ()
        self.tiling: Any = None
        self.cost = math.inf
        self._values: dict[Details, Sequence[Any]] = {}
        self._costs: dict[Details, float] = {}
        self._preferences: Preferences | None = None

    @property
    def screened(self) -> bool:
        return bool(self._costs)

    def is_twin(self, other: "Structure") -> bool:
        """Whether their best tilings hardly differ, as with two tiles taller than the matrix."""
        instructions = self.subspace.scorer.instructions
        same_work = instructions[self.tiling] == instructions[other.tiling]
        return math.isclose(self.cost, other.cost, rel_tol=LEAST_PROGRESS if same_work else 1e-9)

    def distance(self, other: "Structure") -> float:
        """How unlike another structure of the family it is: the doublings between their knobs."""
        pairs = [(self.knobs[knob], other.knobs[knob]) for knob in self.subspace.axes]
        return sum(
            abs(math.log2(own / its)) if type(own) is int and min(own, its) > 0 else own != its
            for own, its in pairs
        )

    def screen(self, prefer: Preferences) -> None:
        """Simulate one tiling: the legal one that is closest to the preferred details."""
        for details in itertools.islice(self.completions(prefer), _TRIES_FOR_A_START):
            if self._evaluate(details) < math.inf or self.subspace.scorer.spent:
                return

    def has_screened(self, prefer: Preferences) -> bool:
        return self._costs.get(next(self.completions(prefer), ()), math.inf) < math.inf

    def can_descend(self, gap: float = 0.0) -> bool:
        """Whether `descend` has a tiling to try."""
        return any(
            details not in self._costs
            for at, knob in enumerate(self.subspace.details)
            if self.subspace.could_close(knob, gap)
            for details in self._moves(self.details, at, self.preferences())
        )

    def descend(self, gap: float = 0.0) -> None:
        """Change one detail at a time while that helps. Skip those too weak to make up the share `gap`."""
        before, effects = math.inf, self.subspace.effects
        while self.cost < before * (1 - LEAST_PROGRESS):
            before = self.cost
            for at, knob in enumerate(self.subspace.details):
                if self.subspace.could_close(knob, gap):
                    cost = self.cost
                    for details in self._moves(self.details, at, self.preferences()):
                        if (moved := self._evaluate(details)) < math.inf:
                            effects[knob] = max(effects.get(knob, 0), abs(moved / cost - 1))
            gap -= before / self.cost - 1

    def change_pairs(self) -> None:
        """Change two details at once, which gets out of most of the dead ends of `descend`."""
        cost, places = self.cost, range(len(self.details))
        firsts = [
            (moved, at, details)
            for at in places
            for details in self._moves(self.details, at, self._keeping(self.details))
            if cost != (moved := self._evaluate(details)) < math.inf
        ]
        pairs = (
            details
            for _, at, first in sorted(firsts, key=lambda move: move[0])
            for later in places[at + 1 :]
            for details in self._moves(first, later, self._keeping(first))
        )
        for details in itertools.islice((pair for pair in pairs if pair not in self._costs), _PAIRS):
            self._evaluate(details)
        if self.cost < cost:
            self.descend()

    def enumerate(self) -> None:
        for details in self.completions({}):
            if self.subspace.scorer.spent:
                return
            self._evaluate(details)

    def completions(self, prefer: Preferences, before: Details = ()) -> Iterator[Details]:
        """Every choice of details that begins with `before`. The first is the closest to those preferred."""
        if len(before) == len(self.subspace.details):
            yield before
            return
        values, knob = self._values_after(before), self.subspace.details[len(before)]
        if knob in prefer and len(values) > 1:
            value, index = prefer[knob]
            first = value if value in values else values[min(index, len(values) - 1)]
            values = [first, *(value for value in values if value != first)]
        for value in values:
            yield from self.completions(prefer, (*before, value))

    def preferences(self) -> Preferences:
        """The details in which its best tiling departs from their first values."""
        if self._preferences is None:
            own = self.details
            indices = [self._values_after(own[:at]).index(value) for at, value in enumerate(own)]
            chosen = zip(self.subspace.details, own, indices, strict=False)
            self._preferences = {knob: (value, index) for knob, value, index in chosen if index}
        return self._preferences

    def _keeping(self, details: Details) -> Preferences:
        return {knob: (value, 0) for knob, value in zip(self.subspace.details, details, strict=True)}

    def _moves(self, details: Details, at: int, prefer: Preferences) -> Iterator[Details]:
        """Each other value of one detail. The details after it follow `prefer`."""
        for value in self._values_after(details[:at]):
            if value != details[at]:
                yield from itertools.islice(self.completions(prefer, (*details[:at], value)), 1)

    def _values_after(self, before: Details) -> Sequence[Any]:
        if before not in self._values:
            knob = self.subspace.details[len(before)]
            self._values[before] = self.subspace.values(knob, self.point(before))
        return self._values[before]

    def point(self, details: Details) -> Point:
        return {**self.knobs, **dict(zip(self.subspace.details, details, strict=False))}

    def _evaluate(self, details: Details) -> float:
        if details in self._costs:
            return self._costs[details]
        if self.subspace.scorer.spent:
            return math.inf
        tiling = self.subspace.family.build(self.point(details))
        self._costs[details] = cost = self.subspace.scorer.cost(tiling)
        if cost < self.cost:
            self.details, self.tiling, self.cost, self._preferences = details, tiling, cost, None
        return cost


def list_structures(scorer: Scorer) -> list[Structure]:
    """Every structure that could hold a tiling, the lowest bound first."""
    subspaces = [
        Subspace(family, number, scorer)
        for number, family in enumerate(scorer.families, 1)
        if not family.closed
    ]
    count = sum(math.prod(map(len, subspace.axes.values())) for subspace in subspaces)
    if count > MAX_STRUCTURES:
        raise InputError(
            f"the search space of {scorer.op.name} has {count:,} structures and the limit is "
            f"{MAX_STRUCTURES:,}: make some of its knobs details"
        )
    structures = [structure for subspace in subspaces for structure in _structures(subspace, scorer)]
    # The seed orders structures whose bounds tie, so that a search that stops early has seen all sorts.
    random.Random(scorer.settings.seed).shuffle(structures)
    return sorted(structures, key=lambda structure: structure.lower_bound)


def _structures(subspace: Subspace, scorer: Scorer) -> Iterator[Structure]:
    bound = subspace.family.least_us
    for values in itertools.product(*subspace.axes.values()):
        knobs = subspace.fixed | dict(zip(subspace.axes, values, strict=True))
        least = sum(c.share * bound(knobs, c.problem, c.target) for c in scorer.cases) if bound else 0.0
        if least < math.inf:
            yield Structure(subspace, knobs, least)
