"""Time given tilings, or the defaults: the models of `simulate --json` and the API."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

import simulator
from simulator.errors import TilewrightError
from simulator.run import MAX_INSTRUCTIONS
from simulator.timing import CacheState, Timing
from tiling.errors import InputError
from tiling.explain import Explanation, causes, explain
from tiling.fields import to_json
from tiling.inspection import Inspection, Part, inspect
from tiling.op_type import OpType
from tiling.problem import CannRelease, Problem
from tiling.registry import get_op, resolve_tiling
from tiling.roofline import Limit, roofline
from tiling.workload import Shape, Skipped, Workload


class Difference(BaseModel):
    """A result beside that of another tiling of the same problem."""

    #: The other tiling, and its simulated time.
    tiling: dict[str, Any]
    time_us: float
    #: The other's time over this one's.
    speedup: float
    #: The verdict, then what made the difference, largest cause first.
    sentences: list[str]


class SimulateResult(BaseModel):
    """One tiling on one problem. Every figure is simulated."""

    op: str
    chip: str
    cann: CannRelease
    cache: CacheState
    problem: Problem
    name: str = ""
    tiling: dict[str, Any]
    variant: str
    is_default: bool
    time_us: float
    tflops: float
    #: Busy share of each pipe, under the profiler's names.
    ratios: dict[str, float]
    working_cores: int
    read_bytes: int
    written_bytes: int
    memory_bytes: int
    l2_hit_rate: float
    buffer_bytes: dict[str, int]
    #: The least time that the chip's peak rates allow, and which of them sets it.
    roofline_us: float
    roofline_limit: Limit
    explanation: Explanation
    against: Difference | None = None
    inspection: Inspection | None = None
    #: True once the kernel has passed the checks and given NumPy's result; null if that was not asked for.
    verified: bool | None = None
    notes: list[str] = []


class SimulateError(BaseModel):
    """An input row that gave no time."""

    error: str
    what: str
    #: What was asked for and found before the error, such as the output of printf.
    inspection: Inspection | None = None


class SimulateReport(BaseModel):
    """One result for each input row, in order."""

    results: list[SimulateResult | SimulateError]
    #: Work that the input holds but that is no matmul of this op type.
    skipped: list[Skipped] = []
    notes: list[str] = []


@dataclass(frozen=True)
class Extras:
    """What to find out besides the time."""

    verify: bool = False
    #: By op type, the fields of a tiling to compare with. No fields mean the default.
    against: Mapping[str, dict[str, Any]] | None = None
    show: Collection[Part] = ()
    cores: Sequence[int] | None = None


def launch_of(shape: Shape) -> tuple[Any, simulator.Launch]:
    """The shape's whole tiling, or its default, and its launch. One that breaks a hard rule is refused."""
    op, problem, target = get_op(shape.op), shape.problem, shape.target
    tiling = resolve_tiling(op, shape.tiling, problem, target)
    if shape.tiling and (broken := [v.message for v in op.check(tiling, problem, target) if v.hard]):
        raise InputError(f"illegal tiling: {'; '.join(broken)}")
    return tiling, op.launch(tiling, problem, target, as_default=not shape.tiling)


def simulate_shape(shape: Shape, *, max_instructions: int = MAX_INSTRUCTIONS) -> SimulateResult:
    """Time the shape's tiling, or its default. A tiling that breaks a hard rule is refused."""
    from simulator.usage import usage

    (tiling, launch), op, target = launch_of(shape), get_op(shape.op), shape.target
    used = usage(launch, target.chip, target.cache, max_instructions)
    result = _describe(op, tiling, shape, used.timing, explain(used, shape.problem, target.chip))
    result.notes = [*shape.notes, *_remarks(op, tiling, shape)]
    return result


def compare(result: SimulateResult, other: SimulateResult) -> Difference:
    """What makes `result` faster or slower than `other`."""
    speedup = other.time_us / result.time_us
    return Difference(
        tiling=other.tiling, time_us=other.time_us, speedup=speedup, sentences=causes(result, other)
    )


def simulate_workload(
    workload: Workload, extras: Extras | None = None, *, max_instructions: int = MAX_INSTRUCTIONS
) -> SimulateReport:
    """A bad row becomes an error in its place, and the rest go on."""
    report = SimulateReport(results=[], notes=workload.notes)
    for entry in workload.entries:
        if isinstance(entry, Shape):
            report.results.append(_row(entry, extras or Extras(), max_instructions))
        elif entry.bad_input:
            report.results.append(SimulateError(error=entry.reason, what=entry.what))
        else:
            report.skipped.append(entry)
    return report


def _row(shape: Shape, extras: Extras, max_instructions: int) -> SimulateResult | SimulateError:
    inspection = None
    try:
        if extras.show:
            inspection = inspect(shape, launch_of(shape)[1], extras.show, extras.cores)
        result = simulate_shape(shape, max_instructions=max_instructions)
        if extras.against is not None:
            other = replace(shape, tiling=extras.against[shape.op])
            result.against = compare(result, _simulate_other(other, max_instructions))
        if extras.verify:
            from tiling.verify import verify

            tiling = launch_of(shape)[0]
            verify(get_op(shape.op), tiling, shape.problem, shape.target, as_default=result.is_default)
            result.verified = True
    except TilewrightError as error:
        return SimulateError(error=str(error), what=str(shape.problem), inspection=inspection)
    result.inspection = inspection
    return result


def _simulate_other(shape: Shape, max_instructions: int) -> SimulateResult:
    try:
        return simulate_shape(shape, max_instructions=max_instructions)
    except TilewrightError as error:
        raise InputError(f"the tiling to compare with: {error}") from None


def _remarks(op: OpType[Any], tiling: Any, shape: Shape) -> list[str]:
    problem, target = shape.problem, shape.target
    caveats = op.caveats(tiling, problem, target)
    if not shape.tiling:
        approximate = op.default(problem, target).approximate
        return [*caveats, f"The default is approximate: {approximate}"] if approximate else caveats
    violations = op.check(tiling, problem, target)
    return [*caveats, *(f"Imprudent: {violation.message}" for violation in violations)]


def _describe(
    op: OpType[Any], tiling: Any, shape: Shape, timing: Timing, explanation: Explanation
) -> SimulateResult:
    roof = roofline(shape.problem, shape.target)
    return SimulateResult(
        op=op.name,
        chip=shape.target.chip.name,
        cann=shape.target.cann,
        cache=shape.target.cache,
        problem=shape.problem,
        name=shape.name,
        tiling=to_json(tiling),
        variant=op.variant(tiling),
        is_default=not shape.tiling,
        time_us=timing.time_us,
        tflops=shape.problem.flops / timing.time_us / 1e6,
        ratios=timing.ratios,
        working_cores=timing.working_cores,
        read_bytes=timing.read_bytes,
        written_bytes=timing.written_bytes,
        memory_bytes=timing.memory_bytes,
        l2_hit_rate=timing.l2_hit_rate,
        buffer_bytes=timing.buffer_bytes,
        roofline_us=roof.time_us,
        roofline_limit=roof.limit,
        explanation=explanation,
    )
