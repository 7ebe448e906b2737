"""How much simulating some advice takes, judged from the sizes alone."""

from tiling.advice.changes import changes
from tiling.arithmetic import ceil_div
from tiling.problem import Problem
from tiling.workloads.models.model import models_of
from tiling.workloads.workload import Workload

#: M, N and K of the block that a core multiplies at once, in a usual tiling.
_BLOCK = 128, 256, 64
#: Working out a tiling and starting the engine take as long as simulating this many blocks.
_SET_UP_BLOCKS = 5_000
#: Writing a block of the output out takes as long as this many multiplications of blocks.
_STORE_BLOCKS = 3
#: With the 18 runs that a gain's range takes, of the shape and of the one change in six that gains.
_RUNS_OF_A_SHAPE, _RUNS_OF_A_CHANGE = 10, 4
#: The sizes around the shape's own.
_RUNS_OF_A_SWEEP = 100


def blocks_to_simulate(workload: Workload, swept: bool = False) -> int:
    """The engine's time follows the number of blocks that it multiplies."""
    problems = [shape.problem for shape in workload.shapes if not shape.measured_only]
    # At the lower degrees together, a model's layers are twice their unsharded size.
    runs = _RUNS_OF_A_SHAPE + max((2 * model.options.tp for model in models_of(workload)), default=0)
    advice = sum(_blocks(p) * (runs + _RUNS_OF_A_CHANGE * len(list(changes(p)))) for p in problems)
    return advice + swept * _RUNS_OF_A_SWEEP * max(map(_blocks, problems), default=0)


def _blocks(problem: Problem) -> int:
    # Each group of rows starts a block of its own.
    rows = ceil_div(problem.m, _BLOCK[0]) + min(problem.m, problem.groups or 1) - 1
    each = rows * ceil_div(problem.n, _BLOCK[1]) * (ceil_div(problem.k, _BLOCK[2]) + _STORE_BLOCKS)
    return _SET_UP_BLOCKS + problem.batch * each
