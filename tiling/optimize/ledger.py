"""The accounts: what each call takes today, and what a change in its simulated time is worth."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tiling.optimize.report import StepSaving
from tiling.search.verdict import TRUSTED_ERROR
from tiling.workloads.workload import Shape, Skipped, Workload

#: A step's group and tokens.
StepKey = tuple[str, int | None]
#: The simulated time of one call of each shape, by its place in the workload.
Times = Mapping[int, float]


@dataclass(frozen=True, eq=False)
class Account:
    """One call of a step."""

    #: More where several shapes fit the call, or where ranks differ. The one that gains least counts.
    places: tuple[int, ...]
    shape: Shape
    #: Over all its launches: measured if a profile gives it, else simulated, else 0.
    spent_us: float
    #: The part of that which a saving is scaled to. A profile's outliers are not.
    usual_us: float
    #: Why no saving is claimed for it.
    doubt: str | None

    @property
    def step(self) -> StepKey:
        return step_of(self.shape)

    def worth(self, share: float) -> float:
        """Of saving this share of its simulated time. A loss counts even where the model is not trusted."""
        return self.usual_us * (min(share, 0.0) if self.doubt else share)


class Ledger:
    def __init__(self, workload: Workload, times: Times) -> None:
        self.shapes, self.times = workload.shapes, times
        fitting: dict[tuple[bool, int], list[int]] = defaultdict(list)
        for place, shape in enumerate(self.shapes):
            key = (False, place) if shape.alternatives is None else (True, shape.alternatives)
            fitting[key].append(place)
        self.accounts = [self._account(tuple(places)) for places in fitting.values()]
        #: Calls that have a measured time and no shape that we model.
        self.unmodelled = [item for item in workload.skipped if item.measured_total_us]
        spent: dict[StepKey, float] = defaultdict(float)
        for account in self.accounts:
            spent[account.step] += account.spent_us
        for item in self.unmodelled:
            spent[step_of(item)] += item.measured_total_us or 0
        groups = list(dict.fromkeys(group for group, _ in spent))
        in_order = sorted(spent, key=lambda step: (groups.index(step[0]), step[1] or 0))
        self.before_us = {step: spent[step] for step in in_order if spent[step]}

    def saved(self, before: Times, changed: Times) -> dict[Account, float]:
        """For each call that has one of the `changed` shapes."""
        return {
            account: account.worth(
                min(
                    (before[place] - changed.get(place, before[place])) / self.times[place] for place in timed
                )
            )
            for account in self.accounts
            if any(place in changed for place in account.places)
            and (timed := [place for place in account.places if place in self.times])
        }

    def by_step(self, savings: Iterable[tuple[StepKey, float]]) -> list[StepSaving]:
        sums: dict[StepKey, float] = defaultdict(float)
        for step, us in savings:
            sums[step] += us
        return [
            StepSaving(group=step[0], tokens=step[1], us=sums[step], share=sums[step] / before_us)
            for step, before_us in self.before_us.items()
            if step in sums
        ]

    def per_step(self, savings: Mapping[Account, float]) -> list[StepSaving]:
        return self.by_step((account.step, us) for account, us in savings.items())

    def _account(self, places: tuple[int, ...]) -> Account:
        shape, times = self.shapes[places[0]], [self.times[p] for p in places if p in self.times]
        spent_us = shape.measured_total_us or max(times, default=0.0) * shape.count
        usual_us = min(spent_us, shape.measured_us * shape.count) if shape.measured_us else spent_us
        return Account(places, shape, spent_us, usual_us, _doubt(shape, times))


def step_of(call: Shape | Skipped) -> StepKey:
    return (call.group, call.tokens) if call.tokens else ("", None)


def _doubt(shape: Shape, times: Sequence[float]) -> str | None:
    if not times:
        return shape.measured_only or f"{shape.op} is not modelled for this call"
    if shape.route.reach == "no" and shape.called_as:
        return f"{shape.route.reason}, a fused op that takes no tuned tiling"
    if shape.route.reach == "no":
        return shape.route.reason
    if shape.measured_us and all(abs(time / shape.measured_us - 1) > TRUSTED_ERROR for time in times):
        return (
            f"the simulator gives {times[0]:,.1f} us for a call that measured {shape.measured_us:,.1f} us, "
            "so it is not trusted here"
        )
    return shape.block_mismatch
