"""Advice beyond tiling."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from pydantic import ConfigDict

from app.api.routes.advice import AdviceRequest, advice
from app.api.service import Served
from app.api.uploads import Sent, json_or_form
from app.web.rendering import render
from app.web.workload_form import form_page
from tiling.advice import Sweep

router = APIRouter(prefix="/advice")


class AdviceForm(AdviceRequest):
    """The tuning page's form asks for advice too, and sends its search settings along."""

    model_config = ConfigDict(extra="ignore")


@router.get("")
def advice_page(request: Request, service: Served) -> Response:
    return form_page(request, service, "advice.html")


@router.post("")
def advice_part(
    request: Request, service: Served, sent: Annotated[Sent[AdviceRequest], Depends(json_or_form(AdviceForm))]
) -> Response:
    report = advice(service, sent)
    gains = [(one, other) for one in report.results for other in one.alternatives if other.worthwhile]
    return render(
        request,
        "parts/advice.html",
        report=report,
        gains=sorted(gains, key=lambda gain: -gain[1].saved_us),
        picture=service.helpers.run(_picture, report.sweep) if report.sweep else None,
    )


def _picture(sweep: Sweep) -> str:
    from app import pictures  # Keeps matplotlib out of the server's process.

    return pictures.svg(pictures.sweep_picture(sweep))
