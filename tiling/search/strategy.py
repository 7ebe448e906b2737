"""The search: Optuna chooses structures, and local search refines the details of the best."""

import heapq
import math
from itertools import islice
from typing import TYPE_CHECKING

from tiling.search.scoring import Scorer
from tiling.search.structures import Region, Structure, list_structures

if TYPE_CHECKING:
    import optuna

# Shares of the budget. A sampled trial takes as long as many simulations, so most structures go by bound.
_SCOUTED_SHARE = 0.02
_RANKED_SHARE = 0.35
_SAMPLED_SHARE = 0.02
_REVISITED_SHARE = 0.15
#: How far behind a structure may be and still be refined, before and after others have shown what that gains.
_FIRST_HOPE, _LEAST_HOPE = 1.5, 1.1
#: Where simulations are dear, long shots are tried only if some bound is this far below the best time.
_ROOM = 1.15
_RIVALS = 12


class Search:
    """One search. `run` is the product's strategy; its steps are public for benchmarks to recombine."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.unvisited = list_structures(scorer)
        self.visited: list[Structure] = []
        #: The most that refining has sped up a structure of each family.
        self._hopes: dict[Region, float] = {}

    def run(self, sampler: "optuna.samplers.BaseSampler | None" = None) -> None:
        budget = self.scorer.budget
        self._visit_default()
        self.visit_ranked(math.ceil(budget * _SCOUTED_SHARE))
        self._scout()
        self.visit_sampled(math.ceil(budget * _SAMPLED_SHARE), sampler)
        self.visit_ranked(math.ceil(budget * _RANKED_SHARE))
        worthwhile = self._promising if self._has_room() else self._close
        for structure in worthwhile(self.visited)[: math.ceil(budget * _REVISITED_SHARE)]:
            structure.visit()  # The favoured details may not suit it.
        self.refine()
        if self._has_room():
            self.refine(thorough=True)
        if self._can_enumerate_the_leader():
            self.exhaust()

    def best(self, count: int) -> list[Structure]:
        """The fastest structures that hold different tilings."""
        ranked = sorted((s for s in self.visited if s.tiling is not None), key=lambda s: s.cost)
        distinct: dict[object, Structure] = {}
        for structure in ranked:
            distinct.setdefault(structure.tiling, structure)
            if len(distinct) == count:
                break
        return list(distinct.values())

    def cutoff(self) -> float:
        """A structure whose bound is above this cannot give one of the candidates asked for."""
        top = self.scorer.settings.top
        costs = [structure.cost for structure in self.visited]
        if top == 1 and self.scorer.default_allowed:
            costs.append(self.scorer.default_cost)
        return heapq.nsmallest(top, costs)[-1] if len(costs) >= top else math.inf

    def visit(self, structure: Structure) -> bool:
        """Score the structure's first tiling, if it holds any."""
        self.unvisited.remove(structure)
        if found := structure.visit(structure.region.favoured):
            self.visited.append(structure)
        return found

    def visit_ranked(self, count: int) -> None:
        """Visit structures in the order of their bounds, a family at a time in turn."""
        goal = len(self.visited) + count
        while len(self.visited) < goal and (regions := self._open()):
            for structures in regions.values():
                self.visit(structures[0])

    def visit_sampled(self, count: int, sampler: "optuna.samplers.BaseSampler | None" = None) -> None:
        """Let Optuna choose. Each choice moves to the nearest structure that is still worth a visit."""
        if not (regions := self._open()):
            return
        # Optuna is slow to import, and bounds often end a search first.
        from tiling.search.study import Study

        study = Study(list(regions), self.visited, self.scorer.settings.seed, sampler)
        for _ in range(count):
            if not (regions := self._open()):
                return
            region, position = study.ask()
            nearest = sorted(regions.get(region, []), key=lambda other: math.dist(other.position, position))
            study.tell(next((other.cost for other in nearest if self.visit(other)), math.inf))

    def refine(self, *, thorough: bool = False) -> None:
        """Refine the structures that could win, the fastest first. Unless thorough, pass over long shots."""
        waiting, worthwhile = list(self.visited), self._promising if thorough else self._close
        while self.scorer.remaining > 0 and (waiting := worthwhile(waiting)):
            self._refine(waiting.pop(0), thorough)

    def exhaust(self) -> None:
        """With budget enough, try every tiling that no bound rules out."""
        self.visit_ranked(self.scorer.remaining)
        self.refine(thorough=True)
        for structure in self._promising(self.visited):
            for point in structure.region.points(structure.knobs):
                if self.scorer.remaining <= 0:
                    return
                structure.attempt(point)

    def _has_room(self) -> bool:
        least = min((structure.least_us for structure in self.visited), default=math.inf)
        return self.scorer.budget == self.scorer.settings.budget or least * _ROOM < self.cutoff()

    def _can_enumerate_the_leader(self) -> bool:
        """If not, what is left of the budget would go on a corner of one structure."""
        points = (point for s in self.best(1) for point in s.region.points(s.knobs))
        return next(islice(points, max(self.scorer.remaining, 0), None), None) is None

    def _scout(self) -> None:
        """Learn good details for each family early, so that its other structures are judged with them."""
        leaders: dict[Region, Structure] = {}
        for structure in self._promising(self.visited):
            leaders.setdefault(structure.region, structure)
        for leader in leaders.values():
            if self._close([leader]):
                self._refine(leader)

    def _refine(self, structure: Structure, thorough: bool = False) -> None:
        """A structure that then leads its family lends its details to its nearest rivals."""
        region, before = structure.region, structure.cost
        structure.descend(0 if thorough else before / min(other.cost for other in self.visited) - 1)
        self._hopes[region] = max(self._hopes.get(region, _LEAST_HOPE), before / structure.cost)
        rivals = [other for other in self._promising(self.visited) if other.region is region]
        if structure.point is not None and rivals[:1] == [structure]:
            region.favoured = region.choices(structure.point)
            for rival in rivals[1 : 1 + _RIVALS]:
                rival.visit(region.favoured)

    def _promising(self, structures: list[Structure]) -> list[Structure]:
        cutoff = self.cutoff()
        return sorted((s for s in structures if s.least_us < cutoff), key=lambda s: s.cost)

    def _close(self, structures: list[Structure]) -> list[Structure]:
        cutoff = self.cutoff()
        return [
            s for s in self._promising(structures) if s.cost < cutoff * self._hopes.get(s.region, _FIRST_HOPE)
        ]

    def _open(self) -> dict[Region, list[Structure]]:
        """The unvisited structures that could still win, by region."""
        regions: dict[Region, list[Structure]] = {}
        cutoff = self.cutoff() if self.scorer.remaining > 0 else -math.inf
        for structure in self.unvisited:
            if structure.least_us >= cutoff:
                break
            regions.setdefault(structure.region, []).append(structure)
        return regions

    def _visit_default(self) -> None:
        """Start from the default's structure, with the space's first details and with the default's own."""
        default = vars(self.scorer.cases[0].default)
        for structure in self.unvisited:
            if structure.knobs.items() <= default.items():
                self.visit(structure)
                region = structure.region
                own = {knob: (default[knob], 0) for knob in region.details if knob in default}
                if structure in self.visited:
                    structure.attempt(next(region.points(structure.knobs, own), None))
                return
