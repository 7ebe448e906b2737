"""The one place where a tiling, or the default, gets a simulated time."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import simulator
from simulator.run import MAX_INSTRUCTIONS, clock
from simulator.timing import CacheState, Timing
from tiling.errors import InputError
from tiling.problem import Problem, Target
from tiling.registry import get_op, resolve_tiling
from tiling.registry.op_type import OpType
from tiling.workloads.workload import Shape

#: Any other cache state lies between these.
_CACHE_EXTREMES: tuple[CacheState, ...] = ("cold", "warm")
#: The rule by which an op type says that a tiling runs correctly, but only its own host code can choose it.
_DEFAULT_ONLY = "default-only"


@dataclass(frozen=True)
class Evaluator:
    """Times tilings of one problem. A tiling of None is the default, as the runtime launches it."""

    op: OpType[Any]
    problem: Problem
    target: Target
    max_instructions: int = field(default=MAX_INSTRUCTIONS, kw_only=True)

    @cached_property
    def default(self) -> Any:
        """Raises if the op type cannot run the problem."""
        return resolve_tiling(self.op, None, self.problem, self.target)

    @cached_property
    def draws(self) -> list[Problem]:
        """The calls that the problem stands for. Times are those of the first."""
        return self.op.draws(self.problem)

    def launch(self, tiling: Any = None, *, draw: int = 0) -> simulator.Launch:
        own = self.default if tiling is None else tiling
        return self.op.launch(own, self.draws[draw], self.target, as_default=tiling is None)

    def timing(
        self, tiling: Any = None, *, under: Target | None = None, draw: int = 0, quick: bool = False
    ) -> Timing:
        """`under` has other constants or another cache state. `quick` allows the engine's shortcut."""
        target, launch = under or self.target, self.launch(tiling, draw=draw)
        return simulator.simulate(
            launch, target.chip, target.cache, max_instructions=self.max_instructions, quick=quick
        )

    def time_us(
        self, tiling: Any = None, *, under: Target | None = None, draw: int = 0, quick: bool = False
    ) -> float:
        return self.clock(tiling, under=under, draw=draw, quick=quick)[0]

    def clock(
        self, tiling: Any = None, *, under: Target | None = None, draw: int = 0, quick: bool = False
    ) -> tuple[float, int]:
        """The time, and how many instructions it took to simulate."""
        target, launch = under or self.target, self.launch(tiling, draw=draw)
        return clock(launch, target.chip, target.cache, quick=quick, max_instructions=self.max_instructions)

    def targets_in_doubt(self) -> list[Target]:
        """What a gain must survive: another cache state, or the fitted constants moved. One at a time."""
        states = dict.fromkeys((self.target.cache, *_CACHE_EXTREMES))
        return [
            *(replace(self.target, cache=state) for state in states),
            *(replace(self.target, chip=chip) for chip in self.target.chip.perturbed()),
        ]


def launch_of(shape: Shape, *, has_run: bool = False) -> tuple[Any, simulator.Launch]:
    """The shape's whole tiling, or its default, and its launch. One that breaks a hard rule is refused.

    With `has_run`, a device has timed it, so it may be a tiling that no delivery can carry.
    """
    op, problem, target = get_op(shape.op), shape.problem, shape.target
    evaluator = Evaluator(op, problem, target)
    if not shape.tiling:
        return evaluator.default, evaluator.launch()
    tiling = resolve_tiling(op, shape.tiling, problem, target)
    hard = [violation for violation in op.check(tiling, problem, target) if violation.hard]
    if broken := [each.message for each in hard if not (has_run and each.rule == _DEFAULT_ONLY)]:
        raise InputError(f"illegal tiling: {'; '.join(broken)}")
    return tiling, evaluator.launch(tiling)
