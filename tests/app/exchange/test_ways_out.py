"""Every way out gives the same answer, whatever devices and profiles have said."""

import json
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from app.exchange.exporting import bank_export, json_export
from app.exchange.importing import import_files
from app.exchange.reviewing import gate_of, remember_calls, review_entries, review_report
from app.lookup import look_up
from app.store import EntryFilter, Measured, open_store
from tests.app.store.samples import CHIP, MADE_BY, OP
from tiling.banks import Bank, Record
from tiling.deliver import merge_banks
from tiling.deliver.export import export_reviewed
from tiling.problem import Problem, Target
from tiling.registry.fields import to_json
from tiling.search.facts import fact_of
from tiling.search.report import TuneReport
from tiling.search.results import Candidate, TuneResult
from tiling.workloads.workload import Shape

#: By what the router says of MatMulV3 for them.
PROBLEMS = {
    "reached": Problem(m=9, n=128, k=32768),
    "pattern": Problem(m=9, n=128, k=8192),
    "rule": Problem(m=1256, n=39, k=880, dtype="bf16"),
}
FAULTS = ("wrong", "failed", "no_effect", "slower")
PROFILES = ("ran another op", "other block count", "far from the model")


@dataclass(frozen=True)
class History:
    """One simulated gain on CANN 9.1, and what else the registry has heard."""

    routed: str = "reached"
    #: What a device made of the tiling, and what a profile showed.
    run: str | None = None
    profile: str | None = None
    #: Whether that was for another problem under the key, and on which release.
    of_a_twin: bool = False
    cann: str = "9.1"
    hazard: bool = False
    batched: bool | None = None
    established: bool = True
    experimental: bool = False

    @property
    def goes_out(self):
        """The rules, stated apart from the gate."""
        here = self.cann == "9.1"
        profile = self.profile if here else None
        worked = here and self.run in ("timed", "checked")
        measured = worked and not self.of_a_twin
        if self.run in FAULTS or profile in ("ran another op", "other block count"):
            return False
        if (profile == "far from the model" and not worked) or (self.hazard and self.batched):
            return False
        seen = worked or (profile and not self.of_a_twin)
        if self.routed == "rule" and not seen:
            return False
        unproven = [
            self.routed == "pattern" and not seen,
            self.hazard and self.batched is None,
            not self.established and not (measured and self.run == "checked"),
        ]
        return self.experimental or not any(unproven)


HISTORIES = st.builds(
    History,
    routed=st.sampled_from(["reached", *PROBLEMS]),
    run=st.sampled_from([None, None, "timed", "checked", *FAULTS]),
    profile=st.sampled_from([None, None, None, "ran it", *PROFILES]),
    of_a_twin=st.booleans(),
    cann=st.sampled_from(["9.1", "9.1", "9.2"]),
    hazard=st.booleans(),
    batched=st.sampled_from([None, False, True]),
    established=st.booleans(),
    experimental=st.booleans(),
).filter(lambda history: not (history.of_a_twin and history.run in ("timed", "checked")))


def gain(problem, hazard=False, **changes):
    target = Target(CHIP)
    tiles = {"l2MTileCnt": 1, "l2NTileCnt": 2 if hazard else 1}
    tiling = OP.complete({"tilingEnable": 0, "baseM": 16, "baseN": 16} | tiles, problem, target)
    return TuneResult(
        **{"op": OP.name, "chip": CHIP.name, "cann": "9.1", "cache": "cold", "problem": problem, **MADE_BY},
        **{"verdict": "faster", "reason": "", "reach": "unknown", "speedup": 1.25},
        default=Candidate(tiling=to_json(OP.default(problem, target).tiling), time_us=100),
        best=Candidate(tiling=to_json(tiling), time_us=80),
    ).model_copy(update=changes)


def tell(store, history, tuned):
    problem = (
        tuned.problem.changed(m=tuned.problem.m - 4, dtype="bf16") if history.of_a_twin else tuned.problem
    )
    store.add([fact_of(tuned)])
    remember_calls(store, [gain(problem, batched_under_key=history.batched)])
    if history.profile:
        shown = {
            "ran another op": {"ran_as": "MatMulV2", "reach": "no"},
            "other block count": {"block_mismatch": "the device ran 7 blocks"},
            "far from the model": {"measured_us": 300},
        }.get(history.profile, {})
        remember_calls(store, [gain(problem, **{"ran_as": OP.name, "cann": history.cann} | shown)])
    if history.run:
        time_us = {"timed": 70, "checked": 70, "slower": 120}.get(history.run)
        about = OP.name, CHIP.name, history.cann, "cold", problem
        outcome = "ok" if time_us else history.run
        run = Measured(*about, tuned.best.tiling, False, time_us, outcome, checked=history.run == "checked")
        store.add_measurements([run, Measured(*about, None, True, 100)])


def holds(export, tiling):
    return any(record.knowledge == tiling for bank in export.banks for record in bank.records)


def ways_out(store, history, tuned, folder):
    """For each way out, whether the tuned tiling takes it."""
    tiling, wanted = tuned.best.tiling, EntryFilter(cann="9.1")

    def gate(of):
        return gate_of(of, cann="9.1", experimental=history.experimental)

    def moved(text):
        (file := folder / "moved.json").write_text(text)
        with open_store(":memory:") as other:
            assert import_files([file], other).skipped == []
            return holds(bank_export(other, wanted, gate=gate(other)), tiling)

    report = review_report(store, TuneReport(results=[tuned], experimental=history.experimental))
    found = look_up(store, Shape(tuned.problem, Target(CHIP)), gate(store))
    best = store.entry(found.entry.id) if found.tiling == tiling else store.entry(1)
    return {
        "a run's or a job's bank": holds(export_reviewed(report.results, gate(store)), tiling),
        "the registry's bank": holds(bank_export(store, wanted, gate=gate(store)), tiling),
        "its JSON": tiling in [f.tiling for f in json_export(store, wanted, gate=gate(store)).tilings],
        "a lookup": found.tiling == tiling,
        "the list of entries": not review_entries(store, [best], gate(store))[0].withheld,
        "results.json in another registry": moved(report.model_dump_json()),
        "a copy of the registry": moved(json_export(store, wanted, everything=True).model_dump_json()),
    }


def check(history):
    delivery = replace(OP.delivery, established=history.established)
    with ExitStack() as stack:
        stack.enter_context(mock.patch.object(type(OP), "delivery", delivery))
        # The gains here are made up, so no simulation may judge them.
        stack.enter_context(mock.patch("tiling.deliver.gate._simulates_slower", return_value=False))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        store = stack.enter_context(open_store(":memory:"))
        tuned = gain(PROBLEMS[history.routed], history.hazard)
        bank_export(store, EntryFilter(cann="9.1"))
        tell(store, history, tuned)
        ways = ways_out(store, history, tuned, folder)
        assert ways == dict.fromkeys(ways, history.goes_out)

        # A merge carries other banks' records as they are, unless a device has rejected them.
        record = Record.build(OP.name, OP.bank_key(tuned.problem), tuned.best.tiling)
        merge = merge_banks([Bank(CHIP.soc, CHIP.cube_cores, OP.name, [record])], stored=store.known_about)
        assert holds(merge, tuned.best.tiling) == (history.run not in FAULTS)


@given(HISTORIES)
@example(History())
@example(History(routed="rule", experimental=True))
@example(History(routed="pattern", run="wrong", of_a_twin=True, experimental=True))
@example(History(profile="ran another op", of_a_twin=True))
@example(History(established=False, run="timed"))
@example(History(established=False, run="checked"))
@example(History(established=False, run="checked", cann="9.2"))
@settings(max_examples=15)
def test_all_ways_out_agree(history):
    check(history)


@pytest.mark.slow
@given(HISTORIES)
@settings(max_examples=100)
def test_all_ways_out_agree_in_many_more_histories(history):
    check(history)


def test_an_export_follows_new_evidence_though_its_rulings_are_kept(database):
    tuned = gain(PROBLEMS["reached"])
    with open_store(database) as store:
        store.add([fact_of(tuned)])
        assert holds(bank_export(store, EntryFilter()), tuned.best.tiling)
        with mock.patch("app.exchange.exporting.rule_on_stored", side_effect=AssertionError("judged again")):
            assert holds(bank_export(store, EntryFilter()), tuned.best.tiling)
        remember_calls(store, [gain(tuned.problem, ran_as="MatMulV2", reach="no")])
        [left_out] = bank_export(store, EntryFilter()).refused
        assert left_out.reason == "the profile shows it running as MatMulV2"
        remember_calls(store, [gain(tuned.problem, ran_as=OP.name)])
        assert holds(bank_export(store, EntryFilter()), tuned.best.tiling)


def test_a_barred_entry_says_why_and_a_measured_one_shows_its_gain(database):
    tuned, twin = gain(PROBLEMS["reached"]), PROBLEMS["reached"].changed(m=5)
    with open_store(database) as store:
        tell(store, History(run="slower", of_a_twin=True), tuned)
        simulated, slower = review_entries(store, [store.entry(1), store.entry(2)])
        assert (
            f"slower than the default (120.0 us against 100.0 us, cold cache), for {twin.m}x"
            in simulated.barred
        )
        assert (slower.default_time_us, slower.speedup) == (100, pytest.approx(100 / 120))
        assert [item.reason for item in bank_export(store, EntryFilter()).refused] == [simulated.barred]
        report = json.loads(review_report(store, TuneReport(results=[tuned])).model_dump_json())
        assert (report["headline"]["deployable"], report["totals"][0]["saved_us"]) == (0, 0)
