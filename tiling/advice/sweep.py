"""Time against one dimension, which shows the cliffs."""

from collections.abc import Sequence

from simulator.errors import LimitError
from simulator.run import MAX_INSTRUCTIONS
from tiling.advice.models import Dimension, Sweep, SweepPoint
from tiling.advice.timer import Timer
from tiling.arithmetic import round_down
from tiling.errors import InputError
from tiling.problem import MAX_DIMENSION
from tiling.roofline import roofline
from tiling.workloads.workload import Shape

MAX_POINTS = 2000

#: Half a fractal, so that every other size is unaligned.
_STEP = 8
_BELOW, _ABOVE = 256, 512


def sweep(
    shape: Shape,
    dimension: Dimension,
    sizes: Sequence[int] = (),
    *,
    max_instructions: int = MAX_INSTRUCTIONS,
) -> Sweep:
    """The default's simulated time at each size; unless given, at those around the shape's own."""
    if len(sizes) > MAX_POINTS:
        raise LimitError(f"a sweep is limited to {MAX_POINTS:,} sizes, not {len(sizes):,}: use a larger step")
    timer, points = Timer(max_instructions), []
    for size in sorted(set(sizes or _around(getattr(shape.problem, dimension)))):
        problem = shape.problem.model_copy(update={dimension: size})
        if 1 <= size <= MAX_DIMENSION and (run := timer.attempt(shape, problem)):
            floor_us = roofline(problem, shape.target).time_us
            points.append(
                SweepPoint(size=size, time_us=run.time_us, roofline_us=floor_us, variant=run.variant)
            )
    if not points:
        raise InputError(f"{shape.op} can be simulated at none of those sizes of {shape.problem}")
    return Sweep(problem=shape.problem, chip=shape.target.chip.name, dimension=dimension, points=points)


def _around(size: int) -> list[int]:
    return [size, *range(max(_STEP, round_down(size - _BELOW, _STEP)), size + _ABOVE + 1, _STEP)]
