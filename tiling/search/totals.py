"""What tuning does to a whole step: matmul time before and after, by op, by reach and by layer."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, get_args

from pydantic import BaseModel

from tiling.registry.calls import Reach
from tiling.search.evidence import Subject
from tiling.search.results import Clearance, TuneResult
from tiling.wording import plural
from tiling.workloads.workload import Skipped


class Saving(BaseModel):
    """Time before and after. Only `faster` tilings that reach a call and are cleared to go out change it."""

    before_us: float
    after_us: float
    saved_us: float
    #: What experimental tilings would save besides. It is no part of `after_us`.
    experimental_us: float = 0.0


class LayerTotal(Saving):
    name: str
    #: Of the step's time before.
    share: float


class Total(Saving):
    """One step of a model at one token count, or else every call of a profile or shape list."""

    group: str
    tokens: int | None
    #: The op types, chip, CANN release and cache state.
    target: str
    origin: Literal["simulated", "simulated and measured"]
    by_reach: dict[Reach, Saving]
    #: By the op type that the results are for, most time first.
    by_op: dict[str, Saving] = {}
    #: The part of `before_us` in calls that have a measured time and no simulated one.
    measured_only_us: float = 0.0
    #: The measured time of the calls under `skipped`, less fused ops. It is no part of `before_us`.
    skipped_us: float = 0.0
    #: Most time first.
    layers: list[LayerTotal]
    #: Shapes that are left out because they have no time.
    untimed: int

    @property
    def title(self) -> str:
        if self.tokens is None:
            return "the listed calls" if self.skipped_us else "all calls"
        return f"{self.group}, {plural(self.tokens, 'token')}"


class Headline(BaseModel):
    """Shapes by what can be done with them. Each is counted once, from `deployable` to `unsupported`."""

    shapes: int
    #: Faster, and cleared to go out.
    deployable: int
    #: Faster, but they go out only with `--experimental`.
    experimental: int
    #: Faster in simulation, but the call runs another op, or the tiling could do harm.
    withheld: int
    uncertain: int
    keep_default: int
    unsupported: int
    #: The tilings of the deployable shapes. Shapes under one bank key share one.
    tilings: int


def headline(results: Sequence[TuneResult]) -> Headline:
    deployable = [result for result in results if _gain(result, "cleared") is not None]
    experimental = sum(_gain(result, "experimental") is not None for result in results)
    verdicts = Counter(result.verdict for result in results)
    return Headline(
        shapes=len(results),
        deployable=len(deployable),
        experimental=experimental,
        withheld=verdicts["faster"] - len(deployable) - experimental,
        uncertain=verdicts["uncertain"],
        keep_default=verdicts["keep_default"],
        unsupported=verdicts["unsupported"],
        tilings=len(set(map(Subject.of, deployable))),
    )


def totals(results: Sequence[TuneResult], skipped: Iterable[Skipped] = ()) -> list[Total]:
    """One for each step on each chip, whatever op types its calls run."""
    steps: dict[tuple[str, int | None, str], list[TuneResult]] = defaultdict(list)
    for result in counted(results):
        steps[result.group, result.tokens, result.conditions].append(result)
    skipped_us: dict[tuple[str, int | None], float] = defaultdict(float)
    for item in skipped:
        skipped_us[item.group, item.tokens] += 0 if item.fused else item.measured_total_us or 0
    timed = [key for key, members in steps.items() if any(map(spent_us, members))]
    return [
        _total(steps[key], skipped_us[key[:2]])
        for key in sorted(timed, key=lambda key: (key[0], key[1] or 0))
    ]


def reaches_with_time(steps: Sequence[Total]) -> list[Reach]:
    """The columns that a table of these steps needs, the surest first."""
    order: list[Reach] = ["yes", "unknown", "no"]
    return [reach for reach in order if any(step.by_reach[reach].before_us for step in steps)]


def counted(results: Sequence[TuneResult]) -> list[TuneResult]:
    """Of the op types and layouts that fit one call: the likeliest op, in the layout that gains least."""

    def order(result: TuneResult) -> tuple[bool, float, float]:
        return result.reach != "yes", saved_us(result), experimental_us(result)

    least: dict[int, TuneResult] = {}
    for result in results:
        if result.alternatives is not None:
            least[result.alternatives] = min(least.get(result.alternatives, result), result, key=order)
    return [
        result for result in results if result.alternatives is None or least[result.alternatives] is result
    ]


def ranked(results: Iterable[TuneResult]) -> list[TuneResult]:
    """By time saved, and then by time spent."""
    return sorted(
        results, key=lambda result: (-saved_us(result), -experimental_us(result), -spent_us(result))
    )


def spent_us(result: TuneResult) -> float:
    """Over all the calls of a shape, with the default."""
    return _measured_us(result) or (result.default.time_us * result.count if result.default else 0.0)


def saved_us(result: TuneResult) -> float:
    """Over all the calls of a shape, by a tiling that is cleared to go out."""
    return _gain(result, "cleared") or 0.0


def experimental_us(result: TuneResult) -> float:
    """Over all the calls of a shape, by a tiling that goes out only with `--experimental`."""
    return _gain(result, "experimental") or 0.0


def _gain(result: TuneResult, clearance: Clearance) -> float | None:
    """A call that runs another op gains nothing from its tiling."""
    if result.verdict != "faster" or result.reach == "no" or not result.default or not result.best:
        return None
    if clearance != (result.clearance or ("experimental" if result.experimental else "cleared")):
        return None
    return (result.default.time_us - result.best.time_us) * result.count


def _measured_us(result: TuneResult) -> float | None:
    """The profile's time, for a call that was not simulated or that ran as another op."""
    if result.default and result.reach != "no":
        return None
    return result.measured_total_us or (result.measured_us and result.measured_us * result.count)


def _total(members: list[TuneResult], skipped_us: float) -> Total:
    timed, first = [result for result in members if spent_us(result)], members[0]
    whole, by_op = _saving(timed), _savings(timed, lambda result: result.op)
    by_layer = _savings(timed, lambda result: result.name or str(result.problem))
    sides = (side for result in timed for side in (result.default, result.best) if side)
    measured = any(side.origin == "measured" for side in sides) or any(map(_measured_us, timed))
    return Total(
        **dict(whole),
        group=first.group,
        tokens=first.tokens,
        target=f"{', '.join(sorted(by_op))} on {first.conditions}",
        origin="simulated and measured" if measured else "simulated",
        by_reach={reach: _saving(r for r in timed if r.reach == reach) for reach in get_args(Reach)},
        by_op=by_op,
        measured_only_us=sum(spent_us(result) for result in timed if not result.default),
        skipped_us=skipped_us,
        layers=[
            LayerTotal(**dict(part), name=name, share=part.before_us / whole.before_us)
            for name, part in by_layer.items()
        ],
        untimed=len(members) - len(timed),
    )


def _savings(results: Iterable[TuneResult], name: Callable[[TuneResult], str]) -> dict[str, Saving]:
    """By name, most time first."""
    groups: dict[str, list[TuneResult]] = defaultdict(list)
    for result in results:
        groups[name(result)].append(result)
    savings = zip(groups, map(_saving, groups.values()), strict=True)
    return dict(sorted(savings, key=lambda pair: -pair[1].before_us))


def _saving(results: Iterable[TuneResult]) -> Saving:
    before = saved = experimental = 0.0
    for result in results:
        before += spent_us(result)
        saved += saved_us(result)
        experimental += experimental_us(result)
    return Saving(before_us=before, after_us=before - saved, saved_us=saved, experimental_us=experimental)
