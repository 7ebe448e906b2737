"""Run one task: search, rescore the finalists in full, and give each problem its verdict."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, takewhile
from operator import truediv
from typing import Any

from simulator.errors import TilewrightError
from tiling.errors import UnsupportedError
from tiling.registry import create_tiling, get_op
from tiling.registry.fields import to_json
from tiling.roofline import roofline
from tiling.search import reasons, verdict
from tiling.search.facts import made_with
from tiling.search.neighbours import search_after
from tiling.search.results import Candidate, TuneResult, Verdict
from tiling.search.robustness import SHORTCUT_ERROR, TIE, Robustness
from tiling.search.scoring import Scorer, TuningCase
from tiling.search.strategy import Search
from tiling.search.tasks import Task

#: Candidates kept for a trial on a device, unless more are asked for. The dearest shapes get two.
_FINALISTS = 4
#: Tilings tried in turn until the gain of one is robust.
_CONTENDERS = 12
#: A default this close to the roofline ends the search before it starts.
_AT_THE_LIMIT = 0.03


@dataclass(frozen=True)
class _Scored:
    """A tiling (None for the default) and its time in a full simulation of each case."""

    tiling: Any
    times: list[float]


def run_task(task: Task, on_search: Callable[[Task, Search], None] | None = None) -> list[TuneResult]:
    """One result for each member, in order. It reads and writes nothing else."""
    results, neighbour = [], None
    for part in task.parts():
        try:
            tuning = _Tuning(part, neighbour)
            results += tuning.results()
        except TilewrightError as error:
            results += part.failed(str(error))
            continue
        if tuning.search:
            neighbour = tuning.search
            if on_search:
                on_search(part, tuning.search)
    return results


def cases_of(task: Task) -> list[TuningCase]:
    op, total = get_op(task.op), sum(member.weight for member in task.members)
    own = task.settings.tiling if task.installed is None else {}
    return [TuningCase(op, m.problem, task.target(m), m.weight / total, own) for m in task.members]


def _candidate(case: TuningCase, tiling: Any, time_us: float) -> Candidate:
    whole = case.default if tiling is None else tiling
    paste = case.op.paste(whole, case.problem, case.target)
    derived = case.op.derived(whole, case.draws[0], case.target, as_default=tiling is None and not case.own)
    return Candidate(tiling=to_json(whole), time_us=time_us, paste=paste, derived=derived)


class _Tuning:
    def __init__(self, task: Task, neighbour: Search | None) -> None:
        self.neighbour = neighbour
        self.search: Search | None = None
        self.task, self.settings, self.cases = task, task.settings, cases_of(task)
        self.op = self.cases[0].op
        #: The same cases with the op type's default, if the user's own tiling is the one to beat.
        self.stock = [replace(case, own={}) for case in self.cases if case.own]
        self.default = self._rescore(
            None if task.installed is None else create_tiling(task.op, task.installed)
        )

    def results(self) -> list[TuneResult]:
        if self.task.installed is not None:
            return [self._result(i, "keep_default", reasons.INSTALLED, self.default) for i in self._members()]
        if reason := self.op.no_tuning(self.cases[0].problem, self.cases[0].target):
            return [self._result(i, "keep_default", reason, self.default) for i in self._members()]
        scorer = Scorer(self.cases, self.settings)
        ranked, count = self._search(scorer), max(self.settings.top, 2 if scorer.is_dear else _FINALISTS)
        finalists = sorted(map(self._rescore, ranked[:count]), key=lambda s: scorer.mean(s.times))
        if not finalists and not scorer.default_allowed:
            raise UnsupportedError(reasons.nothing_within_limits(scorer))
        gaining = [finalist for finalist in finalists if self._gains(finalist)]
        if gaining:
            reserves = takewhile(self._gains, map(self._rescore, ranked[count:]))
            robust = self._robust(scorer, chain(gaining, reserves))
            if robust and self.op.batch_hazard(robust.tiling):
                robust = (
                    self._robust(scorer, self._harmless_gains(scorer, [robust.tiling, *ranked])) or robust
                )
            finalists += [robust] if robust and robust not in finalists else []
            finalists.sort(key=lambda s: scorer.mean(s.times))
            results = self._gain(robust or gaining[0], robust is not None)
        else:
            results = self._no_gain(scorer, finalists)
        for index, result in enumerate(results):
            result.candidates = [self._candidate(index, finalist) for finalist in finalists]
            result.progress = scorer.progress
            result.tilings_tried, result.tilings_rejected = len(scorer.costs), len(scorer.rejected)
            result.notes += reasons.search_notes(scorer, self.cases[index], bool(finalists))
        return results

    @cached_property
    def tests(self) -> list[Robustness]:
        return [Robustness(case) for case in self.cases]

    def _members(self) -> range:
        return range(len(self.cases))

    def _search(self, scorer: Scorer) -> list[Any]:
        """The best tiling of each of the best structures, the fastest first."""
        limit = scorer.mean([roofline(case.problem, case.target).time_us for case in self.cases])
        at_limit = scorer.mean(self.default.times) < limit * (1 + min(self.settings.margin, _AT_THE_LIMIT))
        if at_limit and scorer.default_allowed and self.settings.top == 1:
            return []
        self.search = search_after(self.neighbour, scorer)
        return [structure.tiling for structure in self.search.best(max(self.settings.top, _CONTENDERS))]

    def _rescore(self, tiling: Any) -> _Scored:
        return _Scored(tiling, [case.time_us(tiling) for case in self.cases])

    def _speedups(self, scored: _Scored) -> list[float]:
        return [default / time for default, time in zip(self.default.times, scored.times, strict=True)]

    def _gains(self, scored: _Scored) -> bool:
        speedups = self._speedups(scored)
        return min(speedups) >= 1 and self._counts(max(speedups))

    def _counts(self, speedup: float) -> bool:
        return verdict.is_gain(speedup, self.settings.margin)

    def _robust(self, scorer: Scorer, gaining: Iterable[_Scored]) -> _Scored | None:
        """The fastest tiling whose gain is robust. A tie goes to one whose worst case is clearly better."""
        tied: list[_Scored] = []
        for scored in gaining:
            if tied and scorer.mean(scored.times) > TIE * scorer.mean(tied[0].times):
                break
            if self._gains_across_draws(scored) and all(test.no_slower(scored.tiling) for test in self.tests):
                tied.append(scored)
            if len(tied) == (1 if scorer.is_dear else _FINALISTS):
                break
        worst = [min(min(test.speedups(scored.tiling)) for test in self.tests) for scored in tied]
        return next(
            (s for s, own in zip(tied, worst, strict=True) if own * SHORTCUT_ERROR >= max(worst)), None
        )

    def _harmless_gains(self, scorer: Scorer, leaders: list[Any]) -> Iterator[_Scored]:
        """The fastest tilings that gain with no batch hazard. A hazard stays only if none of them does."""
        costs = {tiling: cost for tiling, cost in scorer.costs.items() if not self.op.batch_hazard(tiling)}
        for twin in map(self.op.without_hazard, leaders):
            if twin not in costs and scorer.admits(twin):
                costs[twin] = scorer.mean([case.time_us(twin, quick=True) for case in self.cases])
        fastest = sorted((tiling for tiling in costs if costs[tiling] < math.inf), key=costs.__getitem__)
        return takewhile(self._gains, map(self._rescore, fastest[:_CONTENDERS]))

    def _gains_across_draws(self, scored: _Scored) -> bool:
        """Where group sizes are drawn: no draw may lose, and together they must gain the margin."""
        for case in self.cases:
            if len(case.draws) > 1:
                default, own = (case.times_of_draws(tiling) for tiling in (None, scored.tiling))
                loses = any(time > TIE * before for before, time in zip(default, own, strict=True))
                if loses or not self._counts(sum(default) / sum(own)):
                    return False
        return True

    def _gain(self, best: _Scored, robust: bool) -> list[TuneResult]:
        """A gain that is not robust is only a candidate for a device."""
        frailty = reasons.NOT_ROBUST if self._gains_across_draws(best) else reasons.NOT_ACROSS_DRAWS
        doubt, results = self._doubt(best) if robust else frailty, []
        needless = self._no_better_than_stock(best)
        for index, speedup in enumerate(self._speedups(best)):
            found, reason = verdict.of_search(speedup, self.settings.margin, doubt)
            if needless:
                found, reason = "keep_default", reasons.STOCK_WILL_DO
            result = self._result(index, found, reason, best)
            spread = [speedup, *self.tests[index].speedups(best.tiling)]
            if len(self.cases[index].draws) > 1:
                spread += map(truediv, *map(self.cases[index].times_of_draws, (None, best.tiling)))
            result.speedup_range = min(spread), max(spread)
            if best.times[index] < reasons.SHORTEST_TIMED_US:
                result.notes.append(reasons.TOO_SHORT)
            results.append(result)
        return results

    def _no_better_than_stock(self, best: _Scored) -> bool:
        """A record displaces the op type's default, so beating the user's own tiling is not enough."""
        if not (self.stock and self.op.delivery.codec):
            return False
        speedups = [case.time_us() / time for case, time in zip(self.stock, best.times, strict=True)]
        robust = all(Robustness(case).no_slower(best.tiling) for case in self.stock)
        return not (robust and min(speedups) >= 1 and self._counts(max(speedups)))

    def _doubt(self, best: _Scored) -> str | None:
        """Why device timings speak against a gain that is robust in simulation."""
        speedups = self._speedups(best)
        gaining = [index for index in self._members() if self._counts(speedups[index])]
        if all(self.tests[index].rests_on_launch(best.tiling) for index in gaining):
            return reasons.FROM_LAUNCH
        return next(filter(None, (verdict.beyond_belief(case, best.tiling) for case in self.cases)), None)

    def _no_gain(self, scorer: Scorer, finalists: list[_Scored]) -> list[TuneResult]:
        usable = [s for s in finalists if min(self._speedups(s)) > 1 or not scorer.default_allowed]
        best = usable[0] if usable else self.default
        return [
            self._result(index, "keep_default", reasons.no_gain(scorer, case, default, default / time), best)
            for index, (case, default, time) in enumerate(
                zip(self.cases, self.default.times, best.times, strict=True)
            )
        ]

    def _candidate(self, index: int, scored: _Scored) -> Candidate:
        return _candidate(self.cases[index], scored.tiling, scored.times[index])

    def _tiling(self, index: int, scored: _Scored) -> Any:
        return self.cases[index].default if scored.tiling is None else scored.tiling

    def _result(self, index: int, found: Verdict, reason: str, best: _Scored) -> TuneResult:
        tilings = [self._tiling(index, scored) for scored in (self.default, best)]
        version, fingerprint = made_with(self.op.name, self.cases[index].target.chip)
        return self.task.result(
            self.task.members[index],
            found,
            reason,
            speedup=self._speedups(best)[index],
            default=self._candidate(index, self.default),
            best=self._candidate(index, best),
            stock=_candidate(self.stock[index], None, self.stock[index].time_us()) if self.stock else None,
            notes=reasons.caveats(self.cases[index], *tilings),
            simulator_version=version,
            chip_fingerprint=fingerprint,
        )
