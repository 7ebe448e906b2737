"""What tuning does to a whole step: matmul time before and after, by reach and by layer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from pydantic import BaseModel

from tiling.registry.calls import Reach
from tiling.search.results import TuneResult
from tiling.wording import plural


class Part(BaseModel):
    """Time before and after. Only `faster` tilings that a call can reach change it."""

    before_us: float
    after_us: float
    saved_us: float


class LayerTotal(Part):
    name: str
    #: Of the step's time before.
    share: float


class Total(Part):
    """One step of a model at one token count, or else every call of a profile or shape list."""

    group: str
    tokens: int | None
    #: The op type, chip, CANN release and cache state.
    target: str
    origin: Literal["simulated", "simulated and measured"]
    by_reach: dict[Reach, Part]
    #: Most time first.
    layers: list[LayerTotal]
    #: Shapes that are left out because they have no time.
    untimed: int

    @property
    def title(self) -> str:
        if self.tokens is None:
            return "all calls"
        return f"{self.group}, {plural(self.tokens, 'token')}"


def totals(results: Sequence[TuneResult]) -> list[Total]:
    steps: dict[tuple[str, int | None, str], list[TuneResult]] = defaultdict(list)
    for result in counted(results):
        steps[result.group, result.tokens, result.target_text].append(result)
    timed = [key for key, members in steps.items() if any(result.default for result in members)]
    return [_total(*key, steps[key]) for key in sorted(timed, key=lambda key: (key[0], key[1] or 0))]


def reaches_with_time(steps: Sequence[Total]) -> list[Reach]:
    """The columns that a table of these steps needs, the surest first."""
    order: list[Reach] = ["yes", "unknown", "no"]
    return [reach for reach in order if any(step.by_reach[reach].before_us for step in steps)]


def counted(results: Sequence[TuneResult]) -> list[TuneResult]:
    """Of the layouts that fit one profiled call, only the one that gains least."""
    least: dict[int, TuneResult] = {}
    for result in results:
        if result.alternatives is not None:
            least[result.alternatives] = min(least.get(result.alternatives, result), result, key=saved_us)
    return [
        result for result in results if result.alternatives is None or least[result.alternatives] is result
    ]


def ranked(results: Iterable[TuneResult]) -> list[TuneResult]:
    """By time saved, and then by time spent."""
    return sorted(results, key=lambda result: (-saved_us(result), -spent_us(result)))


def spent_us(result: TuneResult) -> float:
    """Over all the calls of a shape, with the default."""
    if not result.default:
        return 0.0
    return (_other_ops_us(result) or result.default.time_us) * result.count


def saved_us(result: TuneResult) -> float:
    """Over all the calls of a shape. A call that runs another op gains nothing from its tiling."""
    if result.verdict != "faster" or result.reach == "no" or not result.default or not result.best:
        return 0.0
    return (result.default.time_us - result.best.time_us) * result.count


def _other_ops_us(result: TuneResult) -> float | None:
    """The simulated default says nothing of a call that ran as another op, but the profile does."""
    return result.measured_us if result.reach == "no" else None


def _total(group: str, tokens: int | None, target: str, members: list[TuneResult]) -> Total:
    timed = [result for result in members if result.default]
    by_layer: dict[str, list[TuneResult]] = defaultdict(list)
    for result in timed:
        by_layer[result.name or str(result.problem)].append(result)
    whole = _part(timed)
    layers = [
        LayerTotal(**dict(part), name=name, share=part.before_us / whole.before_us)
        for name, part in zip(by_layer, map(_part, by_layer.values()), strict=True)
    ]
    sides = (side for result in timed for side in (result.default, result.best) if side)
    measured = any(side.origin == "measured" for side in sides) or any(map(_other_ops_us, timed))
    return Total(
        **dict(whole),
        group=group,
        tokens=tokens,
        target=target,
        origin="simulated and measured" if measured else "simulated",
        by_reach={reach: _part(r for r in timed if r.reach == reach) for reach in get_args(Reach)},
        layers=sorted(layers, key=lambda layer: -layer.before_us),
        untimed=len(members) - len(timed),
    )


def _part(results: Iterable[TuneResult]) -> Part:
    before = saved = 0.0
    for result in results:
        before += spent_us(result)
        saved += saved_us(result)
    return Part(before_us=before, after_us=before - saved, saved_us=saved)
