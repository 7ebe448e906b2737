"""What the registry holds: a tiling for one problem, and where it came from."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, get_args

from pydantic import BaseModel, Field

from simulator.timing import CacheState
from tiling.banks.records import codec_of, shared_key
from tiling.problem import PLAIN_MEMBERS, CannRelease, DType, Problem
from tiling.registry.delivery import BankKey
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


def key_columns(op: str, problem: Problem, bank_key: Mapping[str, Any] | None) -> dict[str, Any]:
    """What finds an entry by its bank key, and an imported record by any size and type that it serves."""
    columns: dict[str, Any] = dict.fromkeys(("dtypes", "least_m", "least_n", "least_k"))
    codec = codec_of(op)
    if codec and bank_key and (served := codec.problem(key := codec.parse(bank_key))):
        twins = (served.model_copy(update={"dtype": dtype}) for dtype in get_args(DType))
        columns["dtypes"] = " ".join(
            twin.dtype
            for twin in twins
            if twin.element_bytes == served.element_bytes and key in codec.forms(twin).values()
        )
        columns |= {f"least_{name}": sizes[0] for name, sizes in zip("mnk", codec.sizes(served), strict=True)}
    return columns | {"key_id": key_id(shared_key(op, problem, bank_key))}


def key_id(key: BankKey | Problem) -> int:
    return zlib.crc32(key.identity.encode()) if isinstance(key, Problem) else key.id


def to_row(fact: Fact, search: str | None, now: datetime) -> dict[str, Any]:
    row = fact.model_dump(include=_FACT_FIELDS)
    digest = hashlib.sha256(json.dumps(row, sort_keys=True).encode()).hexdigest()[:32]
    problem = row.pop("problem")
    row |= {name: problem.pop(name) for name in PLAIN_MEMBERS} | {"further": problem or None}
    row |= key_columns(fact.op, fact.problem, fact.bank_key)
    key = subject(fact.op, fact.chip, fact.problem)
    return row | {"digest": digest, "subject": key, "search": search, "created_at": now}


def from_row(row: Mapping[str, Any], *, stale: bool) -> Entry:
    problem = {name: row[name] for name in PLAIN_MEMBERS} | (row["further"] or {})
    return Entry.model_validate({**row, "problem": problem, "stale": stale})


_FACT_FIELDS = set(Fact.model_fields)
