"""Matching calls, and judging each against its noise."""

import csv
import json

import numpy as np
import pytest

from tests.tiling.compare.profiles import Ran, write_profile
from tiling.compare import Recording, answer, compare_profiles
from tiling.compare.noise import shift_of_call
from tiling.workloads.reader import read_whole_profile

A, B, C = (4096, 2048, 1024), (2048, 6144, 1024), (4096, 1024, 3072)


def compared(before, after):
    report = compare_profiles(
        Recording("before", read_whole_profile(before)), Recording("after", read_whole_profile(after))
    )
    report.answer = answer(report)
    return report


@pytest.fixture
def compare(tmp_path):
    def run(before, after, steps=(2, 2), numbered=False):
        first = write_profile(tmp_path / "before.csv", *before, steps=steps[0], numbered=numbered)
        second = write_profile(tmp_path / "after.csv", *after, steps=steps[1], numbered=numbered)
        return compared(first, second)

    return run


def test_each_call_is_judged_against_its_own_noise(compare):
    report = compare(
        [Ran(A, 100), Ran(B, 100, jitter=0.2), Ran(C, 100)],
        [Ran(A, 106), Ran(B, 106, jitter=0.2), Ran(C, 80)],
    )
    assert {call.problem.n: call.verdict for call in report.calls} == {
        2048: "slower",
        6144: "same",
        1024: "faster",
    }
    assert sum(call.change_us for call in report.calls) == pytest.approx(report.after_us - report.before_us)


@pytest.mark.parametrize("launches", [2, 3, 8, 100])
def test_noise_alone_is_seldom_a_change(launches):
    draws = np.random.default_rng(0).normal(100, 5, (400, 2, launches))
    assert sum(shift_of_call(*pair).direction != "same" for pair in draws) <= 12


def test_a_slow_first_launch_changes_neither_the_call_nor_the_step(compare):
    report = compare([Ran(A, 100, count=9)], [Ran(A, 900, count=1), Ran(A, 100, count=8)], steps=(1, 1))
    assert (report.verdict, report.calls[0].verdict) == ("same", "same")


def test_one_launch_gives_no_noise(compare):
    report = compare(
        [Ran(A, 100, count=1), Ran(B, 100, count=1)], [Ran(A, 104, count=1), Ran(B, 150, count=1)], (1, 1)
    )
    assert [(call.verdict, call.noise_us) for call in report.calls] == [("slower", None), ("same", None)]
    assert "One launch gives no noise" in report.answer[0]


@pytest.mark.parametrize(
    ("after", "kinds"),
    [
        (Ran((4096, 1024, 2000), 70), {"padding"}),
        (Ran((4096, 1000, 2000), 70, layout="NN"), {"layout"}),
        (Ran((4096, 1000, 2000), 70, op="MatMulV2", blocks=16), {"op", "blocks"}),
        (Ran((4096, 1024, 2048), 70, op="MatMulV2", layout="NZ"), {"op", "padding", "layout"}),
    ],
)
def test_a_changed_call_is_still_the_same_call(compare, after, kinds):
    (call,) = compare([Ran((4096, 1000, 2000), 100)], [after]).calls
    assert (call.verdict, set(call.changes), call.problem.n) == ("faster", kinds, 1000)


def test_twice_the_size_is_another_call(compare):
    report = compare([Ran((128, 2048, 1024), 10)], [Ran((256, 2048, 1024), 20)])
    assert [call.verdict for call in report.calls] == ["new", "gone"]
    assert "no call is in both" in report.notes[0]


def test_padding_into_a_call_that_was_there_already(compare):
    rest = [Ran(B, 50), Ran(C, 50)]
    report = compare([Ran(A, 100), Ran((4096, 2040, 1024), 150), *rest], [Ran(A, 100, count=8), *rest])
    assert [(call.verdict, list(call.changes)) for call in report.calls[:2]] == [
        ("faster", ["padding"]),
        ("same", []),
    ]


@pytest.mark.parametrize(("numbered", "total"), [(True, 800), (False, 1600)])
def test_other_numbers_of_steps(compare, numbered, total):
    calls = [Ran(A, 100), Ran(B, 100)]
    report = compare(calls, calls, steps=(2, 6), numbered=numbered)
    assert report.verdict == "same"
    assert (report.before_us, report.after_us) == pytest.approx((total, total), rel=0.01)
    assert ("3 times as many launches" in " ".join(report.answer)) != numbered


def test_numbered_steps_show_a_changed_count(compare):
    report = compare([Ran(A, 100)], [Ran(A, 100, count=8)], numbered=True)
    assert (report.verdict, report.calls[0].verdict) == ("slower", "same")
    assert "launch count 8, was 4" in report.answer[1]


def test_fused_and_shapeless_ops_count_by_op(compare):
    def calls(slowed):
        unlike = [Ran(None, us, op="MatMulV2", count=1) for us in (10, 40, 90, 200, 400 * slowed)]
        return [Ran(A, 100), Ran(None, 50, op="MlaPrologV3"), *unlike]

    report = compare(calls(1), calls(1.5))
    assert [(row.title, row.verdict) for row in report.by_op] == [
        ("MatMulV2 (no shapes)", "slower"),
        ("MlaPrologV3 (fused)", "same"),
    ]
    assert report.before_us == pytest.approx(2 * (400 + 200 + 740), rel=0.01)


def test_a_slowdown_outside_the_matmuls_is_named(compare):
    report = compare(
        [Ran(A, 100), Ran(None, 10, op="TransData")], [Ran(A, 100), Ran(None, 90, op="TransData")]
    )
    assert report.verdict == "same"
    assert "us in TransData" in report.answer[-1]


def test_the_release_comes_from_the_folders(tmp_path):
    for name, release, call in [("old", "8.5.0", Ran(A, 100)), ("new", "9.1.0", Ran(A, 130, blocks=16))]:
        write_profile(tmp_path / name / "ASCEND_PROFILER_OUTPUT" / "kernel_details.csv", call)
        (tmp_path / name / "profiler_info.json").write_text(json.dumps({"cann_version": release}))
    said = compared(tmp_path / "old", tmp_path / "new").answer
    assert "slower" in said[0]
    assert "block count 16, was 20" in said[1]
    assert "from 8.5.0 to 9.1.0" in said[2]


def test_real_profiles_equal_themselves(reference_data):
    files = [*reference_data.glob("inference-profiles/*.csv"), *reference_data.glob("profiles/*level*.csv")]
    for path in [*files, reference_data / "frameworks/profiles/level1_ascend_pt"]:
        report = compared(path, path)
        assert {report.verdict, *(row.verdict for row in report.rows)} == {"same"}
        assert report.other_kernels or "level1" not in path.name


def test_one_slowed_call_of_a_real_profile_is_found(reference_data, tmp_path):
    path = reference_data / "profiles/kernel_details_llm_train_device_id.csv"
    rows = list(csv.DictReader(path.read_text().splitlines()))
    for row in rows:
        if row["Type"] == "MatMulV3" and "4096,6144" in row["Output Shapes"]:
            row["Duration(us)"] = float(row["Duration(us)"]) * 1.1
    with (tmp_path / "after.csv").open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    moved = [call for call in compared(path, tmp_path / "after.csv").calls if call.moved]
    assert [(call.problem.n, call.verdict) for call in moved] == [(6144, "slower")]


def test_a_shape_whose_time_depends_on_its_place_in_the_step_still_shows_a_change():
    draws = np.random.default_rng(0)

    def launches(scale):
        return np.tile([4.3, 7.0], 4) * draws.normal(scale, 0.015, 8)

    assert sum(shift_of_call(launches(1), launches(1.3)).direction == "slower" for _ in range(100)) >= 95
    assert sum(shift_of_call(launches(1), launches(1)).direction != "same" for _ in range(200)) <= 4


def test_a_real_decode_step_that_got_slower_throughout(reference_data, tmp_path):
    path = reference_data / "inference-profiles/kernel_details_moe_decode_w8a8_910_93.csv"
    rows, draws = list(csv.DictReader(path.read_text().splitlines())), np.random.default_rng(0)
    with (tmp_path / "after.csv").open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        for row in rows:
            writer.writerow(row | {"Duration(us)": float(row["Duration(us)"]) * draws.normal(1.15, 0.02)})
    report = compared(path, tmp_path / "after.csv")
    assert report.verdict == "slower"
    assert not [note for note in report.notes if note.startswith("Warning")]


def test_a_spreadsheets_row_of_totals_is_no_kernel(tmp_path):
    path = write_profile(tmp_path / "before.csv", Ran(A, 100), Ran(None, 5, op="Add", jitter=0))
    path.write_text(path.read_text() + "Total,,,,840,,,,,,\n")
    assert read_whole_profile(path).other_us == {"Add": 40}
