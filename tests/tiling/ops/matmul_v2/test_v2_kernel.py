"""Legal tilings give NumPy's result, with every check of the simulator on."""

from dataclasses import replace

import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

import simulator
from tiling.banks.keys import sizes_under_key
from tiling.ops.common.gemm_tiler import gemm_record
from tiling.ops.matmul_v2.partition import Partition, Residence, unit_sizes
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.simulate.evaluate import Evaluator
from tiling.simulate.verify import verify

TARGET = Target(simulator.get_chip("910B3"))
V2, BATCHED = get_op("MatMulV2"), get_op("BatchMatMulV2")
RESIDENT, WHOLE_K, STREAMED = Residence


@st.composite
def legal_records(draw):
    short = st.sampled_from([0, 0, 0, 1, 7, 15])
    m, n, k = (16 * draw(st.integers(1, most)) - draw(short) for most in (7, 7, 9))
    problem = Problem(
        m=m, n=n, k=k,
        dtype=draw(st.sampled_from(["fp16", "bf16", "fp32"])),
        trans_a=draw(st.booleans()), trans_b=draw(st.booleans()), bias=draw(st.booleans()),
        format_b=draw(st.sampled_from(["ND", "ND", "NZ"])),
    )  # fmt: skip
    m, n, k, _ = unit_sizes(problem)
    step = draw(st.integers(1, min(k, 3)))
    depths = st.sampled_from([d for d in (k, step, 2 * step, 4 * step) if d % step == 0 and d <= k])
    fields = {"k_l0": step, "k_al1": draw(depths), "k_bl1": draw(depths)}
    for extent, tile, tiles, depth, cores in (
        (m, "m_l0", "m_al1", "k_al1", "m_dim"),
        (n, "n_l0", "n_bl1", "k_bl1", "n_dim"),
    ):
        fields[tile] = draw(st.integers(1, min(extent, 3)))
        fields[tiles] = draw(st.integers(1, extent // fields[tile])) if fields[depth] == k else 1
        fields[cores] = draw(st.integers(1, 3))
    tiling = gemm_record(
        **fields, **{name: draw(st.integers(1, 2)) for name in ("db_al1", "db_bl1", "db_l0c")}
    )
    assume(not V2.cannot_run(problem, TARGET) and not V2.check_record(tiling, problem, TARGET))
    return problem, tiling


def verify_under_key(problem, tiling):
    """At the given sizes, and at the smallest and the largest that share their key."""
    sizes = sizes_under_key(problem)
    ends = [dict(zip("mnk", (axis[end] for axis in sizes), strict=True)) for end in (0, -1)]
    for sized in {problem, *(problem.changed(**end) for end in ends)}:
        assert V2.bank_key(sized) == V2.bank_key(problem)
        verify(V2, tiling, sized, TARGET)


@settings(max_examples=20, suppress_health_check=list(HealthCheck))
@given(legal_records())
def test_a_legal_record_is_right_across_its_key(case):
    verify_under_key(*case)


@pytest.mark.slow
@settings(max_examples=150, suppress_health_check=list(HealthCheck))
@given(legal_records())
def test_many_legal_records_are_right_across_their_keys(case):
    verify_under_key(*case)


@pytest.mark.parametrize("axis", "mnk")
def test_one_record_is_right_at_every_size_under_its_key(axis):
    problem, tiling = Problem(m=17, n=17, k=33, trans_b=True), gemm_record(n_dim=2, k_al1=3)
    for size in sizes_under_key(problem)["mnk".index(axis)]:
        verify(V2, tiling, problem.changed(**{axis: size}), TARGET)


def staged(a, b):
    """For 80x80x96, on two by two cores. Neither the shares nor the streamed pieces divide their extents."""
    fields = {"m_dim": 2, "n_dim": 2, "m_l0": 2, "n_l0": 2, "k_l0": 2}
    for residence, tiles, depth in ((a, "m_al1", "k_al1"), (b, "n_bl1", "k_bl1")):
        streamed = 4 if a == b else 2
        fields |= {tiles: 2 if residence is RESIDENT else 1, depth: streamed if residence is STREAMED else 6}
    return gemm_record(**fields)


@pytest.mark.parametrize("short", [0, 3])
@pytest.mark.parametrize("b", Residence)
@pytest.mark.parametrize("a", Residence)
def test_every_pair_of_residences_with_shifted_and_with_cut_edges(a, b, short):
    problem, tiling = Problem(m=80 - short, n=80, k=96 - short, bias=True), staged(a, b)
    partition = Partition.of(tiling, problem, TARGET.chip)
    assert (partition.a.residence, partition.b.residence) == (a, b)
    verify(V2, tiling, problem, TARGET)


def test_each_residence_reads_what_it_should():
    problem = Problem(m=128, n=128, k=96)
    one_pass = 128 * 96 * 2

    def passes(a, b):
        return Evaluator(V2, problem, TARGET).timing(staged(a, b)).read_bytes / one_pass

    assert passes(RESIDENT, RESIDENT) == passes(WHOLE_K, RESIDENT) == passes(RESIDENT, WHOLE_K) == 2 + 2
    assert passes(WHOLE_K, WHOLE_K) == passes(RESIDENT, STREAMED) == passes(STREAMED, WHOLE_K) == 2 + 4
    # The last piece along K is loaded whole.
    assert passes(STREAMED, STREAMED) == pytest.approx(8 * 128 / 96)


def test_an_aligned_kernel_computes_its_last_tile_whole():
    tiling = gemm_record(m_l0=2)
    aligned, ragged = (Evaluator(V2, Problem(m=m, n=16, k=16), TARGET).timing(tiling) for m in (48, 47))
    assert (aligned.issued_macs, ragged.issued_macs) == (64 * 16 * 16, 48 * 16 * 16)


def test_the_unit_flag_needs_one_sum_buffer_and_aligned_nd_operands():
    problem, tiling = Problem(m=64, n=64, k=64), gemm_record()
    assert "unit_flag" in str(V2.launch(tiling, problem, TARGET).program)
    for other, changed in (
        (problem, replace(tiling, db_l0c=2)),
        (problem.changed(m=63), tiling),
        (problem.changed(format_b="NZ"), tiling),
    ):
        assert "unit_flag" not in str(V2.launch(changed, other, TARGET).program)


@pytest.mark.parametrize("layout", [{"trans_b": True}, {"trans_a": True, "m": 1010}])
def test_the_padded_path(layout):
    # On so slow a chip a small problem is worth padding.
    target = Target(replace(TARGET.chip, cube_cores=2, clock_mhz=1))
    problem = Problem(**{"m": 32, "n": 48, "k": 1030 if "trans_b" in layout else 32} | layout)
    default = V2.default(problem, target).tiling
    assert "A_padded" in str(V2.launch(default, problem, target).program)
    verify(V2, default, problem, target, as_default=True)


@pytest.mark.parametrize(
    "members",
    [
        {"m": 40, "n": 48, "k": 100, "batch": 3, "trans_b": True, "bias": True},
        {"m": 32, "n": 64, "k": 48, "batch": 25, "trans_a": True},
        {"m": 8, "n": 16, "k": 32, "batch": 80},
    ],
)
def test_a_batch_runs_the_same_kernel(members):
    problem = Problem(**members)
    verify(BATCHED, BATCHED.default(problem, TARGET).tiling, problem, TARGET, as_default=True)


def test_rows_too_long_for_the_copy_into_l1_are_converted_first():
    problem = Problem(m=2, n=16, k=65_552, trans_b=True)
    verify(V2, V2.default(problem, TARGET).tiling, problem, TARGET, as_default=True)
