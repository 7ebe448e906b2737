"""`bank diff` and `bank merge`."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import BaseModel

from simulator.chips import Chip
from simulator.errors import TilewrightError
from tiling.banks.bank import Bank
from tiling.banks.records import Record
from tiling.deliver.gate import Gate
from tiling.errors import InputError
from tiling.problem import DEFAULT_CANN, CannRelease, Problem, Target
from tiling.search.evidence import Evidence, Subject, gather
from tiling.search.facts import Fact, Observation, fact_of_record
from tiling.simulate.evaluate import Evaluator
from tiling.workloads.workload import Skipped

_Stored = Callable[[Sequence[Fact]], Sequence[Fact | Observation]]


class RecordChange(BaseModel):
    what: str
    op: str
    problem: Problem | None
    #: (old, new) for each field that differs; null where a side lacks it.
    fields: dict[str, tuple[Any, Any]]


class BankDiff(BaseModel):
    removed: list[RecordChange]
    added: list[RecordChange]
    changed: list[RecordChange]
    same: int


class Conflict(BaseModel):
    """Records that cannot share a file. `kept` and `dropped` say where each came from."""

    what: str
    kept: str
    dropped: list[str]
    reason: str


@dataclass(frozen=True)
class Merge:
    #: One for each op type that the files are named for.
    banks: list[Bank]
    conflicts: list[Conflict]
    #: Records that must not go out and that no rival replaces, each with where it was and why.
    left_out: list[tuple[Record, Skipped]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def diff_banks(old: Bank, new: Bank) -> BankDiff:
    """By key. Ids, spacing and the order of lines or members make no difference."""
    _chip_of([old, new])
    before, after = old.by_identity, new.by_identity
    diff = BankDiff(removed=[], added=[], changed=[], same=0)
    for record in sorted((before | after).values(), key=_place):
        was, now = (
            side[record.identity].knowledge if record.identity in side else None for side in (before, after)
        )
        if was == now:
            diff.same += 1
            continue
        kind = diff.added if was is None else diff.removed if now is None else diff.changed
        pairs = {name: ((was or {}).get(name), (now or {}).get(name)) for name in (was or {}) | (now or {})}
        fields = {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
        kind.append(RecordChange(what=str(record), op=record.op, problem=record.problem(), fields=fields))
    return diff


def merge_banks(
    banks: Sequence[Bank],
    cann: CannRelease = DEFAULT_CANN,
    *,
    chip: Chip | None = None,
    stored: _Stored = lambda _: (),
) -> Merge:
    """The same result in any order of the banks. Each line is kept as it was written.

    Of different tilings for one key, a legal one wins, then the one that simulates fastest, then the first in
    text order. Of different keys with one hash, a legal record wins, then the larger problem.
    `chip` is for files whose names give none. `stored` gives what the registry knows about some facts.
    """
    named = _chip_of(banks)
    chip = named.chip() if named.soc else chip
    target = Target(chip, cann) if chip else None
    withheld = _gate_for([record for bank in banks for record in bank.records], target, stored)
    rivals: dict[str, dict[Hashable, list[_Offer]]] = {
        bank.op: defaultdict(list) for bank in banks if bank.op
    }
    for bank in banks:
        for record in bank.records:
            # A renamed file says nothing of its op type, so its records join their own.
            slots = rivals.setdefault(bank.op or record.op, defaultdict(list))
            slots[record.slot].append(_Offer(record, f"{bank.source}, line {record.line}", withheld(record)))
    merge = Merge([], [])
    for op, slots in sorted(rivals.items()):
        settled = sorted(
            (_settle(offers, target) for offers in slots.values()), key=lambda s: _place(s[0].record)
        )
        merge.banks.append(
            Bank(named.soc, named.cores, op, [kept.record for kept, _ in settled if not kept.withheld])
        )
        merge.conflicts.extend(conflict for kept, conflict in settled if conflict and not kept.withheld)
        merge.left_out.extend(
            (offer.record, Skipped(what=f"{offer.record} ({offer.where})", reason=offer.withheld or ""))
            for kept, _ in settled
            if kept.withheld
            for offer in slots[kept.record.slot]
        )
    if target is None:
        merge.notes.append(
            "The tilings were not checked: the files name no chip that is modelled. Give --chip."
        )
    return merge


def _gate_for(
    records: Sequence[Record], target: Target | None, stored: _Stored
) -> Callable[[Record], str | None]:
    if target is None:
        return lambda _: None
    chip, facts = target.chip, {}
    for record in records:
        with suppress(InputError):
            if fact := fact_of_record(record, chip):
                facts[record.identity] = fact
    known: dict[Subject, Evidence[Fact]] = gather(stored(list(facts.values())), lambda _: chip)
    evidence = {identity: known.get(Subject.of(fact)) for identity, fact in facts.items()}
    gate = Gate((chip,), target.cann)
    return lambda record: gate.withholds_record(record, chip, evidence.get(record.identity))


class _Offer(NamedTuple):
    record: Record
    where: str
    #: Why it must not go out.
    withheld: str | None


class _Standing(NamedTuple):
    """Lower is better, member by member."""

    illegal: bool
    key: tuple[Any, ...]
    time_us: float
    knowledge: str


def _chip_of(banks: Sequence[Bank]) -> Bank:
    """A bank that names the chip, if any does. All that name one must agree."""
    named = {(bank.soc, bank.cores): bank for bank in banks if bank.soc}
    if len(named) > 1:
        chips = " and ".join(f"{soc} with {cores} cores" for soc, cores in sorted(named))
        raise InputError(f"the banks are for different chips ({chips}); a record suits only its own")
    return next(iter(named.values()), banks[0])


def _place(record: Record) -> tuple[Any, ...]:
    return record.op, record.key or (), "" if record.key else str(record.identity)


def _settle(offers: list[_Offer], target: Target | None) -> tuple[_Offer, Conflict | None]:
    # Among copies of one record, the one with the right id comes first.
    offers = sorted(
        offers, key=lambda o: (o.record.slot != (o.record.op, o.record.stored_id), o.record.text, o.where)
    )
    distinct: dict[Hashable, _Offer] = {}
    for offer in offers:
        distinct.setdefault(
            (offer.record.identity, json.dumps(offer.record.knowledge, sort_keys=True)), offer
        )
    if len(distinct) == 1:
        return offers[0], None
    ranked = sorted(((_standing(o, target), o) for o in distinct.values()), key=lambda pair: pair[0])
    (best, winner), (second, loser) = ranked[:2]
    if second.illegal > best.illegal:
        reason = f"it is legal and the other is not: {loser.withheld}"
    elif second.key != best.key:
        reason = f"its hash collides with that of {loser.record}, and it is the larger problem"
    elif best.time_us < second.time_us < math.inf:
        reason = f"it simulates faster ({best.time_us:,.1f} us against {second.time_us:,.1f} us)"
    else:
        reason = "no simulation tells them apart, and its fields come first in text order"
    dropped = [offer.where for _, offer in ranked[1:]]
    return winner, Conflict(what=str(winner.record), kept=winner.where, dropped=dropped, reason=reason)


def _standing(offer: _Offer, target: Target | None) -> _Standing:
    record = offer.record
    key, op, problem = record.key, record.op_type, record.problem()
    size = (-problem.flops if problem else 0, key) if key else ()
    standing = _Standing(bool(offer.withheld), size, math.inf, json.dumps(record.knowledge, sort_keys=True))
    if offer.withheld or not (op and problem and target):
        return standing
    try:
        return standing._replace(time_us=Evaluator(op, problem, target).time_us(record.tiling()))
    except TilewrightError:
        return standing
