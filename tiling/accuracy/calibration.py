"""A chip's constants fitted to measurements, and how well the fit predicts shapes that it has not seen."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from simulator.chips import Chip, Constant, published_constants
from tiling.accuracy.cases import Case, prepare_cases, simulate_cases
from tiling.accuracy.figures import Figures, Mask, figures
from tiling.accuracy.fitting import Fitter
from tiling.errors import InputError
from tiling.wording import plural
from tiling.workloads import Measurements
from tiling.workloads.workload import Skipped

_FOLDS = 5
#: Each fold then still fits on four shapes.
_FEWEST_SHAPES, _FEWEST_ROWS = 5, 10
#: Without both short and long runs, a fixed cost cannot be told from a rate.
_NARROWEST_RANGE = 2.0


class FittedConstant(BaseModel):
    name: str
    unit: str
    before: float
    value: float
    #: One standard deviation of the logarithm.
    uncertainty: float


class Calibration(BaseModel):
    #: The chip that most of the rows were measured on.
    chip: str
    shapes: int
    folds: int
    before: Figures
    #: Each shape is predicted by a fit that left out all of its rows.
    cross_validated: Figures
    #: The rows are predicted by the constants that were fitted to them.
    in_sample: Figures
    constants: list[FittedConstant]
    skipped: list[Skipped]
    notes: list[str]


def calibrate(
    measurements: Measurements, *, from_scratch: bool, on_progress: Callable[[int, int], None]
) -> tuple[Calibration, Chip]:
    """Start from the chip's own constants or, `from_scratch`, from the published figures."""
    everything = prepare_cases(measurements.rows)
    cases = [case for case in everything if case.launch]
    refused = [Skipped(what=case.row.where, reason=case.refusal) for case in everything if not case.launch]
    _require_enough(cases, refused)
    chip = Counter(case.row.shape.target.chip for case in cases).most_common(1)[0][0]
    priors = _priors(chip, from_scratch)
    left_out, fitter = _folds(cases), Fitter(cases, priors)
    whole, *partial = fitter.fit([np.ones(len(cases), bool), *(~fold for fold in left_out)], on_progress)
    predicted = np.select(left_out, [fit.times for fit in partial])
    values, uncertainties = fitter.constants(whole), fitter.uncertainties(whole, partial)
    shapes = len({case.sizes for case in cases})
    report = Calibration(
        chip=chip.name,
        shapes=shapes,
        folds=_FOLDS,
        before=figures(cases, simulate_cases(cases, {prior.name: prior.value for prior in priors})),
        cross_validated=figures(cases, predicted),
        in_sample=figures(cases, whole.times),
        constants=[
            FittedConstant(
                name=prior.name,
                unit=prior.unit,
                before=prior.value,
                value=float(f"{values[prior.name]:.4g}"),
                uncertainty=max(round(uncertainties[prior.name], 3), 0.001),
            )
            for prior in priors
        ],
        skipped=[*measurements.skipped, *refused],
        notes=measurements.notes,
    )
    return report, _with_fit(chip, report, f"fitted to {len(cases)} timings of {shapes} shapes")


def _require_enough(cases: Sequence[Case], refused: Sequence[Skipped]) -> None:
    shapes, times = len({case.sizes for case in cases}), [case.row.time_us for case in cases]
    if shapes < _FEWEST_SHAPES or len(cases) < _FEWEST_ROWS:
        lost = (
            f"; {len(refused)} more cannot be simulated, the first because {refused[0].reason}"
            if refused
            else ""
        )
        raise InputError(
            f"too thin to fit: it takes {_FEWEST_ROWS} timings of {_FEWEST_SHAPES} different M x N x K, "
            f"and this has {plural(len(cases), 'timing')} of {shapes}{lost}"
        )
    if max(times) < _NARROWEST_RANGE * min(times):
        raise InputError(
            f"too thin to fit: the measured times run from {min(times):g} to {max(times):g} us, "
            f"and the longest must be {_NARROWEST_RANGE:g} times the shortest"
        )


def _priors(chip: Chip, from_scratch: bool) -> list[Constant]:
    """Another device may differ by more than the shipped fit's uncertainty, so the wide one is kept."""
    fitted = [constant for constant in published_constants() if constant.fitted]
    return fitted if from_scratch else [replace(c, value=chip.constant(c.name)) for c in fitted]


def _folds(cases: Sequence[Case]) -> list[Mask]:
    """All rows of one M x N x K stay together, whatever their dtype, layout or source."""
    number = {sizes: rank % _FOLDS for rank, sizes in enumerate(sorted({case.sizes for case in cases}))}
    folds = np.array([number[case.sizes] for case in cases])
    return [folds == fold for fold in range(_FOLDS)]


def _with_fit(chip: Chip, report: Calibration, source: str) -> Chip:
    found = {c.name: Constant(c.name, c.value, c.unit, source, c.uncertainty) for c in report.constants}
    return replace(chip, constants=tuple(found.get(c.name, c) for c in chip.constants))
