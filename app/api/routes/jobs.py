"""Jobs: `tune` or `optimize` on a workload."""

import asyncio
import operator
import pathlib
from collections.abc import AsyncIterator
from typing import Annotated, Self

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
from app.jobs.work import BaselineBank, Work, labels_of
from app.store.entries import Label
from app.store.jobs import UNFINISHED, JobKind, JobSummary, Status
from tiling.errors import InputError
from tiling.optimize import DEFAULTS, ActionKind, OptimizeReport, as_served
from tiling.search import Settings
from tiling.search.report import TuneReport
from tiling.search.settings import DEFAULT_BUDGET
from tiling.workloads import WorkloadOptions
from tiling.workloads.workload import Workload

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
    """A workload, and the options of `tune` or `optimize`."""

    model_config = ConfigDict(
        frozen=True,
        json_schema_extra={"examples": [{"chip": "910B3", "problems": [{"m": 4096, "n": 24, "k": 16384}]}]},
    )

    # These two are left out of the JSON at their defaults, so that stored digests hold.
    kind: JobKind = Field(
        "tune",
        description="`optimize` ranks all that can be done. Its `op` defaults to `auto`, its `cache` to "
        "`model`, and its `tokens` to the sizes that a server runs.",
        exclude_if=lambda kind: kind == "tune",
    )
    without: list[ActionKind] = Field(
        [], max_length=16, description="Kinds of action that `optimize` leaves out.", exclude_if=operator.not_
    )
    name: Label = Field("", description="A label for the list of jobs.")
    budget: int = Field(DEFAULT_BUDGET, ge=1, le=MAX_BUDGET, description="Most tilings simulated per shape.")
    baseline_bank: BaselineBank | None = None

    def as_run(self) -> Self:
        """With the defaults of its kind."""
        if self.kind == "tune":
            if self.without:
                raise InputError('`without` applies to a job of "kind": "optimize"')
            return self
        return self.model_copy(update={n: v for n, v in DEFAULTS.items() if n not in self.model_fields_set})


class Job(TuneReport, JobSummary):
    """A job, with its results so far as `tune --json` gives them."""


class OptimizeJob(OptimizeReport, JobSummary):
    """A job, with its report so far as `optimize --json` gives it."""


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
) -> Job | OptimizeJob:
    """Queue a workload. Shapes that the registry knows are not searched again."""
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
def get_job(service: Served, id: JobId) -> Job | OptimizeJob:
    """A job's status, progress and results so far."""
    # The status is read first, so that a job that says `done` has all its results.
    job = summary(service, id)
    if job.kind == "optimize":
        return OptimizeJob(**dict(job), **dict(service.runner.optimized(id)[1]))
    return Job(**dict(job), **dict(service.runner.report(id)))


@router.post("/{id}/cancel", responses=documented(404))
def cancel_job(service: Served, id: JobId) -> Job | OptimizeJob:
    """Stop a job and keep its finished shapes. A job that has ended stays as it is."""
    service.runner.cancel(id)
    return get_job(service, id)


@router.post("/{id}/resume", responses=documented(404))
def resume_job(service: Served, id: JobId) -> Job | OptimizeJob:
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
    body = sent.body.as_run()
    arguments = body, body.options(service.store), sent.file, sent.file_name
    read = _read_as_served if body.kind == "optimize" else read_request
    workload = read(*arguments) if body.problems else service.helpers.run(read, *arguments, simulates=False)
    settings = Settings(**body.model_dump(include=set(Settings.model_fields)))
    labels = labels_of(workload)
    name = body.name or sent.file_name or labels["model"] or _named_by_shapes(workload)
    work = Work.of(workload, settings, body.baseline_bank, body.kind, body.without)
    return service.runner.submit(name, work, digest, key, **labels)


def _read_as_served(
    request: JobRequest, options: WorkloadOptions, file: pathlib.Path | None, name: str
) -> Workload:
    return as_served(read_request(request, options, file, name, allow_empty=True))


def _named_by_shapes(workload: Workload) -> str:
    if not workload.shapes:
        return "calls without shapes"
    first, *others = workload.shapes
    return f"{first.problem} and {len(others):,} more" if others else str(first.problem)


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
