"""Adding the pages to the service, and giving a browser its errors as pages."""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.staticfiles import StaticFiles

from app.web import advice, banks, compare, jobs, registry, results, sign_in
from app.web.rendering import render

_STATIC = Path(__file__).with_name("static")


def add_pages(app: FastAPI) -> None:
    """Call it once the API's error handlers are in place."""
    for pages in (jobs, results, advice, compare, registry, banks, sign_in):
        app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", StaticFiles(directory=_STATIC))
    for kind, handler in list(app.exception_handlers.items()):
        app.add_exception_handler(kind, _for_browsers_too(handler))


def _for_browsers_too(handler: Callable[..., Any]) -> Callable[..., Any]:
    """The pages' own script does not ask for HTML, so it gets the API's errors."""

    async def handle(request: Request, *arguments: Any) -> Response:
        answer = handler(request, *arguments)
        response: Response = await answer if inspect.isawaitable(answer) else answer
        if request.url.path.startswith("/api/") or "text/html" not in request.headers.get("accept", ""):
            return response
        message = json.loads(bytes(response.body))["error"]["message"].removeprefix("query.")
        return render(request, "error.html", response.status_code, message=message)

    return handle
