"""Advice beyond tiling. Each answer has an address of its own."""

import secrets
from collections import deque
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse

from app.api.routes.advice import AdviceRequest, advice
from app.api.service import Served
from app.api.uploads import Sent, json_or_form
from app.lookup import MAX_INSTRUCTIONS
from app.web.rendering import render
from app.web.workload_form import AdviceForm, form_page
from tiling.advice import AdviceReport, Sweep, sweep
from tiling.advice.models import Dimension
from tiling.problem import Target
from tiling.workloads.workload import Shape

#: Answers are cheap to get again, so only the latest are kept, and only in memory.
KEPT_ANSWERS = 100
#: In characters. A longer text is not put back into the form.
_LONGEST_KEPT_TEXT = 100_000

router = APIRouter(prefix="/advice")


@dataclass(frozen=True)
class Answer:
    id: str
    #: The form's fields as they were sent.
    given: dict[str, Any]
    file_name: str
    report: AdviceReport


_answers: deque[Answer] = deque(maxlen=KEPT_ANSWERS)


@router.get("")
def advice_page(request: Request, service: Served) -> Response:
    """The query fills the form in, so that a link can carry a problem to it."""
    return form_page(request, service, "advice", request.query_params, answer=None)


@router.post("")
def ask_for_advice(
    service: Served, sent: Annotated[Sent[AdviceRequest], Depends(json_or_form(AdviceForm))]
) -> Response:
    given = {name: text for name, text in sent.typed.items() if len(text) <= _LONGEST_KEPT_TEXT}
    _answers.append(answer := Answer(secrets.token_hex(8), given, sent.file_name, advice(service, sent)))
    return RedirectResponse(f"/advice/{answer.id}", 303)


@router.get("/{id}")
def answer_page(request: Request, service: Served, id: str, sweep: Dimension | None = None) -> Response:
    answer = _find(id)
    gains = [(one, other) for one in answer.report.results for other in one.alternatives if other.worthwhile]
    gains.sort(key=lambda gain: -gain[1].saved_us)
    return form_page(request, service, "advice", answer.given, answer=answer, gains=gains, swept=sweep)


@router.get("/{id}/{dimension}")
def sweep_part(request: Request, service: Served, id: str, dimension: Dimension) -> Response:
    first = _find(id).report.results[0]
    shape = Shape(first.problem, Target(service.store.chip(first.chip), first.cann, first.cache), first.op)
    swept = service.helpers.run(partial(sweep, max_instructions=MAX_INSTRUCTIONS), shape, dimension)
    return render(request, "parts/sweep.html", sweep=swept, picture=service.helpers.run(_picture, swept))


def _find(answer_id: str) -> Answer:
    for answer in _answers.copy():
        if answer.id == answer_id:
            return answer
    raise HTTPException(
        404, f"only the last {KEPT_ANSWERS} answers since the service started are kept: ask again"
    )


def _picture(sweep: Sweep) -> str:
    from app import pictures  # Keeps matplotlib out of the server's process.

    return pictures.svg(pictures.sweep_picture(sweep))
