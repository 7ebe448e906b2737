import csv
from dataclasses import astuple
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator.chips import get_chip, list_chips
from tiling.errors import UnsupportedError
from tiling.ops.matmul_v3.prepass import prepass
from tiling.ops.matmul_v3.variants import variant_of
from tiling.problem import MAX_DIMENSION, CannRelease, Problem, Target
from tiling.registry import get_op, resolve_tiling
from tiling.registry.fields import to_json
from tiling.workloads.routing import route

OP = get_op("MatMulV3")
B2, B3 = get_chip("910B2"), get_chip("910B3")
NT, TN, NZ, FP32 = {"trans_b": True}, {"trans_a": True}, {"format_b": "NZ"}, {"dtype": "fp32"}

# Expected results of the unit tests in Huawei's ops-nn, on 24 cores: M, N, K, then the 23 fields.
VENDOR_CASES = [
    (4, 2020, 7168, NT | NZ, "24 16 96 7168 16 96 128 64 8 1 1 0 32 4 2 2 1 1 1 1 22 0 0"),
    (192, 8192, 6144, NZ, "24 128 128 6144 128 128 64 16 16 1 1 0 8 8 2 2 1 1 11 2 6 0 0"),
    (16, 16, 24576, TN | NZ, "24 384 16 384 128 128 128 9 6 3 1 1 3 3 2 2 2 1 1 1 1 0 3"),
    (127, 320, 640, TN | {"bias": True}, "24 128 128 640 128 128 128 4 8 1 1 0 2 4 2 2 1 1 1 1 3 0 0"),
    (32, 11264, 1408, NT, "22 32 128 1408 32 128 128 4 4 1 1 0 2 2 2 2 2 1 1 1 88 0 0"),
    (8192, 8192, 8192, NT, "24 128 256 8192 128 256 64 16 8 1 1 0 8 4 2 2 1 8 2 8 16 0 0"),
    (8192, 1536, 3072, {}, "24 128 256 3072 128 256 64 8 8 1 1 0 4 4 2 2 1 1 1 64 6 0 0"),
    (30720, 122880, 101376, {}, "24 30720 2560 384 128 128 128 9 6 3 1 1 3 3 2 2 2 60 80 4 6 0 2"),
    (1, 5, 229801796, TN | NT, "24 384 5 384 128 128 128 9 6 3 1 1 3 3 2 2 2 1 1 1 1 0 3"),
    (3456, 1152, 30720, TN, "24 1792 384 384 128 128 128 6 9 1 3 0 3 3 2 2 2 4 2 4 6 0 3"),
    (7144, 8192, 16384, TN, "24 896 2816 384 128 128 128 9 6 3 1 1 3 3 2 2 2 4 8 7 8 0 6"),
    (8, 256, 7168, NT | FP32, "24 8 16 7168 16 16 256 28 2 1 1 0 28 1 2 2 2 1 1 1 16 1 10"),
    (8200, 32, 88, {}, "24 256 32 88 128 32 64 4 2 1 1 0 2 2 2 2 2 1 1 33 1 1 20"),
    (14768, 240, 192, FP32, "24 128 240 192 128 240 32 6 6 1 1 0 6 6 2 2 1 1 1 0 0 0 1020"),
    (150000, 84, 128, NT | FP32, "24 128 96 128 128 96 64 2 2 1 1 0 2 2 2 2 1 1 1 0 0 0 2020"),
]

EXTENTS = st.one_of(
    st.integers(1, 600),
    st.integers(1, 600).map(lambda size: 128 * size),
    st.integers(1, 100_000),
    st.integers(1, MAX_DIMENSION),
)
PROBLEMS = st.builds(
    Problem, m=EXTENTS, n=EXTENTS, k=EXTENTS, dtype=st.sampled_from(["fp16", "fp32"]),
    trans_a=st.booleans(), trans_b=st.booleans(), format_b=st.sampled_from(["ND", "NZ"]), bias=st.booleans(),
)  # fmt: skip


@pytest.fixture(scope="module")
def table(reference_data):
    with (reference_data / "default-tilings" / "default_tilings.csv").open() as file:
        names = Problem.model_fields.keys() - {"format_b"}
        return [
            (Problem(**{name: row[name] for name in names if name in row}), row)
            for row in csv.DictReader(file)
        ]


@pytest.mark.parametrize(("m", "n", "k", "options", "fields"), VENDOR_CASES)
def test_the_vendors_unit_tests(m, n, k, options, fields):
    default = OP.default(Problem(m=m, n=n, k=k, **options), Target(B2, "9.2"))
    assert " ".join(map(str, astuple(default.tiling))) == fields


@pytest.mark.parametrize("cann", ["8.5", "9.0", "9.1", "9.2"])
def test_every_row_of_the_vendors_table(table, cann):
    rows = [(problem, row) for problem, row in table if cann == "9.2" or cann in row["same_in_releases"]]
    assert len(rows) > 1900
    for problem, row in rows:
        target = Target(get_chip(row["chip"]), cann)
        default = OP.default(problem, target)
        fields = to_json(default.tiling)
        assert fields == {name: int(row[name]) for name in fields}, problem
        assert bool(default.approximate) == (row["exact"] == "false"), problem
        converted = prepass(problem, target.chip, variant_of(default.tiling))
        assert converted == (row["nd2nz_a"] == "1", row["nd2nz_b"] == "1"), problem
        assert not [v for v in OP.check(default.tiling, problem, target) if v.hard], problem


def test_the_published_rules_follow_the_tables_routing(table):
    reach = {"": None, "MatMulV3": "yes", "MatMulV2": "no", "MatMulV3_NZ": "no"}
    for problem, row in table:
        found = route(problem, Target(get_chip(row["chip"]), "9.2"), OP.name)
        assert (found.reach if found.basis == "rule" else None) == reach[row["routed_op"]], problem


def test_no_shape_that_a_record_steered_on_a_device_is_ruled_out(reference_data):
    with (reference_data / "measurements" / "routing.csv").open() as file:
        steered = [row for row in csv.DictReader(file) if row["bank_took_effect"] == "1"]
    assert steered
    for row in steered:
        problem = Problem(**{name: row[name] for name in Problem.model_fields if name in row})
        found = route(problem, Target(B3, "8.1"), OP.name)
        assert (found.reach, found.basis) != ("no", "rule")


def test_releases_differ():
    def variants(**sizes):
        problem = Problem(**sizes, trans_b=True)
        return [OP.default(problem, Target(B2, cann)).tiling.tilingEnable for cann in get_args(CannRelease)]

    assert variants(m=192, n=12288, k=12288) == [0, 0, 0, 0, 12]
    assert variants(m=4096, n=5120, k=16384) == [2, 6, 6, 6, 6]
    wide = Problem(m=192, n=12288, k=12288)
    assert [route(wide, Target(B2, cann), OP.name).reach for cann in ("9.1", "9.2")] == ["no", "yes"]
    assert "8.1 is not published" in OP.default(wide, Target(B2, "8.1")).approximate


@settings(max_examples=400)
@given(PROBLEMS, st.sampled_from(list_chips()), st.sampled_from(get_args(CannRelease)))
def test_any_problem_has_a_legal_default(problem, chip, cann):
    target = Target(chip, cann)
    assert not [v for v in OP.check(OP.default(problem, target).tiling, problem, target) if v.hard]


@pytest.mark.parametrize(
    ("problem", "reason"),
    [
        (Problem(m=8, n=1, k=64, **NZ), "NZ weights with N = 1"),
        (Problem(m=8, n=64, k=1, **NZ), "NZ weights with K = 1"),
        (Problem(m=8, n=64, k=64, dtype="int8"), "not int8"),
    ],
)
def test_what_cann_refuses(problem, reason):
    with pytest.raises(UnsupportedError, match=reason):
        resolve_tiling(OP, None, problem, Target(B3))
