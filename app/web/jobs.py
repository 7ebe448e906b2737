"""Starting a job, watching it, and taking its results away."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.responses import RedirectResponse

from app.api.routes.exports import Experimental
from app.api.routes.jobs import JobId, JobRequest, create_job, summary
from app.api.routes.plans import download, optimized
from app.api.service import Served
from app.api.uploads import Sent, json_or_form
from app.reports.spreadsheet import render_csv
from app.reports.tuning import standing
from app.store.jobs import RESUMABLE, UNFINISHED, JobSummary
from app.web.rendering import PAGE_SIZE, page_start, render
from app.web.results import report_of, result_key
from app.web.workload_form import JobForm, Purpose, form_page
from simulator import Chip
from tiling.search.report import TuneReport
from tiling.search.totals import ranked

_RECENT_JOBS = 5

#: The page's script asks again and again with the version that it shows, and mostly gets a 304.
Shown = Annotated[str, Header(alias="if-none-match")]

router = APIRouter()


@router.get("/")
@router.get("/tune")
def start_page(request: Request, service: Served, shown: Shown = "") -> Response:
    recent, _ = service.runner.records.page(None, _RECENT_JOBS)
    if shown == (version := _version(recent)):
        return Response(status_code=304)
    purpose: Purpose = "tune" if request.url.path == "/tune" else "optimize"
    return form_page(request, service, purpose, request.query_params, jobs=recent, version=version)


@router.post("/jobs")
def start_job(service: Served, sent: Annotated[Sent[JobRequest], Depends(json_or_form(JobForm))]) -> Response:
    return RedirectResponse(f"/jobs/{create_job(service, sent, Response()).id}", 303)


@router.get("/jobs")
def jobs_page(request: Request, service: Served, page: int = 1, shown: Shown = "") -> Response:
    _, total = service.runner.records.page(None, 0)
    start = page_start(page, total)
    jobs, total = service.runner.records.page(None, PAGE_SIZE, start)
    if shown == (version := _version(jobs)):
        return Response(status_code=304)
    return render(request, "jobs.html", jobs=jobs, start=start, total=total, version=version)


@router.get("/jobs/{id}")
@router.get("/jobs/{id}/shapes")
def job_page(
    request: Request,
    service: Served,
    id: JobId,
    verdict: str | None = None,
    experimental: Experimental = False,
    page: int = 1,
    shown: Shown = "",
) -> Response:
    """An `optimize` job shows its plan, and its shapes one level down."""
    job = summary(service, id)
    if shown == (version := _version([job])):
        return Response(status_code=304)
    state = {
        "job": job,
        "version": version,
        "unfinished": job.status in UNFINISHED,
        "resumable": job.status in RESUMABLE,
        "query": (query := "?experimental=true" if experimental else ""),
    }
    if job.kind == "optimize" and not request.url.path.endswith("/shapes"):
        return render(request, "plan_job.html", report=optimized(service, id, experimental)[1], **state)
    report = report_of(service, id, experimental)
    wanted = ranked(result for result in report.results if verdict in (None, standing(result)))
    start = page_start(page, len(wanted))
    return render(
        request,
        "job.html",
        **state,
        report=report,
        standings=Counter(map(standing, report.results)),
        verdict=verdict,
        rows=wanted[start : start + PAGE_SIZE],
        link=lambda result: f"/jobs/{id}/results/{result_key(result)}{query}",
        start=start,
        total=len(wanted),
        banks=_banks(report),
    )


@router.get("/jobs/{id}/results.json")
def results_file(service: Served, id: JobId, experimental: Experimental = False) -> Response:
    report = report_of(service, id, experimental)
    return download(
        report.model_dump_json(indent=2), "application/json", "results.json", bool(report.missing)
    )


@router.get("/jobs/{id}/plan.json")
def plan_file(service: Served, id: JobId, experimental: Experimental = False) -> Response:
    _, report = optimized(service, id, experimental)
    return download(report.model_dump_json(indent=2), "application/json", "plan.json", report.partial)


@router.get("/jobs/{id}/results.csv")
def spreadsheet_file(service: Served, id: JobId, experimental: Experimental = False) -> Response:
    report = report_of(service, id, experimental)
    return download(render_csv(report), "text/csv", f"tilewright-{id}.csv", bool(report.missing))


@router.get("/jobs/{id}/report.html")
def report_file(service: Served, id: JobId, experimental: Experimental = False) -> Response:
    report = report_of(service, id, experimental)
    page = service.helpers.run(_report_page, report, service.store.chips())
    return download(page, "text/html", f"tilewright-{id}.html", bool(report.missing))


def _version(jobs: Sequence[JobSummary]) -> str:
    return f'"{hashlib.sha256(repr(jobs).encode()).hexdigest()[:16]}"'


def _banks(report: TuneReport) -> list[tuple[str, str]]:
    """The chips and op types that have a record to download."""
    gains = (result for result in report.results if result.clearance and not result.withheld)
    return sorted({(result.chip, result.op) for result in gains if result.delivery == "bank"})


def _report_page(report: TuneReport, chips: list[Chip]) -> str:
    from app.reports.page import render_page  # Keeps matplotlib out of the server's process.

    return render_page(report, chips)
