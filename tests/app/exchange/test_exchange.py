"""`bank import` and `bank export`."""

import json

import pytest

from app.exchange.exporting import bank_export, json_export
from app.exchange.importing import import_files
from app.exchange.reviewing import gate_of
from app.lookup import look_up
from app.store import EntryFilter, open_store
from tests.app.store.samples import CHIP, PROBLEM, imported, result, run, simulated, tiling
from tiling.banks import parse_bank
from tiling.deliver import write_export
from tiling.errors import InputError
from tiling.problem import Target
from tiling.search.report import TuneReport
from tiling.workloads.workload import Shape


@pytest.fixture
def store(database):
    with open_store(database) as opened:
        yield opened


@pytest.fixture
def other(tmp_path):
    with open_store(str(tmp_path / "other.db")) as opened:
        yield opened


def records(store):
    banks = bank_export(store, EntryFilter()).banks
    return [(record.key, record.knowledge) for bank in banks for record in bank.records]


def test_every_entry_moves_to_another_registry_with_its_provenance(store, other, tmp_path):
    other.add([simulated(208, 80), simulated(48, 1, simulator_version="older"), imported(64)])
    other.add_measurements([run(None, 100), run(192, 70, source="bench 2"), run(208, None, outcome="wrong")])
    everything = json_export(other, EntryFilter(), everything=True)
    (file := tmp_path / "all.json").write_text(everything.model_dump_json())

    assert import_files([file], store).added == 6
    assert import_files([file], store).already_known == 6
    sourced = [fact.model_copy(update={"source": fact.source or file.name}) for fact in everything.tilings]
    assert json_export(store, EntryFilter(), everything=True).tilings == sourced
    assert [knowledge for _, knowledge in records(store)] == [tiling(192)]


def test_the_best_entries_alone_give_the_same_bank(other, tmp_path):
    other.add_measurements([run(None, 100), run(192, 70)])
    (file := tmp_path / "best.json").write_text(json_export(other, EntryFilter()).model_dump_json())
    with open_store(":memory:") as store:
        import_files([file], store)
        assert records(store) == records(other) != []


def test_a_bank_comes_back_unchanged_and_serves_every_problem_under_its_key(store, other, tmp_path):
    other.add([simulated(208, 80)])
    write_export(bank_export(other, EntryFilter()), tmp_path / "bank")
    assert import_files([tmp_path / "bank"], store).added == 1
    assert records(store) == records(other)
    shape = Shape(PROBLEM.model_copy(update={"dtype": "bf16"}), Target(CHIP))
    found = look_up(store, shape, gate_of(store, run=pytest.fail))
    assert (found.match, found.origin, found.tiling) == ("exact", "imported", tiling(208))


def test_a_bad_item_is_named_and_the_rest_go_on(other, tmp_path):
    good = imported(208).model_dump(mode="json")
    items = [good | {"tiling": tiling(208) | {"baseN": 4096}}, good, good | {"problem": {"m": 1}}, 7]
    (file := tmp_path / "list.json").write_text(json.dumps(items))
    outcome = import_files([file], other)
    assert outcome.added == 1
    assert [item.what for item in outcome.skipped] == [f"list.json, tilings[{index}]" for index in (0, 2, 3)]
    assert "L0C needs" in outcome.skipped[0].reason
    assert "problem.n: Field required" in outcome.skipped[1].reason


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format_version": 2, "tilings": []}', "needs a newer Tilewright"),
        ('{"tilings": [', "neither a CANN bank nor JSON"),
        ('{"hidden_size": 4096}', "is not a CANN bank"),
        ('{"id": 1, "info_dict": {}}', "name its chip with --chip"),
    ],
)
def test_an_unusable_file_stores_nothing_from_any_file(other, tmp_path, text, cause):
    (good := tmp_path / "results.json").write_text(TuneReport(results=[result(208, 80)]).model_dump_json())
    (bad := tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        import_files([good, bad], other)
    assert other.count(EntryFilter()) == 0


def test_the_commands_take_results_to_a_bank_and_to_json(tilewright, tmp_path):
    assert "no entries" in tilewright("bank", "export", "--out", "bank", status=1).stderr
    (tmp_path / "results.json").write_text(TuneReport(results=[result(208, 80)]).model_dump_json())
    assert "1 added" in tilewright("bank", "import", "results.json").stdout
    assert "TUNE_BANK_PATH" in tilewright("bank", "export", "--out", "bank", "--chip", "910b3").stdout
    [file] = (tmp_path / "bank").rglob("*_runtime_kb.json")
    [listed] = json.loads(tilewright("bank", "export", "--format", "json").stdout)["tilings"]
    assert parse_bank(file.read_bytes(), file.name).records[0].knowledge == listed["tiling"] == tiling(208)
    assert (listed["time_us"], listed["origin"]) == (80, "simulated")


def test_a_vendor_bank_passes_through_but_for_its_illegal_records(other, reference_data):
    file = reference_data / "banks" / "Ascend910B2_24_AiCore_QuantBatchMatmulV3_runtime_kb.json"
    skipped = import_files([file], other).skipped
    assert len(skipped) == 4
    assert all("db_l0c = 2" in item.reason for item in skipped)
    illegal = {int(item.what.split()[-1]) for item in skipped}
    shipped = parse_bank(file.read_bytes(), file.name).records
    assert dict(records(other)) == {r.key: r.knowledge for r in reversed(shipped) if r.line not in illegal}
