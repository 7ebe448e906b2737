"""The objective: the count-weighted simulated time of a tiling, memoised and within a budget."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from simulator.errors import KernelError, LimitError
from tiling.search.settings import Settings
from tiling.simulate.evaluate import Evaluator

#: Past so many multiply-accumulates a simulation is dear, and the budget falls in proportion to this share.
_BUDGET_CUTS = ((2**34, 1 / 3), (2**42, 0.1))


@dataclass(frozen=True)
class Case(Evaluator):
    """One problem that the tiling must serve, with its share of the calls."""

    share: float = 1.0

    @cached_property
    def times_of_draws(self) -> Callable[[Any], list[float]]:
        """A tiling's time for each of the problem's draws, worked out once."""
        return cache(lambda tiling: [self.time_us(tiling, draw=draw) for draw in range(len(self.draws))])


class Scorer:
    """Scores the tilings that may be chosen. The others cost nothing and score infinity."""

    def __init__(self, cases: list[Case], settings: Settings) -> None:
        self.cases, self.settings, self.op = cases, settings, cases[0].op
        self.families = self.op.space(cases[0].problem, cases[0].target)
        self.budget = _affordable(settings.budget, cases)
        self._default_times = [case.time_us(quick=True) for case in cases]
        self.default_cost = self.mean(self._default_times)
        #: The user's limits can rule the default out, and then it is no fallback.
        self.default_allowed = all(settings.allows(case.default) for case in cases)
        self.costs: dict[Any, float] = {}
        self.progress = [(0, self.default_cost)]
        #: Why the first tiling within the user's limits was dropped.
        self.first_refusal: str | None = None
        self._admitted: dict[Any, bool] = {}
        self._has_bank = self.op.bank_key(cases[0].problem) is not None
        # One export check covers every size under a bank key.
        self._checked = list({case.target.cann: case for case in cases}.values())

    @property
    def remaining(self) -> int:
        return self.budget - len(self.costs)

    def mean(self, times: list[float]) -> float:
        return sum(case.share * time for case, time in zip(self.cases, times, strict=True))

    def admits(self, tiling: Any) -> bool:
        if tiling not in self._admitted:
            self._admitted[tiling] = tiling is not None and self._wanted(tiling) and self._legal(tiling)
        return self._admitted[tiling]

    def cost(self, tiling: Any) -> float:
        if tiling not in self.costs:
            if self.remaining <= 0 or not self.admits(tiling):
                return math.inf
            self.costs[tiling] = cost = self._simulate(tiling)
            if cost < self.progress[-1][1]:
                self.progress.append((len(self.costs), cost))
        return self.costs[tiling]

    def _wanted(self, tiling: Any) -> bool:
        if not self.settings.split_k and self.op.splits_k(tiling):
            return False
        return not (self.settings.fix or self.settings.ranges) or self.settings.allows(tiling)

    def _legal(self, tiling: Any) -> bool:
        for case in self._checked:
            if self._has_bank:
                refusal = self.op.export_refusal(tiling, case.problem, case.target)
            else:
                refusal = "; ".join(v.message for v in self.op.check(tiling, case.problem, case.target))
            if refusal:
                self.first_refusal = self.first_refusal or refusal
                return False
        return True

    def _simulate(self, tiling: Any) -> float:
        try:
            times = [case.time_us(tiling, quick=True) for case in self.cases]
        except (KernelError, LimitError) as error:
            self.first_refusal = self.first_refusal or str(error)
            return math.inf
        if len(times) == 1:
            return times[0]
        # A tiling that slows one problem cannot be exported, so it ranks behind the default.
        loss = max(time / default for time, default in zip(times, self._default_times, strict=True))
        return self.mean(times) if loss <= 1 else max(self.mean(times), self.default_cost * loss)


def _affordable(budget: int, cases: list[Case]) -> int:
    macs = max(case.problem.flops // 2 for case in cases)
    return math.ceil(budget * math.prod(min(1, max(least, size / macs)) for size, least in _BUDGET_CUTS))
