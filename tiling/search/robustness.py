"""Whether a gain depends on the cache state, or on the exact values of the fitted constants."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

from tiling.problem import Target
from tiling.search.scoring import TuningCase

#: A device's median spread from run to run. Two tilings at the memory limit differ by less, either way.
TIE = 1.004
#: How far off the engine's shortcut can be.
SHORTCUT_ERROR = 1.02
#: Both times may be off, so a closer result than this is simulated in full.
_CLEAR = SHORTCUT_ERROR**2


class Robustness:
    """A problem under both cache states, on the chip and on each of its perturbed copies."""

    def __init__(self, case: TuningCase) -> None:
        self._targets, self._target = case.targets_in_doubt(), case.target
        self._time_us = cache(lambda tiling, target, quick: case.time_us(tiling, under=target, quick=quick))

    def speedups(self, tiling: Any) -> Iterator[float]:
        """Lazily, so that the first loss ends the test."""
        for target in self._targets:
            speedup = self._speedup(tiling, target, quick=True)
            yield speedup if abs(math.log(speedup)) > math.log(_CLEAR) else self._speedup(tiling, target)

    def no_slower(self, tiling: Any) -> bool:
        return all(speedup * TIE >= 1 for speedup in self.speedups(tiling))

    def rests_on_launch(self, tiling: Any) -> bool:
        """Whether most of the saving is the cost of starting cores, which no timing of tilings confirms."""
        free = replace(self._target, chip=self._target.chip.with_constants({"launch_per_core_us": 0}))
        saved, without = (
            self._time_us(None, target, True) - self._time_us(tiling, target, True)
            for target in (self._target, free)
        )
        return without < saved / 2

    def _speedup(self, tiling: Any, target: Target, quick: bool = False) -> float:
        return self._time_us(None, target, quick) / self._time_us(tiling, target, quick)
