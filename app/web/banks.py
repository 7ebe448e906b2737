"""Downloading a bank, with what it holds and how to deploy it."""

from typing import get_args

from fastapi import APIRouter, Request, Response

from app.api.routes.exports import Experimental, FromJob, Wanted, export_of, missing_from
from app.api.routes.jobs import summary
from app.api.service import Served
from app.web.rendering import render
from tiling.banks.records import tunable
from tiling.problem import CannRelease

router = APIRouter(prefix="/banks")


@router.get("")
def banks_page(request: Request, service: Served) -> Response:
    return render(request, "banks.html", holdings=service.store.contents())


@router.get("/{chip}/{op}")
def bank_page(
    request: Request, service: Served, wanted: Wanted, job: FromJob = None, experimental: Experimental = False
) -> Response:
    export, op = export_of(service, wanted, job, experimental), tunable(wanted.op or "")
    return render(
        request,
        "bank.html",
        wanted=wanted,
        job=summary(service, job) if job else None,
        missing=missing_from(service, job),
        experimental=experimental,
        releases=get_args(CannRelease),
        export=export,
        bank=next(iter(export.banks), None),
        logs_hit=op.delivery.logs_hit if op else None,
    )
