import csv
import json

import pytest

from simulator import get_chip
from tiling.errors import InputError, UnsupportedError
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.registry.calls import ProfiledCall, ProfiledTensor
from tiling.simulate.evaluate import Evaluator

OP = get_op("QuantBatchMatmulV3")
TARGET = Target(get_chip("910B2"))
TUNE = ("--op", "auto", "--chip", "910B2", "--workers", 1, "--budget", 60, "--out", "out", "--json")
#: A dynamic and a static layer under one key, a third that reads no bank, and a prefill.
WORKLOAD = """m,n,k,dtype,format_b,out_dtype,per_token
16,2048,7168,int8,NZ,bf16,1
16,2048,7168,int8,NZ,bf16,0
16,2048,7168,int8,NZ,fp16,0
4096,4096,4096,int8,NZ,bf16,1
"""


def profiled(*further, output="bf16", a=("int8", "ND")):
    inputs = ProfiledTensor((9, 4096), *a), ProfiledTensor((192, 256, 16, 32), "int8", "NZ")
    others = (ProfiledTensor((length,) if length else (), dtype) for length, dtype in further)
    return ProfiledCall((*inputs, *others), ProfiledTensor((9, 6144), output))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (profiled((6144, "fp32"), (6144, "int32")), "bias out=bf16 static"),
        (profiled((6144, "bf16"), (9, "fp32")), "out=bf16"),
        (profiled((6144, "bf16"), (6144, "bf16"), (9, "fp32")), "bias bias_dtype=bf16 out=bf16"),
        (profiled((6144, "fp32"), (6144, "fp32")), "bias bias_dtype=fp32 out=bf16 static"),
        (profiled((6144, "fp32"), (0, ""), (0, ""), (9, "fp32"), output="fp16"), ""),
        (profiled((1, "int64"), output="fp16"), "static per_tensor"),
        (profiled((6144, "uint64"), (6144, "fp32"), output="int8"), "out=int8 static"),
        (profiled((6144, "fp32"), output="int32"), "out=int32"),
    ],
)
def test_a_profiles_row_gives_the_scales_and_the_bias(call, words):
    assert [str(problem) for problem in OP.read_call(call)] == [f"9x6144x4096 int8 NN NZ {words}".strip()]


def test_rows_that_are_faulty_or_not_modelled_say_so():
    with pytest.raises(InputError, match="scale"):
        OP.read_call(profiled())
    for a in (("int4", "ND"), ("int8", "NZ")):
        with pytest.raises(UnsupportedError):
            OP.read_call(profiled((6144, "fp32"), a=a))


def test_devices_ran_the_block_counts_of_our_defaults(reference_data):
    with (reference_data / "more-measurements" / "in_model.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["op"] == OP.name and row["blocks"]]
    assert len(rows) > 20
    for row in rows:
        names = "m", "n", "k", "dtype", "format_b", "bias", "out_dtype", "per_token"
        call = Problem(**{name: row[name] for name in names}), Target(get_chip(row["chip"]))
        assert OP.block_mismatch(*call, int(row["blocks"])) is None
        assert "blocks" in OP.block_mismatch(*call, int(row["blocks"]) - 1)


def test_one_record_serves_the_kernels_that_read_it(tilewright, tmp_path):
    (tmp_path / "layers.csv").write_text(WORKLOAD)
    results = json.loads(tilewright("tune", "layers.csv", *TUNE, "--experimental").stdout)["results"]
    tuned, basic = ([r for r in results if r["verdict"] == verdict] for verdict in ("faster", "keep_default"))
    assert sorted(r["best"]["derived"]["kernel"] for r in tuned) == ["bf16", "token_opt"]
    assert tuned[0]["best"]["tiling"] == tuned[1]["best"]["tiling"]
    assert ["no record can help" in r["reason"] for r in basic] == [True, True]
    (bank,) = (tmp_path / "out").rglob("*QuantBatchMatmulV3_runtime_kb.json")
    assert sorted(json.loads(line)["info_dict"]["out_dtype"] for line in bank.read_text().splitlines()) == [
        1,
        27,
    ]
    assert tilewright("bank", "check", bank, "--strict").returncode == 0


def test_no_bank_is_written_unless_experiments_are_asked_for(tilewright, tmp_path):
    done = tilewright("tune", "16x2048x7168 int8 NN NZ out=bf16", *TUNE)
    assert [(r["verdict"], r["experimental"]) for r in json.loads(done.stdout)["results"]] == [
        ("faster", True)
    ]
    assert list((tmp_path / "out").rglob("*runtime_kb.json")) == []


def test_bank_check_judges_every_shipped_record(tilewright, reference_data):
    bank = reference_data / "banks" / "Ascend910B4-1_20_AiCore_QuantBatchMatmulV3_runtime_kb.json"
    (report,) = json.loads(tilewright("bank", "check", bank, "--no-rescore", "--json", status=1).stdout)[
        "banks"
    ]
    assert report["checked_for_legality"] == report["records"] == 848


@pytest.mark.parametrize(("m", "n", "k"), [(16, 4096, 4096), (128, 7168, 4096), (200, 1280, 5120)])
def test_slow_controls_are_legal_and_ever_slower(m, n, k):
    problem = Problem(m=m, n=n, k=k, dtype="int8", format_b="NZ", out_dtype="bf16")
    evaluator = Evaluator(OP, problem, TARGET)
    controls = OP.slow_tilings(evaluator.default, problem, TARGET)
    assert {OP.export_refusal(control, problem, TARGET) for control in controls} == {None}
    times = [1.5 * evaluator.time_us(), *map(evaluator.time_us, controls)]
    assert len(controls) >= 2
    assert times == sorted(set(times))


def test_the_bounds_of_the_search_are_true():
    problem = Problem(m=48, n=1280, k=2048, dtype="int8", format_b="NZ", per_token=False, bias=True)
    (family, _), evaluator = OP.space(problem, TARGET), Evaluator(OP, problem, TARGET)
    for m_l0 in family.structure["m_l0"]:
        for n_l0 in family.structure["n_l0"]:
            point = {"m_l0": m_l0, "n_l0": n_l0}
            for name, values in family.details.items():
                point[name] = values(point)[0]
            assert OP.export_refusal(family.build(point), problem, TARGET) is None
            assert family.least_us(point, problem, TARGET) <= evaluator.time_us(family.build(point))
