"""Reading the registry and adding to it."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Any, Literal

from fastapi import APIRouter, HTTPException, Path, Query, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag

from app.api.errors import documented
from app.api.paging import Page, Paging
from app.api.requests import ChipName, OpName, Tiling
from app.api.service import Served, Service
from app.exchange.admission import admitted
from app.exchange.exporting import judge_ahead
from app.exchange.reviewing import gate_of, result_of, review_entries
from app.lookup import Lookup, look_up
from app.store import Entry, EntryFilter
from app.store.entries import Fact, Label, Time
from simulator.errors import TilewrightError
from simulator.timing import CacheState
from tiling.deliver.gate import Gate
from tiling.problem import DEFAULT_CANN, CannRelease, Problem, Target
from tiling.registry import canonical_name
from tiling.search.results import Outcome, TuneResult
from tiling.workloads.routing import AUTO
from tiling.workloads.workload import DEFAULT_OP, Shape

MAX_POSTED = 10_000
_EXAMPLE: dict[str, Any] = {
    "chip": "910B3",
    "problem": {"m": 4096, "n": 32, "k": 16384},
    "tiling": {"tilingEnable": 0, "baseM": 208, "baseN": 32, "l2MTileCnt": 1, "l2NTileCnt": 1},
}

router = APIRouter(tags=["registry"])


class EntryQuery(Paging, EntryFilter):
    model_config = ConfigDict(extra="forbid")


class EntryPage(Page):
    tilings: list[Entry]


class EntryDetail(Entry):
    result: TuneResult | None = Field(description="The search that found it, with any measurements applied.")


class LookupQuery(Problem):
    chip: ChipName
    op: OpName = DEFAULT_OP
    cann: CannRelease | None = Field(None, description=f"Only this release. Else any, {DEFAULT_CANN} first.")
    cache: CacheState = Field("cold", description="Entries for this cache state come first.")
    experimental: bool = Field(False, description="Also give tilings that no device has confirmed.")


class NewTiling(Fact):
    """An item of the plain JSON export. Only `chip`, `problem` and `tiling` are needed."""

    model_config = ConfigDict(json_schema_extra={"examples": [_EXAMPLE]})

    op: OpName = DEFAULT_OP
    chip: ChipName
    tiling: Tiling = Field(min_length=1)


class NewMeasurement(BaseModel):
    """One run on a device. Post the default's too: a tiling is judged against it."""

    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={"examples": [_EXAMPLE | {"time_us": 41.5, "default_time_us": 48.0}]},
    )

    op: OpName = DEFAULT_OP
    chip: ChipName
    problem: Problem
    tiling: Tiling | None = Field(None, description="None for the default tiling.")
    time_us: Time | None = None
    default_time_us: Time | None = Field(
        None, description="The default's time in the same run, if it is known."
    )
    cann: CannRelease = DEFAULT_CANN
    cache: CacheState = "cold"
    is_default: bool = False
    outcome: Outcome = Field("ok", description="State `ok` only if the run compared the numbers.")
    source: Label = Field("", description="The device or the campaign.")


class Added(BaseModel):
    added: int
    already_known: int


def _one_or_many(given: Any) -> Literal["one", "many"]:
    return "many" if isinstance(given, list) else "one"


_MANY = Field(max_length=MAX_POSTED, fail_fast=True)
NewTilings = Annotated[
    Annotated[NewTiling, Tag("one")] | Annotated[list[NewTiling], _MANY, Tag("many")],
    Discriminator(_one_or_many),
]
NewMeasurements = Annotated[
    Annotated[NewMeasurement, Tag("one")] | Annotated[list[NewMeasurement], _MANY, Tag("many")],
    Discriminator(_one_or_many),
]


@router.get("/tilings/lookup", response_model=Lookup)
def lookup(service: Served, query: Annotated[LookupQuery, Query()]) -> Response:
    """The best entry; else a near problem's, refitted, checked and simulated; else the default."""
    target = Target(service.store.chip(query.chip), query.cann or DEFAULT_CANN, query.cache)
    problem = Problem(**{name: getattr(query, name) for name in _PROBLEM_MEMBERS})
    shape = Shape(problem, target, AUTO if query.op.lower() == AUTO else canonical_name(query.op))
    found = look_up(service.store, shape, quick_gate(service, query.cann, query.experimental))
    # Returned as a model, it would take a second trip to the thread pool to be validated again.
    return Response(found.model_dump_json(), media_type="application/json")


@router.get("/tilings")
def list_tilings(service: Served, query: Annotated[EntryQuery, Query()]) -> EntryPage:
    """Entries, newest first. Nothing is ever overwritten, so a problem may have several."""
    chip = service.store.chip(query.chip).name if query.chip else None
    wanted = query.model_copy(update={"chip": chip, "op": canonical_name(query.op) if query.op else None})
    entries, total = service.store.page(wanted, query.limit, query.offset)
    return EntryPage(
        tilings=review_entries(service.store, entries, quick_gate(service)),
        total=total,
        limit=query.limit,
        offset=query.offset,
    )


@router.get("/tilings/{id}", responses=documented(404))
def get_tiling(service: Served, id: Annotated[int, Path(ge=1, lt=2**31)]) -> EntryDetail:
    """One entry."""
    if entry := service.store.entry(id):
        gate = quick_gate(service)
        [reviewed] = review_entries(service.store, [entry], gate)
        return EntryDetail(**dict(reviewed), result=result_of(service.store, entry, gate))
    raise HTTPException(404, f"there is no entry {id}")


@router.post("/tilings", status_code=201)
def add_tilings(service: Served, body: NewTilings) -> Added:
    """Store one tiling or a list. If any breaks a hard rule, none is stored."""
    return _add(service, body if isinstance(body, list) else [body])


@router.post("/measurements", status_code=201)
def add_measurements(service: Served, body: NewMeasurements) -> Added:
    """Store one device measurement or a list. A measured time outranks a simulated one."""
    runs = body if isinstance(body, list) else [body]
    facts = [
        Fact(
            **dict(run) | {"tiling": run.tiling or {}},
            origin="measured",
            checked="outcome" in run.model_fields_set,
        )
        for run in runs
    ]
    return _add(service, facts)


def quick_gate(service: Service, cann: CannRelease | None = None, experimental: bool = False) -> Gate:
    """A gate whose few simulations never wait behind a whole workload."""
    return gate_of(
        service.store, cann=cann, experimental=experimental, run=partial(service.helpers.run, quick=True)
    )


def _add(service: Service, facts: Sequence[Fact]) -> Added:
    store = service.store
    whole, faults = [], []
    for index, fact in enumerate(facts):
        try:
            whole.append(admitted(fact, store))
        except TilewrightError as error:
            faults.append({"loc": ("body", index)[: 1 + (len(facts) > 1)], "msg": str(error)})
    if faults:
        raise RequestValidationError(faults)
    added = store.add(whole)
    judge_ahead(store, whole, quick_gate(service))
    return Added(added=added, already_known=len(whole) - added)


_PROBLEM_MEMBERS = tuple(Problem.model_fields)
