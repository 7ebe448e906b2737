"""Records that once left by one way though another withheld them, as a user would meet them."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from app.exchange.exporting import json_export
from app.exchange.reviewing import gate_of
from app.lookup import look_up
from app.store import EntryFilter, open_store
from tests.tiling.banks.samples import CONV, NAME, OTHER, SQUARE, TARGET, bank_file, fields, line
from tiling.banks import Record, read_bank
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.workloads.workload import Shape

FIRST_FORMAT = Path(__file__).parents[1] / "exchange" / "first_format"
QUANT_BANK = FIRST_FORMAT / NAME.replace("MatMulV3", "QuantBatchMatmulV3")
LONG_K = "192x128x24576"


@pytest.fixture
def tune(tilewright):
    def run(*words):
        done = tilewright("tune", *words, "--chip", "910B3", "--budget", 25, "--workers", 1, "--json")
        return json.loads(done.stdout)["results"]

    return run


def records(folder):
    return [record for path in folder.rglob("*_kb.json") for record in read_bank(path).records]


def measurements(path, *runs, **columns):
    """Each run is a result, its side (`default` or `best`), a time and an outcome."""
    rows = [",".join(["chip,m,n,k,dtype,tiling,time_us,outcome", *columns])]
    for result, side, time_us, outcome in runs:
        sizes = [str(result["problem"][name]) for name in ("m", "n", "k", "dtype")]
        tiling = (
            '"{}"'.format(json.dumps(result["best"]["tiling"]).replace('"', '""')) if side == "best" else ""
        )
        rows.append(",".join(["910B3", *sizes, tiling, str(time_us), outcome, *columns.values()]))
    path.write_text("\n".join(rows))
    return path


def test_a_call_that_a_rule_sends_elsewhere_is_never_exported(tune, tilewright, tmp_path):
    [result] = tune("1256x39x880", "--dtype", "bf16", "--margin", 0.01, "--experimental", "--out", "out")
    assert (result["verdict"], result["clearance"], result["reach_basis"]) == ("faster", "barred", "rule")
    assert "runs MatMulV2" in tilewright("bank", "export", "--experimental", "--out", "out").stdout
    assert records(tmp_path) == []


def test_wrong_numbers_bar_a_record_for_its_whole_key(tune, tilewright, tmp_path):
    shapes = "5x128x8192", "9x128x8192"
    first, _ = tune(*shapes, "--experimental", "--out", "both")
    assert len(records(tmp_path / "both")) == 1
    wrong = measurements(tmp_path / "wrong.csv", (first, "best", "", "wrong"))
    tilewright("measure", "import", wrong, "--out", "both")
    tune(shapes[1], "--experimental", "--out", "nine")
    tune(shapes[0], "--dtype", "bf16", "--experimental", "--out", "bf16")
    tilewright("bank", "import", "both/results.json", "--db", "other.db")
    tilewright("bank", "export", "--experimental", "--db", "other.db", "--out", "other")
    assert first["best"]["tiling"] not in [record.knowledge for record in records(tmp_path)]


def test_a_profile_still_counts_when_its_shape_is_tuned_again(tune, tilewright, tmp_path):
    header = "Name,Type,Duration(us),Input Shapes,Input Data Types,Input Formats,Output Shapes"
    row = 'mm,MatMulV2,30,"192,24576;24576,128",FLOAT16;FLOAT16,ND;ND,"192,128"'
    (tmp_path / "kernel_details.csv").write_text(f"{header}\n{row}\n")
    tune("kernel_details.csv", "--op", "auto")
    [again] = tune(LONG_K, "--seed", 1, "--out", "out")
    assert (again["verdict"], again["reach"], again["reach_basis"]) == ("faster", "no", "device")
    assert "running as MatMulV2" in tilewright("bank", "export", "--experimental", "--out", "out").stdout
    assert records(tmp_path) == []


def test_timings_count_only_for_their_own_release(tune, tilewright, tmp_path):
    [result] = tune(LONG_K)
    runs = (result, "default", 50, "ok"), (result, "best", 30, "ok")
    tilewright("measure", "import", measurements(tmp_path / "times.csv", *runs, cann="9.1"))
    tilewright("bank", "export", "--cann", "9.2", "--out", "out")
    assert records(tmp_path) == []
    assert [tune(LONG_K, "--cann", cann)[0]["best"]["origin"] for cann in ("9.1", "9.2")] == [
        "measured",
        "simulated",
    ]


def test_an_imported_record_is_served_only_on_releases_that_can_run_it(tilewright, tmp_path):
    tilewright("bank", "import", bank_file(tmp_path, line(tilingEnable=10000)))
    with open_store(str(tmp_path / "registry.db")) as store:
        for cann, served in (("9.1", True), ("8.1", False)):
            found = look_up(store, Shape(SQUARE, Target(TARGET.chip, cann)), gate_of(store, cann=cann))
            listed = json_export(store, EntryFilter(cann=cann))
            assert (found.match == "exact", bool(listed.tilings)) == (served, served)
        assert "needs CANN 8.5" in found.withheld == listed.left_out[0].reason


def test_a_merge_leaves_out_an_illegal_record_and_fails(tilewright, tmp_path):
    illegal = Record.build("MatMulV3", get_op("MatMulV3").bank_key(SQUARE), fields(SQUARE) | {"baseM": 4096})
    path = bank_file(tmp_path, illegal.text, line(OTHER))
    assert "Left out 1024x1024x1024" in tilewright("bank", "merge", path, "--out", path, status=1).stdout
    assert path.read_text().splitlines() == [line(OTHER)]
    assert not (tmp_path / "registry.db").exists()


def test_the_search_prefers_one_l2_tile(tune):
    [result] = tune("4096x24x16384")
    assert result["default"]["tiling"]["l2MTileCnt"] > 1
    assert (result["clearance"], result["best"]["tiling"]["l2MTileCnt"]) == ("cleared", 1)


def test_an_experimental_record_goes_out_once_a_device_has_timed_and_checked_it(tune, tilewright, tmp_path):
    [result] = tune("512x256x7168", "--op", "auto", "--dtype", "bf16", "--out", "out")
    assert (result["op"], result["clearance"], records(tmp_path)) == ("MatMulV2", "experimental", [])
    for outcome, forms in (("", 0), ("ok", 2)):
        runs = (result, "default", 40, outcome), (result, "best", 30, outcome)
        tilewright(
            "measure", "import", measurements(tmp_path / "times.csv", *runs, op="MatMulV2"), "--out", "out"
        )
        tilewright("bank", "export", "--out", "again")
        assert len(records(tmp_path / "out")) == len(records(tmp_path / "again")) == forms


def test_a_call_argument_is_given_only_on_request(tune):
    words = "2560x4096x7168", "--op", "auto", "--dtype", "int8", "--format-b", "NZ", "--groups", 16
    [plain], [asked] = tune(*words), tune(*words, "--experimental")
    assert not any(candidate["paste"] for candidate in (plain["best"], *plain["candidates"]))
    assert "tuning_config" in asked["best"]["paste"]


def test_a_record_with_l2_tiles_is_carried_from_another_bank_with_a_warning(tilewright, tmp_path):
    path = bank_file(tmp_path, line(l2MTileCnt=2))
    assert "BatchMatMulV3" in tilewright("bank", "check", path, "--no-rescore").stdout
    tilewright("bank", "import", path)
    tilewright("bank", "export", "--out", "out")
    assert [record.text for record in records(tmp_path / "out")] == [line(l2MTileCnt=2)]


def test_the_filter_finds_an_imported_record_by_all_that_its_key_covers(tilewright, tmp_path):
    tilewright("bank", "import", bank_file(tmp_path, line(Problem(m=100, n=512, k=512))))
    with open_store(str(tmp_path / "registry.db")) as store:
        assert [m for m in range(90, 120) if store.count(EntryFilter(m=m, dtype="bf16"))] == [*range(97, 112)]
        assert store.count(EntryFilter(dtype="fp32")) == 0


@pytest.mark.parametrize("released", ["quant.db", "quant_export.json"])
def test_released_quantised_records_survive_whole(tilewright, tmp_path, released):
    if released.endswith(".db"):
        shutil.copy(FIRST_FORMAT / released, tmp_path / "registry.db")
    else:
        assert "6 added" in tilewright("bank", "import", FIRST_FORMAT / released).stdout
    tilewright("bank", "export", "--out", "out")
    assert sorted(r.text for r in records(tmp_path / "out")) == sorted(QUANT_BANK.read_text().splitlines())
    listed = json.loads(tilewright("bank", "export", "--format", "json").stdout)["tilings"]
    before = json.loads((FIRST_FORMAT / "quant_export.json").read_text())["tilings"]
    assert sorted(map(json.dumps, listed)) == sorted(map(json.dumps, before))
    assert "0 added" in tilewright("bank", "import", QUANT_BANK).stdout


def test_db_refuses_another_programs_file_and_export_creates_none(tilewright, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as shop:
        shop.execute("CREATE TABLE orders (id INTEGER)")
    before = (tmp_path / "shop.db").read_bytes()
    refused = tilewright("bank", "import", bank_file(tmp_path / "in", line()), "--db", "shop.db", status=1)
    assert "another program" in refused.stderr
    assert (
        "does not exist" in tilewright("bank", "export", "--db", "a/typo.db", "--out", "out", status=1).stderr
    )
    assert (sorted(path.name for path in tmp_path.iterdir()), (tmp_path / "shop.db").read_bytes()) == (
        ["in", "shop.db"],
        before,
    )


@pytest.mark.slow
def test_editing_a_subclass_of_an_op_type_searches_again(tilewright, tmp_path):
    plugin = """
from tiling.ops.matmul_v3.op import MatMulV3, Tiling
from tiling.registry import register_op, register_tiling

register_tiling("Mine")(Tiling)

@register_op
class Mine(MatMulV3):
    name = "Mine"

    def caveats(self, tiling, problem, target):
        return [{!r}]
"""
    for note in ("first", "the second"):
        (tmp_path / "mine.py").write_text(plugin.format(note))
        words = "64x64x64", "--chip", "910B3", "--op", "Mine", "--budget", 2, "--json"
        assert (
            note
            in json.loads(tilewright("--plugin", "mine.py", "tune", *words).stdout)["results"][0]["notes"]
        )


@pytest.mark.slow
def test_registering_a_tiling_leaves_its_op_types_banks_readable(tilewright, tmp_path):
    (tmp_path / "conv.py").write_text(
        "from dataclasses import dataclass\nfrom tiling.registry import register_tiling\n"
        "@register_tiling('Conv3D')\n@dataclass(frozen=True)\nclass Conv:\n    mL0: float\n"
    )
    path = bank_file(tmp_path, CONV, name=NAME.replace("MatMulV3", "Conv3D"))
    assert "1 record; 0 errors" in tilewright("--plugin", "conv.py", "bank", "check", path).stdout


def profile(path, time_us):
    """Of a 24-core chip, which several names fit."""
    header = "Name,Type,Duration(us),Input Shapes,Input Data Types,Input Formats,Output Shapes"
    row = f'mm,MatMulV3,{time_us},"192,24576;24576,128",FLOAT16;FLOAT16,ND;ND,"192,128"'
    path.write_text(f"{header},Block Dim,aicore_time(us),aic_total_cycles\n{row},24,40,1728000\n")
    return path


def test_what_one_chip_rejects_is_in_no_copy_of_the_bank(tilewright, tmp_path):
    simulated = json.loads(tilewright("simulate", LONG_K, "--chip", "910B2", "--json").stdout)["results"]
    tune = "tune", profile(tmp_path / "p.csv", simulated[0]["time_us"]), "--budget", 25, "--workers", 1
    [result] = json.loads(tilewright(*tune, "--out", "out", "--json").stdout)["results"]
    assert records(tmp_path / "out" / "Ascend910_9382")
    wrong = measurements(tmp_path / "wrong.csv", (result, "best", "", "wrong"))
    wrong.write_text(wrong.read_text().replace("910B3", "910_9382"))
    tilewright("measure", "import", wrong, "--out", "out")
    tilewright(*tune, "--out", "again")
    assert result["best"]["tiling"] not in [record.knowledge for record in records(tmp_path)]


def test_a_doubt_is_stored_before_the_run_ends(tune, tilewright, tmp_path, monkeypatch):
    monkeypatch.setattr("app.exchange.reviewing.remember_calls", lambda *_: None)
    tune(profile(tmp_path / "p.csv", 400))
    assert "below the profile's measured" in tilewright("bank", "export", "--out", "out").stdout
    assert records(tmp_path) == []


def test_a_folder_says_which_of_its_records_its_results_lack(tune, tilewright, tmp_path):
    tune(LONG_K, "--out", "out")
    assert "lacks" not in tilewright("bank", "import", "out", "--db", "first.db").stdout
    tune("64x64x64", "--out", "out")
    assert "lacks 1 tiling of it" in tilewright("bank", "import", "out", "--db", "second.db").stdout


def test_an_import_rewrites_no_results_but_those_that_it_read(tune, tilewright, tmp_path):
    [result] = tune(LONG_K, "--out", "out")
    shutil.copy(tmp_path / "out" / "results.json", tmp_path / "out" / "first.json")
    times = measurements(tmp_path / "times.csv", (result, "default", 50, "ok"))
    assert (
        "give a folder" in tilewright("measure", "import", times, "--out", "out/first.json", status=2).stderr
    )


def test_a_plan_starts_from_the_installed_records(tune, tilewright, tmp_path):
    [result] = tune(LONG_K, "--cache", "model", "--out", "vendor")
    [bank] = (tmp_path / "vendor").rglob("*_kb.json")
    done = tilewright("optimize", LONG_K, "--chip", "910B3", "--budget", 4, "--baseline-bank", bank, "--json")
    [step] = json.loads(done.stdout)["steps"]
    assert step["before_us"] == pytest.approx(result["best"]["time_us"], abs=0.01)
