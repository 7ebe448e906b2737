"""What the terminal, the report and the web pages all say of a tuning run."""

from collections.abc import Callable, Iterator
from operator import attrgetter

from tiling.search.report import TuneReport
from tiling.search.results import TuneResult
from tiling.search.totals import Total, experimental_us, saved_us
from tiling.wording import plural


def answer(report: TuneReport) -> Iterator[str]:
    counts, steps = report.headline, report.totals
    if counts.deployable:
        shapes = f"{counts.deployable:,} of {plural(counts.shapes, 'shape')}"
        saving = f"It saves {_saving(steps, attrgetter('saved_us'))}"
        if not any(step.saved_us for step in steps):
            saving = "It helps only if the call runs that op or layout, so the total leaves it out"
        yield f"A faster tiling is ready for {shapes}. {saving}."
    else:
        yield f"No faster tiling is ready for {'this shape' if counts.shapes == 1 else 'these shapes'}."
    if counts.experimental:
        saving = _saving(steps, attrgetter("experimental_us"))
        then = "--experimental was given" if report.experimental else "they go out only with --experimental"
        yield (
            f"Experimental tilings for {plural(counts.experimental, 'shape')} would save {saving}. "
            f"No device has shown their kind taking effect: {then}."
        )


def standing(result: TuneResult) -> str:
    """A gain that does not go out is never shown as plain `faster`."""
    if result.verdict == "faster" and not saved_us(result):
        return "experimental" if experimental_us(result) else "withheld"
    return "measured only" if result.measured_us and not result.default else result.verdict


def why(result: TuneResult) -> str:
    """The reason for a result's standing."""
    if standing(result) == "withheld":
        return result.withheld or result.reach_reason
    return result.reason


def _saving(steps: list[Total], saved_in: Callable[[Total], float]) -> str:
    best = max(steps, key=lambda step: saved_in(step) / step.before_us)
    share = saved_in(best) / best.before_us
    if len(steps) > 1:
        return f"up to {share:.1%} of a step's matmul time ({best.origin})"
    return f"{saved_in(best):,.1f} of {best.before_us:,.1f} us, or {share:.1%} ({best.origin})"
