"""Timing default tilings, once each."""

from dataclasses import dataclass
from functools import cache
from operator import truediv

from simulator.errors import TilewrightError
from simulator.run import MAX_INSTRUCTIONS
from simulator.timing import Timing
from tiling.advice.changes import changed_call
from tiling.banks import Bank
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.simulate.evaluate import Evaluator
from tiling.simulate.explain import Explanation, explain
from tiling.workloads.workload import Shape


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
    def __init__(self, max_instructions: int = MAX_INSTRUCTIONS, baseline: Bank | None = None) -> None:
        """Where the installed `baseline` bank has a record for a problem, `run` times that instead."""
        self._max_instructions, self._baseline = max_instructions, baseline
        self._run, self._times_in_doubt = cache(self._simulate), cache(self._simulate_in_doubt)
        self._figures = cache(self._explain)

    def run(self, shape: Shape, problem: Problem | None = None) -> Run:
        """The shape, or another problem in its place. That one is routed anew."""
        changed = changed_call(shape, problem) if problem else shape
        return self._run(changed.op, changed.problem, shape.target)

    def attempt(self, shape: Shape, problem: Problem | None = None) -> Run | None:
        try:
            return self.run(shape, problem)
        except TilewrightError:
            return None

    def figures(self, shape: Shape) -> Explanation:
        """Where the default's time goes. This takes one more simulation."""
        return self._figures(shape.op, shape.problem, shape.target)

    def speedup_range(self, shape: Shape, problem: Problem) -> tuple[float, float]:
        """What `problem` gains over the shape under both cache states, with the fitted constants moved."""
        sides = shape, changed_call(shape, problem)
        old, new = (self._times_in_doubt(side.op, side.problem, side.target) for side in sides)
        speedups = [self.run(shape).time_us / self.run(shape, problem).time_us, *map(truediv, old, new)]
        return min(speedups), max(speedups)

    def _explain(self, op_name: str, problem: Problem, target: Target) -> Explanation:
        from simulator.usage import usage  # It loads the engine, which a server's own process never does.

        evaluator = self._evaluator(op_name, problem, target)
        used = usage(evaluator.launch(), target.chip, target.cache, self._max_instructions)
        return explain(used, evaluator.draws[0], target.chip)

    def _simulate_in_doubt(self, op_name: str, problem: Problem, target: Target) -> list[float]:
        evaluator = self._evaluator(op_name, problem, target)
        return [evaluator.time_us(under=doubted, quick=True) for doubted in evaluator.targets_in_doubt()]

    def _simulate(self, op_name: str, problem: Problem, target: Target) -> Run:
        evaluator = self._evaluator(op_name, problem, target)
        record = self._baseline.record_on(target.chip, op_name, problem) if self._baseline else None
        installed = record.tiling() if record else None
        op, tiling = evaluator.op, installed or evaluator.default
        caveats = op.caveats(tiling, problem, target)
        if op.estimate:
            caveats = [f"only an estimate: {op.estimate}", *caveats]
        return Run(problem, evaluator.timing(installed), op.variant(tiling), tuple(caveats))

    def _evaluator(self, op_name: str, problem: Problem, target: Target) -> Evaluator:
        return Evaluator(get_op(op_name), problem, target, max_instructions=self._max_instructions)
