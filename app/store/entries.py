"""What the registry holds: a tiling for one problem, and where it came from."""

import hashlib
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_args

from pydantic import Field

from simulator.timing import CacheState
from tiling.banks.records import codec_of, shared_key, tunable
from tiling.problem import PLAIN_MEMBERS, CannRelease, DType, Problem
from tiling.registry.delivery import BankKey
from tiling.search.facts import Fact, Label, Time
from tiling.search.results import Outcome

__all__ = ["Entry", "Fact", "Label", "Measured", "Time"]


class Entry(Fact):
    """A stored fact."""

    id: int
    created_at: datetime
    stale: bool = Field(description="Simulated with another simulator version or chip file than today's.")
    search: str | None = Field(None, description="The key of the search that found it.")
    covers: str | None = Field(None, description="For an imported record: the sizes and types under its key.")
    used_by: list[str] = Field([], description="The models and layers that its problem was tuned for.")
    speedup: float | None = Field(None, description="`default_time_us` over `time_us`.")
    barred: str | None = Field(None, description="What a device showed against this tiling, under its key.")
    withheld: str | None = Field(None, description="Why it is not served or exported, barred or not.")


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
    #: The run compared the tiling's numbers too. A time from a profile is not checked.
    checked: bool = False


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
    op = tunable(fact.op)
    # Released digests know of no check, and only an experimental delivery needs one.
    if not (op and op.delivery.experimental):
        row.pop("checked", None)
    digest = hashlib.sha256(json.dumps(row, sort_keys=True).encode()).hexdigest()[:32]
    problem = row.pop("problem")
    row |= {name: problem.pop(name) for name in PLAIN_MEMBERS} | {"further": problem or None}
    row |= key_columns(fact.op, fact.problem, fact.bank_key)
    key = subject(fact.op, fact.chip, fact.problem)
    return row | {
        "checked": fact.checked,
        "digest": digest,
        "subject": key,
        "search": search,
        "created_at": now,
    }


def from_row(row: Mapping[str, Any], *, stale: bool) -> Entry:
    problem = {name: row[name] for name in PLAIN_MEMBERS} | (row["further"] or {})
    return Entry.model_validate({**row, "problem": problem, "stale": stale})


_FACT_FIELDS = set(Fact.model_fields)
