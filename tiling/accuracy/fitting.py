"""Fitting constants: robust least squares on their logarithms, held near their prior values.

Simulation is the whole cost. So each step solves a linear model of the log times, whose slopes are measured
again only where the constants have moved far.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

from simulator.chips import Constant, declared_constants
from tiling.accuracy.cases import Case, Times, groups_of, simulate_cases
from tiling.accuracy.figures import RELEVANT, Mask
from tiling.registry import get_op

Matrix = NDArray[np.float64]

#: A typical error of the model. Beyond it, a row pulls no harder for being further off.
_TYPICAL_ERROR = 0.03
#: Wide, because the order in which cores reach memory makes times slightly rough in the constants.
_PROBE = 0.08
_LONGEST_STEP = 0.7
_STEP_SHARES = (1.0, 0.4)
_MOST_ROUNDS = 6
#: The fit ends when a round lowers the loss by less than this share.
_SETTLED = 0.005
#: A constant's slopes are measured again once its logarithm has moved this far.
_STALE = 0.2
#: Differences within a group decide what the tuner picks, so they count beside the times themselves.
_DIFFERENCE_WEIGHT = 6.0
#: Similar shapes share the model's faults, so a row is worth less than an independent observation.
_INDEPENDENCE = 0.3
#: A source's rows share its method and its device. Past this many groups, each further one counts for less.
_GROUPS_A_SOURCE = 100


@dataclass
class Fit:
    """The constants that suit the `training` rows, as logarithms, and the rows' times under them."""

    training: Mask
    logs: Times
    times: Times


class Fitter:
    def __init__(self, cases: Sequence[Case], priors: Sequence[Constant]) -> None:
        self._cases, self._names = cases, [constant.name for constant in priors]
        self._prior = np.log([constant.value for constant in priors])
        self._spread = np.array([constant.uncertainty for constant in priors])
        self._measured = np.log([case.row.time_us for case in cases])
        self._groups = groups_of(cases)
        self._weights = _INDEPENDENCE * np.concatenate(self._row_weights())
        #: Rows far behind their group's best have no weight, and are left out of the costly steps.
        self._counted: Mask = self._weights[: len(cases)] > 0
        self._slopes = np.zeros((len(cases), len(priors)))
        self._measured_at = np.full(len(priors), np.inf)

    def fit(self, start: Sequence[float], on_progress: Callable[[int, int], None]) -> Fit:
        """To all rows, from these values of the constants."""
        logs = np.log(start)
        fit = Fit(np.ones(len(self._cases), bool), logs, self._simulate(logs, self._counted))
        for number in range(_MOST_ROUNDS):
            on_progress(number, _MOST_ROUNDS)
            self._measure_slopes(fit)
            before = self._loss(fit)
            fit = self._improved(fit)
            if self._loss(fit) > (1 - _SETTLED) * before:
                break
        fit.times = np.where(self._counted, fit.times, self._simulate(fit.logs, ~self._counted))
        return fit

    def without(self, whole: Fit, left_out: Mask) -> Fit:
        """The fit to the other rows, found on the linear model. Only the rows left out are simulated."""
        logs = self._linear_optimum(Fit(~left_out, whole.logs, whole.times))
        return Fit(~left_out, logs, self._simulate(logs, left_out))

    def constants(self, fit: Fit) -> dict[str, float]:
        return self._named(fit.logs)

    def uncertainties(self, fit: Fit, partial: Sequence[Fit]) -> dict[str, float]:
        """One standard deviation of each logarithm: by the loss's curvature or, if more, by jackknife."""
        slopes = self._with_differences(self._slopes) / _TYPICAL_ERROR
        weighted = slopes.T * (self._weights / np.hypot(1, self._residuals(fit.times)))
        by_curvature = np.diag(np.linalg.inv(weighted @ slopes + np.diag(self._spread**-2)))
        by_jackknife = np.var([other.logs for other in partial], axis=0) * (len(partial) - 1)
        return dict(zip(self._names, np.sqrt(np.maximum(by_curvature, by_jackknife)).tolist(), strict=True))

    def _named(self, logs: Times) -> dict[str, float]:
        return dict(zip(self._names, np.exp(logs).tolist(), strict=True))

    def _row_weights(self) -> tuple[Times, Times]:
        """A group's rows share their errors, so many rows of one shape count for less than as many shapes."""
        alone, compared = np.zeros(len(self._cases)), np.zeros(len(self._cases))
        groups_in = Counter(self._cases[group[0]].row.source for group in self._groups)
        for group in self._groups:
            behind = np.exp(self._measured[group] - self._measured[group].min())
            crowding = max(1.0, groups_in[self._cases[group[0]].row.source] / _GROUPS_A_SOURCE)
            alone[group] = (behind <= RELEVANT) / np.sqrt(len(group) * crowding)
            if len(group) > 1:
                compared[group] = _DIFFERENCE_WEIGHT * alone[group] / behind**2
        return alone, compared

    def _with_differences(self, values: Matrix) -> Matrix:
        """The rows' values, and then each one's difference from its group's weighted mean."""
        differences = np.zeros_like(values)
        compared = self._weights[len(values) :]
        for group in self._groups:
            if len(group) > 1:
                differences[group] = values[group] - np.average(values[group], 0, compared[group])
        return np.concatenate([values, differences])

    def _simulate(self, logs: Times, chosen: Mask) -> Times:
        """NaN for the rows not chosen."""
        times = np.full(len(self._cases), np.nan)
        times[chosen] = simulate_cases(list(compress(self._cases, chosen)), self._named(logs), quick=True)
        return times

    def _measure_slopes(self, fit: Fit) -> None:
        for column in np.flatnonzero(np.abs(fit.logs - self._measured_at) > _STALE):
            rows, moved = self._counted & self._may_feel(self._names[column]), fit.logs.copy()
            moved[column] += _PROBE
            self._slopes[rows, column] = np.log(self._simulate(moved, rows) / fit.times)[rows] / _PROBE
            self._measured_at[column] = fit.logs[column]

    def _may_feel(self, name: str) -> Mask:
        """An op type's constant leaves the rows of the other op types alone."""
        declared = declared_constants().get(name)
        return np.array(
            [declared is None or declared in get_op(case.row.shape.op).constants for case in self._cases]
        )

    def _residuals(self, times: Times) -> Times:
        return self._with_differences(np.nan_to_num(np.log(times) - self._measured)) / _TYPICAL_ERROR

    def _loss(self, fit: Fit) -> float:
        misfit = self._weights * np.tile(fit.training, 2) @ (2 * np.hypot(1, self._residuals(fit.times)) - 2)
        return float(misfit + np.sum(((fit.logs - self._prior) / self._spread) ** 2))

    def _improved(self, fit: Fit) -> Fit:
        step = self._linear_optimum(fit) - fit.logs
        for share in _STEP_SHARES:
            logs = fit.logs + share * step
            trial = Fit(fit.training, logs, self._simulate(logs, self._counted))
            if self._loss(trial) < self._loss(fit):
                return trial
        return fit

    def _linear_optimum(self, fit: Fit) -> Times:
        """The logarithms that minimise `_loss`, were every log time linear in them."""
        weights = self._weights * np.tile(fit.training, 2)
        used = weights > 0
        rows = self._with_differences(self._slopes)[used] / _TYPICAL_ERROR
        slopes = np.vstack([rows, np.diag(1 / self._spread)])
        residuals = np.concatenate(
            [self._residuals(fit.times)[used], (fit.logs - self._prior) / self._spread]
        )

        def loss(squares: Times) -> Matrix:
            """Weighted soft L1 for the rows and squares for the priors, with two derivatives."""
            root = np.sqrt(1 + squares[: len(rows)])
            priors = squares[len(rows) :]
            for_rows = weights[used] * np.array([2 * root - 2, 1 / root, -0.5 / root**3])
            return np.hstack([for_rows, [priors, np.ones_like(priors), np.zeros_like(priors)]])

        solution = least_squares(
            lambda step: residuals + slopes @ step,
            np.zeros_like(fit.logs),
            lambda _: slopes.copy(),
            bounds=(-_LONGEST_STEP, _LONGEST_STEP),
            loss=loss,
            x_scale=self._spread,
        )
        logs: Times = fit.logs + solution.x
        return logs
