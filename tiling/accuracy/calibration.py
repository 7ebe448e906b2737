"""A chip's constants fitted to measurements, and how well the fit predicts shapes that it has not seen."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from pydantic import BaseModel

from simulator.chips import Chip, Constant, published_constants
from tiling.accuracy.cases import Case, scored_cases, simulate_cases
from tiling.accuracy.figures import Figures, Mask, figures, figures_by
from tiling.accuracy.fitting import Fitter
from tiling.accuracy.validation import ComparedRow, compare
from tiling.errors import InputError
from tiling.registry import get_op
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
    #: Each shape, or each source of calls inside models, is predicted by a fit that left out all of its rows.
    cross_validated: Figures
    cross_validated_by_op: dict[str, Figures]
    #: With those predictions.
    rows: list[ComparedRow]
    #: The rows are predicted by the constants that were fitted to them.
    in_sample: Figures
    constants: list[FittedConstant]
    skipped: list[Skipped]
    notes: list[str]


def calibrate(
    measurements: Measurements,
    *,
    from_scratch: bool,
    on_progress: Callable[[int, int], None],
    resume: bool = False,
) -> tuple[Calibration, Chip]:
    """Hold the constants near the chip's own or, `from_scratch`, near the published figures.

    With `resume`, the steps start at the chip's own either way, which saves rounds.
    """
    everything, skipped = scored_cases(measurements)
    cases = [case for case in everything if case.launch]
    refused = [Skipped(what=case.row.where, reason=case.refusal) for case in everything if not case.launch]
    _require_enough(cases, refused)
    chip = Counter(case.row.shape.target.chip for case in cases).most_common(1)[0][0]
    priors = _priors(chip, cases, from_scratch)
    start = {prior.name: chip.constant(prior.name) if resume else prior.value for prior in priors}
    left_out, fitter = folds_of(cases), Fitter(cases, priors)
    whole = fitter.fit(list(start.values()), on_progress)
    partial = [fitter.without(whole, fold) for fold in left_out]
    predicted = np.select(left_out, [fit.times for fit in partial])
    values, uncertainties = fitter.constants(whole), fitter.uncertainties(whole, partial)
    shapes = len({case.sizes for case in cases})
    report = Calibration(
        chip=chip.name,
        shapes=shapes,
        folds=_FOLDS,
        before=figures(cases, simulate_cases(cases, start, quick=True)),
        cross_validated=figures(cases, predicted),
        cross_validated_by_op=figures_by(cases, predicted, lambda case: case.row.shape.op),
        rows=compare(cases, predicted),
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
        skipped=[*skipped, *refused],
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


def _priors(chip: Chip, cases: Sequence[Case], from_scratch: bool) -> list[Constant]:
    """Another device may differ by more than the shipped fit's uncertainty, so the wide one is kept."""
    ops = map(get_op, sorted({case.row.shape.op for case in cases}))
    own = dict.fromkeys(constant.before_fit() for op in ops for constant in op.constants)
    fitted = [constant for constant in (*published_constants(), *own) if constant.fitted]
    return fitted if from_scratch else [replace(c, value=chip.constant(c.name)) for c in fitted]


def folds_of(cases: Sequence[Case]) -> list[Mask]:
    """Calls inside models go by source, given enough sources. Other rows go by M x N x K alone."""
    sources = sorted({case.row.source for case in cases if case.row.shape.target.cache == "model"})
    if len(sources) < _FOLDS:
        sources = []
    units = [
        case.row.source if case.row.shape.target.cache == "model" and sources else case.sizes
        for case in cases
    ]
    shapes = sorted({unit for unit in units if isinstance(unit, tuple)})
    number = {unit: rank % _FOLDS for rank, unit in enumerate([*shapes, *sources])}
    folds = np.array([number[unit] for unit in units])
    return [folds == fold for fold in range(_FOLDS)]


def _with_fit(chip: Chip, report: Calibration, source: str) -> Chip:
    return chip.refined(Constant(c.name, c.value, c.unit, source, c.uncertainty) for c in report.constants)
