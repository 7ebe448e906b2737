"""The tiling to use for one problem: the registry's own, a neighbour's or the default."""

import operator
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

from pydantic import BaseModel, Field

from app.exchange.reviewing import described, gate_of
from app.store import Entry, Store
from simulator.errors import LimitError, TilewrightError
from tiling.deliver.choosing import Choice
from tiling.deliver.gate import Gate
from tiling.registry import create_tiling, get_op
from tiling.registry.fields import to_json
from tiling.search.evidence import Evidence, Subject, gather
from tiling.search.facts import Fact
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
    withheld: str | None = Field(None, description="Why a stored tiling that ranks higher is not given.")


def look_up(store: Store, shape: Shape, gate: Gate | None = None) -> Lookup:
    """An exact match is read from the registry. Anything else is simulated, through `gate.run`."""
    gate, problem, cache = gate or gate_of(store), shape.problem, shape.target.cache
    choice = Choice(gate, _evidence(store, _guess(shape, {})))
    ranked = choice.ranked(problem, cache)
    withheld = choice.withheld(ranked[0]) if ranked else None
    if best := choice.best(problem, cache):
        entry = described(best, choice.evidence)
        found = {name: getattr(entry, name) for name in ("tiling", "time_us", "origin", "default_time_us")}
        return Lookup(match="exact", **found, stale=entry.stale, entry=entry, withheld=withheld)
    # Where a device or a profile has spoken against this problem's own tilings, a guess is no better.
    doubted = problem in choice.problems
    near = [] if doubted else store.neighbours(shape.op, shape.target.chip.name, problem, _NEIGHBOURS)
    bests = (Choice(gate, _evidence(store, first)).best(first.problem, cache) for first, *_ in near)
    neighbours = [entry for entry in bests if entry and not entry.is_default]
    estimate: Lookup = gate.run(
        _estimate, shape, neighbours, replace(gate, run=operator.call), choice.evidence
    )
    return estimate.model_copy(update={"withheld": withheld})


def _evidence(store: Store, about: Fact) -> Evidence[Entry]:
    gathered: dict[Subject, Evidence[Entry]] = gather(store.known_about([about]), store.chip)
    return gathered.get(Subject.of(about)) or Evidence(about.op, store.chip(about.chip))


def _guess(shape: Shape, tiling: dict[str, Any]) -> Fact:
    target = shape.target
    return Fact(
        op=shape.op,
        chip=target.chip.name,
        cann=target.cann,
        cache=target.cache,
        problem=shape.problem,
        tiling=tiling,
        origin="simulated",
    )


def _estimate(shape: Shape, neighbours: list[Entry], gate: Gate, evidence: Evidence[Entry]) -> Lookup:
    """The fastest refit of a neighbour's tiling that passes the gate, unless the default is faster still."""
    try:
        default = simulate_shape(shape, max_instructions=MAX_INSTRUCTIONS)
    except LimitError:
        untimed = to_json(get_op(shape.op).default(shape.problem, shape.target).tiling)
        return Lookup(match="default", tiling=untimed, time_us=None, origin="simulated", default_time_us=None)
    trials = [(*trial, entry) for entry in neighbours for trial in _trials(shape, entry)]
    trials = [trial for trial in trials if not gate.withholds(_guess(shape, trial[1]), evidence)]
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
