"""The changes to a problem that a user can make without changing its result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from tiling.advice.models import ChangeKind, Dimension
from tiling.arithmetic import round_up
from tiling.problem import MAX_DIMENSION, Problem
from tiling.workloads.routing import AUTO
from tiling.workloads.workload import Shape

FRACTAL = 16
#: Rows that are a multiple of this long load without conversion.
ROW_BYTES = 256
LINE_BYTES = 512
#: Rows a multiple of this far apart compete for the same banks. One more line between them ends that.
_CROWDED_PITCH = 32 << 10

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
    size = problem.element_bytes
    units = FRACTAL, ROW_BYTES // size, LINE_BYTES // size
    # The router decides how many rows each expert gets.
    sizes = "nk" if problem.groups else "nkm"
    for dimension, kind in _PADDING.items():
        if dimension in sizes:
            yield from (_padding(kind, update) for update in _padded(problem, dimension, units) if update)
            pitch = getattr(problem, dimension) * size
            if dimension in _along_rows(problem).values() and pitch % _CROWDED_PITCH == 0:
                yield _padding(kind, {dimension: (pitch + LINE_BYTES) // size})
    for dimensions in dict.fromkeys(("nk", sizes)):
        updates = _padded(problem, dimensions, units)
        yield from (_padding("pad_several", update) for update in updates if len(update) > 1)
    if b_is_weight(problem):
        stored = "K by N" if problem.trans_b else "N by K"
        yield Change("transpose", f"store the weight {stored}", {"trans_b": not problem.trans_b})
        other = "ND" if problem.format_b == "NZ" else "NZ"
        yield Change("format", f"store the weight as {other}", {"format_b": other})


def changed_call(shape: Shape, problem: Problem) -> Shape:
    """The same use of another problem, with the op type that then runs it."""
    if (changed := shape.with_problem(problem)) is shape:
        return shape
    if shape.auto:
        # A profile outranks the router. Its op stays, unless the router says that the change moves the call.
        stays = shape.ran_as and replace(shape, op=AUTO, ran_as=None).op == changed.op != shape.op
        return replace(changed, op=shape.op) if stays else changed
    return replace(changed, op=AUTO) if runs_elsewhere(changed) and not runs_elsewhere(shape) else changed


def runs_elsewhere(shape: Shape) -> str | None:
    """The op that runs the call, if that is not the one that is simulated for it."""
    route = shape.route
    elsewhere = route.reach == "no" and route.runs_as not in (None, shape.op)
    return (shape.ran_as or route.runs_as) if elsewhere else None


def b_is_weight(problem: Problem) -> bool:
    """In a weight's gradient (A transposed) and in a batched product, B is made anew for each call."""
    return not problem.trans_a and problem.batch == 1


def row_bytes(problem: Problem) -> dict[str, int]:
    """The distance from one row to the next, for A, C and a B that is stored in rows."""
    rows = {
        name: getattr(problem, size) * problem.element_bytes for name, size in _along_rows(problem).items()
    }
    output = problem.operands["C"]
    return rows | {"C": output.bytes // output.rows}


def _along_rows(problem: Problem) -> dict[str, Dimension]:
    sizes: dict[str, Dimension] = {"A": "m" if problem.trans_a else "k"}
    if problem.format_b == "ND":
        sizes["B"] = "k" if problem.trans_b else "n"
    return sizes


def resident_bytes(problem: Problem, layers: int) -> int:
    """Each layer has a weight of its own, while A and C are needed for one call at a time."""
    copies = (problem.groups or problem.batch) * (layers if b_is_weight(problem) else 1)
    return problem.operands["A"].bytes + problem.operands["C"].bytes + weight_bytes(problem) * copies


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
