"""Global memory: reads of unwritten data, races between cores, and output that is never written."""

from typing import Literal, NamedTuple

import numpy as np

from simulator.errors import CheckError
from simulator.ir.program import SourceLine
from simulator.ir.views import Tensor
from simulator.replay.checks.call import failure
from simulator.replay.checks.ordering import Ordering
from simulator.replay.execution.regions import Matrix, MemoryAccess, StridedRegion, place_of
from simulator.replay.log import Log, LogEntry

Kind = Literal["read", "written", "added to"]
_UNWRITTEN, _GIVEN = 0, 1


class _Use(NamedTuple):
    kind: Kind
    core: int
    epoch: int
    line: SourceLine


class SharedData:
    """Finds races and reads of unwritten data in global memory.

    An element's history is its last write, and each core's last use since. Many elements share one history,
    so each stores only that history's number.
    """

    def __init__(self, log: Log) -> None:
        self._log, self._ordering = log, Ordering(log)
        self._elements = {
            tensor: np.full(
                log.value(tensor.bytes) // tensor.element_bytes,
                _GIVEN if tensor.role == "input" else _UNWRITTEN,
                np.int32,
            )
            for tensor in log.launch.program.tensors
            if tensor.role != "input" or tensor.output_name
        }
        self._histories: list[frozenset[_Use]] = [frozenset(), frozenset()]
        self._numbers: dict[frozenset[_Use], int] = {}
        self._steps: dict[tuple[int, _Use], int] = {}

    def see(self, entry: LogEntry, access: MemoryAccess) -> None:
        self._ordering.see(entry)
        for region in access.reads:
            self._use(entry, region, "read")
        for region in access.writes:
            self._use(entry, region, "added to" if entry.params.get("atomic") else "written")

    def require_whole_outputs(self) -> None:
        for tensor, elements in self._elements.items():
            if tensor.role == "output" and (missing := elements.size - int(np.count_nonzero(elements))):
                first = place_of(tensor, int(elements.argmin()), self._log)
                raise CheckError(
                    str(tensor.line),
                    f"kernel {self._log.launch.program.name}",
                    "all cores",
                    f"output {tensor.name}",
                    f"the number of elements never written, from {first} on,",
                    missing,
                    "0",
                )

    def _use(self, entry: LogEntry, region: StridedRegion, kind: Kind) -> None:
        tensor = region.storage
        if not isinstance(tensor, Tensor) or tensor not in self._elements:
            return
        window = region.within(self._elements[tensor], np.int32)
        use = _Use(kind, entry.core, self._ordering.epoch(entry.core), entry.instruction.line)
        alike = window.min() == window.max()
        found = [int(window.min())] if alike else np.unique(window).tolist()
        for number in found:
            if (number, use) not in self._steps:
                if fault := self._fault(number, use):
                    place = place_of(tensor, _first(region, window == number), self._log)
                    raise failure(entry, self._log, f"{tensor.name} in GM", place, *fault)
                self._steps[number, use] = self._after(number, use)
        following = np.array([self._steps[number, use] for number in found])
        window[...] = following[0] if alike else following[np.searchsorted(found, window)]

    def _fault(self, number: int, use: _Use) -> tuple[str, str] | None:
        if number == _UNWRITTEN and use.kind != "written":
            return "unwritten", f"written before it is {use.kind}"
        for other in sorted(self._histories[number]):
            commutes = other.kind == use.kind != "written"
            if not (commutes or self._ordering.has_seen(use.core, other.core, other.epoch)):
                race = (
                    f"{use.kind} here and {other.kind} by {self._log.core_name(other.core)} at {other.line}"
                )
                return race, "used by one core at a time, with a barrier or a signal between"
        return None

    def _after(self, number: int, use: _Use) -> int:
        earlier = () if use.kind == "written" else self._histories[number]
        history = frozenset([use, *(other for other in earlier if other[:2] != use[:2])])
        if history not in self._numbers:
            self._numbers[history] = len(self._histories)
            self._histories.append(history)
        return self._numbers[history]


def _first(region: StridedRegion, chosen: Matrix) -> int:
    return region.first + int(np.dot(np.unravel_index(chosen.argmax(), region.shape), region.steps))
