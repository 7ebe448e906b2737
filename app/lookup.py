"""The tiling to use for one problem: the registry's own, a neighbour's or the default."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, Field

from app.store import Entry, Store
from app.store.ranking import ranked
from simulator.errors import LimitError, TilewrightError
from tiling.registry import create_tiling, get_op
from tiling.registry.fields import to_json
from tiling.search.results import Origin
from tiling.search.transfer import refits
from tiling.simulate.report import simulate_shape
from tiling.workloads.workload import Shape

#: For each simulation that a request waits for: a few seconds of work.
MAX_INSTRUCTIONS = 100_000_000

_NEIGHBOURS = 3
_REFITS_EACH = 3


class Lookup(BaseModel):
    match: Literal["exact", "nearest", "default"]
    tiling: dict[str, Any]
    time_us: float | None = Field(
        description="Measured if the origin is `measured`, else simulated. Null for a bank's record, and for "
        "a problem past the service's limit on simulation."
    )
    origin: Origin
    default_time_us: float | None = Field(description="The default tiling's time, of the same kind.")
    stale: bool = False
    entry: Entry | None = Field(
        None, description="The entry that matched, or the neighbour's that was refitted."
    )


def look_up(store: Store, shape: Shape, run: Callable[..., Lookup], *, any_release: bool = True) -> Lookup:
    """An exact match costs one query. Anything else is simulated, through `run(function, *arguments)`."""
    target = shape.target

    def usable(entries: list[Entry]) -> list[Entry]:
        best_first = ranked(entries, target.cann, target.cache)
        return [entry for entry in best_first if any_release or entry.cann in (target.cann, None)]

    known = store.entries_for(shape.op, target.chip.name, shape.problem)
    for entry in usable(known or _bank_records(store, shape)):
        found = {name: getattr(entry, name) for name in ("tiling", "time_us", "origin", "default_time_us")}
        return Lookup(match="exact", **found, stale=entry.stale, entry=entry)
    # Where a device or a profile has spoken against this problem's own tilings, a guess is no better.
    doubted = known and not ranked(known, target.cann, target.cache)
    near = [] if doubted else store.neighbours(shape.op, target.chip.name, shape.problem, _NEIGHBOURS)
    return run(
        _estimate, shape, [best for entries in near for best in usable(entries)[:1] if not best.is_default]
    )


def _bank_records(store: Store, shape: Shape) -> list[Entry]:
    """An imported record is filed under the largest problem of its key, and serves all the others too."""
    codec = get_op(shape.op).delivery.codec
    largest = codec.problem(codec.key(shape.problem)) if codec else None
    entries = store.entries_for(shape.op, shape.target.chip.name, largest) if largest else []
    return [entry for entry in ranked(entries, shape.target.cann, shape.target.cache) if entry.bank_key]


def _estimate(shape: Shape, neighbours: list[Entry]) -> Lookup:
    """The fastest refit of a neighbour's tiling, unless the default is faster still."""
    try:
        default = simulate_shape(shape, max_instructions=MAX_INSTRUCTIONS)
    except LimitError:
        untimed = to_json(get_op(shape.op).default(shape.problem, shape.target).tiling)
        return Lookup(match="default", tiling=untimed, time_us=None, origin="simulated", default_time_us=None)
    trials = [(*trial, entry) for entry in neighbours for trial in _trials(shape, entry)]
    time_us, tiling, entry = min(
        [*trials, (default.time_us, default.tiling, None)], key=lambda trial: trial[0]
    )
    return Lookup(
        match="nearest" if entry else "default",
        tiling=tiling,
        time_us=time_us,
        origin="simulated",
        default_time_us=default.time_us,
        entry=entry,
    )


def _trials(shape: Shape, neighbour: Entry) -> list[tuple[float, dict[str, Any]]]:
    op, trials = get_op(shape.op), []
    tiling = create_tiling(op.name, neighbour.tiling)
    for refit in islice(refits(op, tiling, neighbour.problem, shape.problem, shape.target), _REFITS_EACH):
        try:
            result = simulate_shape(replace(shape, tiling=to_json(refit)), max_instructions=MAX_INSTRUCTIONS)
        except TilewrightError:
            continue
        trials.append((result.time_us, result.tiling))
    return trials
