"""The changes to a problem that a user can make without changing its result."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tiling.advice.models import ChangeKind, Dimension
from tiling.arithmetic import round_up
from tiling.problem import MAX_DIMENSION, Problem

FRACTAL = 16
#: Rows that are a multiple of this long load without conversion, and twice this fills whole cache lines.
ROW_BYTES = 256

_PADDING: dict[Dimension, ChangeKind] = {"n": "pad_n", "k": "pad_k", "m": "pad_m"}


@dataclass(frozen=True)
class Change:
    kind: ChangeKind
    text: str
    update: dict[str, Any]

    def apply(self, problem: Problem) -> Problem:
        return problem.model_copy(update=self.update)


def changes(problem: Problem) -> Iterator[Change]:
    """Within each kind, the smallest change comes first."""
    units = FRACTAL, ROW_BYTES // problem.element_bytes, 2 * ROW_BYTES // problem.element_bytes
    for dimension, kind in _PADDING.items():
        yield from (_padding(kind, update) for update in _padded(problem, dimension, units) if update)
    for dimensions in ("nk", "nkm"):
        updates = _padded(problem, dimensions, units)
        yield from (_padding("pad_several", update) for update in updates if len(update) > 1)
    if b_is_weight(problem):
        stored = "K by N" if problem.trans_b else "N by K"
        yield Change("transpose", f"store the weight {stored}", {"trans_b": not problem.trans_b})
        other = "ND" if problem.format_b == "NZ" else "NZ"
        yield Change("format", f"store the weight as {other}", {"format_b": other})


def b_is_weight(problem: Problem) -> bool:
    """With A transposed the product is a weight's gradient, and B is an activation, made anew each step."""
    return not problem.trans_a


def resident_bytes(problem: Problem, layers: int) -> int:
    """Each layer has a weight of its own, while A and C are needed for one call at a time."""
    weights = weight_bytes(problem) * (layers if b_is_weight(problem) else 1)
    return (problem.m * problem.k + problem.m * problem.n) * problem.element_bytes + weights


def weight_bytes(problem: Problem) -> int:
    unit = FRACTAL if problem.format_b == "NZ" else 1
    return round_up(problem.n, unit) * round_up(problem.k, unit) * problem.element_bytes


def _padded(problem: Problem, dimensions: str, units: tuple[int, ...]) -> Iterator[dict[str, int]]:
    for unit in units:
        sizes = {name: round_up(getattr(problem, name), unit) for name in dimensions}
        yield {name: size for name, size in sizes.items() if getattr(problem, name) < size <= MAX_DIMENSION}


def _padding(kind: ChangeKind, update: dict[str, int]) -> Change:
    return Change(
        kind, "pad " + ", ".join(f"{name.upper()} to {size}" for name, size in update.items()), update
    )
