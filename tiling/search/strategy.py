"""The search: Optuna chooses structures, and local search refines the details of the best."""

import heapq
import math
from typing import TYPE_CHECKING

from tiling.search.scoring import Scorer
from tiling.search.structures import Region, Structure, list_structures

if TYPE_CHECKING:
    import optuna

# Shares of the budget. A sampled trial costs several simulations' time, so most structures go by their bound.
_RANKED_SHARE = 0.25
_SAMPLED_SHARE = 0.08
_RIVALS = 8


class Search:
    """One search. `run` is the product's strategy; its steps are public for benchmarks to recombine."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        self.unvisited = list_structures(scorer)
        self.visited: list[Structure] = []

    def run(self, sampler: "optuna.samplers.BaseSampler | None" = None) -> None:
        budget = self.scorer.budget
        self._visit_default()
        self.visit_ranked(math.ceil(budget * _RANKED_SHARE))
        self.visit_sampled(math.ceil(budget * _SAMPLED_SHARE), sampler)
        self.refine()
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
        if found := structure.visit():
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
        from tiling.search.study import (
            Study,
        )  # Optuna is slow to import, and bounds often end a search first.

        study = Study(list(regions), self.visited, self.scorer.settings.seed, sampler)
        for _ in range(count):
            if not (regions := self._open()):
                return
            region, position = study.ask()
            nearest = sorted(regions.get(region, []), key=lambda other: math.dist(other.position, position))
            study.tell(next((other.cost for other in nearest if self.visit(other)), math.inf))

    def refine(self) -> None:
        """Refine the best structure, lend its details to its rivals, and go on with the best that is left."""
        waiting = list(self.visited)
        while self.scorer.remaining > 0 and (waiting := self._promising(waiting)):
            leader = waiting.pop(0)
            _descend(leader)
            if leader.cost <= min(structure.cost for structure in self.visited):
                for rival in [other for other in waiting if other.region is leader.region][:_RIVALS]:
                    rival.visit(like=leader.point)

    def exhaust(self) -> None:
        """With budget enough, try every tiling that no bound rules out."""
        self.visit_ranked(self.scorer.remaining)
        self.refine()
        for structure in self._promising(self.visited):
            for point in structure.region.points(structure.knobs):
                if self.scorer.remaining <= 0:
                    return
                structure.attempt(point)

    def _promising(self, structures: list[Structure]) -> list[Structure]:
        cutoff = self.cutoff()
        return sorted((s for s in structures if s.least_us < cutoff), key=lambda s: s.cost)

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
        default = vars(self.scorer.cases[0].default)
        for structure in self.unvisited:
            if structure.knobs.items() <= default.items():
                self.visit(structure)
                return


def _descend(structure: Structure) -> None:
    """Try every value of one detail at a time, until no single change helps."""
    region, improved = structure.region, True
    while improved and structure.point is not None and region.scorer.remaining > 0:
        improved = False
        for knob in region.details:
            for value in region.values(knob, structure.point):
                moved = next(region.points(structure.knobs, {**structure.point, knob: value}), None)
                improved |= structure.attempt(moved)
