"""What the registry holds: a tiling for one problem, and where it came from."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any

from pydantic import BaseModel, Field

from simulator.timing import CacheState
from tiling.problem import PLAIN_MEMBERS, CannRelease, Problem
from tiling.search.results import Origin, Outcome, TuneResult, Verdict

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


class Entry(Fact):
    """A stored fact."""

    id: int
    created_at: datetime
    stale: bool = Field(description="Simulated with another simulator version or chip file than today's.")
    search: str | None = Field(None, description="The key of the search that found it.")


@dataclass(frozen=True)
class Measured:
    """One run on a device. `tiling` is whole, or None for the default."""

    op: str
    chip: str
    cann: CannRelease
    cache: CacheState
    problem: Problem
    tiling: dict[str, Any] | None
    is_default: bool
    time_us: float | None
    outcome: Outcome = "ok"
    source: str = ""


def fact_of(result: TuneResult, settings: dict[str, Any] | None = None) -> Fact | None:
    """The tiling that a result recommends, or holds for a trial. An unsupported result has none."""
    if result.best is None or result.default is None:
        return None
    chosen = result.default if result.verdict == "keep_default" else result.best
    return Fact(
        **result.model_dump(include={"op", "chip", "cann", "cache", "simulator_version", "chip_fingerprint"}),
        problem=result.problem,
        tiling=chosen.tiling,
        time_us=chosen.time_us,
        origin=chosen.origin,
        is_default=chosen.tiling == result.default.tiling,
        verdict=result.verdict,
        ran_as=result.ran_as,
        default_time_us=result.default.time_us,
        outcome="ok" if chosen.origin == "measured" else None,
        settings=settings,
    )


def subject(op: str, chip: str, problem: Problem) -> str:
    """One indexed string for what entries compete over. It is stored, so it never changes."""
    return f"{op} {chip} {problem.identity}"


def to_row(fact: Fact, search: str | None, now: datetime) -> dict[str, Any]:
    row = fact.model_dump(include=_FACT_FIELDS)
    digest = hashlib.sha256(json.dumps(row, sort_keys=True).encode()).hexdigest()[:32]
    row.update(row.pop("problem"))
    key = subject(fact.op, fact.chip, fact.problem)
    return row | {"digest": digest, "subject": key, "search": search, "created_at": now}


def from_row(row: Mapping[str, Any], *, stale: bool) -> Entry:
    problem = {name: row[name] for name in _PROBLEM_FIELDS}
    return Entry.model_validate({**row, "problem": problem, "stale": stale})


_FACT_FIELDS = set(Fact.model_fields)
_PROBLEM_FIELDS = PLAIN_MEMBERS
