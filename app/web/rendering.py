"""The templates, and what all of them can use."""

import re
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from app.api.guard import API
from app.web.charts import Descent, ticks
from tiling.search.results import Candidate
from tiling.search.totals import saved_us
from tiling.wording import byte_size, plural

PAGE_SIZE = 50


def render(request: Request, template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    markup = _TEMPLATES.get_template(template).render(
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


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _with_code(text: str) -> Markup:
    """Messages put commands in backticks."""
    # As a plain str, since Markup would escape the tags that re.sub joins into it.
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text))))


_TEMPLATES = Environment(
    loader=PackageLoader("app.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {}  # A tiling's fields keep their order.
_TEMPLATES.filters |= {
    "us": "{:,.1f}".format,
    "grouped": "{:,}".format,
    "gain": "{:.2f}x".format,
    "percent": "{:.0%}".format,
    "share": "{:.1%}".format,
    "extent": "{:.3%}".format,
    "tick": "{:,.10g}".format,
    "plural": plural,
    "size": byte_size,
    "moment": "{:%Y-%m-%d %H:%M %Z}".format,
    "micro": lambda text: re.sub(r"(?<=\d) us\b", " µs", text),
    "with_code": _with_code,
    "distinct_notes": lambda items: list(dict.fromkeys(note for item in items for note in item.notes)),
    "capital": _capital,
    "sentence": lambda text: _capital(text).removesuffix(".") + ".",
    "field": lambda value: str(value).lower() if isinstance(value, bool) else value,
}
_TEMPLATES.globals |= {
    "API": API,
    "PAGE_SIZE": PAGE_SIZE,
    "saved_us": saved_us,
    "descent": Descent,
    "ticks": ticks,
    "varying_fields": _varying_fields,
    "with_query": _with_query,
}
