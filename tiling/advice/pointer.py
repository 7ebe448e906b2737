"""Telling a tuning report where advice would win more than the tiling did."""

from tiling.advice.advisor import DEFAULT_MARGIN, Advisor
from tiling.advice.timer import Timer
from tiling.results import TuneReport, TuneResult
from tiling.totals import spent_us
from tiling.workload import Workload

#: Only the problems that take most time are tried, so that a long list costs no more to tune.
_MOST_PROBLEMS = 16


def point_to_advice(report: TuneReport, workload: Workload, margin: float = DEFAULT_MARGIN) -> None:
    """Add a note to each result that padding or another weight layout would beat by the margin."""
    shapes = {
        (s.op, s.problem, s.target.chip.name, s.target.cann, s.target.cache): s for s in workload.shapes
    }
    advisor = Advisor(workload.shapes, margin, Timer())
    comparable = [
        r for r in report.results if r.default and r.default.origin == "simulated" and r.reach != "no"
    ]
    for result in sorted(comparable, key=spent_us, reverse=True)[:_MOST_PROBLEMS]:
        shape = shapes[result.op, result.problem, result.chip, result.cann, result.cache]
        found = advisor.advice(shape).alternatives if advisor.timer.attempt(shape) else []
        best = next((other for other in found if other.worthwhile and not other.slower_at_tokens), None)
        if best and best.time_us * (1 + margin) <= _tuned_us(result):
            note = f"`tilewright advise` wins more here: {best.change} ({best.speedup:.2f}x, simulated)."
            result.notes = [*result.notes, note]


def _tuned_us(result: TuneResult) -> float:
    return min(side.time_us for side in (result.default, result.best) if side)
