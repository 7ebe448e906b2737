"""The report of `optimize` as one HTML page that loads nothing and runs no script."""

from app.reports.page import TEMPLATES
from tiling.optimize import summary
from tiling.optimize.report import OptimizeReport
from tiling.search.totals import experimental_us, ranked, saved_us
from tiling.workloads.workload import WARNING

_MOST_ROWS = 300


def render_plan(report: OptimizeReport) -> str:
    gaining = [r for r in ranked(report.tuned().results) if saved_us(r) or experimental_us(r)]
    return TEMPLATES.get_template("plan.html").render(
        report=report,
        summary=summary,
        warnings=[note for note in report.notes if note.startswith(WARNING)],
        notes=[note for note in report.notes if not note.startswith(WARNING)],
        gaining=gaining,
        most=_MOST_ROWS,
    )
