"""Tuning results as one HTML page that loads nothing and runs no script."""

from collections import defaultdict
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from app.pictures import roofline_picture, svg
from simulator.chips import Chip, get_chip
from tiling.search.report import TuneReport
from tiling.search.results import TuneResult
from tiling.search.totals import ranked, reaches_with_time, saved_us

_MOST_ROWS = 2000
_MOST_ROOFLINES = 6

TEMPLATES = Environment(
    loader=PackageLoader("app.reports", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
TEMPLATES.filters["us"] = "{:,.1f}".format
TEMPLATES.filters["grouped"] = "{:,}".format
TEMPLATES.filters["percent"] = "{:.1%}".format


def render_page(report: TuneReport, chips: Sequence[Chip] = ()) -> str:
    """`chips` are those that came from chip files; the others are looked up by name."""
    rows = list(enumerate(ranked(report.results)[:_MOST_ROWS], 1))
    totals = report.totals
    notes: dict[str, list[int]] = defaultdict(list)
    for number, result in rows:
        reason = [f"{result.verdict}: {result.reason}"] * (result.verdict != "faster")
        for note in (*reason, *result.notes):
            notes[note].append(number)
    return TEMPLATES.get_template("page.html").render(
        report=report,
        rows=rows,
        notes=notes,
        totals=totals,
        reaches=reaches_with_time(totals),
        targets=list(dict.fromkeys(result.target_text for result in report.results)),
        gaining=sum(saved_us(result) > 0 for result in report.results),
        saved_us=saved_us,
        rooflines=_rooflines(rows, chips),
    )


def _rooflines(rows: list[tuple[int, TuneResult]], chips: Sequence[Chip]) -> list[Markup]:
    """One for each chip and peak rate."""
    groups: dict[tuple[str, int], list[tuple[int, TuneResult]]] = defaultdict(list)
    for number, result in rows:
        if result.default:
            groups[result.chip, result.problem.element_bytes].append((number, result))
    known = {chip.name: chip for chip in chips}
    return [
        Markup(svg(roofline_picture(members, known.get(name) or get_chip(name), members[0][1].problem.dtype)))
        for (name, _), members in list(groups.items())[:_MOST_ROOFLINES]
    ]
