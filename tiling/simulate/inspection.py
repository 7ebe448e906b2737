"""Looking inside the kernel that a tiling launches: the models of `simulate --show`."""

from collections.abc import Collection, Sequence
from enum import StrEnum, auto

from pydantic import BaseModel

from simulator.ir.program import Instruction, Launch, walk
from simulator.timing import StageTime
from tiling.workloads.workload import Shape


class Part(StrEnum):
    PROGRAM = auto()
    PATHS = auto()
    STAGES = auto()
    PRINTF = auto()


class Inspection(BaseModel):
    """A part that was not asked for is null."""

    program: str | None = None
    #: By name, the (condition, answer) pairs that select each path.
    paths: dict[str, list[tuple[str, bool]]] | None = None
    stages: list[StageTime] | None = None
    printf: str | None = None


def inspect(shape: Shape, launch: Launch, parts: Collection[Part], cores: Sequence[int] | None) -> Inspection:
    """`cores` are those that the stage times cover. None means all."""
    from simulator.debug import stage_times

    found, target = Inspection(), shape.target
    if Part.PROGRAM in parts:
        found.program = str(launch.program)
    if Part.PATHS in parts:
        found.paths = launch.program.paths()
    if Part.STAGES in parts:
        found.stages = stage_times(launch, target.chip, target.cache, cores=cores)
    if Part.PRINTF in parts:
        found.printf = _printed(shape, launch)
    return found


def _printed(shape: Shape, launch: Launch) -> str:
    """On the data that `--verify` uses."""
    from simulator.debug.printf import buffers_of, decode_printf
    from simulator.replay.execution.replay import log_for_execution
    from tiling.simulate.verify import random_inputs, require_executable

    if not any(isinstance(s, Instruction) and s.name == "printf" for s in walk(launch.program.body)):
        return ""
    require_executable(shape.problem)
    log = log_for_execution(launch, shape.target.chip)
    return decode_printf(buffers_of(log, random_inputs(log)))
