"""Reports and entries as the gate sees them, given all that the registry knows."""

import dataclasses
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from app.store import Entry, Store
from tiling.banks.records import codec_of
from tiling.deliver.choosing import Choice
from tiling.deliver.gate import Gate
from tiling.problem import CannRelease
from tiling.search import Plan, Task
from tiling.search.evidence import Evidence, Subject, gather
from tiling.search.report import TuneReport
from tiling.search.results import TuneResult
from tiling.search.verdict import observations_of


def gate_of(
    store: Store,
    *,
    cann: CannRelease | None = None,
    experimental: bool = False,
    run: Callable[..., Any] = operator.call,
) -> Gate:
    return Gate(tuple(store.own_chips), cann, experimental, run=run)


def remember_calls(store: Store, results: Sequence[TuneResult]) -> None:
    """Keep what a profile or a model showed, so that it still holds when the shape is tuned again."""
    store.add_observations(observations_of(results, store.chip))
    store.add_layer_names(results)


def remember_task(store: Store, plan: Plan, task: Task, results: list[TuneResult]) -> None:
    """A task's entries can be exported once it ends, so doubts about them cannot wait for the run."""
    store.add_observations(observations_of(plan.described(task, results), store.chip))


def review_report(store: Store, report: TuneReport, gate: Gate | None = None) -> TuneReport:
    """The report with its last verdicts and clearances. Nothing is shown or written before this."""
    gate = gate or gate_of(store)
    gate = dataclasses.replace(
        gate, margin=report.margin, experimental=gate.experimental or report.experimental
    )
    timed = [result for result in report.results if result.default]
    stored = [*store.known_about(timed), *_rejected_on(report.same_chips, timed, store)]
    return report.model_copy(
        update={"results": gate.review(report.results, stored), "experimental": gate.experimental}
    )


def _rejected_on(same_chips: Sequence[str], results: Sequence[TuneResult], store: Store) -> Iterator[Entry]:
    """These chips get copies of the results' banks, so what one of them rejected counts for the results."""
    for chip in {result.chip for result in results} if same_chips else ():
        others = [name for name in same_chips if name != chip]
        copies = (r.model_copy(update={"chip": name}) for name in others for r in results if r.chip == chip)
        gathered: dict[Subject, Evidence[Entry]] = gather(store.known_about(copies), store.chip)
        for run, _ in (rejection for evidence in gathered.values() for rejection in evidence.rejections):
            outcome = "rejected" if run.outcome == "ok" else run.outcome
            yield run.model_copy(update={"chip": chip, "outcome": outcome})


def evidence_about(store: Store, entries: Sequence[Entry]) -> list[Evidence[Entry]]:
    """For each entry, all that is known under its key."""
    gathered: dict[Subject, Evidence[Entry]] = gather(store.known_about(entries), store.chip)
    return [gathered.get(Subject.of(e)) or Evidence(e.op, store.chip(e.chip), [e]) for e in entries]


def review_entries(store: Store, entries: Sequence[Entry], gate: Gate | None = None) -> list[Entry]:
    """The entries with their gains, what they cover, and whatever keeps them from going out."""
    gate = gate or gate_of(store)
    known = zip(entries, evidence_about(store, entries), store.layer_names(entries), strict=True)
    return [
        described(entry, evidence).model_copy(
            update={"withheld": Choice(gate, evidence).withheld(entry), "used_by": names}
        )
        for entry, evidence, names in known
    ]


def described(entry: Entry, evidence: Evidence[Entry]) -> Entry:
    default_us = entry.default_time_us
    if entry.origin == "measured" and not entry.is_default:
        default_us = evidence.default_us(entry)
    fault = None if entry.is_default else evidence.rejection(entry.tiling)
    codec = codec_of(entry.op)
    served = codec.problem(codec.parse(entry.bank_key)) if codec and entry.bank_key else None
    changes = {
        "default_time_us": default_us,
        "speedup": default_us / entry.time_us if default_us and entry.time_us else None,
        "barred": f"it {fault}" if fault else None,
        "covers": codec.describe(served) if codec and served else None,
    }
    return entry.model_copy(update=changes)


def result_of(store: Store, entry: Entry, gate: Gate | None = None) -> TuneResult | None:
    """The result of the search that found an entry, as it stands today."""
    key, conditions = entry.search or "", (entry.problem, entry.cann, entry.cache)
    report = TuneReport(
        results=store.searches([key]).get(key, []), margin=(entry.settings or {}).get("margin", 0)
    )
    results = review_report(store, report, gate).results
    return next((r for r in results if (r.problem, r.cann, r.cache) == conditions), None)
