"""A tiling beside the default. Results store only times, so the rest is simulated when a page asks."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal
from urllib.parse import urlencode

from app.store import Entry, Store
from simulator.errors import TilewrightError
from tiling.problem import DEFAULT_CANN, Target
from tiling.registry import create_tiling, get_op, resolve_tiling
from tiling.registry.fields import to_json
from tiling.search.facts import made_with
from tiling.search.results import Candidate, TuneResult
from tiling.search.robustness import TIE
from tiling.workloads.workload import Shape


@dataclass(frozen=True)
class Side:
    label: str
    style: Literal["default", "tuned"]
    tiling: dict[str, Any]


@dataclass(frozen=True)
class Comparison:
    shape: Shape
    #: The default first. There is one side if the tiling is the default, or if its op type has none here.
    sides: list[Side]
    #: The stored times came from another simulator version or chip file than today's.
    stale: bool

    @classmethod
    def of_result(cls, result: TuneResult, store: Store) -> "Comparison":
        chip = store.chip(result.chip)
        shape = Shape(result.problem, Target(chip, result.cann, result.cache), result.op)
        if not (result.default and result.best):
            return cls(shape, [], stale=False)
        label = "Tuned" if result.verdict == "faster" else "Best found"
        stale = (result.simulator_version, result.chip_fingerprint) != made_with(result.op, chip)
        return cls(shape, _sides(result.default.tiling, label, result.best.tiling), stale)

    @classmethod
    def of_entry(cls, entry: Entry, store: Store) -> "Comparison":
        target = Target(store.chip(entry.chip), entry.cann or DEFAULT_CANN, entry.cache or "cold")
        shape = Shape(entry.problem, target, entry.op)
        return cls(shape, _sides(_default(shape), "This entry", entry.tiling), entry.stale)

    @property
    def can_simulate(self) -> bool:
        return bool(self.sides) and _default(self.shape) is not None

    @property
    def advice_link(self) -> str:
        problem, target = self.shape.problem, self.shape.target
        sizes = f" group_sizes={','.join(map(str, problem.group_sizes))}" if problem.group_sizes else ""
        options = {"op": self.shape.op, "chip": target.chip.name, "cann": target.cann, "cache": target.cache}
        return "/advice?" + urlencode({"workload": f"{problem}{sizes}", **options})

    def shapes(self) -> list[tuple[Side, Shape]]:
        """The runtime may launch its own choice differently from the same fields in a bank record."""
        default = _default(self.shape)
        return [
            (s, replace(self.shape, tiling=None if s.tiling == default else s.tiling)) for s in self.sides
        ]


def passed_over(result: TuneResult) -> dict[int, str]:
    """By their numbers, why the candidates ahead of the chosen one were not taken."""
    tilings = [candidate.tiling for candidate in result.candidates]
    if result.verdict == "keep_default" or not result.best or result.best.tiling not in tilings:
        return {}
    ahead = result.candidates[: tilings.index(result.best.tiling)]
    return {number: _drawback(result, one, result.best) for number, one in enumerate(ahead, 1)}


def _drawback(result: TuneResult, faster: Candidate, chosen: Candidate) -> str:
    op = get_op(result.op)
    hazard, chosen_hazard = (op.batch_hazard(create_tiling(op.name, one.tiling)) for one in (faster, chosen))
    if faster.tiling in result.rejected:
        return "a device showed it slower, wrong or without effect"
    if faster.origin != chosen.origin:
        return "a measured time outranks a simulated one"
    if hazard and not chosen_hazard:
        return hazard
    if chosen.time_us <= TIE * faster.time_us:
        return "the two are as good as tied, and the chosen one does better in the worst case"
    return (
        "its gain does not hold in every case: under the other cache state, with the simulator's constants "
        "moved, or for the other problems and group sizes that would share it"
    )


def _sides(default: dict[str, Any] | None, label: str, tiling: dict[str, Any]) -> list[Side]:
    sides = [] if default is None else [Side("Default", "default", default)]
    return sides if tiling == default else [*sides, Side(label, "tuned", tiling)]


def _default(shape: Shape) -> dict[str, Any] | None:
    """None for an op type that is only stored, or a problem that it refuses."""
    with suppress(TilewrightError):
        return to_json(resolve_tiling(get_op(shape.op), None, shape.problem, shape.target))
    return None
