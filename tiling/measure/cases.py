"""A kit in memory: the calls to time, the banks to time them under, and how long that may take."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

from simulator.chips import Chip
from tiling.banks import Record
from tiling.measure.device.bench import DISTINCT_WEIGHTS
from tiling.measure.purpose import Purpose
from tiling.problem import CannRelease, Problem
from tiling.workloads.workload import Skipped

DEFAULT, PROBE, CONTROL, RANK = "default", "probe", "control", "rank"
# Guesses, since no device has run a kit: to start torch_npu, to time one call, and to make or check a number.
_START_SECONDS, _TIMING_SECONDS, _ELEMENT_SECONDS = 20.0, 1.0, 2e-8
_LEAST_BUDGET_MINUTES = 10


@dataclass(eq=False)
class KitCase:
    op: str
    cann: CannRelease
    problem: Problem
    purpose: Purpose = field(default_factory=Purpose)
    #: By the name of a trial, which is also that of its bank. The default is timed too.
    tilings: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: The trials that hold a slow record under just one form of the key, each with the name of that form.
    probes: dict[str, str] = field(default_factory=dict)
    #: Calls of one class share the answer of a probe.
    key_class: str | None = None

    @property
    def saved_us(self) -> float:
        return self.purpose.saved_us + sum(change.saved_us for change in self.purpose.replaces)

    @property
    def seconds(self) -> float:
        problem = self.problem
        weights = min(problem.batch * (problem.groups or 1), DISTINCT_WEIGHTS)
        elements = weights * problem.k * problem.n + problem.batch * problem.m * (problem.k + problem.n)
        return (1 + len(self.tilings)) * (_TIMING_SECONDS + elements * _ELEMENT_SECONDS)


@dataclass
class Kit:
    chip: Chip
    #: Most valuable first. Each round is finished before the next begins.
    rounds: list[list[KitCase]] = field(default_factory=list)
    #: By the name of a trial, the records by hash.
    banks: dict[str, dict[Hashable, Record]] = field(default_factory=lambda: defaultdict(dict))
    skipped: list[Skipped] = field(default_factory=list)
    budget_minutes: float | None = None
    #: Those that the workload's profile could not tell from `chip`. The kit runs on them too.
    same_chips: Sequence[Chip] = ()

    @property
    def socs(self) -> list[str]:
        return [chip.soc for chip in (self.chip, *self.same_chips)]

    @property
    def cases(self) -> list[KitCase]:
        return [case for cases in self.rounds for case in cases]

    @property
    def trials(self) -> list[str]:
        """In the order in which they run, since each is judged by those before it."""
        names = sorted({name for case in self.cases for name in case.tilings}, key=lambda n: (len(n), n))
        return [
            DEFAULT,
            *(name for kind in (PROBE, CONTROL, RANK) for name in names if name.startswith(kind)),
        ]

    @property
    def ranks(self) -> int:
        return max(sum(name.startswith(RANK) for name in case.tilings) for case in self.cases)

    @property
    def estimate_minutes(self) -> int:
        starts = sum(1 + len({name for case in cases for name in case.tilings}) for cases in self.rounds)
        return math.ceil((starts * _START_SECONDS + sum(case.seconds for case in self.cases)) / 60)

    @property
    def minutes(self) -> float:
        """The time budget."""
        return self.budget_minutes or max(_LEAST_BUDGET_MINUTES, 2 * self.estimate_minutes)
