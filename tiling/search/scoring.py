"""The objective: the count-weighted simulated time of a tiling, memoised and within a budget."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from simulator import Launch
from simulator.errors import KernelError, LimitError
from tiling.errors import InputError
from tiling.registry import resolve_tiling
from tiling.search.settings import Settings
from tiling.simulate.evaluate import Evaluator

#: A tiling takes one unit of the budget for each so many simulated instructions, and at least one.
_INSTRUCTIONS_A_UNIT = 30_000
#: So that the largest shapes still get over a dozen tilings.
_MOST_UNITS = 40
_DEAR_UNITS = 5


@dataclass(frozen=True)
class TuningCase(Evaluator):
    """One problem that the tiling must serve, with its share of the calls."""

    share: float = 1.0
    #: The fields of the user's own tiling, which then stands in for the default.
    own: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @cached_property
    def default(self) -> Any:
        tiling = resolve_tiling(self.op, self.own, self.problem, self.target)
        faults = self.op.check(tiling, self.problem, self.target) if self.own else []
        if broken := [fault.message for fault in faults if fault.hard]:
            raise InputError(f"your tiling is illegal: {'; '.join(broken)}")
        return tiling

    def launch(self, tiling: Any = None, *, draw: int = 0) -> Launch:
        return super().launch(self.default if tiling is None and self.own else tiling, draw=draw)

    @cached_property
    def times_of_draws(self) -> Callable[[Any], list[float]]:
        """A tiling's time for each of the problem's draws, worked out once."""
        return cache(lambda tiling: [self.time_us(tiling, draw=draw) for draw in range(len(self.draws))])


class Scorer:
    """Scores the tilings that may be chosen. The others cost no budget and score infinity."""

    def __init__(self, cases: list[TuningCase], settings: Settings) -> None:
        self.cases, self.settings, self.op = cases, settings, cases[0].op
        self.families = self.op.space(cases[0].problem, cases[0].target)
        self._default_times, instructions = self._clock(None)
        #: Whether simulating a tiling takes so long that every simulation should count.
        self.is_dear = instructions > _DEAR_UNITS * _INSTRUCTIONS_A_UNIT
        self.default_cost = self.mean(self._default_times)
        #: The user's limits can rule the default out, and then it is no fallback.
        self.default_allowed = all(settings.allows(case.default) for case in cases)
        #: Every tiling that was simulated, with its cost and with the instructions that it ran.
        self.costs: dict[Any, float] = {}
        self.instructions: dict[Any, int] = {}
        #: The tilings that broke a rule, overflowed a buffer or were too long to simulate.
        self.rejected: set[Any] = set()
        #: Why the first of them was rejected.
        self.first_refusal: str | None = None
        #: Units of the budget used so far, and the most that may be.
        self.used, self.allowance = 0.0, float(settings.budget)
        self.progress = [(0, self.default_cost)]
        self._has_bank = self.op.bank_key(cases[0].problem) is not None
        # One export check covers every size under a bank key.
        self._checked = list({case.target.cann: case for case in cases}.values())

    @property
    def spent(self) -> bool:
        return self.used >= self.allowance or len(self.costs) >= self.settings.budget

    def mean(self, times: list[float]) -> float:
        return sum(case.share * time for case, time in zip(self.cases, times, strict=True))

    def admits(self, tiling: Any) -> bool:
        """Whether it keeps to the user's limits and to the op type's rules."""
        if tiling is None or tiling in self.rejected or not self._wanted(tiling):
            return False
        if refusal := self._refusal(tiling):
            self._reject(tiling, refusal)
        return not refusal

    def cost(self, tiling: Any) -> float:
        if (known := self.costs.get(tiling)) is not None:
            return known
        if not self.admits(tiling):
            return math.inf
        try:
            times, instructions = self._clock(tiling)
        except KernelError as error:
            return self._reject(tiling, str(error))
        except LimitError as error:
            self.used += _MOST_UNITS
            return self._reject(tiling, str(error))
        self.instructions[tiling] = instructions
        self.used += min(max(1, instructions / _INSTRUCTIONS_A_UNIT), _MOST_UNITS)
        self.costs[tiling] = cost = self._combined(times)
        if cost < self.progress[-1][1]:
            self.progress.append((len(self.costs), cost))
        return cost

    def _clock(self, tiling: Any) -> tuple[list[float], int]:
        runs = [case.clock(tiling, quick=True) for case in self.cases]
        return [time for time, _ in runs], sum(instructions for _, instructions in runs)

    def _wanted(self, tiling: Any) -> bool:
        if not self.settings.split_k and self.op.splits_k(tiling):
            return False
        return not (self.settings.fix or self.settings.ranges) or self.settings.allows(tiling)

    def _refusal(self, tiling: Any) -> str | None:
        for case in self._checked:
            if self._has_bank:
                refusal = self.op.export_refusal(tiling, case.problem, case.target)
            else:
                refusal = "; ".join(v.message for v in self.op.check(tiling, case.problem, case.target))
            if refusal:
                return refusal
        return None

    def _reject(self, tiling: Any, reason: str) -> float:
        self.rejected.add(tiling)
        self.first_refusal = self.first_refusal or reason
        return math.inf

    def _combined(self, times: list[float]) -> float:
        if len(times) == 1:
            return times[0]
        # A tiling that slows one problem cannot be exported, so it ranks behind the default.
        loss = max(time / default for time, default in zip(times, self._default_times, strict=True))
        return self.mean(times) if loss <= 1 else max(self.mean(times), self.default_cost * loss)
