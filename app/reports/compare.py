"""A comparison of two profiles as HTML: a page of its own, or the findings for the service's page."""

from typing import Any

from markupsafe import Markup

from app.reports.templating import TEMPLATES
from tiling.compare import CompareReport, summary
from tiling.compare.changes import count_text
from tiling.workloads.workload import WARNING

_MOST_ROWS = 500


def render_report(report: CompareReport) -> str:
    return TEMPLATES.get_template("compare_report.html").render(findings=render_findings(report))


def render_findings(report: CompareReport) -> Markup:
    rows = report.rows
    values: dict[str, Any] = {
        "report": report,
        "rows": rows,
        "most": _MOST_ROWS,
        "largest_us": abs(rows[0].change_us) or 1,
        "warnings": [note for note in report.notes if note.startswith(WARNING)],
        "words": summary,
        "count_text": count_text,
    }
    return Markup(TEMPLATES.get_template("compare_findings.html").render(values))
