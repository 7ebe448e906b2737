"""Where each core's time went."""

from dataclasses import dataclass

from simulator.chips import Chip
from simulator.engine import machine
from simulator.ir.program import PIPES, Launch
from simulator.run import MAX_INSTRUCTIONS, summarise
from simulator.timing import CacheState, Timing


@dataclass(frozen=True)
class CoreUsage:
    """Simulated microseconds, from the cores' start."""

    end_us: float
    #: Unlike the profiler's figure, the fixpipe's leaves out its waits under the unit flag.
    busy_us: dict[str, float]
    #: With nothing to do but wait for a partner's signal.
    held_us: float
    #: Tiles written out of L0C.
    tiles: int
    mmads: int


@dataclass(frozen=True)
class Usage:
    timing: Timing
    cubes: list[CoreUsage]
    vectors: list[CoreUsage]


def usage(launch: Launch, chip: Chip, cache: CacheState, max_instructions: int = MAX_INSTRUCTIONS) -> Usage:
    """One whole simulation, with the figures that a search has no time to collect."""
    state, mhz = machine.run(launch, chip, cache, max_instructions=max_instructions), chip.clock_mhz
    cores = [
        CoreUsage(
            end_us=float(core.ended) / mhz,
            busy_us={
                pipe: float(core.counters[number] - core.fixpipe_waits * (pipe == "FIXP")) / mhz
                for number, pipe in enumerate(PIPES)
            },
            held_us=float(core.held) / mhz,
            tiles=int(core.tiles),
            mmads=int(core.mmads),
        )
        for core in state.cores
    ]
    return Usage(summarise(state, launch, chip), cores[: launch.cores], cores[launch.cores :])
