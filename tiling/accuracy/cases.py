"""Measurements, ready to be simulated again and again."""

from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import cpu_count

import numpy as np
from numpy.typing import NDArray

import simulator
from simulator import Launch, TilewrightError, Timing
from tiling.errors import InputError
from tiling.registry import get_op
from tiling.simulate.evaluate import launch_of
from tiling.workloads import Measurement, Measurements
from tiling.workloads.workload import Skipped

Times = NDArray[np.float64]

#: A row whose note starts with this is neither scored nor fitted to.
_SET_ASIDE = "set aside"


@dataclass(frozen=True)
class Case:
    """`launch` is None where the row is refused, and `refusal` says why."""

    row: Measurement
    launch: Launch | None
    variant: str
    refusal: str = ""
    #: A quick simulation on the row's own chip.
    timing: Timing | None = None

    @property
    def group(self) -> Hashable:
        """Times can be compared within a group."""
        shape = self.row.shape
        return self.row.source, shape.op, shape.target.chip.name, shape.target.cache, shape.problem

    @property
    def run(self) -> Hashable:
        """Equal for rows that differ only in what takes no time, such as bf16 for fp16 or an unread field."""
        if self.timing is None:
            return None
        shape = self.row.shape
        return shape.op, shape.target, self.sizes, self.timing.time_us, self.timing.instructions

    @property
    def sizes(self) -> tuple[int, int, int]:
        problem = self.row.shape.problem
        return problem.m, problem.n, problem.k


def scored_cases(measurements: Measurements) -> tuple[list[Case], list[Skipped]]:
    """The rows that count, and all that were left out."""
    rows, skipped = [], list(measurements.skipped)
    for row in measurements.rows:
        if row.note.lower().startswith(_SET_ASIDE):
            skipped.append(Skipped(what=row.where, reason=f"its note says {_SET_ASIDE!r}"))
        elif row.shape.problem.groups and not row.shape.problem.group_sizes:
            skipped.append(Skipped(what=row.where, reason="the sizes of its groups were not recorded"))
        else:
            rows.append(row)
    if not rows:
        raise InputError(f"no measurement can be scored: {skipped[-1].what}: {skipped[-1].reason}")
    return prepare_cases(rows), skipped


def prepare_cases(rows: Sequence[Measurement]) -> list[Case]:
    return [_prepare(row) for row in rows]


def _prepare(row: Measurement) -> Case:
    try:
        tiling, launch = launch_of(row.shape, has_run=True)
        timing = simulator.simulate(launch, row.shape.target.chip, row.shape.target.cache, quick=True)
    except TilewrightError as error:
        return Case(row, None, "refused", str(error))
    return Case(row, launch, get_op(row.shape.op).variant(tiling), timing=timing)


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
