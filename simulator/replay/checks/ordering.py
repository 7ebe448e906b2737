"""What signals and barriers put in order, as vector clocks."""

from collections import Counter, defaultdict, deque

import numpy as np

from simulator.ir.program import Activity
from simulator.replay.execution.regions import Matrix
from simulator.replay.log import Log, LogEntry


class Ordering:
    """Vector clocks that tell whether one core's work is sure to be over before another's.

    A core's epoch ends when it signals or meets a barrier. Simulated times play no part.
    """

    def __init__(self, log: Log) -> None:
        self._cubes, self._cores = log.launch.cores, log.cores
        #: Row a, column b: the last epoch of core b that is over before what core a does now.
        self._clocks = np.eye(log.cores, dtype=np.int64)
        self._sent: defaultdict[tuple[int, int, int], deque[Matrix]] = defaultdict(deque)
        self._barriers_passed: Counter[int] = Counter()

    def epoch(self, core: int) -> int:
        return int(self._clocks[core, core])

    def has_seen(self, core: int, other: int, epoch: int) -> bool:
        return bool(self._clocks[core, other] >= epoch)

    def see(self, entry: LogEntry) -> None:
        activity, core, clocks = entry.instruction.activity, entry.core, self._clocks
        if activity is Activity.SIGNAL:
            for partner in self._partners(core):
                self._sent[core, partner, entry.params["flag"]].append(clocks[core].copy())
            clocks[core, core] += 1
        elif activity is Activity.WAIT:
            for partner in self._partners(core):
                clocks[core] = np.maximum(
                    clocks[core], self._sent[partner, core, entry.params["flag"]].popleft()
                )
        elif activity is Activity.BARRIER:
            self._barrier(core)

    def _barrier(self, core: int) -> None:
        """Each core logs a barrier as it leaves. The first to leave moves the clocks of them all."""
        group = range(self._cubes) if core < self._cubes else range(self._cubes, self._cores)
        first = self._barriers_passed[core] == max(self._barriers_passed[other] for other in group)
        self._barriers_passed[core] += 1
        if first:
            self._clocks[group] = self._clocks[group].max(axis=0)
            self._clocks[group, group] += 1

    def _partners(self, core: int) -> range:
        if core < self._cubes:
            return range(self._cubes + 2 * core, min(self._cubes + 2 * core + 2, self._cores))
        return range((core - self._cubes) // 2, (core - self._cubes) // 2 + 1)
