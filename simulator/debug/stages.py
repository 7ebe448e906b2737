"""The time that each stage keeps each pipe busy."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from simulator.chips import Chip
from simulator.debug.hooks import Handler, StageCall, run_hooks
from simulator.ir.program import Launch
from simulator.timing import CacheState, StageTime


@dataclass
class _Total:
    cores: set[str] = field(default_factory=set)
    calls: int = 0
    busy_us: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))


class _Totals(Handler):
    def __init__(self) -> None:
        self.stages: defaultdict[tuple[int, str, str, str], _Total] = defaultdict(_Total)

    def after(self, call: StageCall) -> None:
        total = self.stages[call.id, call.module, call.function, call.core.split()[0]]
        total.cores.add(call.core)
        total.calls += 1
        for pipe, busy_us in call.busy_us.items():
            total.busy_us[pipe] += busy_us


def stage_times(
    launch: Launch, chip: Chip, cache: CacheState = "cold", *, cores: Sequence[int] | None = None
) -> list[StageTime]:
    """Sum up the time of each stage. Stages are listed in the order of the kernel's source."""
    totals = _Totals()
    run_hooks(launch, chip, [totals], cache, cores=cores)
    return [
        StageTime(
            module,
            function,
            kind,
            len(total.cores),
            total.calls,
            {pipe: busy_us / len(total.cores) for pipe, busy_us in total.busy_us.items()},
        )
        for (_, module, function, kind), total in sorted(totals.stages.items())
    ]
