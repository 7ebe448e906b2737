"""What the terminal, the report and the web pages all say of a tuning run."""

from collections.abc import Callable, Iterator
from operator import attrgetter

from tiling.search.report import TuneReport
from tiling.search.results import TuneResult
from tiling.search.totals import Total, experimental_us, saved_us
from tiling.wording import plural


def answer(report: TuneReport) -> Iterator[str]:
    counts = report.headline
    these = "this shape" if counts.shapes == 1 else "these shapes"
    if counts.deployable:
        shapes = f"{counts.deployable:,} of {plural(counts.shapes, 'shape')}"
        saving = f"It saves {_saving(report, saved_us, attrgetter('saved_us'))}"
        if not any(step.saved_us for step in report.totals):
            saving = "It helps only if the call runs that op or layout, so the total leaves it out"
        yield f"A faster tiling is ready for {shapes}. {saving}."
    elif not counts.experimental:
        yield f"No faster tiling is ready for {these}."
    if counts.experimental:
        saving = _saving(report, experimental_us, attrgetter("experimental_us"))
        yield f"Experimental tilings for {plural(counts.experimental, 'shape')} would save {saving}."
        doubt = "No device has shown their kind taking effect"
        if report.experimental:
            yield f"{doubt}, so check your model's outputs."
        else:
            others = "" if counts.deployable else " No established tiling is faster."
            yield f"{doubt}, so they are left out unless you add --experimental.{others}"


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


def _saving(
    report: TuneReport, of_shape: Callable[[TuneResult], float], of_step: Callable[[Total], float]
) -> str:
    best = max(report.totals, key=lambda step: of_step(step) / step.before_us)
    share = of_step(best) / best.before_us
    # A total may hold a profile's times, which do not make the saving a measured one.
    origins = {result.best.origin for result in report.results if result.best and of_shape(result)}
    origin: str = best.origin
    if origin != "simulated" and origins == {"simulated"}:
        origin = "a simulated saving, of a total that is partly measured"
    if len(report.totals) > 1:
        return f"up to {share:.1%} of a step's matmul time ({origin})"
    return f"{of_step(best):,.1f} of {best.before_us:,.1f} us, or {share:.1%} ({origin})"
