"""Downloading a bank, with what it holds and how to deploy it."""

from fastapi import APIRouter, Request, Response

from app.api.routes.exports import FromJob, Wanted, export_of
from app.api.routes.jobs import summary
from app.api.service import Served
from app.web.rendering import render

router = APIRouter(prefix="/banks")


@router.get("")
def banks_page(request: Request, service: Served) -> Response:
    return render(request, "banks.html", holdings=service.store.contents())


@router.get("/{chip}/{op}")
def bank_page(request: Request, service: Served, wanted: Wanted, job: FromJob = None) -> Response:
    export = export_of(service, wanted, job)
    return render(
        request,
        "bank.html",
        wanted=wanted,
        job=summary(service, job) if job else None,
        export=export,
        bank=next(iter(export.banks), None),
    )
