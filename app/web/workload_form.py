"""The form that the tuning and advice pages share."""

from typing import Any, get_args

from fastapi import Request
from fastapi.responses import HTMLResponse
from pydantic import model_validator

from app.api.routes.jobs import MAX_BUDGET, JobRequest
from app.api.service import Service
from app.web.rendering import render
from simulator.timing import CacheState
from tiling.problem import DEFAULT_CANN, CannRelease, DType, WeightFormat
from tiling.registry import tunable_ops
from tiling.registry.parsing import read_fixed, read_ranges
from tiling.search.settings import MAX_TOP, Settings
from tiling.workloads import MAX_UPLOAD_BYTES
from tiling.workloads.routing import AUTO, DEFAULT_OP, op_or_auto

_EXAMPLE = """\
name,m,n,k,dtype,trans_b,count
narrow head,4096,24,16384,fp16,no,8
small output with long K,192,128,24576,fp16,no,16
unaligned projection,2048,4100,4096,bf16,yes,32
attention output,4096,4096,4096,bf16,yes,32
"""


class TuneForm(JobRequest):
    """A job, with `fix` and `ranges` typed as on the command line."""

    @model_validator(mode="before")
    @classmethod
    def _read_limits(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        members = dict(given)
        if fixed := members.pop("fix_text", None):
            op = op_or_auto(str(members.get("op", DEFAULT_OP)))
            members["fix"] = read_fixed([str(fixed)], None if op == AUTO else op)
        if ranges := members.pop("range_text", None):
            members["ranges"] = read_ranges([str(ranges)])
        return members


def form_page(request: Request, service: Service, template: str, **values: Any) -> HTMLResponse:
    """The query fills the form in, so that a link can carry a problem to it."""
    return render(
        request,
        template,
        given={"op": DEFAULT_OP, "cann": DEFAULT_CANN, **request.query_params},
        chips=[chip.name for chip in service.store.chips()],
        ops=[AUTO, *(op.name for op in tunable_ops())],
        dtypes=get_args(DType),
        formats=get_args(WeightFormat),
        caches=get_args(CacheState),
        releases=get_args(CannRelease),
        settings=Settings(),
        limits={"budget": MAX_BUDGET, "top": MAX_TOP, "upload": MAX_UPLOAD_BYTES},
        example=_EXAMPLE,
        **values,
    )
