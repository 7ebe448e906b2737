import csv
from dataclasses import astuple

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from simulator.chips import get_chip, list_chips
from tiling.arithmetic import ceil_div
from tiling.ops.common.gemm_tiler import core_share, gemm_default, k_unit, uses_basic_blocks
from tiling.ops.common.gemm_tiler.basic_blocks.transfers import _reads_of_row
from tiling.problem import MAX_DIMENSION, PLAIN_MEMBERS, Problem

B2 = get_chip("910B2")
FIELDS = (
    "batch_dim", "m_dim", "n_dim", "k_dim", "batch_l0", "m_l0", "n_l0", "k_l0",
    "m_al1", "n_bl1", "k_al1", "k_bl1", "db_al1", "db_bl1", "db_l0c",
)  # fmt: skip
MEMBERS = (*PLAIN_MEMBERS, "batch", "out_dtype", "per_token", "per_tensor", "bias_dtype")

sampled_then_whole = pytest.mark.parametrize("stride", [7, pytest.param(1, marks=pytest.mark.slow)])


def read(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def call_of(row):
    return Problem(**{name: row[name] for name in MEMBERS if row.get(name)}), get_chip(row["chip"])


def misses(rows):
    """The problems whose default differs from the row's in any field that the row has."""
    wrong = []
    for row in rows:
        problem, chip = call_of(row)
        tiling = gemm_default(problem, chip).tiling
        if any(getattr(tiling, name) != int(row[name]) for name in FIELDS if name in row):
            wrong.append(f"{problem} on {chip.name}")
    return wrong


def blocks(tiling):
    return tiling.batch_dim * tiling.m_dim * tiling.n_dim * tiling.k_dim


@sampled_then_whole
@pytest.mark.parametrize("table", ["default_tilings.csv", "default_tilings_large.csv"])
def test_the_vendors_float_defaults(reference_data, table, stride):
    rows = read(reference_data / "matmul-v2" / table)
    rows = [row for row in rows if row["batch"] == "1" or row["trans_a"] == "0"][::stride]
    assert {row["method"] for row in rows} == {"search", "basic_block"}
    for row in rows:
        assert uses_basic_blocks(*call_of(row)) == (row["method"] == "basic_block"), row
        assert gemm_default(*call_of(row)).approximate is None, row
    assert len(wrong := misses(rows)) <= 0.01 * len(rows), wrong


@sampled_then_whole
@pytest.mark.parametrize("family", ["llm", "random"])
def test_the_vendors_quantised_defaults(reference_data, family, stride):
    rows = [
        row | {"dtype": "int8", "bias": bool(row["bias_dtype"])}
        for row in read(reference_data / "quant-matmul" / "default_tilings.csv")
        if row["template"] == "classic" and row["family"].startswith(family)
    ][::stride]
    assert len(rows) > 20
    assert len(wrong := misses(rows)) <= 0.02 * len(rows), wrong


def test_block_counts_equal_those_of_real_models(reference_data):
    rows = read(reference_data / "more-measurements" / "in_model.csv")
    rows = [row for row in rows if row["op"] in ("MatMulV2", "BatchMatMulV2") and row["blocks"]]
    assert len(rows) > 30
    for row in rows:
        default = gemm_default(*call_of(row), batched=row["op"] == "BatchMatMulV2")
        assert blocks(default.tiling) == int(row["blocks"]), row


def test_launches_that_were_captured_on_devices():
    router = gemm_default(Problem(m=1, n=160, k=6144, dtype="bf16", trans_b=True), B2).tiling
    assert (blocks(router), router.k_l0, router.k_al1, router.k_bl1) == (10, 8, 32, 32)
    for weight in ("ND", "NZ"):
        layer = Problem(m=8, n=2560, k=5120, dtype="bf16", trans_b=True, format_b=weight)
        assert blocks(gemm_default(layer, B2).tiling) == 23


EXTENTS = st.one_of(
    st.integers(1, 600),
    st.integers(1, 200).map(lambda size: 128 * size),
    st.integers(1, MAX_DIMENSION),
)
PROBLEMS = st.builds(
    Problem, m=EXTENTS, n=EXTENTS, k=EXTENTS, batch=st.one_of(st.just(1), EXTENTS),
    dtype=st.sampled_from(["fp16", "bf16", "fp32", "int8"]), format_b=st.sampled_from(["ND", "NZ"]),
    trans_a=st.booleans(), trans_b=st.booleans(), bias=st.booleans(),
)  # fmt: skip


@settings(max_examples=200)
@given(PROBLEMS, st.sampled_from(list_chips()))
@example(Problem(m=MAX_DIMENSION, n=1, k=1), B2)
@example(Problem(m=1, n=1, k=MAX_DIMENSION, dtype="int8"), B2)
@example(Problem(m=MAX_DIMENSION, n=MAX_DIMENSION, k=MAX_DIMENSION, batch=MAX_DIMENSION), B2)
@example(Problem(m=12800, n=12, k=26707, trans_a=True, bias=True), get_chip("910B4"))
def test_any_problem_gets_a_tiling_that_fits_the_chip(problem, chip):
    t = gemm_default(problem, chip).tiling
    assert all(1 <= value < 2**32 for value in astuple(t))
    assert blocks(t) <= chip.cube_cores
    assert 2 * 512 * t.batch_l0 * t.k_l0 * max(t.m_l0, t.n_l0) <= chip.l0a_bytes
    assert 1024 * t.db_l0c * t.batch_l0 * t.m_l0 * t.n_l0 <= chip.l0c_bytes
    panel_a, panel_b = t.m_al1 * t.m_l0 * t.k_al1, t.n_bl1 * t.n_l0 * t.k_bl1
    assert 512 * (t.db_al1 * panel_a + t.db_bl1 * panel_b) <= chip.l1_bytes
    assert t.k_al1 % t.k_l0 == t.k_bl1 % t.k_l0 == 0
    k_units = ceil_div(problem.k, k_unit(problem))
    assert t.m_al1 == 1 or t.k_al1 >= k_units
    assert t.n_bl1 == 1 or t.k_bl1 >= k_units


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"m": 4096, "n": 4096, "batch": 8}, "batch of large"),
        ({"batch": 8, "trans_a": True}, "A not transposed"),
        ({"batch": 8, "dtype": "fp32"}, "16-bit"),
        ({"dtype": "int8", "trans_b": True}, "transposed int8"),
        ({"out_dtype": "fp32"}, "split K"),
        ({"m": 12800, "n": 12, "k": 26707, "trans_a": True, "bias": True}, "older"),
    ],
)
def test_a_default_outside_the_known_rules_says_so(members, words):
    problem = Problem(**{"m": 64, "n": 512, "k": 4096} | members)
    assert words in gemm_default(problem, get_chip("910B4")).approximate


def test_whole_panels_can_leave_cores_without_work():
    assert core_share(units=72, cores=20, panel=8) == (9, 8, 1)
    assert core_share(units=5, cores=1, panel=2) == (1, 5, 3)


@pytest.mark.parametrize(
    ("start", "width", "requests"),
    [(0, 1024, 2), (0, 384, 2), (128, 512, 3), (32, 512, 4), (256, 1024, 3), (480, 64, 2)],
)
def test_a_row_is_read_in_aligned_pieces(start, width, requests):
    assert _reads_of_row(start, width) == requests
