"""The form that the pages of `optimize`, `tune` and advice share."""

import json
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Literal, get_args

from fastapi import Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, model_validator

from app.api.routes.advice import AdviceRequest
from app.api.routes.jobs import MAX_BUDGET, JobRequest
from app.api.service import Service
from app.web.rendering import render
from simulator.errors import TilewrightError
from tiling.errors import InputError
from tiling.optimize import DEFAULTS, ActionKind
from tiling.problem import DEFAULT_CANN, CannRelease, DType, ResultType, WeightFormat
from tiling.registry import tunable_ops
from tiling.registry.parsing import read_fixed, read_ranges
from tiling.search.settings import MAX_TOP, Settings
from tiling.workloads import MAX_UPLOAD_BYTES, WorkloadOptions, parse_tokens
from tiling.workloads.cells import parse_group_sizes
from tiling.workloads.options import Quantize
from tiling.workloads.routing import AUTO, DEFAULT_OP, op_or_auto

Purpose = Literal["optimize", "tune", "advice"]

#: The examples, by the names of the fields that they fill.
_SHAPES = {
    "chip": "910B3",
    "workload": """\
name,m,n,k,dtype,trans_b,count
narrow head,4096,24,16384,fp16,no,8
small output with long K,192,128,24576,fp16,no,16
unaligned projection,2048,4100,4096,bf16,yes,32
attention output,4096,4096,4096,bf16,yes,32
""",
}
_QWEN3_32B = {
    "model_type": "qwen3",
    "hidden_size": 5120,
    "intermediate_size": 25600,
    "num_hidden_layers": 64,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "vocab_size": 151936,
    "torch_dtype": "bfloat16",
}
_MODEL = {
    "chip": "910B3",
    "tp": "4",
    "tokens_text": "1,16,256,2048",
    "workload": json.dumps(_QWEN3_32B, indent=2),
}


class _Typed(BaseModel):
    """A field named `NAME_text` holds the member NAME as it is typed on the command line."""

    text_label: ClassVar[str] = "the pasted text"

    @model_validator(mode="before")
    @classmethod
    def _read_texts(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        members, op = dict(given), op_or_auto(str(given.get("op", DEFAULT_OP)))
        readers: dict[str, Callable[[str], Any]] = {
            "tokens": parse_tokens,
            "group_sizes": parse_group_sizes,
            "fix": lambda text: read_fixed([text], None if op == AUTO else op),
            "ranges": lambda text: read_ranges([text]),
        }
        for name, read in readers.items():
            if text := members.pop(f"{name}_text", None):
                try:
                    members[name] = read(str(text))
                except TilewrightError as error:
                    raise InputError(f"body.{name}: {error}") from None
        if without := [kind for kind in get_args(ActionKind) if members.pop(f"without_{kind}", None)]:
            members["without"] = without
        return members


class JobForm(_Typed, JobRequest):
    pass


class AdviceForm(_Typed, AdviceRequest):
    """The tuning page's form asks for advice too, and sends its search settings along."""

    model_config = ConfigDict(extra="ignore")


def form_page(
    request: Request, service: Service, purpose: Purpose, given: Mapping[str, Any], **values: Any
) -> HTMLResponse:
    """`given` fills the form in, by the names of its fields."""
    usual = DEFAULTS if purpose == "optimize" else {"op": DEFAULT_OP}
    return render(
        request,
        "advice.html" if purpose == "advice" else "start.html",
        purpose=purpose,
        given={**usual, **given},
        chips=[chip.name for chip in service.store.chips()],
        ops={AUTO: "auto: the op that runs each call"} | {op.name: op.name for op in tunable_ops()},
        dtypes=get_args(DType),
        result_types=get_args(ResultType),
        formats=get_args(WeightFormat),
        schemes=get_args(Quantize),
        releases=get_args(CannRelease),
        usual_release=DEFAULT_CANN,
        options=WorkloadOptions(),
        settings=Settings(),
        limits={"budget": MAX_BUDGET, "top": MAX_TOP, "upload": MAX_UPLOAD_BYTES},
        example=_MODEL if purpose == "optimize" else _SHAPES,
        **values,
    )
