"""The one shape of every error that the API answers with."""

from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from app.jobs.workers import BusyError
from simulator.errors import TilewrightError

_CODES = {
    400: "bad_request",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "too_large",
    415: "unsupported_media_type",
    422: "invalid",
    429: "busy",
    500: "internal",
    503: "unavailable",
}
_MAX_DETAILS = 20


class Detail(BaseModel):
    where: str = Field(examples=["body.problems.0.m"])
    message: str


class Error(BaseModel):
    code: str = Field(description=f"Follows from the status: {', '.join(_CODES.values())}.")
    message: str
    details: list[Detail]


class ErrorBody(BaseModel):
    error: Error


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """OpenAPI's `responses` for these errors."""
    return {status: {"model": ErrorBody, "description": HTTPStatus(status).phrase} for status in statuses}


def error_response(
    status: int, message: str, details: list[Detail] | None = None, headers: Any = None
) -> JSONResponse:
    error = {
        "code": _CODES.get(status, "error"),
        "message": _encodable(message),
        "details": [detail.model_dump() for detail in details or []],
    }
    return JSONResponse({"error": error}, status, headers)


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    def refused(_: Request, error: HTTPException) -> JSONResponse:
        return error_response(error.status_code, error.detail, headers=error.headers)

    @app.exception_handler(RequestValidationError)
    def malformed(_: Request, error: RequestValidationError) -> JSONResponse:
        # The input itself is never echoed: it may be large, or hold a token.
        details = [
            Detail(where=_encodable(".".join(map(str, fault["loc"]))[:200]), message=_encodable(fault["msg"]))
            for fault in error.errors()[:_MAX_DETAILS]
        ]
        return error_response(422, "; ".join(f"{d.where}: {d.message}" for d in details[:3]), details)

    @app.exception_handler(BusyError)
    def busy(_: Request, error: BusyError) -> JSONResponse:
        return error_response(429, str(error), headers={"Retry-After": "5"})

    @app.exception_handler(TilewrightError)
    def unusable(_: Request, error: TilewrightError) -> JSONResponse:
        return error_response(422, str(error))

    @app.exception_handler(OperationalError)
    def no_database(_: Request, error: OperationalError) -> JSONResponse:
        return error_response(503, "the registry's database does not answer", headers={"Retry-After": "5"})

    @app.exception_handler(Exception)
    def fault(_: Request, error: Exception) -> JSONResponse:
        return error_response(500, "the service failed; its log has the cause")


def _encodable(text: str) -> str:
    """JSON input can carry half a surrogate pair, which UTF-8 cannot."""
    return text[:5000].encode(errors="replace").decode()
