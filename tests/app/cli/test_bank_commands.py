import json

from tests.tiling.banks.samples import OTHER, PLACE, bank_file, line, result
from tiling.search.report import TuneReport


def test_check_fails_on_errors_and_with_strict_on_warnings(tilewright, tmp_path):
    bank_file(tmp_path / "stale", line(usedCoreNum=1))
    bank_file(tmp_path / "illegal", line(baseM=256, baseN=256))
    assert "stale, simulated" in tilewright("bank", "check", "stale").stdout
    assert not json.loads(tilewright("bank", "check", "stale", "--strict", "--json", status=1).stdout)["ok"]
    printed = tilewright("bank", "check", "illegal", "--no-rescore", status=1).stdout
    assert "error, line 1: 1024x1024x1024 fp16/bf16 NN: L0C needs 262,144 bytes, has 131,072" in printed


def test_merge_then_diff(tilewright, tmp_path):
    bank_file(tmp_path / "a", line(usedCoreNum=21))
    bank_file(tmp_path / "b", line(), line(OTHER))
    assert "Conflict on 1024x1024x1024" in tilewright("bank", "merge", "a", "b", "--out", "both").stdout
    assert (tmp_path / "both" / PLACE).is_file()
    assert tilewright("bank", "diff", "a", "both").stdout.splitlines() == [
        "+ 512x2048x512 fp16/bf16 NN",
        "~ 1024x1024x1024 fp16/bf16 NN: usedCoreNum 21 -> 20",
        "0 removed, 1 added, 1 changed, 0 the same",
    ]


def test_a_kit_is_for_one_chip(tilewright, tmp_path):
    report = TuneReport(results=[result(), result(OTHER, chip="910B4")])
    (tmp_path / "results.json").write_text(report.model_dump_json())
    assert "choose one of 910B3, 910B4" in tilewright("measure", "kit", ".", status=1).stderr
    made = json.loads(tilewright("measure", "kit", ".", "--chip", "910b4", "--json").stdout)
    minutes = {"estimate_minutes": 2, "budget_minutes": 10}
    assert made == {"folder": "kit", "shapes": 1, "ranks": 1, "skipped": []} | minutes


def test_ops_and_chips(tilewright):
    assert "MatMulV3: class MatMulV3TunnerTiling, 23 fields, tunable" in tilewright("ops").stdout
    chips = {chip["soc"]: chip for chip in json.loads(tilewright("chips", "--json").stdout)["chips"]}
    assert (chips["Ascend910B3"]["cube_cores"], chips["Ascend910_9382"]["cube_cores"]) == (20, 24)
