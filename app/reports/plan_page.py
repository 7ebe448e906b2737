"""The report of `optimize` as one HTML page that loads nothing and runs no script."""

from app.reports.templating import TEMPLATES
from tiling.optimize.report import OptimizeReport
from tiling.search.totals import experimental_us, ranked, saved_us

_MOST_ROWS = 300


def render_plan(report: OptimizeReport) -> str:
    gaining = [r for r in ranked(report.tuned().results) if saved_us(r) or experimental_us(r)]
    return TEMPLATES.get_template("plan_report.html").render(report=report, gaining=gaining, most=_MOST_ROWS)
