"""Downloads: the CANN bank and the plain JSON of one chip and op type."""

import hashlib
from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, HTTPException, Path, Query, Response
from pydantic import BaseModel, Field

from app.api.errors import documented
from app.api.routes.jobs import summary
from app.api.routes.tilings import quick_gate
from app.api.service import Served, Service
from app.exchange.exporting import bank_export, json_export
from app.exchange.formats import TilingList
from app.store import EntryFilter
from tiling.deliver import Export
from tiling.deliver.export import export_reviewed
from tiling.problem import CannRelease
from tiling.registry import canonical_name
from tiling.search.report import Missing
from tiling.workloads.workload import DEFAULT_OP, Skipped

_KEPT = 3
_UNCHANGED: dict[int | str, dict[str, Any]] = {304: {"description": "The ETag in If-None-Match is current."}}

router = APIRouter(prefix="/exports", tags=["exports"])


class Holding(BaseModel):
    chip: str
    op: str
    entries: int


class Holdings(BaseModel):
    exports: list[Holding]


class BankSummary(BaseModel):
    records: int
    simulated: int = Field(description="Records whose gain no device has confirmed.")
    experimental: int = Field(description="Records that are there only because `experimental` is set.")
    path: str | None = Field(description="Where the file goes under TUNE_BANK_PATH.")
    refused: list[Skipped]
    missing: list[Missing] = Field(
        description="What its job has not tuned. Unless empty, the bank is partial."
    )


def _wanted(
    service: Served,
    chip: Annotated[str, Path(examples=["910B3"])],
    op: Annotated[str, Path(examples=[DEFAULT_OP])],
    cann: Annotated[CannRelease | None, Query(description="Only entries for this release.")] = None,
) -> EntryFilter:
    return EntryFilter(chip=service.store.chip(chip).name, op=canonical_name(op), cann=cann)


Wanted = Annotated[EntryFilter, Depends(_wanted)]
FromJob = Annotated[
    str | None,
    Query(pattern=r"^[\w-]{1,64}$", description="This job's results, in place of the registry's best."),
]
Experimental = Annotated[bool, Query(description="Also export gains that no device has confirmed.")]
KnownTags = Annotated[str, Header(description="An ETag from an earlier download.")]


@router.get("")
def list_exports(service: Served) -> Holdings:
    """The chips and op types that the registry has entries for."""
    return Holdings(exports=[Holding(chip=c, op=op, entries=n) for c, op, n in service.store.contents()])


@router.get("/{chip}/{op}", responses=documented(404))
def describe_bank(
    service: Served, wanted: Wanted, job: FromJob = None, experimental: Experimental = False
) -> BankSummary:
    """What the bank holds, where it goes, and which gains it leaves out and why."""
    export = export_of(service, wanted, job, experimental)
    return BankSummary(
        records=sum(len(bank.records) for bank in export.banks),
        simulated=export.simulated,
        experimental=export.experimental,
        path=next((bank.relative_path.as_posix() for bank in export.banks), None),
        refused=export.refused,
        missing=missing_from(service, job),
    )


@router.get(
    "/{chip}/{op}/bank",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}}
    | _UNCHANGED
    | documented(404),
)
def download_bank(
    service: Served,
    wanted: Wanted,
    job: FromJob = None,
    experimental: Experimental = False,
    if_none_match: KnownTags = "",
) -> Response:
    """The CANN bank file. With no record to export it is a 404, not an empty file.

    CANN fixes its name and content, so only the header `Tilewright-Missing` shows that a job's is partial.
    """
    export = export_of(service, wanted, job, experimental)
    for bank in export.banks:
        response = _download(bank.text().encode(), "text/plain", bank.file_name, if_none_match)
        if missing := missing_from(service, job):
            response.headers["Tilewright-Missing"] = str(len(missing))
        return response
    reasons = "".join(f"; {item.what}: {item.reason}" for item in export.refused[:3])
    raise HTTPException(404, f"there is no {wanted.op} bank record to export for {wanted.chip}{reasons}")


@router.get("/{chip}/{op}/json", response_model=TilingList, responses=_UNCHANGED)
def download_json(
    service: Served, wanted: Wanted, experimental: Experimental = False, if_none_match: KnownTags = ""
) -> Response:
    """The best entry of each problem, for any op type."""
    content = _json(service, wanted, experimental, _size(service, wanted))
    return _download(content, "application/json", f"{wanted.chip}_{wanted.op}_tilings.json", if_none_match)


def export_of(
    service: Service, wanted: EntryFilter, job: str | None = None, experimental: bool = False
) -> Export:
    """The registry's bank for a chip and op type, or one job's. Callers must not change it."""
    if job is None:
        return _bank(service, wanted, experimental, _size(service, wanted))
    gate = quick_gate(service, experimental=experimental)
    results = service.runner.report(summary(service, job).id, gate).results
    own = (r for r in results if (r.chip, r.op) == (wanted.chip, wanted.op) and wanted.cann in (None, r.cann))
    return export_reviewed(own, gate)


def missing_from(service: Service, job: str | None) -> list[Missing]:
    if job is None or summary(service, job).status == "done":
        return []
    return service.runner.report(job).missing


def _size(service: Service, wanted: EntryFilter) -> int:
    return service.store.size(wanted.chip or "", wanted.op or "")


@lru_cache(_KEPT)
def _bank(service: Service, wanted: EntryFilter, experimental: bool, size: int) -> Export:
    return bank_export(service.store, wanted, gate=quick_gate(service, experimental=experimental))


@lru_cache(_KEPT)
def _json(service: Service, wanted: EntryFilter, experimental: bool, size: int) -> bytes:
    listed = json_export(service.store, wanted, gate=quick_gate(service, experimental=experimental))
    return listed.model_dump_json().encode()


def _download(content: bytes, media_type: str, file_name: str, known_tags: str) -> Response:
    tag = f'"{hashlib.sha256(content).hexdigest()[:32]}"'
    headers = {"ETag": tag, "Cache-Control": "no-cache"}
    if {tag, "*"} & {known.strip().removeprefix("W/") for known in known_tags.split(",")}:
        return Response(status_code=304, headers=headers)
    headers["Content-Disposition"] = f'attachment; filename="{file_name}"'
    return Response(content, headers=headers, media_type=media_type)
