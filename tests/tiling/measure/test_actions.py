"""What a kit does beyond ranking records: each op's numbers, the probe, graphs, changes and the budget."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.tiling.banks.samples import OTHER, PLACE, TARGET, bank_file, fields, line, result
from tests.tiling.measure.host import PLAIN, measured, rows_of, run, shrink_l2
from tiling.banks import bank_files, read_bank
from tiling.measure.kit import ProblemChange, plan_kit, write_kit
from tiling.measure.runs import read_runs
from tiling.problem import Problem
from tiling.registry import get_op, resolve_tiling
from tiling.registry.fields import to_json
from tiling.search.report import TuneReport
from tiling.search.results import Candidate
from tiling.workloads import WorkloadOptions
from tiling.workloads.measurements import read_measurements
from tiling.workloads.workload import Shape

CHIP = replace(TARGET.chip, l2_bytes=1 << 16)
#: Written by the first release, and never regenerated.
FIRST_FORMAT = Path(__file__).with_name("first_format")
DECODE = Problem(m=16, n=512, k=512, dtype="bf16", trans_b=True, format_b="NZ")
THIRD_FORM = {"op": "MatMulV2", "key": {"a_dtype": 27, "aub_double_num": 0.0}}


def change(kind, before, after, saved_us=1.0, count=1):
    sides = (Shape(problem, TARGET, "auto", count=count) for problem in (before, after))
    return ProblemChange(kind, *sides, saved_us)


def decode_result(problem=DECODE, **changes):
    op = get_op("MatMulV2")
    default, best = (to_json(resolve_tiling(op, given, problem, TARGET)) for given in (None, {"n_dim": 8}))
    times = {"default": Candidate(tiling=default, time_us=10), "best": Candidate(tiling=best, time_us=8)}
    return result(problem, best, **times | {"op": op.name, "ran_as": None} | changes)


def square(m, **changes):
    return result(
        Problem(m=m, n=256, k=512), fields(Problem(m=m, n=256, k=512), baseM=48, baseN=48), **changes
    )


def kit_of(folder, *results, **options):
    write_kit(plan_kit(results, CHIP, **options), folder / "kit")
    return folder / "kit"


def save(folder, *results):
    folder.mkdir(exist_ok=True)
    (folder / "results.json").write_text(TuneReport(results=list(results)).model_dump_json())


def forms_in(folder):
    keys = (record.key for file in bank_files([folder]) for record in read_bank(file).records)
    return sorted((key.m, key.a_dtype, key.aub_double_num) for key in keys)


def test_the_numbers_of_every_kind_of_call_are_checked(tmp_path):
    int8, sizes = {"dtype": "int8"}, {"group_sizes": (5, 0, 9, 2, 4)}
    kinds = [
        {"batch": 5, "bias": True, "trans_a": True},
        int8 | {"out_dtype": "bf16", "bias": True, "bias_dtype": "bf16"},
        int8 | {"bias": True, "trans_b": True},
        int8 | {"per_token": False, "per_tensor": True},
        int8 | {"per_token": False, "out_dtype": "bf16", "bias": True},
        int8 | {"per_token": False, "out_dtype": "int8"},
        int8 | {"out_dtype": "int32"},
        sizes | {"dtype": "bf16", "bias": True, "bias_dtype": "fp32", "trans_b": True},
        sizes | int8 | {"out_dtype": "bf16", "bias": True},
        sizes | int8 | {"per_token": False},
        int8 | {"groups": 4, "skew": 1.0, "out_dtype": "int32"},
    ]
    right = [Problem(m=m, n=64, k=96, **members) for m, members in enumerate(kinds, 24)]
    pairs = [change("padding", problem, problem.changed(n=128)) for problem in right]
    kit = kit_of(tmp_path, changes=pairs)
    script = {problem.m: {"default": 4000} for problem in right}
    run(kit, script | {f"{problem.m}x128x96": {"default": "wrong"} for problem in right})
    outcomes = {(row["n"], row["outcome"], row["note"]) for row in rows_of(kit) if row["n"] == "128"}
    assert outcomes == {("128", "wrong", "default 1 outputs are wrong")}
    runs, skipped = read_runs([kit], WorkloadOptions())
    assert {run.problem for run in runs if run.outcome == "ok"} == set(right) and not skipped


@pytest.mark.slow
def test_the_probes_answer_serves_later_exports_and_kits_of_that_release(tmp_path, tilewright):
    save(tmp_path / "plan", decode_result())
    tilewright("measure", "kit", "plan")
    shrink_l2(tmp_path / "kit")
    run(tmp_path / "kit", {16: PLAIN | THIRD_FORM})
    printed = " ".join(tilewright("measure", "import", "kit", "--out", "plan").stdout.split())
    assert "use the key form 'bf16 as 27, double_num 0'" in printed
    assert forms_in(tmp_path / "plan") == [(16, 27, 0.0)]
    to_fit = read_measurements([tmp_path / "kit/measurements.csv"], WorkloadOptions())
    assert len(to_fit.rows) == 4 and not to_fit.notes and not any(item.bad_input for item in to_fit.skipped)

    other = DECODE.changed(m=32)
    save(tmp_path / "later", decode_result(other))
    for out, options, forms in (("second", [], 1), ("third", ["--probe"], 4)):
        tilewright("measure", "kit", "later", "--out", out, *options)
        assert len(forms_in(tmp_path / out / "banks/rank1")) == forms
        assert len(list((tmp_path / out / "banks").glob("probe*"))) == (4 if options else 0)

    for cann in ("9.1", "9.2"):
        tiling = decode_result(other).best.tiling
        posted = {
            "op": "MatMulV2",
            "chip": "910B3",
            "cann": cann,
            "problem": other.model_dump(),
            "tiling": tiling,
        }
        (tmp_path / "posted.json").write_text(json.dumps([posted]))
        tilewright("bank", "import", "posted.json")
        tilewright("bank", "export", "--experimental", "--cann", cann, "--out", cann)
    assert forms_in(tmp_path / "9.1") == [(16, 27, 0.0), (32, 27, 0.0)]
    assert len(forms_in(tmp_path / "9.2")) == 4


@pytest.mark.slow
def test_where_no_form_is_hit_nothing_is_timed_or_exported(tmp_path, tilewright):
    problem = DECODE.changed(dtype="fp16", format_b="ND")
    save(tmp_path / "plan", decode_result(problem))
    kit = kit_of(tmp_path, decode_result(problem))
    assert "No record took effect" in run(kit, {16: PLAIN | {"op": "MatMulV2", "key": {"a_dtype": 9}}}).stdout
    assert measured(kit) == {(16, "default"): 4000}
    (after,) = json.loads(
        tilewright("measure", "import", "kit", "--out", "plan", "--experimental", "--json").stdout
    )["results"]
    assert after["clearance"] == "barred" and "probe" in after["withheld"]
    assert not list((tmp_path / "plan").rglob("*_kb.json"))
    assert "--probe" in tilewright("measure", "kit", "plan", "--out", "again", status=1).stderr


@pytest.mark.slow
def test_a_call_with_a_record_for_two_ops_settles_which_one_it_runs(tmp_path, tilewright):
    problem = Problem(m=1024, n=1100, k=4096)
    twins = [
        decode_result(problem, alternatives=1),
        result(problem, ran_as=None, alternatives=1, reach="unknown"),
    ]
    save(tmp_path / "plan", *twins)
    run(kit_of(tmp_path, *twins), {1024: PLAIN})
    imported = json.loads(tilewright("measure", "import", "kit", "--out", "plan", "--json").stdout)
    reached = {each["op"]: each["reach"] for each in imported["results"] if each["reach_basis"] == "device"}
    assert reached["MatMulV3"] == "yes" and reached.get("MatMulV2") != "yes"
    assert (imported["total"]["before_us"], imported["total"]["after_us"]) == (4000, 3000)


@pytest.mark.parametrize(
    ("fails_under", "timers", "times"),
    [
        ("", {"graph"}, {"default": 10, "rank1": 8}),
        pytest.param("default", {"loop"}, {"default": 20, "rank1": 20}, marks=pytest.mark.slow),
        pytest.param("rank1", {"graph"}, {"default": 10}, marks=pytest.mark.slow),
    ],
)
def test_a_short_kernel_is_timed_by_graph_replay_or_else_says_so(tmp_path, fails_under, timers, times):
    kit = kit_of(tmp_path, square(256))
    run(kit, {256: {"default": 10, "control": 60, "rank1": 8}}, STAND_IN_NO_GRAPH=fails_under)
    assert measured(kit) == {(256, bank): time for bank, time in times.items()}
    assert {row["timer"] for row in rows_of(kit)} == timers


def test_the_import_totals_the_changes_that_held_and_leaves_out_one_that_lost(tmp_path, tilewright):
    plain, other = Problem(m=256, n=256, k=500), Problem(m=32, n=256, k=512)
    padded, kept = plain.changed(k=512), square(272, verdict="keep_default")
    changes = [
        change("padding", plain, padded, saved_us=900, count=2),
        change("weight_layout", other, other.changed(format_b="NZ"), saved_us=50),
    ]
    kit = kit_of(tmp_path, square(256, count=2), kept, top=1, recommended=True, changes=changes)
    assert "272x" not in (kit / "README.md").read_text()
    run(
        kit,
        {
            256: PLAIN,
            "256x256x500": {"default": 5000},
            32: {"default": 1000},
            "32x256x512 NZ": {"default": 1200},
        },
    )
    assert tilewright("measure", "import", "kit").stdout.splitlines()[-4:] == [
        "Padding: 2,000.0 us saved, measured (a saving of 900.0 us was simulated)",
        "Bank records: 2,000.0 us saved, measured (a saving of 20.0 us was simulated)",
        "The other weight layout: 200.0 us lost, measured (a saving of 50.0 us was simulated); "
        "leave it out, as the total does",
        "Total, measured: the calls that were timed go from 11,000.0 to 7,000.0 us, 36.4% saved, "
        "counting each as often as it runs.",
    ]


def test_the_most_valuable_calls_come_first_and_a_spent_budget_stops_the_run(tmp_path):
    results = [square(256 + 16 * count, count=count) for count in range(1, 11)]
    planned = plan_kit(results, CHIP)
    assert [[case.purpose.calls for case in cases] for cases in planned.rounds] == [
        [*range(10, 2, -1)],
        [2, 1],
    ]
    write_kit(planned, kit := tmp_path / "kit")
    assert f"about {planned.estimate_minutes} minutes" in (kit / "README.md").read_text()
    for done in ([416], [416, 400]):
        assert "budget of 0 minutes is spent" in run(kit, {400: PLAIN, 416: PLAIN}, "--minutes", "0").stdout
        assert [m for m, _ in measured(kit)] == done


def test_what_the_registry_holds_against_a_tiling_keeps_it_out_but_a_doubt_does_not(tmp_path, tilewright):
    wrong, doubted = square(256), square(272, verdict="uncertain", measured_us=500)
    save(tmp_path / "plan", wrong, doubted)
    tiling = json.dumps(wrong.best.tiling).replace('"', '""')
    (tmp_path / "old.csv").write_text(
        f'chip,m,n,k,time_us,outcome,tiling\n910B3,256,256,512,,wrong,"{tiling}"\n'
    )
    tilewright("measure", "import", "old.csv")
    made = json.loads(tilewright("measure", "kit", "plan", "--json").stdout)
    assert made["shapes"] == 1 and "gave wrong numbers" in made["skipped"][0]["reason"]


@pytest.mark.slow
def test_a_deployed_bank_is_timed_on_a_new_release_and_loses_what_got_slower(tmp_path, tilewright):
    lines = [line(Problem(m=m, n=256, k=512), baseM=48, baseN=48) for m in (256, 272, 288)]
    lines[2] = lines[2].replace('"baseM":48', '"baseM":4096')
    bank_file((tmp_path / "deployed" / PLACE).parent, *lines)
    assert "--cann" in tilewright("measure", "kit", "deployed", status=1).stderr
    made = json.loads(tilewright("measure", "kit", "deployed", "--cann", "9.2", "--json").stdout)
    assert (made["shapes"], len(made["skipped"])) == (2, 1)
    shrink_l2(tmp_path / "kit")
    run(tmp_path / "kit", {256: PLAIN, 272: PLAIN | {"rank1": 4400}})
    assert {row["cann"] for row in rows_of(tmp_path / "kit")} == {"9.2"}
    assert "12,000.0 to 10,500.0 us" in tilewright("measure", "import", "kit").stdout
    tilewright("bank", "export", "--cann", "9.2", "--out", "new")
    assert [record.key.m for record in read_bank(tmp_path / "new" / PLACE).records] == [256]


@pytest.mark.slow
def test_advice_adds_padded_and_nz_twins(tmp_path, tilewright):
    save(tmp_path / "plan", decode_result(Problem(m=512, n=1152, k=4304, dtype="bf16", trans_b=True)))
    tilewright("measure", "kit", "plan", "--advice")
    cases = shrink_l2(tmp_path / "kit")["cases"]
    kinds = {each["kind"] for case in cases for each in case["purpose"].get("replaces", [])}
    assert kinds == {"padding", "weight_layout"}


def test_what_a_kit_of_the_first_release_measured_still_imports(tmp_path, tilewright):
    (tmp_path / "results.json").write_text((FIRST_FORMAT / "results.json").read_text())
    imported = json.loads(tilewright("measure", "import", FIRST_FORMAT / "measurements.csv", "--json").stdout)
    assert imported["added"] == imported["read"] > 0 and not imported["skipped"]
    assert imported["total"]["after_us"] < imported["total"]["before_us"]
    assert json.loads(tilewright("measure", "kit", "results.json", "--json").stdout)["shapes"]


def test_a_call_argument_that_changes_nothing_does_not_bar_one_that_gains(tmp_path, tilewright):
    problem = Problem(m=320, n=512, k=256, dtype="int8", format_b="NZ", groups=2)
    default, *tried = (Candidate(tiling={"tokens_hint": t}, time_us=50 - t / 16) for t in (0, 160, 144))
    members = {
        "op": "GroupedMatmul",
        "ran_as": None,
        "default": default,
        "best": tried[0],
        "candidates": tried,
    }
    save(tmp_path / "plan", grouped := result(OTHER, **members).model_copy(update={"problem": problem}))
    run(kit_of(tmp_path, grouped), {320: PLAIN | {"rank2": 3990}})
    printed = tilewright("measure", "import", "kit", "--out", "plan").stdout
    assert "tuning_config=[160]" in printed and "25.0% saved" in printed


def test_each_padding_is_taken_or_left_on_its_own(tmp_path, tilewright):
    good, bad = Problem(m=32, n=256, k=500), Problem(m=32, n=250, k=256)
    changes = [change("padding", good, good.changed(k=512)), change("padding", bad, bad.changed(n=256))]
    times = {"32x256x500": 1000, "32x256x512": 800, "32x250x256": 1000, "32x256x256": 1500}
    run(kit_of(tmp_path, changes=changes), {name: {"default": us} for name, us in times.items()})
    printed = " ".join(tilewright("measure", "import", "kit").stdout.split())
    assert "32x256x500 fp16 NN 32x256x512 fp16 NN 1 1,000.0 800.0 1.25x yes" in printed
    assert "32x250x256 fp16 NN 32x256x256 fp16 NN 1 1,000.0 1,500.0 0.67x no" in printed
    assert "from 2,000.0 to 1,800.0 us" in printed


def test_a_plans_kit_leaves_out_a_gain_that_only_one_possible_layout_has():
    profiled = {"ran_as": "MatMulV2", "alternatives": 0, "withheld": "experimental"}
    for verdict, layouts in [("keep_default", {"NN"}), ("faster", {"NN", "NT", "TT"})]:
        twin = decode_result(DECODE.changed(trans_a=True), **profiled, verdict=verdict)
        kit = plan_kit([square(256), decode_result(**profiled), twin], CHIP, recommended=True)
        assert {case.problem.layout for case in kit.cases} == layouts


def test_the_import_names_what_it_ignored_and_assumed(tmp_path, tilewright):
    (tmp_path / "times.csv").write_text("m,n,k,time_us,rig\n256,256,512,9,A\n")
    printed = tilewright("measure", "import", "times.csv", "--chip", "910B3").stdout
    assert "ignored the column 'rig'" in printed and "fp16 was assumed" in printed


def test_a_run_that_went_wrong_is_no_time_to_fit(tmp_path):
    (path := tmp_path / "times.csv").write_text("m,n,k,time_us,outcome\n64,64,64,9,ok\n64,64,32,1,wrong\n")
    read = read_measurements([path], WorkloadOptions(chip=TARGET.chip))
    assert [row.time_us for row in read.rows] == [9] and "'wrong'" in read.skipped[0].reason


@pytest.mark.slow
def test_a_kit_runs_on_each_chip_that_its_profile_fits(tmp_path, tilewright):
    (tmp_path / "plan").mkdir()
    report = TuneReport(results=[decode_result()], same_chips=["910_9372"])
    (tmp_path / "plan/results.json").write_text(report.model_dump_json())
    tilewright("measure", "kit", "plan")
    shrink_l2(kit := tmp_path / "kit")
    run(kit, {16: PLAIN | THIRD_FORM}, STAND_IN_SOC="Ascend910_9372")
    assert measured(kit)[16, "rank1"] == 3000
    assert "the kit ran on a 910_9372" in tilewright("measure", "import", "kit", "--out", "plan").stdout
    tilewright("bank", "export", "--chip", "910_9372", "--out", "own")
    for folder in ("plan/Ascend910B3", "plan/Ascend910_9372", "own/Ascend910_9372"):
        assert forms_in(tmp_path / folder) == [(16, 27, 0.0)]
