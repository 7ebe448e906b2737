"""The geometry of the pages' own charts. The templates draw them."""

import math
from dataclasses import dataclass


def ticks(end: float, most: int = 5) -> list[float]:
    """Round numbers from 0 up to `end`, in at most `most` steps."""
    power: float = 10 ** math.floor(math.log10(end / most))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor * most >= end)
    return [step * count for count in range(int(end / step) + 1)]


@dataclass(frozen=True)
class Descent:
    """A search's best time so far against the tilings simulated. It starts from the default."""

    points: list[tuple[int, float]]

    @property
    def width(self) -> float:
        return max(5, self.points[-1][0] * 1.15)

    @property
    def height(self) -> float:
        return self.points[0][1] * 1.1

    @property
    def path(self) -> str:
        """In a unit square, with y downwards."""
        steps = (f"H{count / self.width:.4f}V{1 - time / self.height:.4f}" for count, time in self.points[1:])
        return f"M0 {1 - self.points[0][1] / self.height:.4f}{''.join(steps)}H1"
