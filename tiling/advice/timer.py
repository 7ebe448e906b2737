"""Timing default tilings, once each."""

from dataclasses import dataclass

import simulator
from simulator.errors import TilewrightError
from simulator.timing import Timing
from tiling.problem import Problem, Target
from tiling.registry import get_op, resolve_tiling
from tiling.workload import Shape


@dataclass(frozen=True)
class Run:
    """A problem's default tiling, simulated."""

    problem: Problem
    timing: Timing
    variant: str
    caveats: tuple[str, ...]

    @property
    def time_us(self) -> float:
        return self.timing.time_us


class Timer:
    def __init__(self, max_instructions: int = simulator.MAX_INSTRUCTIONS) -> None:
        self._max_instructions = max_instructions
        self._runs: dict[tuple[str, Problem, Target], Run] = {}

    def run(self, shape: Shape, problem: Problem | None = None) -> Run:
        """The shape, or another problem in its place. Raises if the op type cannot run it."""
        key = shape.op, problem or shape.problem, shape.target
        if key not in self._runs:
            self._runs[key] = self._simulate(*key)
        return self._runs[key]

    def attempt(self, shape: Shape, problem: Problem | None = None) -> Run | None:
        try:
            return self.run(shape, problem)
        except TilewrightError:
            return None

    def _simulate(self, op_name: str, problem: Problem, target: Target) -> Run:
        op = get_op(op_name)
        tiling = resolve_tiling(op, None, problem, target)
        launch = op.launch(tiling, problem, target, as_default=True)
        timing = simulator.simulate(
            launch, target.chip, target.cache, max_instructions=self._max_instructions
        )
        return Run(problem, timing, op.variant(tiling), tuple(op.caveats(tiling, problem, target)))
