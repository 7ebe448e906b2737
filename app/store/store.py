"""Reading from the registry and adding to it."""

import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

import simulator
from app.store import queries
from app.store.database import connect, insert_new, store_error
from app.store.entries import Entry, Fact, Measured, fact_of, from_row, subject, to_row
from app.store.ranking import with_measurements
from app.store.tables import entries, searches
from simulator.chips import Chip, get_chip, list_chips
from tiling.problem import Problem, Target
from tiling.registry import get_op, resolve_tiling
from tiling.registry.fields import to_json
from tiling.search.results import TuneResult

if TYPE_CHECKING:
    from tiling.search import Task

_BATCH = 1000


@contextmanager
def open_store(location: str | None, chips: Iterable[Chip] = ()) -> Iterator["Store"]:
    """The registry at a URL or SQLite path, or in the user's data folder. `chips` replace shipped ones."""
    engine = connect(location)
    try:
        yield Store(engine, chips)
    except sa.exc.DBAPIError as error:
        raise store_error(engine, error) from None
    finally:
        engine.dispose()


class Store:
    """Safe to share between threads, and its database between processes. Each call is one transaction."""

    def __init__(self, engine: sa.Engine, chips: Iterable[Chip] = ()) -> None:
        self.engine = engine
        self._own_chips = {chip.name: chip for chip in chips}

    def chip(self, name: str) -> Chip:
        """Today's chip of this name. A name is never taken for a file."""
        shipped = get_chip(name)
        return self._own_chips.get(shipped.name, shipped)

    def chips(self) -> list[Chip]:
        return [self.chip(chip.name) for chip in list_chips()]

    def add(self, facts: Iterable[Fact]) -> int:
        """Store the facts that are new, all or none, and count them."""
        now = datetime.now(UTC)
        with self.engine.begin() as connection:
            batches = _batches(to_row(fact, None, now) for fact in facts)
            return sum(insert_new(connection, entries, rows) for rows in batches)

    def add_measurements(self, runs: Iterable[Measured]) -> int:
        return self.add(map(self._measured_fact, runs))

    def add_doubts(self, results: Iterable[TuneResult]) -> None:
        """Note the gains that a profile speaks against, so that the registry's banks leave them out too."""
        rows, now = [], datetime.now(UTC)
        for result in results:
            if result.best and (result.verdict == "uncertain" or result.ran_as not in (None, result.op)):
                doubt = {"verdict": result.verdict, "ran_as": result.ran_as, "source": "a profile"}
                rows += [
                    to_row(entry.model_copy(update=doubt), entry.search, now)
                    for entry in self.entries_for(result.op, result.chip, result.problem)
                    if entry.verdict == "faster" and entry.tiling == result.best.tiling and entry.search
                ]
        with self.engine.begin() as connection:
            insert_new(connection, entries, rows)

    def add_search(self, task: "Task", results: Sequence[TuneResult]) -> None:
        """Store a finished task and its entries together, so that a kill leaves both or neither."""
        now = datetime.now(UTC)
        described = task.model_dump(mode="json")
        outcome = [result.model_dump(mode="json") for result in results]
        search = {"key": task.key, "task": described, "results": outcome, "created_at": now}
        facts = (fact_of(result, described["settings"]) for result in results)
        with self.engine.begin() as connection:
            if insert_new(connection, searches, [search]):
                insert_new(connection, entries, [to_row(fact, task.key, now) for fact in facts if fact])

    def searches(self, keys: Iterable[str]) -> dict[str, list[TuneResult]]:
        """The results of those tasks that have finished, by key."""
        query = sa.select(searches.c.key, searches.c.results)
        with self.engine.connect() as connection:
            return {
                key: [TuneResult.model_validate(result) for result in results]
                for batch in _batches(keys)
                for key, results in connection.execute(query.where(searches.c.key.in_(batch)))
            }

    def apply_measurements(self, results: Sequence[TuneResult], margin: float) -> list[TuneResult]:
        """The results, with measured times above simulated ones and harmful tilings withdrawn."""
        subjects = [subject(result.op, result.chip, result.problem) for result in results]
        measured: dict[str, list[Entry]] = {}
        for batch in _batches(set(subjects)):
            query = sa.select(entries).where(entries.c.subject.in_(batch), entries.c.origin == "measured")
            for entry in self._read(query):
                measured.setdefault(subject(entry.op, entry.chip, entry.problem), []).append(entry)
        pairs = zip(results, subjects, strict=True)
        return [with_measurements(result, measured.get(key, []), margin) for result, key in pairs]

    def entry(self, entry_id: int) -> Entry | None:
        return next(iter(self._read(sa.select(entries).where(entries.c.id == entry_id))), None)

    def result_of(self, entry: Entry) -> TuneResult | None:
        """The result of the search that found an entry."""
        key, conditions = entry.search or "", (entry.problem, entry.cann, entry.cache)
        found = [r for r in self.searches([key]).get(key, []) if (r.problem, r.cann, r.cache) == conditions]
        return next(iter(self.apply_measurements(found, (entry.settings or {}).get("margin", 0))), None)

    def entries_for(self, op: str, chip: str, problem: Problem) -> list[Entry]:
        return self._read(queries.OF_SUBJECT, {"subject": subject(op, chip, problem)})

    def neighbours(self, op: str, chip: str, problem: Problem, limit: int) -> list[list[Entry]]:
        """The entries of the closest tuned problems, closest first."""
        with self.engine.connect() as connection:
            subjects: Sequence[str] = connection.scalars(queries.neighbours(op, chip, problem, limit)).all()
        return [self._read(queries.OF_SUBJECT, {"subject": key}) for key in subjects]

    def page(self, wanted: queries.EntryFilter, limit: int, offset: int = 0) -> tuple[list[Entry], int]:
        """Some matching entries, newest first, and how many match."""
        conditions = queries.matching(wanted, simulator.VERSION, self._fingerprints)
        query = sa.select(entries).where(*conditions).order_by(entries.c.id.desc())
        return self._read(query.limit(limit).offset(offset)), self.count(wanted)

    def count(self, wanted: queries.EntryFilter) -> int:
        conditions = queries.matching(wanted, simulator.VERSION, self._fingerprints)
        with self.engine.connect() as connection:
            return connection.scalar(sa.select(sa.func.count()).select_from(entries).where(*conditions)) or 0

    def by_problem(self, wanted: queries.EntryFilter) -> Iterator[list[Entry]]:
        """Matching entries, in one list for each op type, chip and problem."""
        conditions = queries.matching(wanted, simulator.VERSION, self._fingerprints)
        query = sa.select(entries).where(*conditions).order_by(entries.c.subject, entries.c.id)
        with self.engine.connect() as connection:
            rows = connection.execute(query, execution_options={"yield_per": _BATCH}).mappings()
            for _, group in itertools.groupby(rows, key=lambda row: row["subject"]):
                yield [self._entry(dict(row)) for row in group]

    def contents(self) -> list[tuple[str, str, int]]:
        """(chip, op type, number of entries) for each pair that has any. Entries never leave or change."""
        pair = entries.c.chip, entries.c.op
        with self.engine.connect() as connection:
            rows = connection.execute(sa.select(*pair, sa.func.count()).group_by(*pair))
            return sorted((chip, op, count) for chip, op, count in rows)

    def ping(self) -> None:
        with self.engine.connect() as connection:
            connection.exec_driver_sql("SELECT 1")

    @cached_property
    def _fingerprints(self) -> set[str]:
        return {chip.fingerprint for chip in self.chips()}

    def _read(self, query: Any, parameters: Mapping[str, Any] | None = None) -> list[Entry]:
        with self.engine.connect() as connection:
            found = connection.execute(query, parameters)
            names = tuple(found.keys())
            return [self._entry(dict(zip(names, row, strict=True))) for row in found.all()]

    def _entry(self, row: Mapping[str, Any]) -> Entry:
        current = (
            row["simulator_version"] == simulator.VERSION and row["chip_fingerprint"] in self._fingerprints
        )
        return from_row(row, stale=row["origin"] == "simulated" and not current)

    def _measured_fact(self, run: Measured) -> Fact:
        op, target = get_op(run.op), Target(self.chip(run.chip), run.cann, run.cache)
        members = {field.name: getattr(run, field.name) for field in dataclasses.fields(run)}
        members |= {"op": op.name, "chip": target.chip.name, "source": run.source.replace("\0", "")[:500]}
        members["tiling"] = to_json(resolve_tiling(op, run.tiling, run.problem, target))
        members["is_default"] = run.is_default or not run.tiling
        return Fact(origin="measured", **members)


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    remaining = iter(items)
    while batch := list(itertools.islice(remaining, _BATCH)):
        yield batch
