"""The search: screen structures in the order of their lower bounds, then refine the fastest.

Every visit to a structure is an Optuna trial. `benchmarks/search.py ablation` shows what each step is worth.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from heapq import nsmallest
from itertools import islice

from tiling.search.scoring import Scorer
from tiling.search.structures import LEAST_PROGRESS, Structure, Subspace, list_structures

#: A step ends once this share of the budget has brought no progress.
_PATIENCE = 1 / 4
#: How many structures around the incumbent try its details, and how many of the fastest then descend.
_NEARBY, _RIVALS = 16, 6


class Search:
    """One search. The incumbent is the fastest tiling so far, and prunes structures by their bounds."""

    def __init__(self, scorer: Scorer) -> None:
        # Optuna is slow to import, and most commands never search.
        from tiling.search.study import StructureStudy

        self.scorer = scorer
        self.structures = list_structures(scorer)
        self.study = StructureStudy(self.structures, self.cutoff)
        self.patience = scorer.settings.budget * _PATIENCE
        self.families: dict[Subspace, list[Structure]] = {}
        for structure in self.structures:
            self.families.setdefault(structure.subspace, []).append(structure)
        #: The fastest structures, as many as were asked for.
        self._leaders: list[Structure] = []

    def run(self) -> None:
        self.start_from_default()
        if self.scorer.settings.sampler == "bound":
            self.screen()
        else:
            self.sample(self.scorer.settings.sampler)
        self.refine()
        self.lend_details()
        self.polish()
        if self.is_small():
            self.enumerate()

    def best(self, count: int) -> list[Structure]:
        return _fastest(self.structures, count)

    def cutoff(self) -> float:
        """A structure whose lower bound reaches this cannot give one of the candidates asked for."""
        top = self.scorer.settings.top
        cutoff = self._leaders[-1].cost if len(self._leaders) == top else math.inf
        return min(cutoff, self.scorer.default_cost) if top == 1 and self.scorer.default_allowed else cutoff

    def start_from_default(self) -> None:
        """Screen the default's structure, with the space's first details and with the default's own."""
        default = vars(self.scorer.cases[0].default)

        def start(structure: Structure) -> None:
            structure.screen({})
            structure.screen({knob: (value, 0) for knob, value in default.items()})

        self.trials([s for s in self.structures if s.knobs.items() <= default.items()][:1], start)

    def screen(self) -> None:
        """Simulate one tiling of each structure, the fastest family first, on half of what is left."""
        families = sorted(self.families.values(), key=lambda family: min(s.cost for s in family))
        end = (self.scorer.used + self.scorer.allowance) / 2
        for later, family in zip(range(len(families))[::-1], families, strict=True):
            share = 2 / 3 if later else 1
            self.trials(_unscreened(family), self.screen_one, limit=share * (end - self.scorer.used))

    def sample(self, name: str) -> None:
        """Let one of Optuna's samplers choose what to screen. It may repeat itself, so trials are counted."""
        trials = iter(range(min(self.scorer.settings.budget // 2, 2 * len(self.structures))))

        def screen(structure: Structure) -> None:
            self.screen_one(structure)
            self._leaders = _fastest([*self._leaders, structure], self.scorer.settings.top)

        def done() -> bool:
            return next(trials, None) is None or self.scorer.used >= self.scorer.allowance / 2

        self.study.run_sampled(name, self.scorer.settings.seed, screen, done)

    def refine(self) -> None:
        screened = [s for s in self.structures if s.cost < math.inf]
        self.trials(screened, self.refine_one, wanted=lambda s: s.can_descend(self._gap(s)))

    def lend_details(self) -> None:
        """Try the incumbent's details in the structures around it, until none of them is faster."""
        centre: list[Structure] = []
        while centre != (leaders := self.best(1)):
            centre = leaders
            self.screen_around(centre[0], _NEARBY)
            self.trials(self.best(_RIVALS), Structure.descend, wanted=Structure.can_descend)

    def screen_around(self, centre: Structure, count: int) -> None:
        """Screen the nearest structures with the details of one from this or from another search."""
        prefer = centre.preferences()
        untried = [s for s in self.nearest(centre, count) if not s.has_screened(prefer)]
        self.trials(untried, partial(Structure.screen, prefer=prefer))

    def nearest(self, to: Structure, count: int, among: Iterable[Structure] | None = None) -> list[Structure]:
        """The unpruned structures most like one of this or of another search."""
        cutoff = self.cutoff()
        alike = (
            s for s in (self.structures if among is None else among) if s.subspace.name == to.subspace.name
        )
        return nsmallest(count, (s for s in alike if s is not to and s.lower_bound < cutoff), key=to.distance)

    def polish(self) -> None:
        self.trials(self.best(1), Structure.change_pairs)

    def is_small(self) -> bool:
        """Whether the legal tilings are fewer than the budget, or the unpruned ones few enough to finish."""
        scorer, cutoff = self.scorer, self.cutoff()
        tried = max(1, len(scorer.costs))
        # Illegal points cost nothing, and the search has shown roughly how many of them there are.
        points = scorer.settings.budget * (1 + 2 * len(scorer.rejected) / tried)
        affordable = min(self.patience, scorer.allowance - scorer.used) * tried / max(1, scorer.used)
        unpruned = [s for s in self.structures if s.lower_bound < cutoff]
        return _holds_at_most(unpruned, affordable) or _holds_at_most(self.structures, points)

    def enumerate(self) -> None:
        """Try every tiling that no bound prunes. Each counts as one, however long it takes to simulate."""
        self.scorer.allowance = self.patience = math.inf
        self.trials(self.structures, Structure.enumerate)

    def screen_one(self, structure: Structure) -> None:
        structure.screen(structure.subspace.preferred)

    def refine_one(self, structure: Structure) -> None:
        structure.descend(self._gap(structure))
        if all(structure.cost <= other.cost for other in self.families[structure.subspace]):
            structure.subspace.preferred = structure.preferences()

    def _gap(self, structure: Structure) -> float:
        return structure.cost / self._leaders[-1].cost - 1

    def trials(
        self,
        structures: Iterable[Structure],
        step: Callable[[Structure], None],
        limit: float = math.inf,
        wanted: Callable[[Structure], bool] | None = None,
    ) -> None:
        """A trial for each structure that our sampler proposes, until patience or `limit` units run out."""
        scorer = self.scorer
        began = progressed = scorer.used
        best = math.inf

        def visit(structure: Structure) -> None:
            nonlocal best, progressed
            step(structure)
            self._leaders = _fastest([*self._leaders, structure], scorer.settings.top)
            if structure.cost < best * (1 - LEAST_PROGRESS):
                best, progressed = structure.cost, scorer.used

        def done() -> bool:
            stalled = scorer.used - progressed >= self.patience and len(self._leaders) == scorer.settings.top
            return stalled or scorer.spent or scorer.used - began >= limit

        self.study.run(structures, visit, done, wanted)


def _fastest(structures: Iterable[Structure], count: int) -> list[Structure]:
    """Of twins, only the first is kept."""
    kept: list[Structure] = []
    for structure in sorted((s for s in structures if s.cost < math.inf), key=lambda s: s.cost):
        if len(kept) < count and not any(map(structure.is_twin, kept)):
            kept.append(structure)
    return kept


def _unscreened(structures: list[Structure]) -> list[Structure]:
    return [structure for structure in structures if not structure.screened]


def _holds_at_most(structures: list[Structure], count: float) -> bool:
    """Counting is slow, so a sample that holds three times its share settles it."""

    def exceeds(some: list[Structure], most: float) -> bool:
        points = (details for structure in some for details in structure.completions({}))
        return next(islice(points, max(0, int(most)), None), None) is not None

    sample = structures[:: len(structures) // 8 + 1]
    if sample and exceeds(sample, 3 * count * len(sample) / len(structures)):
        return False
    return not exceeds(structures, count)
