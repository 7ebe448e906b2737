"""The figures that an explanation rests on."""

from typing import TYPE_CHECKING

from pydantic import BaseModel, Field

from simulator.chips import Chip
from tiling.problem import Problem

if TYPE_CHECKING:
    from simulator.usage import Usage

#: By the profiler's name: the kind of core, its pipe, and what that does.
PIPE_WORK = {
    "aic_mac": ("cubes", "CUBE", "the cube"),
    "aic_mte2": ("cubes", "MTE2", "loading from global memory (MTE2)"),
    "aic_mte1": ("cubes", "MTE1", "moving tiles from L1 to L0 (MTE1)"),
    "aic_fixpipe": ("cubes", "FIXP", "writing results out (fixpipe)"),
    "aic_scalar": ("cubes", "SCALAR", "issuing instructions (the scalar unit)"),
    "aiv_vec": ("vectors", "VECTOR", "the vector cores' arithmetic"),
    "aiv_mte2": ("vectors", "MTE2", "the vector cores' loads (MTE2)"),
    "aiv_mte3": ("vectors", "MTE3", "the vector cores' stores (MTE3)"),
    "aiv_scalar": ("vectors", "SCALAR", "the vector cores' scalar work"),
}


class Breakdown(BaseModel):
    """Simulated microseconds that add up to the kernel's time."""

    launch: float
    arithmetic: float = Field(
        description="The problem's own multiplications, on every core at the peak rate."
    )
    padding: float = Field(description="Multiplying the padding of partly filled fractals.")
    mmad_overhead: float = Field(description="The fixed cost of each MMAD.")
    imbalance: float = Field(description="What the busiest cube does beyond an even share for every core.")
    waiting: float = Field(description="The cube waits for its core's other pipes.")
    vector: float = Field(description="The cube cores wait for the vector cores, or have finished.")


class Explanation(BaseModel):
    """What bounds a tiling. Every figure is simulated."""

    sentences: list[str] = []
    busiest_pipe: str = Field(description="Under the profiler's name, such as `aic_mte2`.")
    busy_us: dict[str, float] = Field(description="Each pipe's busy time, on the core where it is longest.")
    launched_cores: int
    idle_cores: int = Field(description="Cube cores of the chip that multiply nothing.")
    tiles: int = Field(description="Tiles written out of L0C. With K split, each slice's tile counts.")
    waves: int = Field(description="The most tiles that one core writes.")
    last_wave_cores: int
    mmads: int
    padding_share: float = Field(description="Of the multiplications issued.")
    reread_bytes: int = Field(description="Bytes read beyond one pass over A and B.")
    breakdown_us: Breakdown


def figures_of(usage: "Usage", problem: Problem, chip: Chip) -> Explanation:
    timing, tiles = usage.timing, [core.tiles for core in usage.cubes]
    busy = {
        name: max((core.busy_us[pipe] for core in getattr(usage, kind)), default=0.0)
        for name, (kind, pipe, _) in PIPE_WORK.items()
    }
    return Explanation(
        busiest_pipe=max(busy, key=busy.__getitem__),
        busy_us=busy,
        launched_cores=len(usage.cubes),
        idle_cores=chip.cube_cores - timing.working_cores,
        tiles=sum(tiles),
        waves=max(tiles),
        last_wave_cores=tiles.count(max(tiles)),
        mmads=sum(core.mmads for core in usage.cubes),
        padding_share=max(0.0, 1 - problem.flops / (2 * timing.issued_macs)) if timing.issued_macs else 0.0,
        reread_bytes=max(0, timing.read_bytes - problem.input_bytes),
        breakdown_us=_breakdown(usage, problem, chip),
    )


def _breakdown(usage: "Usage", problem: Problem, chip: Chip) -> Breakdown:
    timing, us_a_flop = usage.timing, 1e6 / chip.peak_flops(problem.dtype)
    issued = 2 * timing.issued_macs * us_a_flop
    useful = min(problem.flops * us_a_flop, issued)
    cube_times = [core.busy_us["CUBE"] for core in usage.cubes]
    even_share, busiest = sum(cube_times) / chip.cube_cores, max(cube_times)
    last = max(usage.cubes, key=lambda core: core.end_us)
    waiting = max(0.0, last.end_us - last.held_us - busiest)
    return Breakdown(
        launch=timing.launch_us,
        arithmetic=useful,
        padding=issued - useful,
        mmad_overhead=even_share - issued,
        imbalance=busiest - even_share,
        waiting=waiting,
        vector=max(0.0, timing.time_us - timing.launch_us - busiest - waiting),
    )
