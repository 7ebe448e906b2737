from datetime import UTC, datetime, timedelta

import pytest

import simulator
from app.exchange.exporting import bank_export, json_export
from app.exchange.reviewing import evidence_about, gate_of, remember_calls, result_of, review_report
from app.store import EntryFilter, open_store
from tests.app.store.samples import CHIP, DEFAULT, OP, PROBLEM, imported, result, run, simulated, tiling
from tiling.deliver.choosing import Choice
from tiling.problem import Problem, Target
from tiling.search import Settings, plan
from tiling.search.report import TuneReport
from tiling.workloads.workload import Shape, Workload


@pytest.fixture
def store(database):
    with open_store(database) as opened:
        yield opened


def best(store):
    evidence, *_ = evidence_about(store, store.entries_for(OP.name, CHIP.name, PROBLEM))
    entry = Choice(gate_of(store), evidence).best(PROBLEM)
    return (entry.origin, entry.tiling) if entry else None


def reviewed(store, found, margin=0.05):
    return review_report(store, TuneReport(results=[found], margin=margin)).results[0]


def exported(store):
    return [record.knowledge for bank in bank_export(store, EntryFilter()).banks for record in bank.records]


def add_search(store, found):
    [task] = plan(Workload([Shape(PROBLEM, Target(CHIP))]), Settings(seed=7, budget=33)).tasks
    store.add_search(task, [found])
    return task


def test_a_search_is_kept_once_with_its_provenance(store):
    add_search(store, result(208, 80))
    task = add_search(store, result(192, 70))
    [entry], _ = store.page(EntryFilter(), 10)
    assert (entry.origin, entry.cann, entry.tiling, entry.stale) == ("simulated", "9.1", tiling(208), False)
    assert (entry.simulator_version, entry.chip_fingerprint) == (
        simulator.VERSION,
        CHIP.fingerprint_for(OP.constants),
    )
    assert (entry.settings["seed"], entry.settings["budget"]) == (7, 33)
    assert abs(datetime.now(UTC) - entry.created_at) < timedelta(minutes=5)
    assert store.searches([task.key, "other"]) == {task.key: [result(208, 80)]}
    assert result_of(store, entry).best == result(208, 80).best


def test_the_best_entry_follows_the_rule_and_nothing_is_overwritten(store):
    store.add([simulated(48, 1, simulator_version="older")])
    assert (best(store), exported(store)) == (("simulated", tiling(48)), [])
    store.add([imported(64)])
    assert (best(store), exported(store)) == (("imported", tiling(64)), [tiling(64)])
    store.add([simulated(208, 80), simulated(192, 90), simulated(176, 10, cache="warm")])
    assert (best(store), exported(store)) == (("simulated", tiling(208)), [tiling(208)])
    store.add_measurements([run(None, 500)])
    assert (best(store), exported(store)) == (("simulated", tiling(208)), [tiling(208)])
    store.add_measurements([run(160, 400)])
    assert (best(store), exported(store)) == (("measured", tiling(160)), [tiling(160)])
    assert store.add([imported(64)]) == 0
    assert store.count(EntryFilter()) == 7


@pytest.mark.parametrize(
    ("runs", "reason"),
    [
        ([run(208, 120), run(None, 110)], "slower than the default"),
        ([run(208, 50, cache="warm"), run(None, 90, cache="warm"), run(208, 99), run(None, 98)], "slower"),
        ([run(208, None, outcome="wrong"), run(208, 50), run(None, 110)], "wrong numbers"),
        ([run(208, 110, outcome="no_effect", cann="8.5")], "no effect"),
        ([run(208, None, outcome="failed")], "failed to run"),
    ],
)
def test_a_tiling_that_a_device_rejects_is_never_served_or_exported(store, runs, reason):
    store.add([simulated(208, 80), imported(208)])
    store.add_measurements(runs)
    judged = reviewed(store, result(208, 80))
    assert (judged.verdict, judged.best.tiling, judged.rejected) == ("keep_default", DEFAULT, [tiling(208)])
    assert reason in judged.reason
    assert best(store) in (None, ("measured", DEFAULT))
    assert exported(store) == []
    assert tiling(208) not in [fact.tiling for fact in json_export(store, EntryFilter()).tilings]


def test_a_measured_gain_replaces_the_simulated_one(store):
    store.add_measurements([run(192, 200, outcome="no_effect"), run(208, 190), run(192, 160), run(None, 200)])
    judged = reviewed(store, result(208, 80))
    assert (judged.verdict, judged.speedup, judged.best.tiling) == ("faster", 1.25, tiling(192))
    assert (judged.best.origin, judged.default.origin) == ("measured", "measured")
    assert reviewed(store, result(208, 80), margin=0.3).verdict == "keep_default"


def test_a_measurement_without_its_default_is_no_gain(store):
    store.add_measurements([run(208, 10)])
    export = bank_export(store, EntryFilter())
    assert not export.banks
    assert "its default was not" in export.refused[0].reason


@pytest.mark.parametrize(
    "doubt",
    [
        {"ran_as": "MatMulV3", "measured_us": 200},
        {"ran_as": "MatMulV2"},
        {"ran_as": "MatMulV3", "block_mismatch": "it ran 7 blocks"},
    ],
)
def test_what_a_profile_speaks_against_stays_out_of_the_bank(store, doubt):
    add_search(store, result(208, 80))
    assert exported(store) == [tiling(208)]
    remember_calls(store, [result(208, 80).model_copy(update=doubt)])
    assert exported(store) == []


def test_entries_go_stale_one_by_one(store, database, monkeypatch):
    other = simulator.get_chip("910B4")
    store.add(
        [
            simulated(208, 80),
            simulated(208, 80, chip="910B4", chip_fingerprint=other.fingerprint_for(OP.constants)),
        ]
    )
    store.add([imported(64)])
    store.add_measurements([run(None, 100)])

    def stale(opened):
        entries, _ = opened.page(EntryFilter(stale=True), 10)
        assert entries == [entry for entry in opened.page(EntryFilter(), 10)[0] if entry.stale]
        assert opened.count(EntryFilter(stale=False)) == 4 - len(entries)
        return [entry.chip for entry in entries]

    assert stale(store) == []
    with open_store(database, [CHIP.with_constants({"launch_us": 9.87})]) as recalibrated:
        assert stale(recalibrated) == ["910B3"]
    monkeypatch.setattr(simulator, "VERSION", "next")
    assert stale(store) == ["910B4", "910B3"]


def test_neighbours_are_close_in_ratio_and_of_the_same_kind(store):
    sizes = [
        {"m": 2048},
        {"m": 5000},
        {"m": 4000, "k": 80000},
        {"m": 4000, "trans_b": True},
        {"m": 2**31 - 1},
    ]
    store.add(simulated(208, 80, problem=PROBLEM.model_copy(update=change)) for change in sizes)
    assert [entries[0].problem.m for entries in store.neighbours(OP.name, CHIP.name, PROBLEM, 9)] == [
        5000,
        2048,
    ]
    assert len(store.neighbours(OP.name, CHIP.name, Problem(m=2**31 - 2, n=32, k=16384), 9)) == 1


@pytest.mark.parametrize("outcome", ["failed", "no_effect"])
def test_a_failure_that_comes_back_bars_the_tiling_again(store, outcome):
    failure, success = run(208, None if outcome == "failed" else 110, outcome=outcome), run(208, 50)
    retried = [run(None, 110), failure, success]
    assert [store.add_measurements(retried) for _ in range(2)] == [3, 0]
    assert exported(store) == [tiling(208)]
    assert [store.add_measurements([failure]) for _ in range(2)] == [1, 0]
    assert exported(store) == []
