"""All that is known under one bank key: tilings, device measurements, and what workloads showed of calls.

A record acts on every problem under its key, so what speaks against it for one of them holds for all.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from simulator.chips import Chip
from simulator.timing import CacheState
from tiling.banks.records import form_names, shared_key
from tiling.problem import CannRelease, Problem, Target
from tiling.search.facts import Fact, Observation, made_with
from tiling.workloads.routing import Route, route

F = TypeVar("F", bound=Fact)

_FAULTS = {
    "wrong": "gave wrong numbers on a device",
    "no_effect": "had no effect on a device",
    "failed": "failed to run on a device",
    "rejected": "was rejected: a device showed it slower, wrong or without effect",
}


class Subject(NamedTuple):
    """What one tiling serves: a bank key, or one problem if the op type has no bank."""

    op: str
    chip: str
    key: Any

    @classmethod
    def of(cls, about: Any) -> "Subject":
        """Of anything that has an op, a chip and a problem."""
        key = shared_key(about.op, about.problem, getattr(about, "bank_key", None))
        return cls(about.op, about.chip, key)


@dataclass
class Evidence(Generic[F]):
    """The lists are oldest first, and are complete before the first question is asked."""

    op: str
    chip: Chip
    facts: list[F] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)
    #: Of the op type on this chip, whatever their keys.
    probes: list[Observation] = field(default_factory=list)

    # Tilings

    def is_stale(self, fact: Fact) -> bool:
        return fact.origin == "simulated" and not self._of_today(fact)

    @cached_property
    def current(self) -> list[F]:
        """A newer fact for the same tiling and conditions supersedes an older one. Wrong numbers stand."""
        if len(self.facts) == 1 and self.facts[0].origin != "measured":
            return self.facts
        latest: dict[Hashable, F] = {}
        for fact in self.facts:
            lasting = fact.outcome if fact.outcome in ("wrong", "rejected") else None
            what = fact.problem, repr(fact.bank_key), frozenset(fact.tiling.items()), fact.is_default
            identity = what, fact.origin, fact.cann, fact.cache, self.is_stale(fact), lasting
            latest.pop(identity, None)
            latest[identity] = fact
        return [fact for fact in latest.values() if not (fact.is_default and fact.outcome in _FAULTS)]

    def ranked(self, problem: Problem | None, cann: CannRelease, cache: CacheState) -> list[F]:
        """A problem's facts and the imported records that cover it, best first. See docs/service.md."""

        def order(fact: F) -> tuple[Any, ...]:
            # Times compare only within one release and cache state; imported ones come from anywhere.
            time_us = 0 if fact.origin == "imported" else fact.time_us or math.inf
            return self._rank(fact), fact.cann not in (cann, None), fact.cache not in (cache, None), time_us

        own = (fact for fact in reversed(self.current) if fact.bank_key or fact.problem == problem)
        return sorted((fact for fact in own if fact.verdict != "uncertain"), key=order)

    def _rank(self, fact: Fact) -> int:
        # The default's measured time says nothing against a tuned tiling that no device has run yet.
        if fact.origin == "measured":
            return 3 if fact.is_default else 0
        if fact.origin == "imported":
            return 2
        if self.is_stale(fact):
            return 5
        return 1 if fact.verdict == "faster" else 4

    # Measurements

    @cached_property
    def runs(self) -> list[F]:
        """The measurements of tilings other than the default."""
        return [fact for fact in self.current if fact.origin == "measured" and not fact.is_default]

    def default_us(self, run: Fact) -> float | None:
        """The default's measured time under a run's conditions, from the same source where there is one."""
        defaults = [
            fact
            for fact in reversed(self.facts)
            if (fact.origin, fact.is_default, fact.outcome) == ("measured", True, "ok")
            and (fact.problem, fact.cann, fact.cache) == (run.problem, run.cann, run.cache)
        ]
        latest = max(defaults, key=lambda fact: fact.source == run.source, default=None)
        return run.default_time_us or (latest.time_us if latest else None)

    def speedup(self, run: Fact) -> float | None:
        default_us = self.default_us(run) if run.outcome == "ok" else None
        return default_us / run.time_us if default_us and run.time_us else None

    def best_run(self, problem: Problem, cann: CannRelease, cache: CacheState) -> F | None:
        """The problem's best tiling that a device timed beside the default, on this release."""
        ranked = self.ranked(problem, cann, cache) if self.runs else []
        timed = (fact for fact in ranked if fact.cann == cann and fact in self.runs and self.speedup(fact))
        return next((run for run in timed if not self.rejection(run.tiling)), None)

    @cached_property
    def rejections(self) -> list[tuple[F, str]]:
        """The runs that bar a tiling on every release, each with a clause that says why."""
        return [(run, fault) for run in self.runs if (fault := self._fault(run))]

    def rejection(self, tiling: dict[str, Any]) -> str | None:
        faults = (f"{fault}, for {run.problem}" for run, fault in self.rejections if run.tiling == tiling)
        return next(faults, None)

    def _fault(self, run: F) -> str | None:
        if run.outcome == "rejected":
            later = self.runs[self.runs.index(run) :]
            if any(other.checked and other.outcome == "ok" and other.tiling == run.tiling for other in later):
                return None
        if run.outcome in _FAULTS:
            return _FAULTS[run.outcome]
        if run.time_us and (default_us := self.default_us(run)) and run.time_us > default_us:
            times = f"{run.time_us:,.1f} us against {default_us:,.1f} us, {run.cache} cache"
            return f"measured slower than the default ({times})"
        return None

    def checked(self, tiling: dict[str, Any], cann: CannRelease) -> bool:
        """Whether a device on this release compared the tiling's numbers, and found them right."""
        return any(
            fact.checked and (fact.outcome, fact.cann, fact.tiling) == ("ok", cann, tiling)
            for fact in self.facts
        )

    # Calls

    def route(self, problem: Problem, target: Target, ran_as: str | None = None) -> Route:
        """The router's answer, unless a profile or a kit on this release has settled it."""
        profiled = self._profiled(target.cann)
        seen = {other: route(other, target, self.op, call.ran_as) for other, call in profiled.items()}
        own = route(problem, target, self.op, ran_as) if ran_as else seen.get(problem)
        if own is None and seen and all(other.reach == "no" for other in seen.values()):
            twin, its = next(iter(seen.items()))
            own = Route(
                self.op, "no", "device", f"{its.reason} ({twin}, with the same bank key)", its.runs_as
            )
        if own and own.reach == "no":
            return own
        settled = self._tried(problem, target.cann) or own or self._passed_on(problem, target.cann)
        return settled or route(problem, target, self.op)

    def _passed_on(self, problem: Problem, cann: CannRelease) -> Route | None:
        for call in reversed(self.observations):
            if call.reach and (call.problem, call.cann) == (problem, cann):
                return Route(self.op, call.reach, "device", call.reach_reason)
        return None

    def _tried(self, problem: Problem, cann: CannRelease) -> Route | None:
        """What this release's latest run says. A kit marks one that did not reach the call `no_effect`."""
        runs = [run for run in self.runs if run.cann == cann and run.outcome in ("ok", "no_effect")]
        run = max(reversed(runs), key=lambda run: run.problem == problem, default=None)
        if run is None:
            return None
        if run.outcome == "no_effect":
            return Route(self.op, "no", "device", f"on a device, a tiling for {run.problem} had no effect")
        return Route(self.op, "yes", "device", "a tiling took effect on a device", self.op)

    def forms_hit(self, problem: Problem, cann: CannRelease) -> list[str] | None:
        """The forms of the problem's key that this release asks for. None until a kit has probed them."""
        for probe in reversed(self.probes):
            if probe.cann == cann and form_names(self.op, probe.problem) == form_names(self.op, problem):
                return probe.forms_hit
        return None

    def doubts(self, cann: CannRelease) -> dict[Problem, str]:
        """The problems whose profiled time is far from what today's simulator gives, and by how much."""
        profiled = self._profiled(cann).items()
        return {problem: call.doubt for problem, call in profiled if call.doubt and self._of_today(call)}

    def block_mismatch(self, cann: CannRelease) -> str | None:
        calls = self._profiled(cann).values() or [call for call in self.observations if call.cann == cann]
        return next(filter(None, (call.block_mismatch for call in calls)), None)

    @property
    def batched(self) -> bool | None:
        """Whether a batched call falls under the key. None unless a profile or a model has told."""
        return max((call.batched for call in self.observations if call.batched is not None), default=None)

    def _profiled(self, cann: CannRelease) -> dict[Problem, Observation]:
        """The latest profile of each problem."""
        calls = (*self._noted_on_facts(), *self.observations)
        return {call.problem: call for call in calls if call.ran_as and call.cann == cann}

    def _noted_on_facts(self) -> Iterator[Observation]:
        for fact in self.facts:
            if fact.ran_as and fact.cann:
                yield Observation(
                    op=fact.op, chip=fact.chip, cann=fact.cann, problem=fact.problem, ran_as=fact.ran_as
                )

    def _of_today(self, made: Fact | Observation) -> bool:
        return (made.simulator_version, made.chip_fingerprint) == made_with(self.op, self.chip)


def gather(
    known: Iterable[F | Observation], chip: Callable[[str], Chip], also: Iterable[Subject] = ()
) -> dict[Subject, Evidence[F]]:
    """Facts and observations, oldest first, sorted by what they are about. `also` are wanted in any case."""
    gathered: dict[Subject, Evidence[F]] = {each: Evidence(each.op, chip(each.chip)) for each in also}
    probes: dict[tuple[str, str], list[Observation]] = defaultdict(list)
    for item in known:
        if isinstance(item, Observation) and item.forms_hit is not None:
            probes[item.op, item.chip].append(item)
            continue
        subject = Subject.of(item)
        if subject not in gathered:
            gathered[subject] = Evidence(item.op, chip(item.chip))
        if isinstance(item, Observation):
            gathered[subject].observations.append(item)
        else:
            gathered[subject].facts.append(item)
    for subject, evidence in gathered.items() if probes else ():
        evidence.probes = probes[subject.op, subject.chip]
    return gathered
