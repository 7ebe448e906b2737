"""Simulating each shape's alternatives, and ranking them."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

from simulator.errors import TilewrightError
from simulator.run import MAX_INSTRUCTIONS
from tiling.advice.causes import cause
from tiling.advice.changes import Change, b_is_weight, changed_call, changes, resident_bytes, runs_elsewhere
from tiling.advice.degrees import compare_degrees
from tiling.advice.models import Advice, AdviceReport, Alternative, ChangeKind
from tiling.advice.timer import Run, Timer
from tiling.registry import get_op
from tiling.roofline import Roofline, roofline
from tiling.search.reasons import NOT_ROBUST, SHORTEST_TIMED_US, TOO_SHORT
from tiling.search.settings import DEFAULT_MARGIN
from tiling.search.verdict import TRUSTED_ERROR
from tiling.workloads.models.model import Model, models_of
from tiling.workloads.routing import BASIS_WORDS
from tiling.workloads.scope import elsewhere_note
from tiling.workloads.workload import Shape, Workload

#: A larger change must be this much faster than a smaller one to be preferred.
_PREFERENCE = 1.02
_PADDING_NOTE = (
    "Padding is timed as if the operands were made at the padded size, with zeros: for K, the layer before "
    "must then have its N padded too. A copy in each call would cost more. Confirm a gain with a profile."
)
#: Where arithmetic bounds a call, a smaller gain from ND to NZ or back is within the scatter of the device
#: timings that we have: those of one vision tower on a 910B2, at 2,048 rows.
_LAYOUT_SCATTER = 1.2
_LAYOUT_NOTE = "less certain: at this many rows, devices have run NZ from 20% faster to 17% slower than ND"


def advise(
    workload: Workload,
    *,
    max_instructions: int = MAX_INSTRUCTIONS,
    track: Callable[[Sequence[Shape]], Iterable[Shape]] = iter,
) -> AdviceReport:
    """Advice for every shape, and other degrees for every model. `track` may show the progress."""
    advisor = Advisor(workload.shapes, Timer(max_instructions), models_of(workload))
    report = AdviceReport(results=[], skipped=workload.skipped, notes=list(workload.notes))
    timed = []
    for shape in track(workload.shapes):
        if shape.measured_only:
            report.skipped.append(shape.skipped(shape.measured_only))
            continue
        try:
            report.results.append(advice := advisor.advice(shape))
        except TilewrightError as error:
            report.skipped.append(shape.skipped(str(error)))
        else:
            timed.append((shape, advice.time_us))
    report.notes += elsewhere_note(timed, workload.skipped)
    report.results.sort(key=lambda one: (-one.best.saved_us if one.best else 0, -one.time_us * one.count))
    report.degrees = [
        degree for model in models_of(workload) for degree in compare_degrees(model, advisor.timer)
    ]
    if any(a.worthwhile and a.kind.startswith("pad") for one in report.results for a in one.alternatives):
        report.notes.append(_PADDING_NOTE)
    return report


class Advisor:
    def __init__(self, shapes: Iterable[Shape], timer: Timer, models: Sequence[Model] = ()) -> None:
        self.timer, self._models = timer, models
        self._losses: dict[Hashable, tuple[int | None, float]] = {}
        self._uses: dict[tuple[str, str], list[Shape]] = defaultdict(list)
        for shape in shapes:
            if shape.tokens:
                self._uses[shape.group, shape.name].append(shape)

    def advice(self, shape: Shape) -> Advice:
        base, roof = self.timer.run(shape), roofline(get_op(shape.op).draws(shape.problem)[0], shape.target)
        alternatives, elsewhere = list(self.alternatives(shape)), runs_elsewhere(shape)
        settled = not elsewhere and not any(other.worthwhile for other in alternatives)
        limit = roof.limit_reached_by(base.time_us) if settled else None
        standing = f"at the {limit} limit" if limit else _standing(base, roof)
        return Advice(
            op=shape.op,
            chip=shape.target.chip.name,
            cann=shape.target.cann,
            cache=shape.target.cache,
            problem=shape.problem,
            name=shape.name,
            count=shape.count,
            tokens=shape.tokens,
            reach=shape.route.reach,
            reach_basis=shape.route.basis,
            runs_as=elsewhere,
            time_us=base.time_us,
            roofline_us=roof.time_us,
            limit=limit,
            standing=f"it runs as {elsewhere}" if elsewhere else standing,
            alternatives=alternatives,
            notes=[*doubts(shape, base), *shape.notes, *base.caveats],
        )

    def alternatives(self, shape: Shape, under_us: float = math.inf) -> Iterator[Alternative]:
        """Fastest first. Lazily, because finding the range of a gain takes many simulations."""
        for change, run in sorted(self._best_of_each_kind(shape), key=lambda found: found[1].time_us):
            if run.time_us < under_us:
                yield self._describe(shape, self.timer.run(shape), change, run)

    def _best_of_each_kind(self, shape: Shape) -> list[tuple[Change, Run]]:
        best: dict[ChangeKind, tuple[Change, Run]] = {}
        for change in changes(shape.problem):
            if "k" in change.update and self._k_is_fixed(shape):
                continue
            run = self.timer.attempt(shape, change.apply(shape.problem))
            # Padding several sizes is offered only where no single one does as well.
            rivals = [r for kind, (_, r) in best.items() if change.kind in (kind, "pad_several")]
            if run and all(run.time_us * _PREFERENCE < rival.time_us for rival in rivals):
                best[change.kind] = change, run
        return list(best.values())

    def _k_is_fixed(self, shape: Shape) -> bool:
        """In a model, only an MLP's width can be padded. Norms and attention fix every other K."""
        for model in self._models:
            if shape.tokens and shape.group.startswith(model.group) and not model.options.training:
                formulas = model.layer_of(shape.name).formulas
                return not (formulas.width and formulas.row_parallel)
        return False

    def _describe(self, shape: Shape, base: Run, change: Change, run: Run) -> Alternative:
        changed, speedup = changed_call(shape, run.problem), base.time_us / run.time_us
        # What an op gains on a call that it never runs is no saving.
        elsewhere = runs_elsewhere(shape)
        worthwhile = speedup >= 1 + DEFAULT_MARGIN and not elsewhere
        notes = [caveat for caveat in run.caveats if caveat not in base.caveats]
        slower_at, loss = self._worst_elsewhere(shape, change) if worthwhile else (None, 0.0)
        spread = self.timer.speedup_range(shape, run.problem) if worthwhile else None
        layers = shape.count if shape.tokens else 1
        if spread and spread[0] < 1:
            notes.append(f"uncertain: {NOT_ROBUST}")
        if slower_at:
            notes.append(f"The same weight is then {loss:.0%} slower at --tokens {slower_at}.")
        if worthwhile and change.kind == "format" and speedup < _LAYOUT_SCATTER and _arithmetic_bounds(shape):
            notes.append(_LAYOUT_NOTE)
        if worthwhile and run.time_us < SHORTEST_TIMED_US:
            notes.append(TOO_SHORT)
        if changed.op != shape.op:
            notes.append(f"After this change the call runs {changed.op}, {BASIS_WORDS[changed.route.basis]}.")
        if changed.route.reach == "no" and shape.route.reach != "no" and changed.route.basis != "pattern":
            notes.append(f"Its time is only a hint, since then {changed.route.reason}.")
        if elsewhere:
            why = f"The call runs as {elsewhere}, so a gain of {shape.op} saves nothing."
        elif speedup >= _PREFERENCE:
            why = cause(self.timer, shape, changed)
        else:
            why = "It is no faster." if speedup <= 1 else "It is hardly faster."
        return Alternative(
            kind=change.kind,
            change=change.text,
            problem=run.problem,
            op=changed.op,
            time_us=run.time_us,
            speedup=speedup,
            speedup_range=spread,
            saved_us=0.0 if elsewhere else (base.time_us - run.time_us) * shape.count,
            worthwhile=worthwhile,
            extra_bytes=resident_bytes(run.problem, layers) - resident_bytes(shape.problem, layers),
            cause=why,
            slower_at_tokens=slower_at,
            notes=notes,
        )

    def _worst_elsewhere(self, shape: Shape, change: Change) -> tuple[int | None, float]:
        """A layer has one weight for all token counts: the count at which a change to it loses most."""
        to_weight = {name: value for name, value in change.update.items() if name != "m"}
        if not to_weight or not b_is_weight(shape.problem):
            return None, 0.0
        key = shape.group, shape.name, tuple(to_weight.items())
        if key not in self._losses:
            losses = [
                (use.tokens, new.time_us / old.time_us - 1)
                for use in self._uses.get((shape.group, shape.name), [])
                if (old := self.timer.attempt(use))
                and (new := self.timer.attempt(use, use.problem.model_copy(update=to_weight)))
                and new.time_us > old.time_us * _PREFERENCE
            ]
            self._losses[key] = max(losses, key=lambda loss: loss[1], default=(None, 0.0))
        return self._losses[key]


def doubts(shape: Shape, base: Run) -> Iterator[str]:
    """Why the simulated default may not be what the user has."""
    if (route := shape.route).reach == "no":
        elsewhere = runs_elsewhere(shape)
        runs = f"runs as {elsewhere}" if elsewhere else f"is changed first ({route.reason})"
        yield f"The call {runs}; these times are {shape.op}'s, so they are only a hint."
    elif shape.measured_us and abs(base.time_us / shape.measured_us - 1) > TRUSTED_ERROR:
        yield f"The profile measured {shape.measured_us:,.1f} us, so these simulated times are only a hint."


def _arithmetic_bounds(shape: Shape) -> bool:
    return roofline(shape.problem, shape.target).limit == "compute"


def _standing(base: Run, roof: Roofline) -> str:
    if base.timing.launch_us >= base.time_us / 3:
        return f"so small that the launch takes {base.timing.launch_us / base.time_us:.0%} of its time"
    least = "its arithmetic" if roof.limit == "compute" else "reading its operands"
    return f"{base.time_us / roof.time_us:.1f} times as long as {least} at the chip's peak rate"
