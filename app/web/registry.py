"""Browsing the registry."""

from typing import Annotated, Any, get_args

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import model_validator

from app.api.routes.exports import Experimental
from app.api.routes.tilings import get_tiling, quick_gate
from app.api.service import Served
from app.exchange.reviewing import evidence_about, result_of, review_entries
from app.store import EntryFilter
from app.web.comparison import Comparison
from app.web.parts import Part, render_part
from app.web.rendering import PAGE_SIZE, page_start, render
from tiling.deliver.choosing import Choice
from tiling.problem import DType
from tiling.search.results import Origin, Verdict

router = APIRouter(prefix="/registry")

EntryId = Annotated[int, Path(ge=1, lt=2**31)]


class FilterForm(EntryFilter):
    page: int = 1

    @model_validator(mode="before")
    @classmethod
    def _drop_empty(cls, given: dict[str, Any]) -> dict[str, Any]:
        """A browser sends the fields that its user left empty."""
        return {name: value for name, value in given.items() if value != ""}


@router.get("")
def registry_page(request: Request, service: Served, wanted: Annotated[FilterForm, Query()]) -> Response:
    start, contents = page_start(wanted.page, service.store.count(wanted)), service.store.contents()
    entries, total = service.store.page(wanted, PAGE_SIZE, start)
    return render(
        request,
        "registry.html",
        given=dict(request.query_params),
        entries=review_entries(service.store, entries, quick_gate(service)),
        start=start,
        total=total,
        held=sum(count for _, _, count in contents),
        chips=sorted({chip for chip, _, _ in contents}),
        ops=sorted({op for _, op, _ in contents}),
        dtypes=get_args(DType),
        origins=get_args(Origin),
        verdicts=[verdict for verdict in get_args(Verdict) if verdict != "unsupported"],
    )


@router.get("/{id}")
def entry_page(
    request: Request, service: Served, id: EntryId, experimental: Experimental = False
) -> Response:
    entry = get_tiling(service, id)
    comparison = Comparison.of_entry(entry, service.store)
    rivals = service.store.entries_for(entry.op, entry.chip, entry.problem)
    gate, [evidence] = quick_gate(service), evidence_about(service.store, [entry])
    best = Choice(gate, evidence).best(entry.problem, comparison.shape.target.cache)
    return render(
        request,
        "entry.html",
        entry=entry,
        result=result_of(service.store, entry, quick_gate(service, experimental=experimental)),
        comparison=comparison,
        rivals=sorted(review_entries(service.store, rivals, gate), key=lambda rival: -rival.id),
        best_id=best.id if best else None,
    )


@router.get("/{id}/{part}")
def entry_part(request: Request, service: Served, id: EntryId, part: Part) -> Response:
    return render_part(request, service, Comparison.of_entry(get_tiling(service, id), service.store), part)
