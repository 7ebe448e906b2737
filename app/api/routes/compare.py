"""Two profiles, compared."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request
from pydantic import BaseModel, ConfigDict, Field

from app.api.errors import documented
from app.api.guard import MAX_BODY_BYTES
from app.api.requests import ChipName
from app.api.service import Served
from app.api.uploads import SentFiles, described_with_files, json_or_files
from app.exchange.profiles import conclude
from app.exchange.reviewing import gate_of
from app.lookup import MAX_INSTRUCTIONS
from app.store.entries import Label
from simulator.chips import Chip
from tiling.banks import parse_bank
from tiling.compare import CompareReport, Deployment, Recording, compare_profiles
from tiling.errors import InputError
from tiling.problem import Dimension
from tiling.workloads.cells import parse_cann
from tiling.workloads.reader import read_whole_profile

router = APIRouter(tags=["analysis"])

_FILES = ("before", "after", "bank")


def _example(op: str, blocks: int, *durations: float) -> str:
    header = "Type,Duration(us),Block Num,Input Shapes,Input Data Types,Output Shapes\n"
    rows = (f'{op},{us},{blocks},"4096,1024;2048,1024",FLOAT16;FLOAT16,"4096,2048"\n' for us in durations)
    return header + "".join(rows)


class CompareRequest(BaseModel):
    """In a form, `before`, `after` and `bank` are files, and there may be a `bank` for each op type."""

    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={
            "examples": [
                {
                    "before": _example("MatMulV3", 20, 70.1, 70.6, 69.8),
                    "after": _example("MatMulV2", 16, 91.0, 90.2, 90.7),
                }
            ]
        },
    )

    before: str | None = Field(None, description="The text of kernel_details.csv or op_summary.csv.")
    after: str | None = Field(None, description="The same, recorded after the change.")
    bank: str | None = Field(None, description="The bank that AFTER ran with. As text, it needs `chip`.")
    store: bool = Field(False, description="Keep what was measured of its records. Needs the full token.")
    chip: ChipName | None = Field(None, description="Needed only if the bank's file name does not tell.")
    cann: Label | None = Field(None, description="The release that AFTER ran on.")
    cann_before: Label | None = Field(None, description="The release that BEFORE ran on.")
    steps_before: Dimension | None = Field(None, description="By default from Step Id, or the launch counts.")
    steps_after: Dimension | None = None


SentProfiles = Annotated[SentFiles[CompareRequest], Depends(json_or_files(CompareRequest, _FILES))]


@router.post(
    "/compare", responses=documented(415), openapi_extra=described_with_files(CompareRequest, _FILES)
)
def compare(request: Request, service: Served, sent: SentProfiles) -> CompareReport:
    """What changed between two profiles, and which records of a bank took effect, as `compare --json`."""
    body = sent.body
    if body.store and request.state.access != "write":
        raise HTTPException(403, "this token is read-only: it may compare, but not `store`")
    for name in ("before", "after"):
        if len(sent.files[name]) != 1:
            raise InputError(f"give one profile as `{name}`, and one that is not empty")
    if sum(path.stat().st_size for path, _ in sent.files["bank"]) > MAX_BODY_BYTES:
        raise HTTPException(413, f"`bank` is above the limit of {MAX_BODY_BYTES >> 20} MiB")
    for release in filter(None, (body.cann, body.cann_before)):
        parse_cann(release)
    chip = service.store.chip(body.chip) if body.chip else None
    report = service.helpers.run(_compare, sent, chip, simulates=bool(sent.files["bank"]))
    return conclude(report, service.store, gate_of(service.store, run=service.helpers.run), keep=body.store)


def _compare(sent: SentFiles[CompareRequest], chip: Chip | None) -> CompareReport:
    body, banks = sent.body, sent.files["bank"]
    deployment = Deployment([parse_bank(path.read_bytes(), name) for path, name in banks]) if banks else None
    before = _recording(*sent.files["before"][0], body.cann_before, body.steps_before)
    after = _recording(*sent.files["after"][0], body.cann, body.steps_after)
    return compare_profiles(before, after, deployment, chip, max_instructions=MAX_INSTRUCTIONS)


def _recording(path: Path, name: str, cann: str | None, steps: int | None) -> Recording:
    return Recording(name, read_whole_profile(path, uploaded_as=name), cann, steps)
