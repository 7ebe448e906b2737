"""The simulator scored against measurements: the model of `validate --json`."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from pydantic import BaseModel

from tiling.accuracy.cases import Case, Times, groups_of, scored_cases, simulate_cases
from tiling.accuracy.figures import RELEVANT, Figures, figures, figures_by
from tiling.problem import Problem
from tiling.workloads import Measurements
from tiling.workloads.workload import Skipped

_SIZES = {"under 10 GFLOP": 1e10, "10 to 100 GFLOP": 1e11, "100 GFLOP and more": math.inf}


class ComparedRow(BaseModel):
    """`simulated_us` is null where the row is refused, and `refusal` then says why."""

    where: str
    op: str
    chip: str
    problem: Problem
    variant: str
    is_default: bool
    measured_us: float
    simulated_us: float | None
    #: Within 3x of its group's best. The error figures count only these.
    relevant: bool
    refusal: str = ""

    @property
    def misfit(self) -> float:
        """Half the time is as wrong as twice the time."""
        return math.inf if self.simulated_us is None else abs(math.log(self.simulated_us / self.measured_us))


class Validation(BaseModel):
    overall: Figures
    by_op: dict[str, Figures]
    by_variant: dict[str, Figures]
    by_dtype: dict[str, Figures]
    by_size: dict[str, Figures]
    by_source: dict[str, Figures]
    #: In the order of the input.
    rows: list[ComparedRow]
    skipped: list[Skipped]
    notes: list[str]


def validate(measurements: Measurements) -> Validation:
    cases, skipped = scored_cases(measurements)
    times = simulate_cases(cases)
    by = partial(figures_by, cases, times)
    by_size = by(_size)
    return Validation(
        overall=figures(cases, times),
        by_op=by(lambda case: case.row.shape.op),
        by_variant=by(lambda case: case.variant),
        by_dtype=by(lambda case: case.row.shape.problem.dtype),
        by_size={size: by_size[size] for size in _SIZES if size in by_size},
        by_source=by(lambda case: case.row.source or "unnamed"),
        rows=compare(cases, times),
        skipped=skipped,
        notes=measurements.notes,
    )


def _size(case: Case) -> str:
    return next(name for name, below in _SIZES.items() if case.row.shape.problem.flops < below)


def compare(cases: Sequence[Case], times: Times) -> list[ComparedRow]:
    best = np.empty(len(cases))
    for group in groups_of(cases):
        best[group] = min(cases[position].row.time_us for position in group)
    return [
        ComparedRow(
            where=case.row.where,
            op=case.row.shape.op,
            chip=case.row.shape.target.chip.name,
            problem=case.row.shape.problem,
            variant=case.variant,
            is_default=case.row.is_default,
            measured_us=case.row.time_us,
            simulated_us=None if case.launch is None else time_us,
            relevant=case.row.time_us <= RELEVANT * best_us,
            refusal=case.refusal,
        )
        for case, time_us, best_us in zip(cases, times.tolist(), best.tolist(), strict=True)
    ]
