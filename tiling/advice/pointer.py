"""Telling a tuning report where advice would win more than the tiling did."""

import operator
from collections.abc import Callable
from typing import Any

from tiling.advice.advisor import Advisor, doubts
from tiling.advice.timer import Timer
from tiling.search.report import TuneReport
from tiling.search.results import TuneResult
from tiling.search.settings import DEFAULT_MARGIN
from tiling.search.totals import spent_us
from tiling.workloads.models.model import Model, models_of
from tiling.workloads.workload import Shape, Workload

#: Only the problems that take most time are tried, so that a long list costs no more to tune.
_MOST_PROBLEMS = 16


def point_to_advice(report: TuneReport, workload: Workload, run: Callable[..., Any] = operator.call) -> None:
    """Add a note to each result that padding or another weight layout would safely beat by the margin.

    `run(function, *arguments)` does the simulating, and may do it in another process.
    """
    shapes = {
        (s.op, s.problem, s.target.chip.name, s.target.cann, s.target.cache): s for s in workload.shapes
    }
    # A call that was also tuned for a rival op type gets its advice once, for the likelier one.
    listed = (r for r in report.results if (r.op, r.problem, r.chip, r.cann, r.cache) in shapes)
    comparable = [r for r in listed if r.default and r.default.origin == "simulated" and r.reach != "no"]
    chosen = sorted(comparable, key=spent_us, reverse=True)[:_MOST_PROBLEMS]
    if not chosen:
        return
    tuned = [(shapes[r.op, r.problem, r.chip, r.cann, r.cache], _tuned_us(r)) for r in chosen]
    layers = {(shape.group, shape.name) for shape, _ in tuned}
    uses = [shape for shape in workload.shapes if shape.tokens and (shape.group, shape.name) in layers]
    for result, note in zip(chosen, run(_notes, tuned, uses, models_of(workload)), strict=True):
        if note:
            result.notes = [*result.notes, note]


def _notes(tuned: list[tuple[Shape, float]], uses: list[Shape], models: list[Model]) -> list[str | None]:
    advisor = Advisor(uses, Timer(), models)
    return [_note(advisor, shape, time_us) for shape, time_us in tuned]


def _note(advisor: Advisor, shape: Shape, tuned_us: float) -> str | None:
    if not (base := advisor.timer.attempt(shape)) or any(doubts(shape, base)):
        return None
    for other in advisor.alternatives(shape, under_us=tuned_us / (1 + DEFAULT_MARGIN)):
        if other.is_safe:
            return f"`tilewright advise` wins more here: {other.change} ({other.speedup:.2f}x, simulated)."
    return None


def _tuned_us(result: TuneResult) -> float:
    tuned = result.best if result.verdict == "faster" else result.default
    return tuned.time_us if tuned else 0.0
