"""Whether two sets of launches differ by more than their own scatter."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from tiling.compare.report import Direction

#: Two runs differ in heat and clock, which no number of launches within one run shows. An assumed figure.
RUN_TO_RUN = 0.02
#: What stands in for the noise where each profile has one launch. An assumed figure.
SINGLE_LAUNCH = 0.10
_CONFIDENCE = 0.99
#: For a normal distribution: its deviation over its median absolute one, and a median's error over a mean's.
_FROM_MAD, _OF_MEDIAN = 1.4826, 1.2533
#: With fewer values, their median deviation is too often near zero.
_ENOUGH_FOR_MAD = 5
#: With fewer pairs of launches, they agree by chance too often.
_ENOUGH_PAIRS = 4


@dataclass(frozen=True)
class Shift:
    """One launch's time in both profiles."""

    before_us: float
    after_us: float
    #: None if no launch repeats.
    noise_us: float | None

    @property
    def bound_us(self) -> float:
        return SINGLE_LAUNCH * self.before_us if self.noise_us is None else self.noise_us

    @property
    def direction(self) -> Direction:
        if abs(self.after_us - self.before_us) <= self.bound_us:
            return "same"
        return "faster" if self.after_us < self.before_us else "slower"


def shift_of_call(before: Sequence[float], after: Sequence[float]) -> Shift:
    """Medians, so that a slow first launch decides nothing."""
    sides = np.asarray(before), np.asarray(after)
    before_us, after_us = (float(np.median(side)) for side in sides)
    freedom = len(before) + len(after) - 2
    if not freedom:
        return Shift(before_us, after_us, None)
    # A side with one launch is taken to scatter as the other does.
    spreads = [_spread(side if len(side) > 1 else max(sides, key=len)) for side in sides]
    error = math.hypot(*(spread / math.sqrt(len(side)) for spread, side in zip(spreads, sides, strict=True)))
    # Launches of one run are not independent, so a long profile must not shrink the noise to nothing.
    least = max(RUN_TO_RUN * before_us, sum(spreads) / 4)
    noise_us = min(_quantile(freedom) * _OF_MEDIAN * error, _paired_noise(*sides) * before_us)
    return Shift(before_us, after_us, max(noise_us, least))


def _paired_noise(before: NDArray[np.float64], after: NDArray[np.float64]) -> float:
    """As a share of the time. One shape can take longer at one place in a step than at another.

    That scatter is no noise: it cancels between the launches at the same place in two equally long profiles.
    A median may rest on only two of them, so their number does not shrink this bound.
    """
    if len(before) != len(after) or len(before) < _ENOUGH_PAIRS:
        return math.inf
    spread = float(np.log(after / before).std(ddof=1))
    return _quantile(len(before) - 1) * spread / math.sqrt(2)


def shift_of_op(before: Sequence[float], after: Sequence[float]) -> Shift:
    """Means, since the launches are of unknown shapes. Their scatter is mostly no noise, if they pair up.

    Steps repeat one order of launches, so those at the same place in it are the same call.
    """
    before_us, after_us = float(np.mean(before)), float(np.mean(after))
    period = math.gcd(len(before), len(after))
    noise_us = shift_of_call(before, after).noise_us
    if noise_us and period > 2:
        first, second = (np.reshape(side, (-1, period)).mean(axis=0) for side in (before, after))
        weight = float(np.linalg.norm(first) / first.sum())
        paired = _quantile(period - 1) * _spread(np.log(second / first)) * weight
        noise_us = min(noise_us, max(paired, RUN_TO_RUN) * before_us)
    return Shift(before_us, after_us, noise_us)


def _spread(values: NDArray[np.float64]) -> float:
    if len(values) < _ENOUGH_FOR_MAD:
        return float(values.std(ddof=1))
    return _FROM_MAD * float(np.median(np.abs(values - np.median(values))))


def _quantile(freedom: int) -> float:
    """Student's t, two-sided."""
    return float(stdtrit(freedom, (1 + _CONFIDENCE) / 2))
