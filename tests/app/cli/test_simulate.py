import json
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[3] / "examples" / "my_matmul.py"
SHAPE = ("simulate", "200x300x400", "--chip", "910B3")


@pytest.fixture
def edited(tilewright, tmp_path):
    """Simulate the worked example with one piece of its text replaced."""

    def run(old, new, *options, status):
        text = EXAMPLE.read_text()
        assert old in text
        (tmp_path / "edited.py").write_text(text.replace(old, new))
        return tilewright("--plugin", "edited.py", *SHAPE, "--op", "MyMatmul", *options, status=status)

    return run


def test_the_text_gives_the_figures_and_the_reasons(tilewright):
    options = "--tiling", "baseM=32,baseN=32", "--against", "default", "--verify", "--show", "stages"
    text = tilewright(*SHAPE, *options).stdout
    for expected in (
        "simulated",
        "TFLOP/s",
        "aic_mte2_ratio",
        "L2 hit rate",
        "roofline",
        "waves",
        "It loses",
    ):
        assert expected in text
    assert "matches NumPy" in text
    assert "write out" in text


def test_json_stays_one_object_with_everything_asked_for(tilewright, tmp_path):
    parts = [word for part in ("program", "paths", "stages", "printf") for word in ("--show", part)]
    trace = "--trace", "trace.json", "--cores", "0,1-1", "--window", ":2"
    (result,) = json.loads(tilewright(*SHAPE, "--json", "--against", "baseM=32", *parts, *trace).stdout)[
        "results"
    ]
    assert result["against"]["tiling"]["baseM"] == 32
    assert result["explanation"]["sentences"]
    assert {stage["cores"] for stage in result["inspection"]["stages"] if stage["kind"] == "cube"} == {2}
    assert "LoopRange" in result["inspection"]["program"]
    assert any("_Unroll1_PATH1" in name for name in result["inspection"]["paths"])
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert 0 < max(event["ts"] for event in events if event["ph"] == "X") <= 2


def test_each_row_gets_a_result_or_an_error_in_order(tilewright, tmp_path):
    rows = ["m,n,k,tiling", "64,64,64,", '64,64,64,"{""baseM"": 512, ""baseN"": 512}"', "x,1,1,", "32,32,32,"]
    (tmp_path / "rows.csv").write_text("\n".join(rows))
    results = json.loads(tilewright("simulate", "rows.csv", "--chip", "910B3", "--json", status=1).stdout)[
        "results"
    ]
    assert ["time_us" in result for result in results] == [True, False, False, True]


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (("--window", "0:5"), 2, "it goes with --trace"),
        (("--trace", "t.json", "--window", "5:1"), 2, "expected FROM:TO"),
        (("--trace", "t.json", "--cores", "3-1"), 2, "expected core numbers"),
        (("--trace", "t.json", "--cores", "99"), 1, "no core 99"),
        (("--trace", "t.json", "64x64x64"), 1, "--trace takes one problem"),
        (("--against", "baseM=17"), 1, "the tiling to compare with"),
        (("32768x65536x384", "--verify"), 1, "the limit is 536,870,912"),
    ],
)
def test_a_bad_request_is_refused_by_name(tilewright, options, status, message):
    assert message in tilewright(*SHAPE, *options, status=status).stderr


def test_the_worked_example_is_short_and_tunes_to_a_tiling_that_verifies(tilewright):
    assert len(EXAMPLE.read_text().splitlines()) < 100
    plugin, problem = (
        ("--plugin", EXAMPLE),
        ("500x250x4000", "--op", "MyMatmul", "--chip", "910B3", "--trans-b"),
    )
    (tuned,) = json.loads(tilewright(*plugin, "tune", *problem, "--out", "out", "--json").stdout)["results"]
    assert tuned["verdict"] == "faster"
    best = json.dumps(tuned["best"]["tiling"])
    done = tilewright(*plugin, "simulate", *problem, "--tiling", best, "--verify", "--json")
    assert json.loads(done.stdout)["results"][0]["verified"]


def test_verify_catches_a_kernel_with_a_wrong_sum(edited):
    assert "differ from NumPy's result" in edited("k + step > 0", "step > 0", "--verify", status=1).stderr


def test_printf_is_shown_even_if_a_check_then_fails(edited):
    write = "tw.fixpipe(c.at(top, left, rows, cols), sums)"
    wrong = f"tw.printf('tile %d', tile); {write.replace('top', '0')}"
    done = edited(write, wrong, "--verify", "--show", "printf", status=1)
    assert "AIC-3" in done.stdout
    assert "tile 3" in done.stdout
    assert "edited.py:" in done.stderr
    assert "is written here and written by cube core" in done.stderr


def test_verify_needs_the_tensors_of_a_matmul(edited):
    done = edited('output_tensor("C"', 'output_tensor("D"', "--verify", status=1)
    assert "needs a tensor C, stored 200 x 300" in done.stderr


def test_help_shows_no_python_types_for_flags_and_arguments(tilewright):
    text = tilewright("simulate", "--help").stdout
    assert "--verify" in text
    assert "<bool>" not in text
    assert "<list" not in text


def test_a_run_just_past_the_limit_is_refused_from_a_sample(tilewright):
    # Its lower bound, three instructions an MMAD, is under the limit.
    done = tilewright("simulate", "131072x131072x40000", "--chip", "910B3", "--json", status=1)
    assert "needs about 1," in json.loads(done.stdout)["results"][0]["error"]


def test_a_problem_too_large_to_verify_is_refused_before_it_is_simulated(tilewright, monkeypatch):
    monkeypatch.setattr("tiling.simulate.report.simulate_shape", None)
    refused = tilewright("simulate", "65537x65537x65537", "--chip", "910B3", "--verify", status=1)
    assert "execution" in refused.stderr


def test_under_auto_each_call_is_timed_as_its_op_and_a_tiling_goes_to_the_ops_that_have_it(tilewright):
    shapes = "16x512x1024 NT", "192x128x24576"
    options = "--chip", "910B3", "--op", "auto", "--tiling", "usedCoreNum=8", "--json"
    report = json.loads(tilewright("simulate", *shapes, *options).stdout)
    assert [(r["op"], r["reach"], r["reach_basis"], r["is_default"]) for r in report["results"]] == [
        ("MatMulV2", "yes", "pattern", True),
        ("MatMulV3", "yes", "pattern", False),
    ]
    assert "not a tiling of MatMulV2" in report["notes"][-1]


def test_the_fields_derived_for_a_tile_under_one_fractal_fit_l1(tilewright):
    assert "simulated" in tilewright("simulate", "8x96x256", "--chip", "910B3", "--tiling", "baseM=8").stdout
