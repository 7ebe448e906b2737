"""`validate` and `calibrate`, on timings that a chip with known constants produced."""

import json

import pytest

import simulator
from tiling.problem import Problem, Target
from tiling.simulate.evaluate import launch_of
from tiling.workloads.workload import Shape

SHIPPED = simulator.get_chip("910B3")
SLOW_LAUNCH_US = SHIPPED.constant("launch_us") + 3
SIZES = [(m, n, k) for m in (128, 1024, 2048) for n in (256, 2048) for k in (256, 1024)]


def write_timings(path, chip, sizes=SIZES):
    lines = ["m,n,k,chip,time_us"]
    for m, n, k in sizes:
        launch = launch_of(Shape(Problem(m=m, n=n, k=k), Target(chip)))[1]
        lines.append(f"{m},{n},{k},910B3,{simulator.simulate(launch, chip).time_us}")
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.fixture
def timings(tmp_path):
    return write_timings(tmp_path / "timings.csv", SHIPPED.with_constants({"launch_us": SLOW_LAUNCH_US}))


def test_validate_splits_the_figures_and_draws_them(tilewright, timings, tmp_path):
    shown = tilewright("validate", timings, "--plot", "fit.png").stdout
    for part in ("median error", "variant base", "dtype fp16", "size under 10 GFLOP", "The worst rows"):
        assert part in shown
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    rows = json.loads(tilewright("validate", timings, "--json").stdout)["rows"]
    assert [row["measured_us"] - row["simulated_us"] for row in rows] == pytest.approx([3] * len(SIZES))


def test_validate_names_a_refused_row_and_goes_on(tilewright, tmp_path):
    path = tmp_path / "timings.csv"
    illegal = '"{""baseM"": 512, ""baseN"": 512}"'
    path.write_text(f"m,n,k,time_us,tiling\n1024,1024,1024,20,\n1024,1024,1024,21,{illegal}\n8,8,8,fast,\n")
    shown = tilewright("validate", path, "--chip", "910B3").stdout
    assert "L0C needs" in shown
    assert "line 4" in shown


def test_calibrate_finds_the_constant_that_differs(tilewright, timings, tmp_path):
    report = json.loads(tilewright("calibrate", timings, "--out", "mine.toml", "--json").stdout)
    assert report["cross_validated"]["median_error"] < report["before"]["median_error"] / 3
    chip = simulator.load_chip(tmp_path / "mine.toml")
    assert chip.constant("launch_us") > SLOW_LAUNCH_US - 1.5
    again = json.loads(tilewright("validate", timings, "--chip", "mine.toml", "--json").stdout)
    assert again["overall"]["median_error"] == pytest.approx(report["in_sample"]["median_error"], abs=0.002)


def test_calibrate_refuses_thin_data(tilewright, tmp_path):
    few = write_timings(tmp_path / "few.csv", SHIPPED, SIZES[:4])
    assert "too thin to fit" in tilewright("calibrate", few, status=1).stderr
    alike = write_timings(tmp_path / "alike.csv", SHIPPED, [(16 * m, 64, 64) for m in range(1, 12)])
    assert "2 times the shortest" in tilewright("calibrate", alike, status=1).stderr
    assert not (tmp_path / "chip.toml").exists()


def test_calibrate_never_overwrites_its_input(tilewright, timings):
    before = timings.read_text()
    tilewright("calibrate", timings, "--out", timings, status=1)
    assert timings.read_text() == before


def test_validate_scores_op_types_apart_and_leaves_out_rows_set_aside(tilewright, tmp_path):
    rows = (
        "MatMulV3,2048,20,,",
        "MatMulV2,512,15,,",
        "MatMulV2,512,15,,61",
        "MatMulV2,16,900,Set aside: disturbed,",
    )
    path = tmp_path / "timings.csv"
    path.write_text("op,m,time_us,note,calls,n,k\n" + "".join(f"{row},512,4096\n" for row in rows))
    report = json.loads(tilewright("validate", path, "--chip", "910B3", "--json").stdout)
    assert {op: part["rows"] for op, part in report["by_op"].items()} == {"MatMulV2": 2, "MatMulV3": 1}
    assert [skipped["reason"] for skipped in report["skipped"]] == ["its note says 'set aside'"]
    cold, in_a_model = (row["simulated_us"] for row in report["rows"][1:])
    assert in_a_model < cold
    told = json.loads(tilewright("validate", path, "--chip", "910B3", "--cache", "cold", "--json").stdout)
    assert told["rows"][2]["simulated_us"] == cold
