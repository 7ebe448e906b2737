"""Which of the stored tilings under one key go out: the best that pass the gate."""

from collections.abc import Iterator
from functools import cached_property
from typing import Generic

from simulator.timing import CacheState
from tiling.deliver.gate import Gate
from tiling.problem import DEFAULT_CANN, Problem
from tiling.search.evidence import Evidence, F
from tiling.search.verdict import is_gain
from tiling.workloads.workload import Skipped

_STALE = (
    "it was simulated with another simulator version or chip file: tune it again, or name that file as --chip"
)
_NO_BASELINE = "it was measured, but its default was not, so no gain is shown"
_TRUST = {"measured": 0, "simulated": 1, "imported": 2}


class Choice(Generic[F]):
    """The registry's answers for one key. Lookups and both exports share them, and so agree."""

    def __init__(self, gate: Gate, evidence: Evidence[F]) -> None:
        self.gate, self.evidence = gate, evidence
        self.facts = [fact for fact in evidence.current if self._of_release(fact)]
        self._withheld: dict[int, str | None] = {}

    def withheld(self, fact: F) -> str | None:
        if id(fact) not in self._withheld:
            self._withheld[id(fact)] = self.gate.withholds(fact, self.evidence, self._peers)
        return self._withheld[id(fact)]

    def ranked(self, problem: Problem | None, cache: CacheState = "cold") -> list[F]:
        """Best first, before the gate has had its say."""
        return list(
            filter(self._of_release, self.evidence.ranked(problem, self.gate.cann or DEFAULT_CANN, cache))
        )

    def best(self, problem: Problem, cache: CacheState = "cold") -> F | None:
        """What a lookup gives. It may be the default, or stale."""
        return next((fact for fact in self.ranked(problem, cache) if not self.withheld(fact)), None)

    @cached_property
    def problems(self) -> list[Problem]:
        """Those that were tuned, measured or posted."""
        return list(dict.fromkeys(fact.problem for fact in self.facts if not fact.bank_key))

    @cached_property
    def carried(self) -> list[F]:
        """Of the records from other banks, the best that passes under each form of the key."""
        passing = (fact for fact in self.ranked(None) if not self.withheld(fact))
        return list({repr(fact.bank_key): fact for fact in reversed(list(passing))}.values())

    def listed(self) -> list[F]:
        """What the plain JSON export holds: the best current tiling of each problem, and imported records."""
        best = (fact for fact in map(self.best, self.problems) if fact and not fact.bank_key)
        own = [fact for fact in best if not self.evidence.is_stale(fact)]
        outranked = {fact.problem for fact in own}
        return own + [fact for fact in self.carried if fact.problem not in outranked]

    @cached_property
    def gain(self) -> F | None:
        """The tiling for the key's own record: the most trusted gain that passes, then the largest."""
        gains = sorted(self._gains, key=lambda fact: (_TRUST[fact.origin], self._other_release(fact)))
        for fact in gains:
            if not self.withheld(fact):
                # A posted tiling replaces an imported record only if it is the newer.
                older = fact.origin == "imported" and self.carried and self.best(fact.problem) is not fact
                return None if older else fact
        return None

    def saved_us(self, fact: F) -> float:
        default_us = self.evidence.default_us(fact) if fact.origin == "measured" else fact.default_time_us
        return default_us - fact.time_us if default_us and fact.time_us else 0.0

    def disproved(self) -> list[F]:
        """Tilings that an earlier export may hold, but whose gain a device has not borne out."""
        settled = [problem for problem in self.problems if self._measured_no_gain(problem)]
        return [
            fact
            for fact in self.evidence.current
            if not fact.is_default
            and (self.evidence.rejection(fact.tiling) or (fact.problem in settled and not fact.bank_key))
        ]

    def left_out(self) -> list[Skipped]:
        """The gains that do not go out. Beside a record that does, only those that a device has barred."""
        reasons: dict[str, str] = {}
        for fact in (*self._gains, *self.ranked(None)):
            superseded = self.carried if fact.bank_key else self.gain
            if (not superseded or self.evidence.rejection(fact.tiling)) and (reason := self.withheld(fact)):
                instead = ". Another tiling takes its place" if superseded else ""
                reasons.setdefault(str(fact.problem), reason + instead)
        for problem in self.problems if self.gain is None else ():
            best = next(iter(self.ranked(problem)), None)
            if best is None or best.is_default:
                continue
            if best.outcome == "ok" and self.evidence.default_us(best) is None:
                reasons.setdefault(str(problem), _NO_BASELINE)
            elif self.evidence.is_stale(best):
                reasons.setdefault(str(problem), "; also, ".join(filter(None, [self.withheld(best), _STALE])))
        return [Skipped(what=what, reason=reason) for what, reason in reasons.items()]

    @cached_property
    def _gains(self) -> list[F]:
        """Of each problem in turn, the one that saves most first."""
        each = [list(self._gains_of(problem)) for problem in self.problems]
        each.sort(key=lambda gains: -self.saved_us(gains[0]) if gains else 0)
        return [fact for gains in each for fact in gains]

    def _gains_of(self, problem: Problem) -> Iterator[F]:
        settled = self._measured_no_gain(problem)
        for fact in self.ranked(problem):
            if fact.is_default or fact.bank_key or self.evidence.is_stale(fact):
                continue
            if fact.origin == "measured":
                if is_gain(self.evidence.speedup(fact) or 0, self.gate.margin):
                    yield fact
            elif (fact.cann or self.gate.cann or DEFAULT_CANN) not in settled:
                yield fact

    def _measured_no_gain(self, problem: Problem) -> set[str]:
        """The releases where a device's best time is within the margin, which outranks a simulated gain."""
        releases = {run.cann for run in self.evidence.runs if run.cann and self._of_release(run)}
        runs = (self.evidence.best_run(problem, cann, "cold") for cann in releases)
        return {
            run.cann
            for run in runs
            if run and run.cann and not is_gain(self.evidence.speedup(run) or 0, self.gate.margin)
        }

    @cached_property
    def _peers(self) -> list[F]:
        """A stale fact still shows that its problem is in use, but its time and verdict say nothing."""
        void = {"time_us": None, "verdict": None}
        return [fact.model_copy(update=void) if self.evidence.is_stale(fact) else fact for fact in self.facts]

    def _of_release(self, fact: F) -> bool:
        return self.gate.cann is None or fact.cann in (self.gate.cann, None)

    def _other_release(self, fact: F) -> bool:
        return fact.cann not in (self.gate.cann or DEFAULT_CANN, None)
