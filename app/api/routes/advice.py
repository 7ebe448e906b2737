"""Advice beyond tiling."""

from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, Depends
from pydantic import ConfigDict, Field

from app.api.errors import documented
from app.api.requests import WorkloadRequest, read_request
from app.api.service import Served
from app.api.uploads import Sent, described, json_or_form
from app.lookup import MAX_INSTRUCTIONS
from simulator.errors import LimitError
from tiling.advice import AdviceReport, advise, sweep
from tiling.advice.cost import blocks_to_simulate
from tiling.advice.models import Dimension
from tiling.errors import InputError
from tiling.workloads import WorkloadOptions

MAX_SHAPES = 256
#: As `blocks_to_simulate` counts them. That is up to half a minute of work, and a few seconds for a model.
MAX_BLOCKS = 150_000_000

router = APIRouter(tags=["analysis"])


class AdviceRequest(WorkloadRequest):
    """A workload, as for a job."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"chip": "910B3", "problems": [{"m": 1000, "n": 1001, "k": 1003}]}]}
    )

    sweep: Dimension | None = Field(
        None, description="Also time the first-ranked shape along this dimension."
    )


@router.post("/advise", responses=documented(415), openapi_extra=described(AdviceRequest))
def advice(
    service: Served, sent: Annotated[Sent[AdviceRequest], Depends(json_or_form(AdviceRequest))]
) -> AdviceReport:
    """What padding, another weight layout or another parallel degree would save, as `advise --json`."""
    options = sent.body.options(service.store)
    return service.helpers.run(_advise, sent.body, options, sent.file, sent.file_name)


def _advise(request: AdviceRequest, options: WorkloadOptions, file: Path | None, name: str) -> AdviceReport:
    workload = read_request(request, options, file, name)
    if len(workload.shapes) > MAX_SHAPES:
        raise LimitError(
            f"the service advises on at most {MAX_SHAPES} shapes at once, not {len(workload.shapes):,}: "
            "send fewer, or run `tilewright advise`"
        )
    if (blocks := blocks_to_simulate(workload, bool(request.sweep))) > MAX_BLOCKS:
        raise LimitError(
            f"this advice takes {blocks / MAX_BLOCKS:,.1f} times the simulating that the service does for "
            "one request: send fewer or smaller shapes, or run `tilewright advise`"
        )
    report = advise(workload, max_instructions=MAX_INSTRUCTIONS)
    if not report.results:
        raise InputError("; ".join(f"{item.what}: {item.reason}" for item in report.skipped[-3:]))
    if request.sweep:
        first = next(filter(report.results[0].is_about, workload.shapes))
        report.sweep = sweep(first, request.sweep, max_instructions=MAX_INSTRUCTIONS)
    return report
