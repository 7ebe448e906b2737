"""Two profiles, compared."""

from typing import get_args

from fastapi import APIRouter, Request, Response
from markupsafe import Markup

from app.api.guard import MAX_BODY_BYTES
from app.api.routes.compare import SentProfiles, compare
from app.api.service import Served
from app.reports.compare import render_findings
from app.web.rendering import PAGES, render
from tiling.problem import CannRelease
from tiling.workloads import MAX_UPLOAD_BYTES

router = APIRouter(prefix="/compare")


@router.get("")
def compare_page(request: Request, service: Served) -> Response:
    return _page(request, service, None)


@router.post("")
def compare_part(request: Request, service: Served, sent: SentProfiles) -> Response:
    findings = render_findings(compare(request, service, sent), PAGES)
    # The pages' own script asks for no HTML, and puts the findings below the form itself.
    if "text/html" in request.headers.get("accept", ""):
        return _page(request, service, findings)
    return Response(findings.encode(errors="replace"), media_type="text/html")


def _page(request: Request, service: Served, findings: Markup | None) -> Response:
    return render(
        request,
        "compare.html",
        findings=findings,
        chips=[chip.name for chip in service.store.chips()],
        releases=get_args(CannRelease),
        limits={"upload": MAX_UPLOAD_BYTES, "bank": MAX_BODY_BYTES},
    )
