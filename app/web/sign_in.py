"""The page that exchanges a token for the API's cookie."""

import re

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from app.api.guard import SIGN_IN_PAGE
from app.web.rendering import render

#: Browsers read `//host` and `/\host` as another site, and drop tabs and line ends first.
_OWN_PAGE = re.compile(r"/(?![/\\])[!-~]*")

router = APIRouter()


@router.get(SIGN_IN_PAGE)
def sign_in_page(request: Request, next: str = "/") -> Response:
    """Someone with the read-only token may stay, to give the full one."""
    destination = next if _OWN_PAGE.fullmatch(next) else "/"
    if request.state.access == "write":
        return RedirectResponse(destination, 303)
    return render(request, "sign_in.html", destination=destination)
