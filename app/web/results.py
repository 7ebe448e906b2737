"""The page of one shape of a job."""

import hashlib

from fastapi import APIRouter, HTTPException, Request, Response

from app.api.routes.exports import Experimental
from app.api.routes.jobs import JobId, summary
from app.api.routes.tilings import quick_gate
from app.api.service import Served, Service
from app.web.comparison import Comparison
from app.web.parts import Part, render_part
from app.web.rendering import render
from tiling.search.report import TuneReport
from tiling.search.results import TuneResult

router = APIRouter(prefix="/jobs/{id}/results/{key}")


def result_key(result: TuneResult) -> str:
    """A result's place in the report moves while its job runs, so links name it by what it is."""
    what = result.target_text, str(result.problem), result.name, result.count, result.group, result.tokens
    return hashlib.sha256(repr((what, result.ran_as, result.alternatives)).encode()).hexdigest()[:12]


def report_of(service: Service, job_id: str, experimental: bool) -> TuneReport:
    return service.runner.report(summary(service, job_id).id, quick_gate(service, experimental=experimental))


@router.get("")
def result_page(
    request: Request, service: Served, id: JobId, key: str, experimental: Experimental = False
) -> Response:
    job, result = summary(service, id), _find(service, id, key, experimental)
    comparison = Comparison.of_result(result, service.store)
    return render(request, "result.html", job=job, result=result, comparison=comparison)


@router.get("/{part}")
def result_part(request: Request, service: Served, id: JobId, key: str, part: Part) -> Response:
    return render_part(request, service, Comparison.of_result(_find(service, id, key), service.store), part)


def _find(service: Service, job_id: str, key: str, experimental: bool = False) -> TuneResult:
    for result in report_of(service, job_id, experimental).results:
        if result_key(result) == key:
            return result
    raise HTTPException(404, f"job {job_id} has no such result")
