"""Tuning jobs."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Path, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from app.api.errors import documented
from app.api.guard import API
from app.api.paging import Page, Paging
from app.api.requests import WorkloadRequest, read_request
from app.api.service import Served, Service
from app.api.uploads import Sent, described, json_or_form
from app.jobs.work import BaselineBank, Work
from app.store.entries import Label
from app.store.jobs import UNFINISHED, JobSummary, Status
from tiling.search import Settings
from tiling.search.report import TuneReport
from tiling.search.settings import DEFAULT_BUDGET

MAX_BUDGET = 10_000

_LEAST_SECONDS_BETWEEN_EVENTS = 0.2
_HEARTBEAT_SECONDS = 15
_SUMMARY = {"$ref": "#/components/schemas/JobSummary"}
_EVENT = {
    "type": "object",
    "properties": {
        "data": {"type": "string", "contentMediaType": "application/json", "contentSchema": _SUMMARY}
    },
}

router = APIRouter(prefix="/jobs", tags=["jobs"])

JobId = Annotated[str, Path(pattern=r"^[\w-]{1,64}$")]


class JobRequest(WorkloadRequest, Settings):
    """A workload, and the options of `tune`."""

    model_config = ConfigDict(
        frozen=True,
        json_schema_extra={"examples": [{"chip": "910B3", "problems": [{"m": 4096, "n": 24, "k": 16384}]}]},
    )

    name: Label = Field("", description="A label for the list of jobs.")
    budget: int = Field(DEFAULT_BUDGET, ge=1, le=MAX_BUDGET, description="Most tilings simulated per shape.")
    baseline_bank: BaselineBank | None = None


class Job(TuneReport, JobSummary):
    """A job, with its results so far as `tune --json` gives them."""


class JobQuery(Paging):
    status: Status | None = None


class JobPage(Page):
    jobs: list[JobSummary]


@router.post("", status_code=202, responses=documented(409, 415), openapi_extra=described(JobRequest))
def create_job(
    service: Served,
    sent: Annotated[Sent[JobRequest], Depends(json_or_form(JobRequest))],
    response: Response,
    idempotency_key: Annotated[
        Label | None, Header(description="A repeat with the same key and body gets the first job.")
    ] = None,
) -> Job:
    """Queue a workload for tuning. Shapes that the registry knows are not searched again."""
    digest, key = sent.digest(), idempotency_key or None
    job_id = (
        _earlier(service, key, digest)
        or _submit(service, sent, digest, key)
        or _earlier(service, key, digest)
    )
    response.headers["Location"] = f"{API}/jobs/{job_id}"
    return get_job(service, job_id or "")


@router.get("")
def list_jobs(service: Served, query: Annotated[JobQuery, Query()]) -> JobPage:
    """Jobs, newest first, without their results."""
    jobs, total = service.runner.records.page(query.status, query.limit, query.offset)
    return JobPage(jobs=jobs, total=total, limit=query.limit, offset=query.offset)


@router.get("/{id}", responses=documented(404))
def get_job(service: Served, id: JobId) -> Job:
    """A job's status, progress and results so far."""
    # The status is read first, so that a job that says `done` has all its results.
    return Job(**dict(summary(service, id)), **dict(service.runner.report(id)))


@router.post("/{id}/cancel", responses=documented(404))
def cancel_job(service: Served, id: JobId) -> Job:
    """Stop a job and keep its finished shapes. A job that has ended stays as it is."""
    service.runner.cancel(id)
    return get_job(service, id)


@router.post("/{id}/resume", responses=documented(404))
def resume_job(service: Served, id: JobId) -> Job:
    """Queue what a cancelled or failed job has left. Any other job stays as it is."""
    service.runner.resume(summary(service, id).id)
    return get_job(service, id)


@router.get(
    "/{id}/events",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {"schema": _EVENT}}}} | documented(404),
)
def watch_job(service: Served, id: JobId) -> StreamingResponse:
    """Server-sent events, each a `JobSummary`: one at once, then one at each change, until the job ends."""
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(_events(service, summary(service, id)), 200, headers, "text/event-stream")


def summary(service: Service, job_id: str) -> JobSummary:
    if job := service.runner.records.get(job_id):
        return job
    raise HTTPException(404, f"there is no job {job_id}")


def _earlier(service: Service, key: str | None, digest: str) -> str | None:
    if not key or not (earlier := service.runner.records.with_key(key)):
        return None
    job_id, first_digest = earlier
    if first_digest != digest:
        raise HTTPException(409, f"this Idempotency-Key was used for a different request, job {job_id}")
    return job_id


def _submit(service: Service, sent: Sent[JobRequest], digest: str, key: str | None) -> str | None:
    service.runner.check_room()
    body = sent.body
    arguments = body, body.options(service.store), sent.file, sent.file_name
    if body.problems:
        workload = read_request(*arguments)
    else:
        workload = service.helpers.run(read_request, *arguments, simulates=False)
    settings = Settings(**body.model_dump(include=set(Settings.model_fields)))
    first, *others = workload.shapes
    name = body.name or sent.file_name or f"{first.problem}" + f" and {len(others):,} more" * bool(others)
    return service.runner.submit(name, Work.of(workload, settings, body.baseline_bank), digest, key)


async def _events(service: Service, job: JobSummary) -> AsyncIterator[str]:
    yield f"data: {job.model_dump_json()}\n\n"
    with service.watchers.watching(job.id) as changed:
        changed.set()  # It may have changed since it was read.
        while job.status in UNFINISHED and not service.closing:
            try:
                await asyncio.wait_for(changed.wait(), _HEARTBEAT_SECONDS)
            except TimeoutError:
                yield ": still here\n\n"
                continue
            await asyncio.sleep(_LEAST_SECONDS_BETWEEN_EVENTS)
            changed.clear()
            before, job = job, await run_in_threadpool(summary, service, job.id)
            if job != before:
                yield f"data: {job.model_dump_json()}\n\n"
