"""Telling a tuning report where advice would win more than the tiling did."""

from tiling.advice.advisor import Advisor, doubts
from tiling.advice.timer import Timer
from tiling.results import TuneReport, TuneResult
from tiling.search.settings import DEFAULT_MARGIN
from tiling.totals import spent_us
from tiling.workload import Workload

#: Only the problems that take most time are tried, so that a long list costs no more to tune.
_MOST_PROBLEMS = 16


def point_to_advice(report: TuneReport, workload: Workload) -> None:
    """Add a note to each result that padding or another weight layout would safely beat by the margin."""
    shapes = {
        (s.op, s.problem, s.target.chip.name, s.target.cann, s.target.cache): s for s in workload.shapes
    }
    advisor = Advisor(workload.shapes, Timer())
    comparable = [
        r for r in report.results if r.default and r.default.origin == "simulated" and r.reach != "no"
    ]
    for result in sorted(comparable, key=spent_us, reverse=True)[:_MOST_PROBLEMS]:
        shape = shapes[result.op, result.problem, result.chip, result.cann, result.cache]
        if not (base := advisor.timer.attempt(shape)) or any(doubts(shape, base)):
            continue
        found = advisor.alternatives(shape, under_us=_tuned_us(result) / (1 + DEFAULT_MARGIN))
        if best := next((other for other in found if other.is_safe), None):
            note = f"`tilewright advise` wins more here: {best.change} ({best.speedup:.2f}x, simulated)."
            result.notes = [*result.notes, note]


def _tuned_us(result: TuneResult) -> float:
    tuned = result.best if result.verdict == "faster" else result.default
    return tuned.time_us if tuned else 0.0
