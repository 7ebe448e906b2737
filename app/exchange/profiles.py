"""Taking what two profiles prove into the registry."""

from app.store import Store
from tiling.compare import CompareReport, answer, pass_through_gate
from tiling.deliver.gate import Gate


def conclude(report: CompareReport, store: Store | None, gate: Gate, *, keep: bool) -> CompareReport:
    """Pass the records through the gate, store their measurements if asked to, and word the answer."""
    facts = [fact for effect in report.records for fact in effect.facts]
    pass_through_gate(report, gate, store.known_about(facts) if store else ())
    if store and keep and report.chip:
        store.add_observations(report.observations)
        report.stored = store.add(facts)
    report.answer = answer(report)
    return report
