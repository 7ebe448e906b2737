"""Adding the pages to the service, and giving a browser its errors as pages."""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles

from app.api.errors import Detail, error_response
from app.reports.templating import sentence
from app.web import advice, banks, compare, jobs, registry, results, sign_in
from app.web.fields import fields_in, in_page_terms
from app.web.rendering import render

_STATIC = Path(__file__).with_name("static")


def add_pages(app: FastAPI) -> None:
    """Call it once the API's error handlers are in place."""
    for pages in (jobs, results, advice, compare, registry, banks, sign_in):
        app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_STATIC, packages=[("app.reports", "static")]))
    for kind, handler in list(app.exception_handlers.items()):
        app.add_exception_handler(kind, _for_browsers_too(handler))


def _for_browsers_too(handler: Callable[..., Any]) -> Callable[..., Any]:
    """Outside the API, errors name the pages' fields. The pages' own script gets them as JSON."""

    async def handle(request: Request, *arguments: Any) -> Response:
        answer = handler(request, *arguments)
        response: Response = await answer if inspect.isawaitable(answer) else answer
        if request.url.path.startswith("/api/"):
            return response
        message = json.loads(bytes(response.body))["error"]["message"]
        plain = sentence(in_page_terms(message).removeprefix("query."))
        if "text/html" in request.headers.get("accept", ""):
            return render(request, "error.html", response.status_code, message=plain)
        details = [Detail(where=name, message=plain) for name in fields_in(message)[:1]]
        headers = {name: value for name, value in response.headers.items() if not name.startswith("content-")}
        return error_response(response.status_code, plain, details, headers)

    return handle
