"""Fitting the chip constants: robust Gauss-Newton on their logarithms, held near their prior values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from simulator.chips import Constant
from tiling.accuracy.cases import Case, Times, groups_of, simulate_cases
from tiling.accuracy.figures import RELEVANT, Mask

#: A typical error of the model. Beyond it, a row pulls no harder for being further off.
_TYPICAL_ERROR = 0.03
#: Wide, because the order in which cores reach memory makes times slightly rough in the constants.
_PROBE = 0.08
_LONGEST_STEP = 0.7
_STEP_SHARES = (1.0, 0.4)
_ROUNDS = 6
#: Differences within a group decide what the tuner picks, so they count beside the times themselves.
_DIFFERENCE_WEIGHT = 6.0
_FAR_ROW_WEIGHT = 0.1
#: Similar shapes share the model's faults, so a row is worth less than an independent observation.
_INDEPENDENCE = 0.3
#: A row whose time moves by less than this share of a constant's change does not feel it.
_FELT = 0.002


@dataclass
class Fit:
    """The constants that suit the `training` rows, as logarithms, and every row's time under them."""

    training: Mask
    logs: Times
    times: Times


class Fitter:
    def __init__(self, cases: Sequence[Case], priors: Sequence[Constant]) -> None:
        self._cases, self._names = cases, [constant.name for constant in priors]
        self._prior = np.log([constant.value for constant in priors])
        self._precision = np.array([constant.uncertainty for constant in priors]) ** -2.0
        self._measured = np.log([case.row.time_us for case in cases])
        self._groups = groups_of(cases)
        self._weights = _INDEPENDENCE * np.concatenate(self._row_weights())
        self._slopes = np.zeros((len(self._weights), len(priors)))

    def fit(self, trainings: Sequence[Mask], on_progress: Callable[[int, int], None]) -> list[Fit]:
        """One fit for each set of rows, all from the priors.

        The slopes are the costly part and do not involve measured times, so all fits use the first one's.
        """
        start = self._simulate(self._prior)
        fits = [Fit(training, self._prior, start) for training in trainings]
        for number in range(_ROUNDS):
            on_progress(number, _ROUNDS)
            self._measure_slopes(fits[0], number)
            for fit in fits:
                self._improve(fit)
        return fits

    def constants(self, fit: Fit) -> dict[str, float]:
        return self._named(fit.logs)

    def uncertainties(self, fit: Fit, partial: Sequence[Fit]) -> dict[str, float]:
        """One standard deviation of each logarithm: by the loss's curvature or, if more, by jackknife."""
        by_curvature = np.diag(np.linalg.inv(self._normal_equations(fit)[0]))
        by_jackknife = np.var([other.logs for other in partial], axis=0) * (len(partial) - 1)
        return dict(zip(self._names, np.sqrt(np.maximum(by_curvature, by_jackknife)).tolist(), strict=True))

    def _named(self, logs: Times) -> dict[str, float]:
        return dict(zip(self._names, np.exp(logs).tolist(), strict=True))

    def _row_weights(self) -> tuple[Times, Times]:
        """A group's rows share their errors, so many rows of one shape count for less than as many shapes."""
        alone, compared = np.zeros(len(self._cases)), np.zeros(len(self._cases))
        for group in self._groups:
            behind = np.exp(self._measured[group] - self._measured[group].min())
            alone[group] = np.where(behind <= RELEVANT, 1.0, _FAR_ROW_WEIGHT) / np.sqrt(len(group))
            compared[group] = _DIFFERENCE_WEIGHT * alone[group] / behind**2 * (len(group) > 1)
        return alone, compared

    def _with_differences(self, values: NDArray[np.float64]) -> NDArray[np.float64]:
        """The rows' values, and then each one's difference from its group's weighted mean."""
        differences = np.zeros_like(values)
        compared = self._weights[len(values) :]
        for group in self._groups:
            if len(group) > 1:
                differences[group] = values[group] - np.average(values[group], 0, compared[group])
        return np.concatenate([values, differences])

    def _simulate(self, logs: Times, chosen: Mask | None = None) -> Times:
        cases = self._cases if chosen is None else list(compress(self._cases, chosen))
        return simulate_cases(cases, self._named(logs), quick=True)

    def _measure_slopes(self, fit: Fit, number: int) -> None:
        """Most constants leave most rows alone, so only every third round tries them all."""
        slopes, probe = self._slopes[: len(self._cases)].T.copy(), _PROBE * (-1) ** number
        for row, axis in zip(slopes, np.eye(len(slopes)), strict=True):
            felt = (np.abs(row) > _FELT) | (number % 3 == 0)
            row[felt] = np.log(self._simulate(fit.logs + probe * axis, felt) / fit.times[felt]) / probe
        self._slopes = self._with_differences(slopes.T)

    def _residuals(self, times: Times) -> Times:
        return self._with_differences(np.log(times) - self._measured) / _TYPICAL_ERROR

    def _loss(self, training: Mask, logs: Times, times: Times) -> float:
        misfit = self._weights * np.tile(training, 2) @ (2 * np.hypot(1, self._residuals(times)) - 2)
        return float(misfit + self._precision @ (logs - self._prior) ** 2)

    def _normal_equations(self, fit: Fit) -> tuple[NDArray[np.float64], Times]:
        residuals, slopes = self._residuals(fit.times), self._slopes / _TYPICAL_ERROR
        weighted = slopes.T * (self._weights * np.tile(fit.training, 2) / np.hypot(1, residuals))
        gradient = weighted @ residuals + self._precision * (fit.logs - self._prior)
        return weighted @ slopes + np.diag(self._precision), gradient

    def _improve(self, fit: Fit) -> None:
        step = self._linear_optimum(fit)
        for share in _STEP_SHARES:
            logs = fit.logs + share * step
            times = self._simulate(logs)
            if self._loss(fit.training, logs, times) < self._loss(fit.training, fit.logs, fit.times):
                fit.logs, fit.times = logs, times
                return

    def _linear_optimum(self, fit: Fit) -> Times:
        """Reweighting needs several passes, and on the linear model they cost nothing."""
        step = np.zeros_like(fit.logs)
        for _ in range(6):
            times = fit.times * np.exp(self._slopes[: len(fit.times)] @ step)
            curvature, gradient = self._normal_equations(Fit(fit.training, fit.logs + step, times))
            step = np.clip(step - np.linalg.solve(curvature, gradient), -_LONGEST_STEP, _LONGEST_STEP)
        return step
