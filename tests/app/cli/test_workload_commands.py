import json
from pathlib import Path

CONFIG = Path(__file__).parents[3] / "examples" / "config.json"


def test_shapes_as_json_needs_no_chip(tilewright):
    listing = json.loads(tilewright("shapes", CONFIG, "--tp", 4, "--tokens", "8,96", "--json").stdout)
    assert (len(listing["shapes"]), listing["skipped"]) == (10, [])
    first = listing["shapes"][0]
    assert (first["name"], first["count"]) == ("qkv_proj", 24)
    problem = {"m": 8, "n": 768, "k": 2048, "dtype": "bf16", "trans_a": False, "trans_b": True}
    assert first["problem"] == problem | {"format_b": "ND", "bias": True}


def test_shapes_prints_names_as_they_are_and_bad_rows_by_line(tilewright, tmp_path):
    (tmp_path / "list.csv").write_text("m,n,k,name\n1,2,3,[/bold]:smile:\n1,2,[red]\n")
    printed = tilewright("shapes", "list.csv", "4x5x6", "--dtype", "Half", "--format-b", "nz").stdout
    for part in ("[/bold]:smile:", "4x5x6 fp16 NN NZ", "list.csv line 3", "'[red]'"):
        assert part in printed


def test_names_print_in_an_ascii_locale(tilewright, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    (tmp_path / "list.csv").write_text("m,n,k,name\n1,2,3,窄\n", encoding="utf-8")
    assert json.loads(tilewright("shapes", "list.csv", "--json").stdout)["shapes"][0]["name"] == "窄"


def test_refused_input_exits_with_1_and_wrong_usage_with_2(tilewright):
    assert "does not divide" in tilewright("shapes", CONFIG, "--tp", 3, status=1).stderr
    assert "name the chip" in tilewright("advise", "8x8x8", status=1).stderr
    assert "fp64" in tilewright("shapes", "8x8x8", "--dtype", "fp64", status=2).stderr


def test_advise_prints_gains_degrees_and_cliffs_and_draws_them(tilewright, tmp_path):
    options = "--chip", "910b3", "--tp", 4, "--tokens", 256, "--op", "auto", "--sweep", "k=1264:1296:8"
    printed = tilewright("advise", CONFIG, *options).stdout
    for part in ("simulated", "pad K to", "Tensor-parallel degrees", "K 1280 to 1288"):
        assert part in printed
    assert "<svg" in (tmp_path / "sweep.svg").read_text()


def test_advice_on_two_chips_names_them_and_sweeps_the_first_ranked(tilewright, tmp_path):
    (tmp_path / "list.csv").write_text("m,n,k,chip,count\n512,512,1001,910B3,1\n512,512,1001,910B4,100\n")
    printed = tilewright("advise", "list.csv", "--op", "auto").stdout
    assert "MatMulV2 910B3" in printed
    assert "MatMulV2 910B4" in printed
    report = json.loads(tilewright("advise", "list.csv", "--sweep", "k=1001,1024", "--json").stdout)
    assert report["results"][0]["chip"] == report["sweep"]["chip"] == "910B4"


def test_tune_totals_a_model_points_to_advice_and_writes_both_reports(tilewright, tmp_path):
    options = "--chip", "910B3", "--tp", 4, "--tokens", "8,96", "--budget", 8, "--workers", 1
    options += "--op", "auto"
    printed = tilewright("tune", CONFIG, *options, "--report", "to/r.html", "--csv", "r.csv").stdout
    for part in ("per step on one rank of qwen2, TP 4", "At 96 tokens, most time", "tilewright advise"):
        assert part in printed
    assert "qwen2, TP 4, 96 tokens" in (tmp_path / "to" / "r.html").read_text(encoding="utf-8")
    assert len((tmp_path / "r.csv").read_text(encoding="utf-8").splitlines()) == 11


def test_tune_does_not_write_its_table_over_its_input(tilewright, tmp_path):
    (tmp_path / "list.csv").write_text("m,n,k\n1,2,3\n")
    refusal = tilewright("tune", "list.csv", "--chip", "910B3", "--csv", "./list.csv", status=1).stderr
    assert "also an input" in refusal
    assert (tmp_path / "list.csv").read_text() == "m,n,k\n1,2,3\n"
