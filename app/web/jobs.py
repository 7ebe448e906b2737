"""Starting a tuning job, watching it, and taking its results away."""

from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import RedirectResponse

from app.api.routes.jobs import JobId, JobRequest, create_job, summary
from app.api.service import Served
from app.api.uploads import Sent, json_or_form
from app.reports.spreadsheet import render_csv
from app.store.jobs import UNFINISHED
from app.web.rendering import PAGE_SIZE, page_start, render
from app.web.results import result_key
from app.web.workload_form import TuneForm, form_page
from simulator import Chip
from tiling.registry import tunable_ops
from tiling.search.report import TuneReport
from tiling.search.results import Verdict
from tiling.search.totals import ranked, reaches_with_time

_RECENT_JOBS = 5

router = APIRouter()


@router.get("/")
def tune_page(request: Request, service: Served) -> Response:
    recent, _ = service.runner.records.page(None, _RECENT_JOBS)
    return form_page(request, service, "tune.html", jobs=recent)


@router.post("/jobs")
def start_job(
    service: Served, sent: Annotated[Sent[JobRequest], Depends(json_or_form(TuneForm))]
) -> Response:
    return RedirectResponse(f"/jobs/{create_job(service, sent, Response()).id}", 303)


@router.get("/jobs")
def jobs_page(request: Request, service: Served, page: int = 1) -> Response:
    _, total = service.runner.records.page(None, 0)
    start = page_start(page, total)
    jobs, total = service.runner.records.page(None, PAGE_SIZE, start)
    return render(request, "jobs.html", jobs=jobs, start=start, total=total)


@router.get("/jobs/{id}")
def job_page(
    request: Request, service: Served, id: JobId, verdict: Verdict | None = None, page: int = 1
) -> Response:
    job, report = summary(service, id), service.runner.report(id)
    wanted = ranked(result for result in report.results if verdict in (None, result.verdict))
    start, ops = page_start(page, len(wanted)), {op.name: op for op in tunable_ops()}
    totals = report.totals
    gains = [result for result in report.results if result.verdict == "faster" and result.reach != "no"]
    return render(
        request,
        "job.html",
        job=job,
        unfinished=job.status in UNFINISHED,
        report=report,
        totals=totals,
        reaches=reaches_with_time(totals),
        targets=list(dict.fromkeys(result.target_text for result in report.results)),
        verdicts=Counter(result.verdict for result in report.results),
        verdict=verdict,
        rows=[(result_key(result), result) for result in wanted[start : start + PAGE_SIZE]],
        start=start,
        total=len(wanted),
        banks=sorted({(r.chip, r.op) for r in gains if r.op in ops and ops[r.op].bank_key(r.problem)}),
    )


@router.get("/jobs/{id}/results.json")
def results_file(service: Served, id: JobId) -> Response:
    report = service.runner.report(summary(service, id).id)
    return _download(report.model_dump_json(indent=2), "application/json", "results.json")


@router.get("/jobs/{id}/results.csv")
def spreadsheet_file(service: Served, id: JobId) -> Response:
    report = service.runner.report(summary(service, id).id)
    return _download(render_csv(report), "text/csv", f"tilewright-{id}.csv")


@router.get("/jobs/{id}/report.html")
def report_file(service: Served, id: JobId) -> Response:
    report = service.runner.report(summary(service, id).id)
    page = service.helpers.run(_report_page, report, service.store.chips())
    return _download(page, "text/html", f"tilewright-{id}.html")


def _report_page(report: TuneReport, chips: list[Chip]) -> str:
    from app.reports.page import render_page  # Keeps matplotlib out of the server's process.

    return render_page(report, chips)


def _download(content: str | bytes, kind: str, name: str) -> Response:
    return Response(
        content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )
