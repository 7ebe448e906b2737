"""Questions that are answered at once and change nothing."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self

from fastapi import APIRouter, Depends
from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.api.errors import documented
from app.api.requests import OnTarget, Tiling, WorkloadRequest, read_request
from app.api.service import Served
from app.api.uploads import Sent, described, json_or_form
from app.lookup import MAX_INSTRUCTIONS
from tiling.errors import InputError
from tiling.problem import Problem
from tiling.registry import get_op, resolve_tiling
from tiling.registry.fields import to_json
from tiling.registry.op_type import Violation
from tiling.simulate.report import simulate_workload
from tiling.simulate.results import SimulateError, SimulateReport
from tiling.workloads import ShapeListing, WorkloadOptions, list_shapes
from tiling.workloads.workload import Shape, Workload

MAX_SIMULATED = 256

_EXAMPLE: dict[str, Any] = {"chip": "910B3", "problem": {"m": 1024, "n": 1024, "k": 1024}}

router = APIRouter(tags=["analysis"])

SentWorkload = Annotated[Sent[WorkloadRequest], Depends(json_or_form(WorkloadRequest))]


class SimulateRequest(OnTarget):
    """Give `problem` or `problems`. With no tiling, each runs its default."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    problem: Problem | None = None
    problems: list[Problem] = Field([], max_length=MAX_SIMULATED, fail_fast=True)
    tiling: Tiling | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.problem) == bool(self.problems):
            raise ValueError("give one of `problem` and `problems`")
        return self


class CheckRequest(OnTarget):
    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE | {"tiling": {"baseM": 128}}]})

    problem: Problem
    tiling: Tiling


class CheckResult(BaseModel):
    legal: bool = Field(description="It breaks no hard rule on this problem.")
    tiling: dict[str, Any] = Field(description="The whole tiling that was checked.")
    violations: list[Violation]
    export_refusal: str | None = Field(description="Why it would be left out of an export, if it would.")


@router.post("/simulate")
def simulate(service: Served, body: SimulateRequest) -> SimulateReport:
    """Time a tiling, or the default, as `simulate --json` does. If no problem gives a time, that is a 422."""
    problems = [body.problem] if body.problem else body.problems
    workload = Workload([body.shape(service.store, problem, body.tiling) for problem in problems])
    limited = partial(simulate_workload, max_instructions=MAX_INSTRUCTIONS)
    report = service.helpers.run(limited, workload, quick=len(problems) == 1)
    errors = [result.error for result in report.results if isinstance(result, SimulateError)]
    if len(errors) == len(report.results):
        raise InputError(errors[0])
    return report


@router.post("/check")
def check(service: Served, body: CheckRequest) -> CheckResult:
    """Every rule that a tiling breaks, with both numbers."""
    shape = body.shape(service.store, body.problem, body.tiling)
    return service.helpers.run(_check, shape, simulates=False, quick=True)


@router.post("/shapes", responses=documented(415), openapi_extra=described(WorkloadRequest))
def shapes(service: Served, sent: SentWorkload) -> ShapeListing:
    """What a workload holds, as `shapes --json` lists it."""
    options = replace(sent.body.options(service.store), chip_needed=False)
    return service.helpers.run(_shapes, sent.body, options, sent.file, sent.file_name, simulates=False)


def _check(shape: Shape) -> CheckResult:
    op, problem, target = get_op(shape.op), shape.problem, shape.target
    tiling = resolve_tiling(op, shape.tiling, problem, target)
    violations = op.check(tiling, problem, target)
    return CheckResult(
        legal=not any(violation.hard for violation in violations),
        tiling=to_json(tiling),
        violations=violations,
        export_refusal=op.export_refusal(tiling, problem, target),
    )


def _shapes(request: WorkloadRequest, options: WorkloadOptions, file: Path | None, name: str) -> ShapeListing:
    return list_shapes(read_request(request, options, file, name))
