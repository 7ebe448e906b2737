"""Running a launch, for its time or for its result."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, get_args

from simulator.chips import Chip, get_chip
from simulator.errors import TilewrightError
from simulator.ir.program import PIPES, SPACES, Launch
from simulator.timing import CacheState, Timing

if TYPE_CHECKING:
    from simulator.engine.layout import State
    from simulator.replay.execution import Matrix

#: Goes up when a change to the engine or the shipped kernels moves simulated times.
VERSION = "7"
#: About half a minute of work.
MAX_INSTRUCTIONS = 1_000_000_000

_CACHE_STATES = get_args(CacheState)
_CUBE_RATIOS = {"mac": "CUBE", "scalar": "SCALAR", "mte1": "MTE1", "mte2": "MTE2", "fixpipe": "FIXP"}
_VECTOR_RATIOS = {"vec": "VECTOR", "scalar": "SCALAR", "mte2": "MTE2", "mte3": "MTE3"}
_RATIOS = [
    [(f"{kind}_{name}_ratio", PIPES.index(pipe)) for name, pipe in names.items()]
    for kind, names in (("aic", _CUBE_RATIOS), ("aiv", _VECTOR_RATIOS))
]


def simulate(
    launch: Launch,
    chip: Chip,
    cache: CacheState = "cold",
    *,
    quick: bool = False,
    max_instructions: int = MAX_INSTRUCTIONS,
) -> Timing:
    """Time one launch. `quick` stops simulating each `task()` once its time has settled."""
    return summarise(_run(launch, chip, cache, quick, max_instructions), launch, chip)


def clock(
    launch: Launch, chip: Chip, cache: CacheState, *, quick: bool, max_instructions: int
) -> tuple[float, int]:
    """Only the time and the instructions simulated. The rest of a `Timing` costs as much as a small run."""
    state = _run(launch, chip, cache, quick, max_instructions)
    ends = state.cores["ended"].tolist()
    time_us = _launch_us(launch, chip, len(ends)) + max(ends) / chip.clock_mhz
    return time_us, state.machine["instructions"].item()


def _run(launch: Launch, chip: Chip, cache: CacheState, quick: bool, max_instructions: int) -> "State":
    from simulator.engine.machine import run

    if cache not in _CACHE_STATES:
        raise TilewrightError(f"cache must be 'cold', 'warm' or 'model', not {cache!r}")
    return run(launch, chip, cache, quick=quick, max_instructions=max_instructions)


def _launch_us(launch: Launch, chip: Chip, cores: int) -> float:
    """`cores` counts the vector cores too."""
    cubes_us = chip.constant(launch.launch_constant) + chip.constant("launch_per_core_us") * launch.cores
    return cubes_us + chip.constant("vector_launch_us") if cores > launch.cores else cubes_us


def execute(launch: Launch, chip: Chip, inputs: Mapping[str, "Matrix"]) -> dict[str, "Matrix"]:
    """Run a kernel on data, with every check on. Tensors go by name, as NumPy matrices as they are stored."""
    from simulator.replay.execution.replay import execute_log, log_for_execution

    return execute_log(log_for_execution(launch, chip), inputs)


def prepare(on_compile: Callable[[], None] | None = None) -> None:
    """Load the engine from its disk cache, or else call `on_compile` and compile it.

    `simulate` does this by itself. Call it before starting workers, so that they do not all compile.
    """
    from numba.core import event

    from simulator.lang import kernel

    pending = [on_compile] if on_compile else []

    class Notice(event.Listener):  # type: ignore[misc]
        def on_start(self, _: object) -> None:
            if pending:
                pending.pop()()

        def on_end(self, _: object) -> None:
            """Numba requires it."""

    with event.install_listener("numba:compile", Notice()):
        simulate(kernel(lambda symbols: None)().bind(1), get_chip("910B3"))


def summarise(state: "State", launch: Launch, chip: Chip) -> Timing:
    from simulator.engine.layout import EVICTED, MACS, MISSED, READ, WRITTEN

    machine, counters = state.machine, state.cores["counters"]
    cubes = machine["cube_cores"].item()
    ends = state.cores["ended"].tolist()
    launch_us = _launch_us(launch, chip, len(ends))
    ratios: dict[str, float] = {}
    for names, kind in zip(_RATIOS, (slice(cubes), slice(cubes, None)), strict=True):
        if ends[kind]:
            busy, total = counters[kind].sum(axis=0).tolist(), sum(ends[kind]) or 1.0
            ratios.update((name, min(busy[pipe] / total, 1.0)) for name, pipe in names)
    totals = counters.sum(axis=0).tolist()
    return Timing(
        time_us=launch_us + max(ends) / chip.clock_mhz,
        launch_us=launch_us,
        core_times_us=tuple(end / chip.clock_mhz for end in ends[:cubes]),
        working_cores=int((state.cores["mmads"] > 0).sum()),
        ratios=ratios,
        read_bytes=round(totals[READ]),
        written_bytes=round(totals[WRITTEN]),
        memory_bytes=round(totals[MISSED] + totals[EVICTED]),
        l2_hit_rate=1.0 - totals[MISSED] / totals[READ] if totals[READ] else 1.0,
        issued_macs=round(totals[MACS]),
        buffer_bytes=dict(zip(SPACES, machine["reserved"][0].tolist(), strict=True)),
        instructions=machine["instructions"].item(),
    )
