"""Putting the routes, the guard and the OpenAPI document together."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from importlib.metadata import version
from typing import Any, Literal

from fastapi import FastAPI, Response
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from app.api.access import COOKIE
from app.api.errors import documented, handle_errors
from app.api.guard import API, Guard
from app.api.requests import WorkloadRequest
from app.api.routes import advice, analysis, catalogue, compare, exports, jobs, plans, session, tilings
from app.api.service import Served, Service
from app.web import add_pages

_DESCRIPTION = """\
A registry and autotuner of matmul tilings for Ascend NPUs. Every time is simulated unless its `origin` is
`measured`. A service on loopback may have no token; any other needs one, and may add a read-only one."""


class Health(BaseModel):
    status: Literal["ok"] = "ok"


def create_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with service.running():
            yield

    app: FastAPI = FastAPIOffline(
        title="Tilewright",
        version=version("tilewright"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None},
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service = service
    app.get("/healthz", tags=["service"], response_model=Health, responses=documented(400, 403, 503))(health)
    for routes in (tilings, jobs, plans, analysis, advice, compare, exports, catalogue, session):
        app.include_router(routes.router, prefix=API, responses=documented(400, 401, 403, 413, 422, 429, 503))
    handle_errors(app)
    add_pages(app)
    app.add_middleware(Guard, access=service.access)
    generated = app.openapi
    app.openapi = cache(lambda: _completed(generated()))  # type: ignore[method-assign]
    return app


def health(service: Served) -> Response:
    """Answers 200 while the server and its database do. It needs no token."""
    service.store.ping()
    return Response(Health().model_dump_json(), media_type="application/json")


def _completed(document: dict[str, Any]) -> dict[str, Any]:
    """Add what FastAPI cannot see: the guard's tokens, and the bodies that routes read themselves."""
    bodies: Any = [
        (jobs.JobRequest, "validation"),
        (WorkloadRequest, "validation"),
        (compare.CompareRequest, "validation"),
        (advice.AdviceRequest, "validation"),
    ]
    _, schemas = models_json_schema(bodies, ref_template="#/components/schemas/{model}")
    components = document["components"]
    components["schemas"] = schemas["$defs"] | components["schemas"]
    components["securitySchemes"] = {
        "token": {"type": "http", "scheme": "bearer"},
        "cookie": {"type": "apiKey", "in": "cookie", "name": COOKIE},
    }
    return document | {"security": [{"token": []}, {"cookie": []}, {}]}
