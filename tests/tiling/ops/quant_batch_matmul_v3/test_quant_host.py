import csv
from collections import Counter
from dataclasses import fields, replace

import pytest

from simulator import get_chip
from tiling.banks import parse_bank
from tiling.ops.common.gemm_tiler import GemmTunnerTiling, gemm_record
from tiling.ops.quant_batch_matmul_v3.host_tiling import HostTiling
from tiling.problem import Problem, Target
from tiling.registry import get_op

OP = get_op("QuantBatchMatmulV3")
CODEC = OP.delivery.codec
TARGET = Target(get_chip("910B2"))
LAYER = Problem(m=64, n=4096, k=4096, dtype="int8", format_b="NZ", out_dtype="bf16")
LEGAL = gemm_record(n_dim=16, m_l0=4, n_l0=16, k_l0=4, k_al1=16, k_bl1=16, db_al1=2, db_bl1=2)


def table(reference_data, name):
    with (reference_data / "quant-matmul" / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def call_of(row):
    names = "m", "n", "k", "trans_a", "trans_b", "format_b", "out_dtype", "per_tensor", "per_token"
    bias = {"bias": True, "bias_dtype": row["bias_dtype"]} if row["bias_dtype"] else {}
    chip = row.get("chip") or {"24": "910B2", "20": "910B3"}[row["cores"]]
    return Problem(dtype="int8", **{name: row[name] for name in names}, **bias), Target(get_chip(chip))


def record_of(row):
    return gemm_record(**{f.name: int(row[f.name]) for f in fields(GemmTunnerTiling) if row.get(f.name)})


def matches(derived, row):
    return all(str(derived.get(f.name, "")) == row[f.name] for f in fields(HostTiling) if f.name in row)


def test_the_defaults_are_the_vendors(reference_data):
    right = Counter()
    for row in table(reference_data, "default_tilings"):
        problem, target = call_of(row)
        default = OP.default(problem, target)
        derived = OP.derived(default.tiling, problem, target)
        assert derived["template"] == row["template"], problem
        assert (OP.no_tuning(problem, target) is None) == (row["template"] == "classic")
        assert not any(v.hard for v in OP.check(default.tiling, problem, target)), problem
        if problem.trans_b:
            assert default.approximate
        elif row["family"].startswith("llm"):
            right[row["template"], matches(derived, row)] += 1
    for template in ("basic", "classic"):
        assert right[template, True] >= 0.98 * (right[template, True] + right[template, False]) > 100


def test_records_are_launched_as_the_host_launches_them(reference_data):
    rows = table(reference_data, "shipped_records") + table(reference_data, "default_tilings")
    records = [row for row in rows if row["m_dim"] and row["kernel"] != "cube_split_k"]
    assert len(records) > 1400
    assert [row for row in records if not matches(OP.derived(record_of(row), *call_of(row)), row)] == []


def test_the_vendors_records_break_only_two_hard_rules(reference_data):
    rows = table(reference_data, "shipped_records")
    broken = Counter(v.rule for row in rows for v in OP.check_record(record_of(row), *call_of(row)) if v.hard)
    assert broken == {"l0c-buffers": 4, "grid": 6}


def test_keys_hash_as_the_vendors_do(reference_data):
    for row in table(reference_data, "shipped_records"):
        if row["format_a"] == "ND":
            assert CODEC.key(call_of(row)[0]).id == int(row["key_hash"])


def test_every_shipped_key_stands_for_a_problem(reference_data):
    for file in (reference_data / "banks").glob("Ascend910*Quant*"):
        for record in parse_bank(file.read_bytes(), file.name).records:
            assert CODEC.key(CODEC.judged_as(record.key)) == record.key._replace(a_format=2)
            assert (record.problem() is None) == (record.key.a_format != 2)


def test_kernels_share_a_key_and_bf16_has_a_second_form():
    layer = LAYER.changed(m=128, n=7168)
    relatives = {"per_token": False}, {"out_dtype": "fp16"}, {"bias": True, "bias_dtype": "bf16"}
    assert {CODEC.key(layer.changed(**members)).id for members in relatives} == {2894323488}
    assert CODEC.key(LAYER.changed(m=9, n=6144, bias=True)).id == 4155179432
    assert [key.out_dtype for key in CODEC.forms(layer).values()] == [1, 27]
    assert [key.out_dtype for key in CODEC.forms(layer.changed(out_dtype="fp16")).values()] == [1]
    assert {CODEC.problem(key) for key in CODEC.forms(layer).values()} == {layer}


@pytest.mark.parametrize(
    ("changes", "bias", "rule", "hard"),
    [
        ({"n_cub": 0}, False, "range", True),
        ({"db_al1": 3}, False, "range", True),
        ({"m_l0": 16, "n_l0": 2, "k_l0": 8}, False, "l0a", True),
        ({"k_l0": 8}, False, "l0b", True),
        ({"m_l0": 10}, False, "l0c", True),
        ({"m_l0": 8, "db_l0c": 2}, False, "l0c-buffers", True),
        ({"k_bl1": 32}, False, "l1", True),
        ({"n_l0": 18, "n_dim": 15, "k_l0": 2}, True, "bias-table", True),
        ({"db_l0c": 2}, True, "bias-table", False),
        ({"n_l0": 1}, False, "alignment", True),
        ({"k_al1": 12}, False, "panel-steps", True),
        ({"k_dim": 2}, False, "grid", True),
        ({"n_l0": 8, "n_dim": 32}, False, "grid", True),
        ({"k_al1": 15}, False, "whole-tiles", False),
        ({"m_al1": 2}, False, "panel-width", False),
        ({"n_dim": 20}, False, "idle-cores", False),
        ({"m_l0": 2, "n_l0": 64, "n_dim": 4, "k_l0": 1, "k_bl1": 4}, False, "wide-tile", False),
    ],
)
def test_each_rule_is_named_alone(changes, bias, rule, hard):
    problem = LAYER.changed(bias=bias)
    assert OP.check_record(LEGAL, problem, TARGET) == []
    found = OP.check_record(replace(LEGAL, **changes), problem, TARGET)
    assert [(v.rule, v.hard) for v in found] == [(rule, hard)]


def test_a_record_must_suit_every_kernel_under_its_key():
    static = LAYER.changed(m=512, n=1024, out_dtype="fp16", per_token=False)
    record = replace(LEGAL, m_dim=4, n_dim=4, m_l0=8, db_l0c=2)
    assert OP.check(record, static, TARGET) == []
    assert "db_l0c" in OP.export_refusal(record, static, TARGET)
    assert OP.export_refusal(record, static.changed(out_dtype="int32"), TARGET) is None


def test_the_host_replaces_a_record_with_another_tile_than_its_own():
    layer = LAYER.changed(n=7168)
    derived = OP.derived(LEGAL, layer, TARGET)
    assert (derived["baseM"], derived["baseN"], derived["baseK"], derived["blocks"]) == (64, 512, 64, 14)
    assert "replaces this tiling" in OP.remarks(LEGAL, layer, TARGET)[0]
    assert OP.derived(LEGAL, layer, Target(get_chip("910B3")))["baseN"] == 256


def test_a_tiling_for_a_call_of_the_basic_template_is_marked_as_never_run():
    prefill = LAYER.changed(m=4096)
    assert any("would not run" in caveat for caveat in OP.caveats(LEGAL, prefill, TARGET))
    assert OP.caveats(OP.default(prefill, TARGET).tiling, prefill, TARGET) == []


@pytest.mark.parametrize(
    "given",
    [
        {"n_l0": 4},
        {"m_l0": 2},
        {"m_l0": 4, "n_l0": 32},
        {"k_l0": 2},
        {"k_bl1": 24},
        {"k_al1": 8},
        {"n_dim": 8},
    ],
)
def test_a_partial_record_is_completed_to_a_legal_one(given):
    record = OP.complete(given, LAYER, TARGET)
    assert given.items() <= vars(record).items()
    assert OP.check_record(record, LAYER, TARGET) == []


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"dtype": "fp16", "out_dtype": None}, "takes int8"),
        ({"out_dtype": "fp32"}, "not fp32"),
        ({"out_dtype": "int8"}, "no per-token scale"),
        ({"out_dtype": "int32", "bias": True, "bias_dtype": "fp32"}, "use int32"),
        ({"bias": True, "bias_dtype": "fp16"}, "like the output"),
        ({"batch": 2}, "takes no batch"),
    ],
)
def test_calls_that_do_not_exist_are_refused(members, words):
    assert words in OP.cannot_run(LAYER.changed(**members), TARGET)
