"""Measurements, ready to be simulated again and again."""

from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from os import cpu_count

import numpy as np
from numpy.typing import NDArray

import simulator
from simulator import Launch, TilewrightError
from tiling.registry import get_op
from tiling.simulate.evaluate import launch_of
from tiling.workloads import Measurement

Times = NDArray[np.float64]


@dataclass(frozen=True)
class Case:
    """`launch` is None where the row is refused, and `refusal` says why."""

    row: Measurement
    launch: Launch | None
    variant: str
    refusal: str = ""

    @property
    def group(self) -> Hashable:
        """Times can be compared within a group."""
        shape = self.row.shape
        return self.row.source, shape.op, shape.target.chip.name, shape.target.cache, shape.problem

    @cached_property
    def run(self) -> Hashable:
        """Equal for rows that differ only in what their kernel never reads."""
        if self.launch is None:
            return None
        program, values = self.launch.program, self.launch.values
        return self.row.shape.target, program, self.launch.cores, *(values[name] for name in program.symbols)

    @property
    def sizes(self) -> tuple[int, int, int]:
        problem = self.row.shape.problem
        return problem.m, problem.n, problem.k


def prepare_cases(rows: Sequence[Measurement]) -> list[Case]:
    return [_prepare(row) for row in rows]


def _prepare(row: Measurement) -> Case:
    try:
        tiling, launch = launch_of(row.shape)
        simulator.simulate(launch, row.shape.target.chip, row.shape.target.cache, quick=True)
    except TilewrightError as error:
        return Case(row, None, "refused", str(error))
    return Case(row, launch, get_op(row.shape.op).variant(tiling))


def simulate_cases(
    cases: Sequence[Case], constants: Mapping[str, float] | None = None, *, quick: bool = False
) -> Times:
    """Microseconds for each case on its own chip, with these constants in place. NaN where it is refused."""
    chips = {case.row.shape.target.chip for case in cases}
    changed = {chip: chip.with_constants(constants or {}) for chip in chips}

    def time_us(case: Case) -> float:
        if case.launch is None:
            return np.nan
        target = case.row.shape.target
        return simulator.simulate(case.launch, changed[target.chip], target.cache, quick=quick).time_us

    distinct = {case.run: case for case in cases}
    # The engine releases the interpreter's lock, so threads run side by side.
    with ThreadPoolExecutor(cpu_count()) as pool:
        times = dict(zip(distinct, pool.map(time_us, distinct.values()), strict=True))
    return np.array([times[case.run] for case in cases])


def groups_of(cases: Sequence[Case]) -> list[list[int]]:
    """The positions of each group's cases."""
    groups: dict[Hashable, list[int]] = {}
    for position, case in enumerate(cases):
        groups.setdefault(case.group, []).append(position)
    return list(groups.values())
