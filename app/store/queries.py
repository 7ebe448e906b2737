"""The registry's questions, as SQL."""

from collections.abc import Collection, Mapping
from typing import Any

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict

from app.store.entries import Label
from app.store.tables import entries, observations
from tiling.problem import PLAIN_MEMBERS, CannRelease, Dimension, DType, Problem, ResultType, WeightFormat
from tiling.search.results import Origin, Verdict

#: A neighbour differs by at most this factor in each of M, N and K.
NEAR_FACTOR = 4

OF_SUBJECT = sa.select(entries).where(entries.c.subject == sa.bindparam("subject"))


def _of_keys(table: sa.Table, *columns: Any) -> Any:
    own = (table.c[name] == sa.bindparam(name) for name in ("chip", "op"))
    keys = table.c.key_id.in_(sa.bindparam("key_ids", expanding=True))
    return sa.select(*columns).where(*own, keys).order_by(table.c.key_id, table.c.id)


ENTRIES_OF_KEYS = _of_keys(entries, entries)
OBSERVATIONS_OF_KEYS = _of_keys(observations, observations.c.key_id, observations.c.observation)


class EntryFilter(BaseModel):
    """Entries match in every member that is given. An imported record has all the sizes under its key."""

    model_config = ConfigDict(frozen=True)

    op: Label | None = None
    chip: Label | None = None
    m: Dimension | None = None
    n: Dimension | None = None
    k: Dimension | None = None
    dtype: DType | None = None
    trans_a: bool | None = None
    trans_b: bool | None = None
    format_b: WeightFormat | None = None
    bias: bool | None = None
    batch: Dimension | None = None
    out_dtype: ResultType | None = None
    groups: Dimension | None = None
    cann: CannRelease | None = None
    origin: Origin | None = None
    verdict: Verdict | None = None
    stale: bool | None = None


def matching(wanted: EntryFilter, version: str, fingerprints: Mapping[str, Collection[str]]) -> list[Any]:
    given = wanted.model_dump(include=set(EntryFilter.model_fields) - {"stale"}, exclude_none=True)
    conditions = [_has(name, value) for name, value in given.items()]
    if wanted.stale is not None:
        by_op = (
            (entries.c.op == op) & entries.c.chip_fingerprint.in_(own) for op, own in fingerprints.items()
        )
        current = (entries.c.simulator_version == version) & sa.or_(*by_op)
        stale = (entries.c.origin == "simulated") & ~current
        conditions.append(stale if wanted.stale else ~stale)
    return conditions


def _has(name: str, value: Any) -> Any:
    column, further = entries.c.get(name), entries.c.further[name]
    if name in ("m", "n", "k"):
        return (column == value) | sa.literal(value).between(entries.c[f"least_{name}"], entries.c[name])
    if name == "dtype":
        return (column == value) | entries.c.dtypes.contains(value)
    if name == "out_dtype":
        usual = sa.case((entries.c.dtype == "int8", "fp16"), else_=entries.c.dtype)
        return sa.func.coalesce(further.as_string(), usual) == value
    if name in ("batch", "groups"):
        return sa.func.coalesce(further.as_integer(), Problem.model_fields[name].default or 0) == value
    return column == value


def neighbours(op: str, chip: str, problem: Problem, limit: int) -> Any:
    """The closest problems of the same type and layout that have a tiling other than the default."""
    sizes = problem.model_dump(include={"m", "n", "k"})
    kind = problem.model_dump(include=set(PLAIN_MEMBERS) - set(sizes)) | {
        "op": op,
        "chip": chip,
        "is_default": False,
    }
    distance: Any = sa.literal(1.0, sa.Double)
    conditions = [entries.c[name] == value for name, value in kind.items()]
    # A subject ends with every member but the sizes.
    conditions.append(entries.c.subject.endswith(" " + problem.identity.split(" ", 3)[3], autoescape=True))
    for name, size in sizes.items():
        largest = sa.literal(size * NEAR_FACTOR, sa.BigInteger)
        conditions.append(entries.c[name].between(-(-size // NEAR_FACTOR), largest))
        # x + 1/x grows with |log x|, and not every SQLite has a logarithm.
        ratio = sa.cast(entries.c[name], sa.Double) / float(size)
        distance = distance * (ratio + 1.0 / ratio)
    chosen = sa.select(entries.c.subject).where(*conditions).group_by(entries.c.subject)
    return chosen.order_by(sa.func.min(distance), entries.c.subject).limit(limit)
