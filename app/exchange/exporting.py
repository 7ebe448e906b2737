"""The registry's best entries, as CANN banks or as plain JSON. The gate decides which go out."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import BaseModel, TypeAdapter

from app.exchange.formats import TilingList
from app.exchange.reviewing import gate_of
from app.store import Entry, EntryFilter, Store
from app.store.database import batches
from app.store.entries import Fact
from app.store.rulings import RulingCache
from tiling.banks import Bank
from tiling.banks.records import codec_of
from tiling.deliver import Export
from tiling.deliver.choosing import Choice
from tiling.deliver.export import Ruling, add_bank, rule_on_stored
from tiling.deliver.gate import Gate
from tiling.problem import DEFAULT_CANN
from tiling.search.evidence import Evidence, Subject, gather
from tiling.search.facts import made_with
from tiling.search.fingerprint import rules_fingerprint
from tiling.workloads.workload import Skipped

#: After so many new entries at once, they are judged straight away, so that the next download need not wait.
_BULK = 100


class _Decided(BaseModel):
    """Both exports of one key."""

    ruling: Ruling
    #: The entries of the plain JSON export by id, each with the default's time.
    listed: dict[int, float | None] = {}


_KEYS = TypeAdapter(list[_Decided])


def bank_export(
    store: Store, wanted: EntryFilter, *, baseline: Bank | None = None, gate: Gate | None = None
) -> Export:
    """The gains that are safe to deploy, for the filter's chip, op type and release."""
    export = Export(baseline=baseline)
    for chip, op in _holdings(store, wanted):
        if codec_of(op):
            keys = _decisions(store, chip, op, _for_release(store, wanted, gate))
            add_bank(export, op, store.chip(chip), (key.ruling for key in keys))
        elif store.count_records(chip, op):
            reason = "the op type that reads their keys is not installed: load its plugin"
            export.refused.append(Skipped(what=f"the {op} records for {chip}", reason=reason))
    return export


def json_export(
    store: Store, wanted: EntryFilter, *, everything: bool = False, gate: Gate | None = None
) -> TilingList:
    """The best current entry of each problem that passes the gate.

    `everything` is a copy of the registry: each entry and observation, in the order that they were added.
    """
    if everything:
        every_release = wanted.model_copy(update={"cann": None})
        entries = store.page(every_release, None)[0]
        return TilingList(
            tilings=list(map(_fact, reversed(entries))), observations=store.observations(wanted)
        )
    listed = TilingList(tilings=[])
    for chip, op in _holdings(store, wanted):
        keys = _decisions(store, chip, op, _for_release(store, wanted, gate))
        default_us = {entry: time for key in keys for entry, time in key.listed.items()}
        listed.tilings += [
            _fact(entry, default_time_us=default_us[entry.id]) for entry in store.entries(default_us)
        ]
        listed.left_out += [item for key in keys for item in key.ruling.refused]
    return listed


def judge_ahead(store: Store, added: Iterable[Fact], gate: Gate | None = None) -> None:
    """Rule on a large addition now, for the usual options."""
    counts = Counter((fact.chip, fact.op) for fact in added)
    for (chip, op), count in counts.items():
        if count >= _BULK:
            _rulings(store, chip, op, gate or gate_of(store))


def _holdings(store: Store, wanted: EntryFilter) -> list[tuple[str, str]]:
    return [(c, op) for c, op, _ in store.contents() if wanted.chip in (None, c) and wanted.op in (None, op)]


def _for_release(store: Store, wanted: EntryFilter, gate: Gate | None) -> Gate:
    return dataclasses.replace(gate or gate_of(store), cann=wanted.cann)


def _fact(entry: Entry, **changes: Any) -> Fact:
    return Fact.model_construct(**{name: getattr(entry, name) for name in _FACT_FIELDS} | changes)


def _decisions(store: Store, chip: str, op: str, gate: Gate) -> list[_Decided]:
    rulings = _rulings(store, chip, op, gate)
    return [key for key_id in sorted(rulings) for key in _KEYS.validate_json(rulings[key_id])]


def _rulings(store: Store, chip: str, op: str, gate: Gate) -> dict[int, str]:
    """By key id, as JSON. Only the keys with new evidence are judged."""
    rules = " ".join([*made_with(op, gate.chip(chip)), rules_fingerprint()])
    every_option = f"{gate.cann} {gate.experimental} {gate.margin}"
    release_only = f"carried {gate.cann or DEFAULT_CANN}"
    cache = RulingCache(store.engine, chip, op, (every_option, release_only), rules)
    rulings, open_keys = cache.read()
    for keys in batches(open_keys):
        decided = {}
        for key, known in store.known_by_key(chip, op, keys).items():
            carried = all(isinstance(item, Entry) and item.bank_key and not item.cann for item in known)
            found = list(_decide(gather(known, gate.chip), gate))
            rulings[key] = _KEYS.dump_json(found, exclude_defaults=True).decode()
            decided[key] = release_only if carried else every_option, len(known), rulings[key]
        cache.write(decided)
    return rulings


def _decide(gathered: dict[Subject, Evidence[Entry]], gate: Gate) -> Iterator[_Decided]:
    for evidence in gathered.values():
        choice = Choice(gate, evidence)
        listed = {
            entry.id: evidence.default_us(entry) if entry in evidence.runs else entry.default_time_us
            for entry in choice.listed()
        }
        yield _Decided(ruling=rule_on_stored(choice), listed=listed)


_FACT_FIELDS = tuple(Fact.model_fields)
