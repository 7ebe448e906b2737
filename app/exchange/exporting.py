"""The registry's best entries, as CANN banks or as plain JSON."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from app.exchange.formats import TilingList
from app.store import Entry, EntryFilter, Store
from app.store.entries import Fact
from app.store.ranking import baseline_us, current, ranked, with_measurements
from tiling.banks import Bank, Record
from tiling.banks.records import codec_of
from tiling.deliver import Export, plan_export
from tiling.problem import DEFAULT_CANN, CannRelease
from tiling.registry import tunable_ops
from tiling.search.results import Candidate, TuneResult
from tiling.search.settings import DEFAULT_MARGIN
from tiling.workloads.workload import Skipped

_STALE = (
    "it was simulated with another simulator version or chip file: tune it again, or name that file as --chip"
)
_NO_BASELINE = "it was measured, but its default was not, so no gain is shown"


def json_export(store: Store, wanted: EntryFilter, *, everything: bool = False) -> TilingList:
    """The best current entry of each problem, or every entry in the order that they were added."""
    tunable = {op.name for op in tunable_ops()}
    chosen: list[Entry] = []
    for entries in _by_problem(store, wanted):
        if everything:
            chosen += entries
        elif entries[0].op not in tunable:
            chosen += _newest_of_each_key(entries)
        elif best := next((entry for entry in _ranked(entries, wanted.cann) if not entry.stale), None):
            if best.origin == "measured" and not best.is_default:
                best.default_time_us = baseline_us(best, entries)
            chosen.append(best)
    if everything:
        chosen.sort(key=lambda entry: entry.id)
    return TilingList(tilings=[Fact(**entry.model_dump(include=set(Fact.model_fields))) for entry in chosen])


def bank_export(
    store: Store,
    wanted: EntryFilter,
    *,
    baseline: Bank | None = None,
    run: Callable[..., Export] = operator.call,
) -> Export:
    """The gains that are safe to deploy. Judging a shared key may simulate, which it does through `run`."""
    tunable = {op.name for op in tunable_ops()}
    results, carried, refused = [], [], []
    for entries in _by_problem(store, wanted):
        if entries[0].op not in tunable:
            carried += _newest_of_each_key(entries)
            continue
        results.append(result := _result(entries, wanted.cann))
        if result.verdict != "faster" and (reason := _missed_gain(entries, wanted.cann)):
            refused.append(Skipped(what=f"{result.chip} {result.problem}", reason=reason))
    export = run(partial(plan_export, chips=store.chips(), baseline=baseline), results)
    export.refused += refused
    export.banks += _carried_banks(carried, store)
    return export


def _by_problem(store: Store, wanted: EntryFilter) -> Iterator[list[Entry]]:
    # The release only limits the choice: a tiling that went wrong on any release is barred on all.
    return store.by_problem(wanted.model_copy(update={"cann": None}))


def _ranked(entries: Sequence[Entry], cann: CannRelease | None) -> list[Entry]:
    best_first = ranked(entries, cann or DEFAULT_CANN, "cold")
    return [entry for entry in best_first if cann is None or entry.cann in (cann, None)]


def _result(entries: Sequence[Entry], cann: CannRelease | None) -> TuneResult:
    """One problem's entries as a tuning result, so that `tune` and the registry export by the same rules."""
    usable = [entry for entry in _ranked(entries, cann) if not entry.stale]
    found = next((entry for entry in usable if entry.origin != "measured"), None)
    entry = found or next(iter(usable), entries[-1])
    gains = found is not None and not found.is_default
    doubted = any(entry.verdict == "uncertain" and not entry.stale for entry in current(entries))
    default = Candidate(tiling={}, time_us=entry.default_time_us or 0)
    best = (
        Candidate(tiling=entry.tiling, time_us=entry.time_us or 0, origin=entry.origin) if gains else default
    )
    result = TuneResult(
        op=entry.op,
        chip=entry.chip,
        cann=cann or entry.cann or DEFAULT_CANN,
        cache=entry.cache or "cold",
        problem=entry.problem,
        verdict="faster" if gains else "uncertain" if doubted else "keep_default",
        reason="",
        reach="no" if entry.ran_as not in (None, entry.op) else "unknown",
        ran_as=entry.ran_as,
        speedup=default.time_us / best.time_us if best.time_us else None,
        default=default,
        best=best,
    )
    return with_measurements(result, entries, DEFAULT_MARGIN)


def _missed_gain(entries: Sequence[Entry], cann: CannRelease | None) -> str | None:
    best = next(iter(_ranked(entries, cann)), None)
    if best is None or best.is_default:
        return None
    if best.origin == "measured" and baseline_us(best, entries) is None:
        return _NO_BASELINE
    return _STALE if best.stale else None


def _newest_of_each_key(entries: Sequence[Entry]) -> list[Entry]:
    return list({repr(entry.bank_key): entry for entry in entries}.values())


def _carried_banks(entries: Sequence[Entry], store: Store) -> list[Bank]:
    """The records of op types that cannot be tuned go out as they came in."""
    banks: dict[tuple[str, str], Bank] = {}
    for entry in entries:
        if entry.bank_key and (codec := codec_of(entry.op)):
            chip = store.chip(entry.chip)
            bank = banks.setdefault((entry.chip, entry.op), Bank(chip.soc, chip.cube_cores, entry.op, []))
            bank.records.append(Record.build(entry.op, codec.parse(entry.bank_key), entry.tiling))
    return list(banks.values())
