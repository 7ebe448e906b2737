"""Reading from the registry and adding to it."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

import simulator
from app.store import queries
from app.store.database import batches, connect, insert_new, store_error
from app.store.entries import Entry, Fact, Measured, from_row, key_id, subject, to_row
from app.store.tables import EVERY_KEY, entries, layer_names, observations, searches
from simulator.chips import Chip, get_chip, list_chips
from tiling.banks.records import form_names
from tiling.problem import Problem, Target
from tiling.registry import get_op, op_names, resolve_tiling
from tiling.registry.fields import to_json
from tiling.search.evidence import Subject
from tiling.search.facts import Observation, fact_of, made_with
from tiling.search.results import TuneResult

if TYPE_CHECKING:
    from tiling.search import Task

#: In characters. PostgreSQL cannot index long text.
_LONGEST_NAME = 200


@contextmanager
def open_store(location: str | None, chips: Iterable[Chip] = (), *, create: bool = True) -> Iterator["Store"]:
    """The registry at a URL or SQLite path, or in the user's data folder. `chips` replace shipped ones."""
    engine = connect(location, create=create)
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

    @property
    def own_chips(self) -> list[Chip]:
        return list(self._own_chips.values())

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
            rows = (to_row(fact, None, now) for fact in facts)
            return sum(insert_new(connection, entries, batch) for batch in batches(rows))

    def add_measurements(self, runs: Iterable[Measured]) -> int:
        facts = list(map(self._measured_fact, runs))
        return self.add(facts) + self.add(self._relapses(facts))

    def _relapses(self, facts: Sequence[Fact]) -> list[Fact]:
        """A failure has no time, so a repeat looks known. It is new if its source last reported success."""

        def trial(run: Fact) -> str:
            return repr(
                (run.op, run.chip, run.cann, run.cache, run.problem, sorted(run.tiling.items()), run.source)
            )

        latest = {trial(run): run for run in facts}
        failed = [run for run in latest.values() if run.outcome in ("failed", "no_effect")]
        known = (entry for entry in self.known_about(failed) if isinstance(entry, Entry))
        last = {trial(entry): entry for entry in known if entry.origin == "measured"}
        return [
            run.model_copy(update={"source": f"{run.source[:400]}, again after entry {last[trial(run)].id}"})
            for run in failed
            if trial(run) in last and last[trial(run)].outcome == "ok"
        ]

    def add_observations(self, calls: Sequence[Observation]) -> None:
        """Store those that differ from the last of their kind for their problem, so that the newest holds."""

        def kind(call: Observation) -> tuple[Any, ...]:
            about = call.problem if call.forms_hit is None else form_names(call.op, call.problem)
            return call.op, call.chip, call.cann, about, call.ran_as is None

        latest = {kind(call): call for call in self.known_about(calls) if isinstance(call, Observation)}
        rows = [
            {
                "op": call.op,
                "chip": call.chip,
                "key_id": key_id(Subject.of(call).key) if call.forms_hit is None else EVERY_KEY,
                "observation": call.model_dump(mode="json"),
            }
            for call in calls
            if latest.get(kind(call)) != call
        ]
        if rows:
            with self.engine.begin() as connection:
                insert_new(connection, observations, rows)

    def add_layer_names(self, results: Iterable[TuneResult]) -> None:
        rows = (
            {
                "subject": subject(result.op, result.chip, result.problem),
                "name": f"{result.group} {result.name}".replace("\0", "").strip()[:_LONGEST_NAME],
            }
            for result in results
            if result.name and result.default
        )
        with self.engine.begin() as connection:
            for batch in batches(rows):
                insert_new(connection, layer_names, batch)

    def layer_names(self, listed: Sequence[Entry]) -> list[list[str]]:
        """For each entry, what workloads have called its problem."""
        subjects = [subject(entry.op, entry.chip, entry.problem) for entry in listed]
        names: dict[str, list[str]] = defaultdict(list)
        query = sa.select(layer_names).order_by(layer_names.c.name)
        with self.engine.connect() as connection:
            for batch in batches(set(subjects)):
                for key, name in connection.execute(query.where(layer_names.c.subject.in_(batch))):
                    names[key].append(name)
        return [names[key] for key in subjects]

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
                for batch in batches(keys)
                for key, results in connection.execute(query.where(searches.c.key.in_(batch)))
            }

    def known_about(self, items: Iterable[Any]) -> list[Entry | Observation]:
        """All under the bank keys of these results, entries or observations. For each key, oldest first."""
        keys: dict[tuple[str, str], set[int]] = defaultdict(set)
        for op, chip, key in set(map(Subject.of, items)):
            keys[chip, op].add(key_id(key))
        found = (self.known_by_key(*pair, batch) for pair, ids in keys.items() for batch in batches(ids))
        return [item for by_key in found for known in by_key.values() for item in known]

    def known_by_key(self, chip: str, op: str, key_ids: list[int]) -> dict[int, list[Entry | Observation]]:
        found: dict[int, list[Entry | Observation]] = defaultdict(list)
        wanted = {"chip": chip, "op": op, "key_ids": [*key_ids, EVERY_KEY]}
        with self.engine.connect() as connection:
            rows = connection.execute(queries.ENTRIES_OF_KEYS, wanted)
            for row in self._rows(rows):
                found[row["key_id"]].append(self._entry(row))
            for key, call in connection.execute(queries.OBSERVATIONS_OF_KEYS, wanted):
                found[key].append(Observation.model_validate(call))
        if probes := found.pop(EVERY_KEY, None):
            for key in key_ids:
                found[key] += probes
        return found

    def observations(self, wanted: queries.EntryFilter) -> list[Observation]:
        """Those of the filter's chip and op type, oldest first."""
        given = wanted.model_dump(include={"chip", "op"}, exclude_none=True)
        query = sa.select(observations.c.observation).filter_by(**given).order_by(observations.c.id)
        with self.engine.connect() as connection:
            return [Observation.model_validate(call) for call in connection.scalars(query)]

    def entries(self, ids: Iterable[int]) -> Iterator[Entry]:
        for batch in batches(sorted(ids)):
            yield from self._read(sa.select(entries).where(entries.c.id.in_(batch)).order_by(entries.c.id))

    def entry(self, entry_id: int) -> Entry | None:
        return next(iter(self._read(sa.select(entries).where(entries.c.id == entry_id))), None)

    def entries_for(self, op: str, chip: str, problem: Problem) -> list[Entry]:
        return self._read(queries.OF_SUBJECT, {"subject": subject(op, chip, problem)})

    def neighbours(self, op: str, chip: str, problem: Problem, limit: int) -> list[list[Entry]]:
        """The entries of the closest tuned problems, closest first."""
        with self.engine.connect() as connection:
            subjects: Sequence[str] = connection.scalars(queries.neighbours(op, chip, problem, limit)).all()
        return [self._read(queries.OF_SUBJECT, {"subject": key}) for key in subjects]

    def page(
        self, wanted: queries.EntryFilter, limit: int | None, offset: int = 0
    ) -> tuple[list[Entry], int]:
        """Some matching entries, newest first, and how many match."""
        conditions = queries.matching(wanted, simulator.VERSION, self._fingerprints)
        query = sa.select(entries).where(*conditions).order_by(entries.c.id.desc())
        return self._read(query.limit(limit).offset(offset)), self.count(wanted)

    def count(self, wanted: queries.EntryFilter) -> int:
        conditions = queries.matching(wanted, simulator.VERSION, self._fingerprints)
        with self.engine.connect() as connection:
            return connection.scalar(sa.select(sa.func.count()).select_from(entries).where(*conditions)) or 0

    def count_records(self, chip: str, op: str) -> int:
        """The entries that came from banks."""
        query = sa.select(sa.func.count()).select_from(entries).filter_by(chip=chip, op=op)
        with self.engine.connect() as connection:
            return connection.scalar(query.where(entries.c.bank_key.is_not(None))) or 0

    def size(self, chip: str, op: str) -> int:
        """Entries and observations. They are only ever added, so an export holds until this changes."""
        counts = (
            sa.select(sa.func.count()).select_from(table).filter_by(chip=chip, op=op)
            for table in (entries, observations)
        )
        with self.engine.connect() as connection:
            return sum(connection.scalar(count) or 0 for count in counts)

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
    def _fingerprints(self) -> dict[str, set[str]]:
        """Today's, by op type."""
        return {op: {made_with(op, chip)[1] for chip in self.chips()} for op in op_names()}

    def _read(self, query: Any, parameters: Mapping[str, Any] | None = None) -> list[Entry]:
        with self.engine.connect() as connection:
            return list(map(self._entry, self._rows(connection.execute(query, parameters))))

    def _rows(self, found: sa.Result[Any]) -> list[dict[str, Any]]:
        names = tuple(found.keys())
        return [dict(zip(names, row, strict=True)) for row in found.all()]

    def _entry(self, row: Mapping[str, Any]) -> Entry:
        made = row["simulator_version"], row["chip_fingerprint"]
        stale = row["origin"] == "simulated" and made != made_with(row["op"], self.chip(row["chip"]))
        return from_row(row, stale=stale)

    def _measured_fact(self, run: Measured) -> Fact:
        op, target = get_op(run.op), Target(self.chip(run.chip), run.cann, run.cache)
        members = {field.name: getattr(run, field.name) for field in dataclasses.fields(run)}
        members |= {"op": op.name, "chip": target.chip.name, "source": run.source.replace("\0", "")[:500]}
        members["tiling"] = to_json(resolve_tiling(op, run.tiling, run.problem, target))
        members["is_default"] = run.is_default or not run.tiling
        return Fact(origin="measured", **members)
