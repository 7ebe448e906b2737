"""Reads of on-chip data that nothing has written."""

import numpy as np

from simulator.ir.program import SPACES
from simulator.replay.checks.call import failure
from simulator.replay.execution.regions import Matrix, MemoryAccess, StridedRegion
from simulator.replay.log import Log, LogEntry


class OnChipData:
    """Which bytes of each core's memories hold data. Left-overs from an earlier tile count as data."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._unwritten: dict[tuple[int, str], Matrix] = {}
        self._written: set[tuple[int, StridedRegion]] = set()

    def see(self, entry: LogEntry, access: MemoryAccess) -> None:
        for region in self._unknown(entry.core, access.reads):
            if count := np.count_nonzero(self._window(entry.core, region)):
                operand = f"{region.storage.name} in {region.storage.space}"
                raise failure(
                    entry, self._log, operand, "the number of unwritten elements read", int(count), "0"
                )
        for region in self._unknown(entry.core, access.writes):
            self._window(entry.core, region)[...] = 0

    def _unknown(self, core: int, regions: list[StridedRegion]) -> list[StridedRegion]:
        """Return the on-chip regions that this core has not used yet. Kernels reuse the same few."""
        fresh = [r for r in regions if r.storage.space != "GM" and (core, r) not in self._written]
        self._written.update((core, region) for region in fresh)
        return fresh

    def _window(self, core: int, region: StridedRegion) -> Matrix:
        space = region.storage.space
        if (core, space) not in self._unwritten:
            self._unwritten[core, space] = np.ones(getattr(self._log.chip, SPACES[space]), np.uint8)
        return region.within(self._unwritten[core, space], f"u{region.storage.element_bytes}")
