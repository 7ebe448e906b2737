"""Records: the rules, what the host derives, the completion of partial ones, and the key."""

import csv
import json
from collections import defaultdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simulator
from tiling.errors import InputError
from tiling.ops.common.gemm_tiler import gemm_record
from tiling.problem import PLAIN_MEMBERS, Problem, Target
from tiling.registry import get_op, resolve_tiling
from tiling.registry.fields import to_json

TARGET = Target(simulator.get_chip("910B3"))
V2, BATCHED = get_op("MatMulV2"), get_op("BatchMatMulV2")
DECODE = Problem(m=16, n=4096, k=4096, trans_b=True)
LEGAL = {"n_dim": 16, "n_l0": 16, "k_l0": 4, "k_al1": 256, "k_bl1": 16, "db_bl1": 2, "db_l0c": 2}
FIELDS = to_json(gemm_record())


def rows_of(reference_data, name):
    with (reference_data / "matmul-v2" / name).open() as file:
        return list(csv.DictReader(file))


def case_of(row):
    problem = Problem(**{name: row[name] for name in PLAIN_MEMBERS}, batch=row.get("batch", 1))
    tiling = gemm_record(**{name: int(value) for name, value in row.items() if name in FIELDS})
    return tiling, problem, Target(simulator.get_chip(row["chip"]))


def broken(tiling, problem, target=TARGET):
    return {violation.rule for violation in V2.check(tiling, problem, target)}


@pytest.mark.parametrize(
    ("rule", "fields", "members"),
    [
        ("R1", {"k_bl1": 0}, {}),
        ("R1", {"db_l0c": 3}, {}),
        ("R1", {"n_cub": 3}, {}),
        ("R2", {"k_l0": 8}, {}),
        ("R2", {"m_l0": 8, "k_al1": 16}, {"m": 128}),
        ("R3", {"k_bl1": 32}, {}),
        ("R4", {}, {"bias": True}),
        ("R5", {"k_bl1": 12}, {}),
        ("R5", {"k_l0": 3}, {}),
        ("R6", {"n_bl1": 2, "k_bl1": 8}, {}),
        ("R7", {"m_l0": 2}, {"m": 48}),
        ("R8", {"k_dim": 2}, {}),
        ("R9", {"batch_l0": 2}, {}),
        ("R10", {"m_l0": 2}, {}),
        ("R11", {"n_dim": 32, "n_l0": 8}, {}),
    ],
)
def test_each_rule_is_broken_alone(rule, fields, members):
    assert not broken(gemm_record(**LEGAL), DECODE)
    tiling, problem = gemm_record(**LEGAL | fields), DECODE.changed(**members)
    assert broken(tiling, problem) == {rule}
    assert V2.export_refusal(tiling, problem, TARGET)
    assert V2.check(tiling, problem, TARGET)[0].hard == (rule not in ("R10", "R11"))


def test_an_fp16_record_leaves_room_for_the_wider_bias_of_bf16():
    problem = Problem(m=16, n=4096, k=1008, bias=True)
    tiling = gemm_record(n_dim=16, n_l0=16, k_al1=3, k_bl1=63, db_al1=2, k_l0=3)
    tight = gemm_record(**to_json(tiling) | {"k_al1": 15, "k_bl1": 63, "db_al1": 1})
    assert not V2.check_record(tiling, problem, TARGET)
    assert "R3" not in broken(tight, problem)
    assert "R3" in broken(tight, problem.changed(dtype="bf16"))
    assert "R3" in {violation.rule for violation in V2.check_record(tight, problem, TARGET)}


def test_the_vendors_reader_agrees_on_every_record(reference_data):
    for row in rows_of(reference_data, "record_cases.csv"):
        case = case_of(row)
        assert broken(*case) == ({f"R{row['breaks_rule']}"} if row["breaks_rule"] else set()), row
        derived = V2.derived(*case)
        if row["breaks_rule"] == "5":
            del derived["tiling_id"]  # Depths that do not divide are never launched.
        assert all(derived[name] == int(row[name]) for name in derived.keys() & row.keys()), row


@pytest.mark.parametrize("table", ["default_tilings.csv", "default_tilings_large.csv"])
def test_the_vendors_defaults_get_their_blocks_and_kernel(reference_data, table):
    for row in rows_of(reference_data, table):
        op = V2 if row["batch"] == "1" else BATCHED
        derived = op.derived(*case_of(row), as_default=True)
        assert (derived["blocks"], derived["tiling_id"]) == (int(row["blocks"]), int(row["tiling_id"])), row


@pytest.fixture(scope="module")
def kernel_ids(reference_data):
    ids = defaultdict(set)
    for row in rows_of(reference_data, "kernel_ids.csv"):
        if (row["op"], row["types"]) == ("MatMulV2", "16-bit"):
            ids[row["format_b"], row["bias"] == "1"].add(int(row["tiling_id"]))
    return ids


problems = st.builds(
    Problem,
    **{size: st.integers(2, 300) | st.integers(1, 96).map(lambda n: 256 * n) for size in "mnk"},
    dtype=st.sampled_from(["fp16", "bf16"]),
    trans_a=st.booleans(), trans_b=st.booleans(), bias=st.booleans(), format_b=st.sampled_from(["ND", "NZ"]),
)  # fmt: skip
partial_tilings = st.fixed_dictionaries(
    {},
    optional={
        **{name: st.sampled_from([1, 2, 3, 4, 8]) for name in ("m_l0", "n_l0", "m_dim", "n_dim")},
        **{name: st.sampled_from([4, 8, 16]) for name in ("k_al1", "k_bl1")},
        **{name: st.integers(1, 2) for name in ("db_al1", "db_bl1", "db_l0c")},
        "k_l0": st.sampled_from([1, 2, 4]),
    },
).filter(bool)


@settings(max_examples=150)
@given(problems, partial_tilings)
def test_every_legal_record_has_a_kernel(kernel_ids, problem, fields):
    tiling = resolve_tiling(V2, fields, problem, TARGET)
    if not V2.check_record(tiling, problem, TARGET):
        derived = V2.derived(tiling, problem, TARGET)
        ids = {derived["tiling_id"], derived.get("padded_tiling_id", derived["tiling_id"])}
        assert ids <= kernel_ids[problem.format_b, problem.bias]


@settings(max_examples=100)
@given(problems, partial_tilings)
def test_completion_keeps_what_is_given_and_breaks_no_hard_rule(problem, fields):
    tiling = resolve_tiling(V2, fields, problem, TARGET)
    assert fields.items() <= to_json(tiling).items()
    # Given fields can themselves ask for a panel that the runtime misreads.
    assert {violation.rule for violation in V2.check(tiling, problem, TARGET) if violation.hard} <= {"R7"}


def test_completion_shares_a_new_tile_among_the_cores():
    tiling = resolve_tiling(V2, {"n_l0": 8}, DECODE, TARGET)
    assert (tiling.m_dim, tiling.n_dim) == (1, 16)
    default = V2.default(DECODE, TARGET).tiling
    assert resolve_tiling(V2, {"n_l0": default.n_l0}, DECODE, TARGET) == default
    with pytest.raises(InputError, match="k_l0 must be at least 1"):
        resolve_tiling(V2, {"k_l0": 0}, DECODE, TARGET)


def test_every_doubtful_form_of_the_key_is_written():
    codec, nz = V2.delivery.codec, Problem(m=8, n=2560, k=5120, trans_b=True, format_b="NZ")

    def ids(problem):
        return {key.id for key in codec.forms(problem).values()}

    assert ids(DECODE) == {3572117487}
    assert ids(DECODE.changed(dtype="bf16")) == {3572117487, 1711690423}
    assert ids(nz) == {2313337205, 4179529293}
    both = nz.changed(dtype="bf16")
    assert len(ids(both)) == 4
    assert all(codec.key(codec.problem(key)) == codec.key(both) for key in codec.forms(both).values())


def test_the_sample_bank_is_read_and_legal(reference_data):
    bank = reference_data / "matmul-v2" / "Ascend910B3_20_AiCore_MatMulV2_runtime_kb.json"
    for record in map(json.loads, bank.read_text().splitlines()):
        key = V2.delivery.codec.parse(record["info_dict"])
        assert key.id == record["id"]
        assert not V2.export_refusal(
            gemm_record(**record["knowledge"]), V2.delivery.codec.problem(key), TARGET
        )


@pytest.mark.parametrize(
    ("problem", "reason"),
    [
        (DECODE.changed(dtype="fp32"), "fp32"),
        (DECODE.changed(out_dtype="fp32"), "fp32"),
        (Problem(m=16384, n=1152, k=4304, trans_b=True), "pad"),
        # K = 995 is too short to be padded, but it shares its key with 1007.
        (Problem(m=16384, n=1024, k=995, trans_b=True), "pad"),
    ],
)
def test_what_is_never_exported_says_why(problem, reason):
    assert reason in V2.no_tuning(problem, TARGET)
    assert reason in V2.export_refusal(V2.default(problem, TARGET).tiling, problem, TARGET)
