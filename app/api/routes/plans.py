"""Downloads of an `optimize` job: its report, and the folder that applies it."""

import io
import tempfile
import zipfile
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException, Response

from app.api.errors import documented
from app.api.routes.exports import Experimental
from app.api.routes.jobs import JobId, summary
from app.api.routes.tilings import quick_gate
from app.api.service import Served, Service
from tiling.banks import Bank
from tiling.optimize import Optimization, OptimizeReport

router = APIRouter(prefix="/jobs", tags=["jobs"])


def _documented(media_type: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: {}}}} | documented(404, 409)


@router.get("/{id}/report.html", response_class=Response, responses=_documented("text/html"))
def download_report(service: Served, id: JobId, experimental: Experimental = False) -> Response:
    """The report of an `optimize` job, as one page. Until the job is done it says that it is partial."""
    _, report = optimized(service, id, experimental)
    page = service.helpers.run(_page, report, simulates=False)
    return download(page, "text/html", f"tilewright-{id}.html", report.partial)


@router.get("/{id}/plan.zip", response_class=Response, responses=_documented("application/zip"))
def download_plan(service: Served, id: JobId, experimental: Experimental = False) -> Response:
    """What `optimize --out` writes: banks, scripts, edits, the report and the kit."""
    optimization, report = optimized(service, id, experimental)
    if optimization is None:
        raise HTTPException(409, f"job {id} has not timed its calls yet, so it has no plan")
    stored = service.store.known_about(result for result in report.tuned().results if result.default)
    baseline = service.runner.work(id).installed(optimization.workload)
    content = service.helpers.run(_zipped, optimization, report, baseline, stored)
    return download(content, "application/zip", f"tilewright-{id}.zip", report.partial)


def optimized(
    service: Service, job_id: str, experimental: bool
) -> tuple[Optimization | None, OptimizeReport]:
    if summary(service, job_id).kind != "optimize":
        raise HTTPException(409, f'job {job_id} has no plan: only a job of "kind": "optimize" makes one')
    return service.runner.optimized(job_id, quick_gate(service, experimental=experimental))


def _page(report: OptimizeReport) -> str:
    from app.reports.plan_page import render_plan

    return render_plan(report)


def _zipped(optimization: Optimization, report: OptimizeReport, baseline: Bank | None, stored: Any) -> bytes:
    from tiling.optimize.files import PlanFiles

    content = io.BytesIO()
    with (
        tempfile.TemporaryDirectory() as name,
        zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        folder = Path(name, "plan")
        PlanFiles(optimization, report, _page(report), baseline, stored).write(folder)
        for path in sorted(folder.rglob("*")):
            archive.write(path, path.relative_to(name))
    return content.getvalue()


def download(content: str | bytes, kind: str, name: str, partial: bool) -> Response:
    if partial:
        name = name.replace(".", "-partial.")
    return Response(
        content, media_type=kind, headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )
