"""The whole loop: results, kit, its script on a stand-in for torch_npu, and the import."""

import ast
import json
from dataclasses import replace

import pytest

from tests.tiling.banks.samples import PLACE, TARGET, fields, result
from tests.tiling.measure.host import PLAIN, measured, run
from tiling.banks import bank_files, read_bank
from tiling.deliver import check_bank
from tiling.deliver.gate import Gate
from tiling.deliver.outputs import write_outputs
from tiling.errors import InputError
from tiling.measure.kit import plan_kit, write_kit
from tiling.measure.runs import read_runs
from tiling.measure.tuned import read_results
from tiling.problem import Problem
from tiling.search.report import TuneReport
from tiling.search.results import Candidate
from tiling.workloads import WorkloadOptions

# A small L2 keeps the rotating operands few.
CHIP = replace(TARGET.chip, l2_bytes=1 << 20)


def tuned(m, **options):
    problem = Problem(m=m, n=256, k=512, **options)
    tilings = [fields(problem, baseM=side, baseN=side) for side in (48, 32)]
    candidates = [Candidate(tiling=tiling, time_us=40) for tiling in tilings]
    return result(problem, tilings[0], candidates=candidates)


def kit_of(tmp_path, *results):
    write_kit(plan_kit(results, CHIP, top=3), tmp_path / "kit")
    return tmp_path / "kit"


def test_a_kit_holds_a_legal_bank_for_each_rank_and_a_slow_control(tmp_path):
    kit = kit_of(tmp_path, tuned(256), tuned(512))
    reports = {path.parts[-4]: check_bank(path, rescore=False) for path in bank_files([kit])}
    assert {name: (r.records, r.count("error")) for name, r in reports.items()} == dict.fromkeys(
        ("control", "rank1", "rank2"), (2, 0)
    )
    assert all(score.speedup < 0.5 for score in check_bank(kit / "banks/control" / PLACE).scores)
    for script in kit.rglob("*.py"):
        ast.parse(script.read_text(), feature_version=(3, 8))
    with pytest.raises(InputError, match="not an empty folder"):
        kit_of(tmp_path, tuned(256))


def test_an_unsafe_or_unreachable_candidate_stays_out():
    ragged = Problem(m=256, n=256, k=511)
    results = [result(ragged), tuned(256).model_copy(update={"reach": "no"})]
    with pytest.raises(InputError, match=r"(?s)does not run as MatMulV3.*safe in a bank"):
        plan_kit(results, CHIP, top=3)


def test_each_layout_hits_its_record_and_is_timed_warm_and_cold(tmp_path):
    layouts = {
        256: {"dtype": "bf16", "trans_b": True},
        272: {"dtype": "fp32", "trans_a": True, "bias": True},
        290: {"format_b": "NZ", "trans_b": True, "bias": True},
    }
    kit = kit_of(tmp_path, *(tuned(m, **options) for m, options in layouts.items()))
    run(kit, dict.fromkeys(layouts, PLAIN))
    warm = {(m, bank): time for m in layouts for bank, time in PLAIN.items() if bank != "control"}
    assert measured(kit) == warm
    assert measured(kit, "cold") == {what: 1.5 * time for what, time in warm.items()}


def test_a_hang_or_a_crash_costs_one_run_and_a_second_start_repeats_none(tmp_path):
    kit = kit_of(tmp_path, tuned(256), tuned(272), tuned(288))
    script = {256: PLAIN | {"rank1": "hang"}, 272: PLAIN | {"rank1": "crash"}, 288: PLAIN}
    run(kit, script, "--timeout", "5")
    assert [measured(kit)[m, "rank1"] for m in script] == ["failed", "failed", 3000]
    assert [measured(kit)[m, "rank2"] for m in script] == [3500] * 3
    before = (kit / "measurements.csv").read_text()
    run(kit, script)
    assert (kit / "measurements.csv").read_text() == before


def test_a_host_that_does_not_fit_is_told_why(tmp_path):
    kit = kit_of(tmp_path, tuned(256))
    assert "not Ascend910B4" in run(kit, {}, status=1, STAND_IN_SOC="Ascend910B4").stderr
    assert "torch_npu did not start: ModuleNotFoundError" in run(kit, {}, status=1, PYTHONPATH="").stderr
    assert not (kit / "measurements.csv").exists()
    assert "no shape ran well" in run(kit, {256: {"default": "wrong"}}, status=1).stderr


def test_measurements_decide_what_is_exported(tmp_path, tilewright):
    script = {
        256: PLAIN,
        272: PLAIN | {"rank2": 2000},
        288: PLAIN | {"rank1": 4500, "rank2": 4600},
        304: PLAIN | {"rank1": "wrong", "rank2": "nan"},
        320: {"default": 4000},
        336: PLAIN | {"rank1": 3950, "rank2": 3990},
    }
    folder, results = tmp_path / "bank", [tuned(m) for m in script]
    folder.mkdir()
    write_outputs(TuneReport(results=Gate().review(results)), folder)
    assert len(read_bank(folder / PLACE).records) == 6
    kit = kit_of(tmp_path, *results)
    run(kit, script)
    assert [measured(kit)[m, "rank2"] for m in (304, 320, 336)] == ["wrong", "no_effect", 3990]

    printed = tilewright("measure", "import", "kit", "--out", "bank").stdout
    assert "2 wrong" in printed and "2 no effect" in printed and "is simulated" not in printed
    exported = {record.key.m: record.knowledge["baseM"] for record in read_bank(folder / PLACE).records}
    assert exported == {256: 48, 272: 32}
    best = read_results(folder).results[1].best
    assert (best.origin, best.time_us) == ("measured", 3000)
    assert json.loads(tilewright("measure", "import", "kit", "--json").stdout)["added"] == 0
    tilewright("bank", "export", "--out", "again")
    assert (tmp_path / "again" / PLACE).read_text() == (folder / PLACE).read_text()


def test_a_bad_row_is_named_and_the_rest_are_read(tmp_path):
    path = tmp_path / "times.csv"
    rows = ["Chip;M;N;K;Time_us;Outcome", "910B3;64;64;64;12,5;", "910B3;64;64;64;;", "910B3;64;64;64;1;odd"]
    path.write_text("\n".join(rows))
    runs, skipped = read_runs([path], WorkloadOptions())
    assert [(run.time_us, run.is_default) for run in runs] == [(12.5, True)]
    assert [item.what[-6:] for item in skipped] == ["line 3", "line 4"]


def test_an_op_types_own_tool_gives_measurements_but_a_shape_list_does_not(tmp_path):
    path, options = tmp_path / "times.csv", WorkloadOptions(chip=CHIP)
    kernel = f"catlass_gemm_00_basic_matmul_{'fp16xRowMajor_' * 3}96x256x256_96x256x64_swizzle3x0"
    path.write_text(
        "case_id,task_duration(us),device_id,operation,description,m,n,k,A,B,C\n"
        f"1,41.25,0,Gemm,{kernel},768,2048,1024,fp16:row,fp16:row,fp16:row\n"
    )
    (only,), _ = read_runs([path], options)
    assert (only.shape.op, only.tiling["l1M"], only.time_us) == ("CatlassMatmul", 96, 41.25)
    path.write_text("m,n,k\n64,64,64\n")
    with pytest.raises(InputError, match="not a measurement file"):
        read_runs([path], options)


@pytest.mark.parametrize(
    ("text", "message"),
    [("{", "not the results of `tune`"), ('{"format_version": 2}', "needs a newer Tilewright")],
)
def test_other_files_are_not_taken_for_results(tmp_path, text, message):
    (tmp_path / "results.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_results(tmp_path)
