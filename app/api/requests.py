"""How requests describe problems. The members are the command line's options."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, create_model, model_validator
from pydantic_core import to_json

from app.store import Store
from app.store.entries import Label
from simulator.chips import Chip
from simulator.timing import CacheState
from tiling.problem import DEFAULT_CANN, CannRelease, Dimension, DType, Problem, Target, WeightFormat
from tiling.workloads import WorkloadOptions, parse_tokens, read_upload
from tiling.workloads.cells import parse_cann, release_note
from tiling.workloads.limits import MAX_PROBLEMS
from tiling.workloads.members import FURTHER_MEMBERS
from tiling.workloads.models.families import MAX_FAMILY_CHARACTERS
from tiling.workloads.options import MAX_NUM_BATCHED_TOKENS, MAX_NUM_SEQS, MODEL_OPTIONS, Quantize
from tiling.workloads.routing import DEFAULT_OP, op_or_auto
from tiling.workloads.scope import mark_batched_keys
from tiling.workloads.workload import Shape, Workload

ChipName = Annotated[Label, Field(description="A name from `GET /chips`. Never a file.", examples=["910B3"])]
OpName = Annotated[Label, Field(description="A name from `GET /op-types`.", examples=[DEFAULT_OP])]
Tiling = Annotated[dict[str, Any], Field(description="Whole, or some fields that the op type completes.")]
OpOrAuto = Annotated[
    Label,
    Field(
        description="A name from `GET /op-types`, or `auto`: each call goes to the op that runs it.",
        examples=[DEFAULT_OP],
    ),
]

if TYPE_CHECKING:
    _FurtherMembers = BaseModel
else:
    _FurtherMembers = create_model(
        "FurtherMembers",
        **{
            name: (Problem.model_fields[name].annotation, Problem.model_fields[name])
            for name in FURTHER_MEMBERS
        },
    )


class OnTarget(BaseModel):
    model_config = ConfigDict(extra="forbid")

    chip: ChipName
    op: OpOrAuto = DEFAULT_OP
    cann: CannRelease = DEFAULT_CANN
    cache: CacheState = "cold"

    def shape(self, store: Store, problem: Problem, tiling: Tiling | None = None) -> Shape:
        target = Target(store.chip(self.chip), self.cann, self.cache)
        return Shape(problem, target, op_or_auto(self.op), tiling=tiling)


class NamedProblem(Problem):
    name: Label = ""
    count: int = Field(1, ge=1, le=10**12, description="Calls per step.")


class WorkloadRequest(_FurtherMembers):
    """Give one of `problems`, `workload` and an uploaded `file`. A problem's own members win."""

    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"chip": "910B3", "workload": "m,n,k\n96,512,4096"}]}
    )

    #: What messages call the `workload` member.
    text_label: ClassVar[str] = "the workload's text"

    problems: list[NamedProblem] | None = Field(None, min_length=1, max_length=MAX_PROBLEMS, fail_fast=True)
    workload: str | dict[str, Any] | None = Field(
        None, description="A file's content: shapes as MxNxK, a shape list, a profile or a model's config."
    )
    chip: ChipName | None = Field(None, description="Needed unless the file names it.")
    op: OpOrAuto = DEFAULT_OP
    cann: Label = Field(
        DEFAULT_CANN, description="8.1, 8.5, 9.0, 9.1 or 9.2. Another real release maps to the nearest."
    )
    cache: CacheState = "cold"
    dtype: DType | None = Field(None, description="By default a model's own, else fp16.")
    trans_a: bool = False
    trans_b: bool = False
    format_b: WeightFormat = "ND"
    bias: bool = False
    tp: Dimension = Field(1, description="A model's tensor-parallel degree.")
    ep: Dimension = Field(1, description="A model's expert-parallel degree.")
    tokens: Annotated[list[Dimension], Field(max_length=MAX_PROBLEMS)] | Label = Field(
        [], description="A model's tokens per step: a list, or text such as `1,8,96` or `16:256:16`."
    )
    training: bool = Field(False, description="Add a model's two gradient products.")
    dp: Dimension = Field(1, description="A model's data-parallel degree. `tokens` counts one replica's.")
    sequence_parallel: bool = Field(False, description="The ranks share out the tokens (FlashComm1).")
    quantize: Quantize | None = Field(None, description="What if the model were quantised so?")
    max_num_seqs: Dimension = Field(MAX_NUM_SEQS, description="The server's most requests in a step.")
    max_num_batched_tokens: Dimension = Field(
        MAX_NUM_BATCHED_TOKENS, description="The server's most tokens in a step."
    )
    speculative_tokens: int = Field(0, ge=0, le=1024, description="Draft tokens for each request.")
    text_tokens: Dimension | None = Field(None, description="A diffusion model's prompt length.")
    family: str = Field(
        "", max_length=MAX_FAMILY_CHARACTERS, description="TOML with the layers of a family not built in."
    )

    @model_validator(mode="after")
    def _suits_problems(self) -> Self:
        if self.problems and not self.chip:
            raise ValueError("`problems` need a `chip`, such as 910B3")
        given = [
            f"`{each.name}`"
            for each in MODEL_OPTIONS
            if getattr(self, each.name) not in (each.default, [], "")
        ]
        if self.problems and given:
            raise ValueError(f"{', '.join(given)}: such members apply to a model's config, not to `problems`")
        return self

    def options(self, store: Store) -> WorkloadOptions:
        return self.options_on(store.chip(self.chip) if self.chip else None)

    def options_on(self, chip: Chip | None) -> WorkloadOptions:
        given = self.model_dump(include={field.name for field in fields(WorkloadOptions)})
        given["chip"] = chip
        given["cann"] = parse_cann(self.cann)
        given["cann_as_given"] = self.cann if "cann" in self.model_fields_set else ""
        given["op"] = op_or_auto(self.op)
        given["tokens"] = parse_tokens(self.tokens) if isinstance(self.tokens, str) else tuple(self.tokens)
        return WorkloadOptions(**given, further=self.model_dump(include=set(FURTHER_MEMBERS)))


def read_request(
    request: WorkloadRequest,
    options: WorkloadOptions,
    file: Path | None,
    name: str,
    *,
    allow_empty: bool = False,
) -> Workload:
    """The workload of a request. `file` is the server's own copy of the upload, and `name` its label."""
    if file:
        with file.open("rb") as stream:
            return read_upload(stream, options, name, allow_empty=allow_empty)
    if request.problems is None:
        text = request.workload.encode() if isinstance(request.workload, str) else to_json(request.workload)
        return read_upload(text, options, request.text_label, allow_empty=allow_empty)
    workload, target = Workload(notes=release_note(options.cann_as_given)), options.target()
    for given in request.problems:
        own = {name: getattr(given, name) for name in given.model_fields_set - {"name", "count"}}
        problem = options.problem(**own)
        workload.entries.append(Shape(problem, target, options.op, given.name, given.count))
    mark_batched_keys(workload, [])
    return workload
