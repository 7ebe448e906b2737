"""Our own reports as workloads: results.json, and the rows of `tune --csv`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import BinaryIO, Literal

from pydantic import BaseModel, Field, PositiveFloat, ValidationError

from simulator.chips import get_chip
from simulator.errors import LimitError, TilewrightError
from simulator.timing import CacheState
from tiling.errors import InputError
from tiling.problem import CannRelease, Dimension, Problem, Target
from tiling.workloads.cells import printable
from tiling.workloads.limits import MAX_UPLOAD_BYTES
from tiling.workloads.options import WorkloadOptions
from tiling.workloads.routing import DEFAULT_OP, op_or_auto
from tiling.workloads.workload import Shape, Skipped, Workload


class ReportedCall(BaseModel):
    """What a report keeps of the workload that it was made from."""

    name: str = ""
    count: int = Field(1, ge=1, le=10**15)
    tokens: Dimension | None = None
    group: str = ""
    alternatives: int | None = Field(None, ge=0, le=10**9)
    ran_as: str | None = None
    measured_us: PositiveFloat | None = Field(None, allow_inf_nan=False)
    blocks: Dimension | None = None

    def shape(self, problem: Problem, target: Target, op: str) -> Shape:
        known = self.model_dump(include=set(ReportedCall.model_fields))
        known |= {name: printable(value) for name, value in known.items() if isinstance(value, str)}
        shape = Shape(problem, target, op, **known)
        return shape.judged_by_its_op() if shape.ran_as and shape.route.reach == "yes" else shape


class _Result(ReportedCall):
    op: str
    chip: str
    cann: CannRelease
    cache: CacheState
    problem: Problem


class _Results(BaseModel):
    format_version: Literal[1]
    results: list[_Result]
    skipped: list[Skipped] = []


def is_results(start: bytes) -> bool:
    """A tool such as jq may have put the members in another order."""
    members = re.findall(rb'"(format_version|results|skipped|totals|headline|problem|before_us)"\s*:', start)
    return len(set(members)) > 1 and b'"tilings": [' not in start


def read_results(stream: BinaryIO, name: str, options: WorkloadOptions) -> Workload:
    """Each call on its own target. `--chip`, `--cann` and `--op` move it, as after an upgrade."""
    if len(data := stream.read(MAX_UPLOAD_BYTES + 1)) > MAX_UPLOAD_BYTES:
        raise LimitError(f"{name} is above the limit of {MAX_UPLOAD_BYTES >> 20} MiB")
    try:
        report = _Results.model_validate_json(data.removeprefix(b"\xef\xbb\xbf"))
    except ValidationError as error:
        fault = error.errors()[0]
        place = "".join(f"{printable(str(part))[:40]}: " for part in fault["loc"])
        raise InputError(f"{name} is not a results.json of format 1: {place}{fault['msg']}") from None
    workload = Workload()
    for number, result in enumerate(_calls(report.results, options), 1):
        try:
            workload.entries.append(_shape(result, options, workload.notes))
        except TilewrightError as error:
            workload.entries.append(
                Skipped(what=f"{name} result {number}", reason=str(error), bad_input=True)
            )
    workload.entries += (
        item.model_copy(update={"what": printable(item.what), "reason": printable(item.reason)})
        for item in report.skipped
        if not item.bad_input
    )
    return workload


def _calls(results: list[_Result], options: WorkloadOptions) -> Iterator[_Result]:
    """A call that was tuned for two op types is one call again, once --op chooses anew."""
    seen: set[int] = set()
    for result in results:
        if options.op == DEFAULT_OP or result.alternatives is None or result.ran_as:
            yield result
        elif result.alternatives not in seen:
            seen.add(result.alternatives)
            yield result.model_copy(update={"alternatives": None})


def _shape(result: _Result, options: WorkloadOptions, notes: list[str]) -> Shape:
    own = Target(get_chip(result.chip), result.cann, result.cache)
    target = replace(
        own, chip=options.chip or own.chip, cann=options.cann if options.names_cann else own.cann
    )
    if options.cache != "cold":
        target = replace(target, cache=options.cache)
    if result.ran_as and (target.chip.name, target.cann) != (own.chip.name, own.cann):
        result = result.model_copy(update={"ran_as": None, "measured_us": None, "blocks": None})
        note = f"what a profile showed on {own.chip.name} under CANN {own.cann} is left out for this target"
        notes += [] if note in notes else [note]
    return result.shape(
        result.problem, target, op_or_auto(result.op) if options.op == DEFAULT_OP else options.op
    )
