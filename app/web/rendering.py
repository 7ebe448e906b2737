"""The templates, and what all of them can use."""

from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse

from app.api.guard import API
from app.reports.templating import environment, message
from app.web.charts import Descent, ticks
from app.web.comparison import passed_over
from app.web.fields import LABELS, in_page_terms
from tiling.search.results import Candidate

PAGE_SIZE = 50


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    markup = PAGES.get_template(template).render(
        values,
        request=request,
        status=HTTPStatus(status),
        access=getattr(request.state, "access", "none"),
        has_token=bool(request.app.state.service.access.token),
    )
    # Going back must not show a job as it was, or any page after signing out.
    return HTMLResponse(markup.encode(errors="replace"), status, {"Cache-Control": "no-store"})


def page_start(page: int, total: int) -> int:
    """The offset of a page, counted from 1. One past the end gives the last."""
    return max(0, min(page - 1, (total - 1) // PAGE_SIZE)) * PAGE_SIZE


def _with_query(request: Request, **changes: Any) -> str:
    query = {**request.query_params, **changes}
    return f"{request.url.path}?{urlencode({name: value for name, value in query.items() if value})}".rstrip(
        "?"
    )


def _varying_fields(candidates: list[Candidate]) -> list[str]:
    first = candidates[0].tiling
    return [name for name in first if any(other.tiling[name] != first[name] for other in candidates)]


PAGES = environment("app.web")
PAGES.policies["json.dumps_kwargs"] = {}  # A tiling's fields keep their order.
PAGES.filters |= {
    "tick": "{:,.10g}".format,
    "moment": "{:%Y-%m-%d %H:%M %Z}".format,
    "message": lambda text: message(in_page_terms(text)),
    "conditions": "{0.chip}, CANN {0.cann}, {0.cache} cache".format,
    "field": lambda value: str(value).lower() if isinstance(value, bool) else value,
}
PAGES.globals |= {
    "API": API,
    "LABELS": LABELS,
    "PAGE_SIZE": PAGE_SIZE,
    "scripted": True,
    "descent": Descent,
    "ticks": ticks,
    "varying_fields": _varying_fields,
    "passed_over": passed_over,
    "with_query": _with_query,
}
