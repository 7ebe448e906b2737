"""What a workload takes once some changes are made and its tuned tilings are loaded."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence

from tiling.advice.changes import changed_call
from tiling.optimize.ledger import Account, Ledger, StepKey, step_of
from tiling.optimize.report import LayerTime, StepTime
from tiling.optimize.survey import Adopted
from tiling.optimize.tilings import TilingGain
from tiling.registry import get_op
from tiling.roofline import Limit, roofline
from tiling.search.results import TuneResult
from tiling.search.totals import experimental_us, saved_us
from tiling.workloads.workload import Shape


def shapes_after(shapes: Sequence[Shape], changes: Iterable[Adopted]) -> list[Shape]:
    changed = list(shapes)
    for change in changes:
        for place, problem in change.problems.items():
            changed[place] = changed_call(changed[place], problem)
    return changed


class Outcome:
    def __init__(
        self, ledger: Ledger, changes: Sequence[Adopted], results: Sequence[TuneResult], margin: float
    ) -> None:
        """`results` have passed the gate, and may be of other shapes too."""
        self._ledger, self._margin, self.changes = ledger, margin, changes
        self._shapes, self._times = shapes_after(ledger.shapes, changes), dict(ledger.times)
        self._saved: dict[Account, float] = defaultdict(float)
        for change in changes:
            for account, us in ledger.saved(self._times, change.times).items():
                self._saved[account] += us
            self._times |= change.times
        self._results: dict[Hashable, list[TuneResult]] = defaultdict(list)
        for r in results:
            self._results[r.group, r.tokens, r.name, r.problem, r.chip, r.cann, r.cache].append(r)
        self.gains = {account: gain for account in ledger.accounts if (gain := self._gain(account))}

    @property
    def results(self) -> list[TuneResult]:
        """Those of its own shapes. A changed shape that was not searched again keeps its first result."""
        pairs = zip(self._shapes, self._ledger.shapes, strict=True)
        found = (result for now, was in pairs for result in self._results_of(now) or self._results_of(was))
        return list({id(result): result for result in found}.values())

    def after_us(self, account: Account) -> float:
        gain = self.gains.get(account)
        return account.spent_us - self._saved[account] - (gain.us if gain and gain.goes_out else 0.0)

    def steps(self, improvable: Collection[int]) -> list[StepTime]:
        layers: dict[StepKey, list[LayerTime]] = defaultdict(list)
        for step, layer in self._layers(improvable):
            layers[step].append(layer)
        steps = {step: _step(step, layers[step]) for step in self._ledger.before_us}
        for account, gain in self.gains.items():
            steps[account.step].experimental_us += 0.0 if gain.goes_out else gain.us
        for item in self._ledger.unmodelled:
            steps[step_of(item)].fused_us += (item.measured_total_us or 0.0) if item.fused else 0.0
        return list(steps.values())

    def _results_of(self, shape: Shape) -> list[TuneResult]:
        where = shape.target.chip.name, shape.target.cann, shape.target.cache
        return self._results.get((shape.group, shape.tokens, shape.name, shape.problem, *where), [])

    def _gain(self, account: Account) -> TilingGain | None:
        gains = []
        for place in account.places:
            shape = self._shapes[place]
            result = next((result for result in self._results_of(shape) if result.op == shape.op), None)
            if not (result and result.default and result.best and place in self._times):
                return None
            share = (saved_us(result) + experimental_us(result)) / (result.default.time_us * result.count)
            share *= self._times[place] / self._ledger.times[place]
            # A device's own timing needs no trust in the simulator.
            us = account.usual_us * share if result.best.origin == "measured" else account.worth(share)
            gains.append(TilingGain(result, us))
        least = min(gains, key=lambda gain: (gain.us > 0, gain.goes_out, gain.us))
        return least if least.us > 0 else None

    def _layers(self, improvable: Collection[int]) -> Iterator[tuple[StepKey, LayerTime]]:
        for account in self._ledger.accounts:
            shape = account.shape
            if account.spent_us:
                layer = LayerTime(
                    name=shape.name or str(shape.problem),
                    op=shape.route.runs_as or shape.op,
                    calls=shape.count,
                    before_us=account.spent_us,
                    after_us=self.after_us(account),
                    origin="measured" if shape.measured_total_us else "simulated",
                    limit=None if account.places[0] in improvable else self._limit(account),
                    out_of_reach=self._out_of_reach(account),
                )
                yield account.step, layer
        for item in self._ledger.unmodelled:
            us, op = item.measured_total_us or 0.0, item.op or item.what
            layer = LayerTime(
                name=str(item.problem or op),
                op=op,
                calls=item.count or 1,
                before_us=us,
                after_us=us,
                origin="measured",
                out_of_reach=item.reason,
            )
            yield step_of(item), layer

    def _out_of_reach(self, account: Account) -> str | None:
        if account in self.gains or self._saved[account] > 0:
            return None
        shape, op = account.shape, get_op(account.shape.op)
        if op.estimate and (fixed := op.no_tuning(shape.problem, shape.target)):
            return f"no tuned tiling can help, since {fixed}"
        return account.doubt

    def _limit(self, account: Account) -> Limit | None:
        """A call that something gains on is not at a limit, whatever the roofline says."""
        shape, gain = account.shape, self.gains.get(account)
        best_us = account.spent_us - self._saved[account] - (gain.us if gain else 0.0)
        if account.places[0] not in self._times or account.spent_us >= best_us * (1 + self._margin):
            return None
        problem = get_op(shape.op).draws(shape.problem)[0]
        return roofline(problem, shape.target).limit_reached_by(account.usual_us / shape.count)


def _step(step: StepKey, layers: list[LayerTime]) -> StepTime:
    by_op: dict[str, float] = defaultdict(float)
    for layer in layers:
        by_op[layer.op] += layer.before_us
    origins = {layer.origin for layer in layers}
    return StepTime(
        group=step[0],
        tokens=step[1],
        before_us=sum(layer.before_us for layer in layers),
        after_us=sum(layer.after_us for layer in layers),
        origin=origins.pop() if len(origins) == 1 else "simulated and measured",
        by_op=dict(sorted(by_op.items(), key=lambda pair: -pair[1])),
        layers=sorted(layers, key=lambda layer: -layer.before_us),
    )
