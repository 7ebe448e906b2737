"""What outlives a tuning run: tilings with their provenance, and what a workload showed of its calls."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import BaseModel, Field

import simulator
from simulator.chips import Chip
from simulator.timing import CacheState
from tiling.banks.records import Record, codec_of, tunable
from tiling.problem import CannRelease, Problem
from tiling.registry.calls import Reach
from tiling.registry.fields import to_json
from tiling.search.results import Candidate, Origin, Outcome, TuneResult, Verdict

Time = Annotated[float, Field(gt=0, le=1e15, allow_inf_nan=False)]
#: PostgreSQL cannot hold a NUL in text.
Label = Annotated[str, Field(max_length=500, pattern=r"^[^\x00]*$")]


class Fact(BaseModel):
    """A tiling with its provenance, as the plain JSON export lists it."""

    op: Label
    chip: Label
    problem: Problem
    tiling: dict[str, Any]
    time_us: Time | None = Field(
        None, description="Measured on a device if the origin is `measured`, else simulated. A bank has none."
    )
    origin: Origin = "imported"
    cann: CannRelease | None = None
    cache: CacheState | None = None
    is_default: bool = False
    verdict: Verdict | None = Field(None, description="What the search concluded.")
    default_time_us: Time | None = Field(None, description="The default tiling's time, of the same kind.")
    ran_as: Label | None = Field(None, description="The op type that a profile shows running the call.")
    outcome: Outcome | None = Field(None, description="What happened on the device.")
    simulator_version: Label | None = None
    chip_fingerprint: Label | None = Field(None, description="A hash of every number in the chip file.")
    settings: dict[str, Any] | None = Field(None, description="The search's settings, with its seed.")
    source: Label = Field("", description="The file or device that it came from.")
    bank_key: dict[str, Any] | None = Field(None, description="The key of the bank record that it came from.")
    checked: bool = Field(
        False,
        description="The run also compared the tiling's numbers with the right ones, as a kit does.",
        exclude_if=lambda checked: not checked,
    )


class Observation(BaseModel):
    """What a profile or a model showed of one call, as far as it bears on an op type's tilings."""

    op: Label
    chip: Label
    cann: CannRelease
    problem: Problem
    ran_as: Label | None = Field(None, description="The op type that a profile shows running the call.")
    reach: Reach | None = Field(
        None, description="What a device had settled, as a results file passes it on."
    )
    reach_reason: str = ""
    block_mismatch: str | None = Field(None, description="How its block count differs from our default's.")
    batched: bool | None = Field(None, description="Whether a batched call falls under its bank key.")
    forms_hit: list[Label] | None = Field(
        None,
        description="From a kit's probe: the forms of the key that CANN used. It holds for all such keys.",
        exclude_if=lambda forms: forms is None,
    )
    doubt: str | None = Field(None, description="How far the simulated default is from the profile's time.")
    simulator_version: Label | None = None
    chip_fingerprint: Label | None = None


def made_with(op: str, chip: Chip) -> tuple[str, str]:
    """The simulator version and chip fingerprint of an op type's simulated times today."""
    op_type = tunable(op)
    return simulator.VERSION, chip.fingerprint_for(op_type.constants if op_type else ())


def fact_of(result: TuneResult, settings: dict[str, Any] | None = None) -> Fact | None:
    """The tiling that a result recommends, or holds for a trial. An unsupported result has none."""
    chosen = (result.stock or result.default) if result.verdict == "keep_default" else result.best
    return timed_fact(result, chosen, settings)


def timed_fact(
    result: TuneResult, timed: Candidate | None, settings: dict[str, Any] | None = None
) -> Fact | None:
    """One of a result's tilings."""
    default = result.stock or result.default
    if timed is None or default is None:
        return None
    return Fact(
        **result.model_dump(include={"op", "chip", "cann", "cache", "simulator_version", "chip_fingerprint"}),
        problem=result.problem,
        tiling=timed.tiling,
        time_us=timed.time_us,
        origin=timed.origin,
        is_default=timed.tiling == default.tiling,
        verdict=result.verdict,
        ran_as=result.ran_as,
        default_time_us=default.time_us,
        outcome="ok" if timed.origin == "measured" else None,
        checked=timed.checked,
        settings=settings,
    )


def fact_of_record(record: Record, chip: Chip) -> Fact | None:
    """None if its key cannot be read or filed. Raises InputError if its fields are faulty."""
    codec = codec_of(record.op)
    if codec is None or record.key is None:
        return None
    tiling, problem = to_json(record.tiling()), codec.filed_under(record.key)
    if problem is None:
        return None
    return Fact(op=record.op, chip=chip.name, problem=problem, tiling=tiling, bank_key=record.key.to_json())


def rejections_of(result: TuneResult) -> Iterator[Fact]:
    """The tilings that a result lists as rejected, for a registry that lacks the measurements."""
    conditions = result.model_dump(include={"op", "chip", "cann", "cache"})
    for tiling in result.rejected:
        yield Fact(**conditions, problem=result.problem, tiling=tiling, origin="measured", outcome="rejected")
