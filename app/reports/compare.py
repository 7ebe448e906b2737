"""A comparison of two profiles as HTML: a page of its own, or the findings for the service's page."""

from jinja2 import Environment
from markupsafe import Markup

from app.reports.templating import TEMPLATES
from tiling.compare import CompareReport, summary
from tiling.compare.changes import count_text

_MOST_ROWS = 500


def render_report(report: CompareReport) -> str:
    return TEMPLATES.get_template("compare_report.html").render(findings=render_findings(report))


def render_findings(report: CompareReport, templates: Environment = TEMPLATES) -> Markup:
    rows = report.rows
    markup = templates.get_template("compare_findings.html").render(
        report=report,
        rows=rows,
        most=_MOST_ROWS,
        largest_us=abs(rows[0].change_us) or 1,
        words=summary,
        count_text=count_text,
    )
    return Markup(markup)
