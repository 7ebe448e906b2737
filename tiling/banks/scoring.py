"""Simulated times of a record and of the default that it replaces."""

from typing import Any

import simulator
from tiling.op_type import OpType
from tiling.problem import Problem, Target


def record_time_us(
    op: OpType[Any], tiling: Any, problem: Problem, target: Target, quick: bool = False
) -> float:
    return simulator.simulate(
        op.launch(tiling, problem, target), target.chip, target.cache, quick=quick
    ).time_us


def default_time_us(op: OpType[Any], problem: Problem, target: Target, quick: bool = False) -> float:
    launch = op.launch(op.default(problem, target).tiling, problem, target, as_default=True)
    return simulator.simulate(launch, target.chip, target.cache, quick=quick).time_us
