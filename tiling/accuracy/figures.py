"""The accuracy figures. docs/accuracy.md defines them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from tiling.accuracy.cases import Case, Times, groups_of

Mask = NDArray[np.bool_]

#: Rows slower than this many times their group's best have no error figure.
RELEVANT = 3.0
_CLOSE = 1.5
_CLEARLY_APART, _APART = 1.10, 1.05
_CLEAR_GAIN, _GAIN, _LOSS = 1.10, 1.05, 1.03
#: The error of a refused row, which counts as wrong.
_REFUSED_ERROR = 1.0


class Figures(BaseModel):
    """Shares from 0 to 1. A figure is null where no row, pair or group qualifies for it."""

    rows: int
    median_error: float | None
    p90_error: float | None
    order: float | None
    close_order: float | None
    pick: float | None
    false_gains: float
    found_gains: float | None


@dataclass
class _Tally:
    errors: list[float] = field(default_factory=list)
    order: list[float] = field(default_factory=list)
    close_order: list[float] = field(default_factory=list)
    picks: list[float] = field(default_factory=list)
    claims_false: list[float] = field(default_factory=list)
    found: list[float] = field(default_factory=list)

    def add(self, measured: Times, simulated: Times, is_default: Mask, chosen: Mask) -> None:
        best = measured.min()
        errors = np.nan_to_num(np.abs(simulated / measured - 1), nan=_REFUSED_ERROR)
        self.errors += errors[chosen & (measured <= RELEVANT * best)].tolist()
        close = chosen & (measured <= _CLOSE * best)
        self.order += _in_order(measured[chosen], simulated[chosen], _CLEARLY_APART)
        self.close_order += _in_order(measured[close], simulated[close], _APART)
        if not is_default.any():
            return
        real_gain = np.median(measured[is_default]) / measured
        claimed = np.median(simulated[is_default]) / simulated >= _GAIN
        tried = chosen & ~is_default
        self.claims_false += (real_gain[tried & claimed] <= 1 / _LOSS).tolist()
        if (winners := tried & (real_gain >= _CLEAR_GAIN)).any():
            self.found.append(float(claimed[winners].mean()))
        if (tried & (real_gain >= _GAIN)).any():
            offered = chosen | is_default
            times = measured[offered]
            self.picks.append(times.min() / times[np.nan_to_num(simulated[offered], nan=np.inf).argmin()])


def figures(cases: Sequence[Case], simulated: Times, chosen: Mask | None = None) -> Figures:
    """The figures of the `chosen` rows. The others still give each group its best time and its default."""
    measured = np.array([case.row.time_us for case in cases])
    is_default = np.array([case.row.is_default for case in cases])
    chosen = np.ones(len(cases), bool) if chosen is None else chosen
    tally = _Tally()
    for group in groups_of(cases):
        tally.add(measured[group], simulated[group], is_default[group], chosen[group])
    return Figures(
        rows=int(chosen.sum()),
        median_error=float(np.median(tally.errors)) if tally.errors else None,
        p90_error=float(np.percentile(tally.errors, 90)) if tally.errors else None,
        order=_mean(tally.order),
        close_order=_mean(tally.close_order),
        pick=float(np.exp(np.log(tally.picks).mean())) if tally.picks else None,
        false_gains=_mean(tally.claims_false) or 0.0,
        found_gains=_mean(tally.found),
    )


def figures_by(cases: Sequence[Case], simulated: Times, label: Callable[[Case], str]) -> dict[str, Figures]:
    labels = np.array([label(case) for case in cases])
    return {str(name): figures(cases, simulated, labels == name) for name in np.unique(labels)}


def _in_order(measured: Times, simulated: Times, apart: float) -> list[float]:
    """The share of far-enough pairs that are simulated in the measured order, if there are any."""
    pairs = agreed = 0
    for own, predicted in zip(measured, simulated, strict=True):
        slower = measured >= own * apart
        pairs += int(slower.sum())
        agreed += int((simulated[slower] > predicted).sum())
    return [agreed / pairs] if pairs else []


def _mean(values: list[float]) -> float | None:
    return float(np.mean(values)) if values else None
