"""Time given tilings, or the defaults, and explain them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from simulator.errors import TilewrightError
from simulator.run import MAX_INSTRUCTIONS
from simulator.timing import Timing
from tiling.errors import InputError
from tiling.registry import get_op
from tiling.registry.fields import to_json
from tiling.registry.op_type import OpType
from tiling.roofline import roofline
from tiling.simulate.differences import causes
from tiling.simulate.evaluate import launch_of
from tiling.simulate.explain import Explanation, explain
from tiling.simulate.inspection import Part, inspect
from tiling.simulate.results import Difference, SimulateError, SimulateReport, SimulateResult
from tiling.workloads.scope import elsewhere_note
from tiling.workloads.workload import Shape, Workload


@dataclass(frozen=True)
class Extras:
    """What to find out besides the time."""

    verify: bool = False
    #: By op type, the fields of a tiling to compare with. No fields mean the default.
    against: Mapping[str, dict[str, Any]] | None = None
    show: Collection[Part] = ()
    cores: Sequence[int] | None = None


def simulate_shape(shape: Shape, *, max_instructions: int = MAX_INSTRUCTIONS) -> SimulateResult:
    """Time the shape's tiling, or its default. A tiling that breaks a hard rule is refused."""
    from simulator.usage import usage

    (tiling, launch), op, target = launch_of(shape), get_op(shape.op), shape.target
    used = usage(launch, target.chip, target.cache, max_instructions)
    call = op.draws(shape.problem)[0]
    result = _describe(
        op, tiling, shape, used.timing, explain(used, call, target.chip, roofline(call, target))
    )
    result.explanation.sentences += op.remarks(tiling, shape.problem, target)
    result.notes = [*shape.notes, *filter(None, [shape.block_mismatch]), *_remarks(op, tiling, shape)]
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
    report, timed = SimulateReport(results=[], notes=list(workload.notes)), []
    for entry in workload.entries:
        if isinstance(entry, Shape) and entry.measured_only:
            report.skipped.append(entry.skipped(entry.measured_only))
        elif isinstance(entry, Shape):
            report.results.append(result := _row(entry, extras or Extras(), max_instructions))
            timed.append((entry, result.time_us if isinstance(result, SimulateResult) else 0.0))
        elif entry.bad_input:
            report.results.append(SimulateError(error=entry.reason, what=entry.what))
        else:
            report.skipped.append(entry)
    report.notes += elsewhere_note(timed, workload.skipped)
    return report


def _row(shape: Shape, extras: Extras, max_instructions: int) -> SimulateResult | SimulateError:
    inspection = None
    try:
        if extras.verify:
            from tiling.simulate.verify import require_executable

            require_executable(shape.problem)
        if extras.show:
            inspection = inspect(shape, launch_of(shape)[1], extras.show, extras.cores)
        result = simulate_shape(shape, max_instructions=max_instructions)
        if extras.against is not None and shape.op in extras.against:
            other = replace(shape, tiling=extras.against[shape.op])
            result.against = compare(result, _simulate_other(other, max_instructions))
        if extras.verify:
            from tiling.simulate.verify import verify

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
    roof = roofline(op.draws(shape.problem)[0], shape.target)
    return SimulateResult(
        op=op.name,
        chip=shape.target.chip.name,
        cann=shape.target.cann,
        cache=shape.target.cache,
        problem=shape.problem,
        name=shape.name,
        reach=shape.route.reach,
        reach_basis=shape.route.basis,
        reach_reason=shape.route.reason,
        measured_us=shape.measured_us,
        estimate=op.estimate,
        tiling=to_json(tiling),
        derived=op.derived(tiling, shape.problem, shape.target, as_default=not shape.tiling),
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
