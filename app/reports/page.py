"""Tuning results as one HTML page that loads nothing and runs no script."""

from collections import defaultdict
from collections.abc import Sequence

from markupsafe import Markup

from app.pictures import roofline_picture, svg
from app.reports.templating import TEMPLATES
from simulator.chips import Chip, get_chip
from tiling.search.report import TuneReport
from tiling.search.results import TuneResult
from tiling.search.totals import ranked

_MOST_ROWS = 2000
_MOST_ROOFLINES = 6


def render_page(report: TuneReport, chips: Sequence[Chip] = ()) -> str:
    """`chips` are those that came from chip files; the others are looked up by name."""
    shown = ranked(report.results)[:_MOST_ROWS]
    rooflines = _rooflines(list(enumerate(shown, 1)), chips)
    return TEMPLATES.get_template("tuning_report.html").render(
        report=report, shown=shown, rooflines=rooflines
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
