"""`bank diff` and `bank merge`."""

import json
import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import BaseModel

from simulator.errors import TilewrightError
from tiling.banks.bank import Bank
from tiling.banks.records import Record
from tiling.errors import InputError
from tiling.problem import DEFAULT_CANN, CannRelease, Problem, Target
from tiling.simulate.evaluate import Evaluator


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


def merge_banks(banks: Sequence[Bank], cann: CannRelease = DEFAULT_CANN) -> Merge:
    """The same result in any order of the banks. Each line is kept as it was written.

    Of different tilings for one key, a legal one wins, then the one that simulates fastest, then the first in
    text order. Of different keys with one hash, a legal record wins, then the larger problem.
    """
    named = _chip_of(banks)
    chip = named.chip()
    target = Target(chip, cann) if chip else None
    rivals: dict[str, dict[Hashable, list[_Offer]]] = {
        bank.op: defaultdict(list) for bank in banks if bank.op
    }
    for bank in banks:
        for record in bank.records:
            # A renamed file says nothing of its op type, so its records join their own.
            slots = rivals.setdefault(bank.op or record.op, defaultdict(list))
            slots[record.slot].append(_Offer(record, f"{bank.source}, line {record.line}"))
    merged, conflicts = [], []
    for op, slots in sorted(rivals.items()):
        settled = sorted((_settle(offers, target) for offers in slots.values()), key=lambda s: _place(s[0]))
        merged.append(Bank(named.soc, named.cores, op, [record for record, _ in settled]))
        conflicts += [conflict for _, conflict in settled if conflict]
    return Merge(merged, conflicts)


class _Offer(NamedTuple):
    record: Record
    where: str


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


def _settle(offers: list[_Offer], target: Target | None) -> tuple[Record, Conflict | None]:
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
        return offers[0].record, None
    ranked = sorted(((_standing(o.record, target), o) for o in distinct.values()), key=lambda pair: pair[0])
    (best, winner), (second, loser) = ranked[:2]
    if second.illegal > best.illegal:
        reason = "it is legal and the other is not"
    elif second.key != best.key:
        reason = f"its hash collides with that of {loser.record}, and it is the larger problem"
    elif best.time_us < second.time_us < math.inf:
        reason = f"it simulates faster ({best.time_us:,.1f} us against {second.time_us:,.1f} us)"
    else:
        reason = "no simulation tells them apart, and its fields come first in text order"
    dropped = [offer.where for _, offer in ranked[1:]]
    return winner.record, Conflict(what=str(winner.record), kept=winner.where, dropped=dropped, reason=reason)


def _standing(record: Record, target: Target | None) -> _Standing:
    key, op, problem = record.key, record.op_type, record.problem()
    size = (-problem.flops if problem else 0, key) if key else ()
    standing = _Standing(False, size, math.inf, json.dumps(record.knowledge, sort_keys=True))
    try:
        tiling = record.tiling() if key else None
    except InputError:
        return standing._replace(illegal=True)
    if not (op and problem and target):
        return standing
    if any(violation.hard for violation in op.check_record(tiling, problem, target)):
        return standing._replace(illegal=True)
    try:
        return standing._replace(time_us=Evaluator(op, problem, target).time_us(tiling))
    except TilewrightError:
        return standing
