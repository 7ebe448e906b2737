"""Sharing work between problems that differ only in M, as a layer does from one token count to the next."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

from tiling.search.scoring import Scorer
from tiling.search.strategy import Search
from tiling.search.structures import Structure
from tiling.search.tasks import Task

#: A longer run of sizes is cut up, so that it can go to several workers and be stored as it goes.
_LONGEST_RUN = 48
#: A problem with more than this many times its neighbour's rows is searched in full.
_FARTHEST = 2
#: A brief search tries the few structures nearest to each of its neighbour's best few.
_FEW = 3
_LOWEST_BOUNDS = 4
_CLIMB = 6
#: A brief search has failed if it ends this many times slower than its neighbour, row for row.
_DISAPPOINTING = 1.03


def join_neighbours(tasks: Mapping[Hashable, Task]) -> dict[Hashable, tuple[Task, int]]:
    """For each task, the one that now holds it as a part, and where its members begin in that one."""
    layers: dict[Hashable, list[Hashable]] = defaultdict(list)
    for name, task in sorted(tasks.items(), key=lambda item: _order(item[1])):
        first = task.members[0]
        layer = first.problem.model_dump_json(exclude={"m", "group_sizes"}), first.cann, first.cache
        layers[name if task.installed else (task.op, task.chip, layer)].append(name)
    placed = {}
    for names in layers.values():
        for start in range(0, len(names), _LONGEST_RUN):
            run = names[start : start + _LONGEST_RUN]
            joined, offset = Task.of_parts([tasks[name] for name in run]), 0
            for name in run:
                placed[name] = joined, offset
                offset += len(tasks[name].members)
    return placed


def _order(task: Task) -> tuple[int, str]:
    return task.members[0].problem.m, task.members[0].problem.model_dump_json()


def search_after(neighbour: Search | None, scorer: Scorer) -> Search:
    """A finished search: a brief one if that of a slightly smaller problem is at hand."""
    if neighbour and _rows(scorer) <= _FARTHEST * _rows(neighbour.scorer):
        search = _BriefSearch(scorer)
        search.run_after(neighbour)
        return search
    full = Search(scorer)
    full.run()
    return full


def _rows(scorer: Scorer) -> int:
    return scorer.cases[0].problem.m


class _BriefSearch(Search):
    def run_after(self, neighbour: Search) -> None:
        known = {subspace.name: subspace for subspace in neighbour.families}
        for subspace in self.families:
            if subspace.name in known:
                subspace.learn_from(known[subspace.name])
        self.start_from_default()
        for leader in neighbour.best(max(_FEW, self.scorer.settings.top)):
            self.screen_around(leader, _FEW)
        self.trials([s for s in self.structures if not s.screened][:_LOWEST_BOUNDS], self.screen_one)
        self._climb()
        self.trials(self.best(1), self.refine_one)
        expected = neighbour.cutoff() * _rows(self.scorer) / _rows(neighbour.scorer)
        if self.cutoff() > _DISAPPOINTING * expected or not self.best(1):
            self.run()

    def _climb(self) -> None:
        """Screen the structures around the fastest, until none of them is faster."""
        centre: list[Structure] = []
        while centre != (leaders := self.best(1)):
            centre, unscreened = leaders, (s for s in self.structures if not s.screened)
            self.trials(self.nearest(centre[0], _CLIMB, unscreened), self.screen_one)
