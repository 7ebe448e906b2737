import pytest

from simulator import get_chip
from tiling.errors import InputError
from tiling.problem import Problem
from tiling.simulate.evaluate import launch_of
from tiling.workloads import WorkloadOptions, read_measurements

HEADER = "case_id,task_duration(us),device_id,operation,description,m,n,k,A,B,C"
PLAIN = "fp16xRowMajor_fp16xRowMajor_fp16xRowMajor"
STOCK = "128x256x256_128x256x64_swizzle3x0"


def row(kernel="00_basic_matmul", operands=PLAIN, tiles=STOCK, time="41.250", sizes="512,1024,4096"):
    return f"7,{time},0,Gemm,catlass_gemm_{kernel}_{operands}_{tiles},{sizes},fp16:row,fp16:row,fp16:row"


@pytest.fixture
def read(tmp_path):
    def read(*rows, save=str):
        path = tmp_path / "results.csv"
        path.write_text(save("\n".join([HEADER, *rows])), encoding="utf-8")
        return read_measurements([path], WorkloadOptions(chip=get_chip("910B3"), cache="warm"))

    return read


def test_a_row_is_a_cold_timing_of_its_tiling(read):
    stock, other = read(row(), row(tiles="96x256x128_96x256x32_swizzle4x1", time="39.5")).rows
    assert (stock.is_default, other.is_default) == (True, False)
    assert (other.time_us, other.source, other.shape.target.cache) == (39.5, "msTuner", "cold")
    assert (other.shape.op, other.shape.problem) == ("CatlassMatmul", Problem(m=512, n=1024, k=4096))
    t, _ = launch_of(other.shape)
    assert (t.l1M, t.l1N, t.l1K, t.l0K, t.swizzleOffset, t.swizzleDirection) == (96, 256, 128, 32, 4, 1)


@pytest.mark.parametrize(
    ("operands", "members"),
    [
        ("bf16xColumnMajor_bf16xRowMajor_bf16xRowMajor", {"dtype": "bf16", "trans_a": True}),
        ("fp16xRowMajor_fp16xColumnMajor_fp16xRowMajor", {"trans_b": True}),
        ("fp16xRowMajor_fp16xzN_fp16xRowMajor", {"format_b": "NZ"}),
        ("fp16xRowMajor_fp16xnZ_fp16xRowMajor", {"format_b": "NZ", "trans_b": True}),
    ],
)
def test_the_description_gives_type_and_layouts(read, operands, members):
    [timing] = read(row(operands=operands)).rows
    assert timing.shape.problem == Problem(m=512, n=1024, k=4096, **members)


@pytest.mark.parametrize(
    ("kernel", "operands", "expected"),
    [
        ("00_basic_matmul", PLAIN, ("pingpong", False, 1, False, False)),
        ("06_optimized_matmul_padding_ab", PLAIN, ("preload", True, 1, True, True)),
        ("06_optimized_matmul_padding_a_only", PLAIN, ("preload", True, 1, True, False)),
        ("06_optimized_matmul_padding_b_only", PLAIN, ("preload", True, 1, False, True)),
        ("06_optimized_matmul_without_padding", PLAIN, ("preload", True, 1, False, False)),
        ("09_splitk_matmul", PLAIN, ("pingpong", False, 5, False, False)),
        (
            "12_quant_matmul",
            "int8xColumnMajor_int8xColumnMajor_int32xRowMajor",
            ("async", True, 1, False, False),
        ),
    ],
)
def test_the_kernels_name_gives_what_the_file_leaves_out(read, kernel, operands, expected):
    t, _ = launch_of(read(row(kernel, operands)).rows[0].shape)
    assert (t.policy, t.shuffleK, t.splitK, t.padA, t.padB) == expected


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (row(time="0.000"), "msTuner did not run it"),
        (row(time="n/a"), "time_us must be"),
        (row(sizes="512,,4096"), "n "),
        (row("08_grouped_matmul"), "a group of matmuls"),
        (row("99_own_matmul"), "none of CATLASS's examples"),
        (row(operands="fp16xzN_fp16xzN_fp16xRowMajor"), "A in rows or columns"),
        (row(operands="fp16xRowMajor_int8xRowMajor_fp16xRowMajor"), "of one type"),
        (row(tiles="128x256x256"), "not that of a CATLASS matmul"),
        ("17,83.5", "no description"),
    ],
)
def test_a_row_that_cannot_be_used_is_named_and_the_rest_are_read(read, bad, reason):
    timings = read(bad, row())
    [skipped] = timings.skipped
    assert (len(timings.rows), skipped.what.endswith("line 2"), reason in skipped.reason) == (1, True, True)


def test_a_row_of_totals_is_no_timing(read):
    timings = read("Total,83.5", row())
    assert (len(timings.rows), timings.skipped) == (1, [])


@pytest.mark.parametrize(
    "save",
    [
        str.upper,
        lambda text: text.replace(",", ";").replace("41.250", "41,25"),
        lambda text: "\ufeffTuning run\r\n\r\n" + text.replace("\n", "\r\n\r\n"),
        lambda text: text.replace(",C\n", ",C,element_size\n") + ",2",
    ],
)
def test_a_file_saved_another_way_reads_the_same(read, save):
    [clean], [saved] = read(row()).rows, read(row(), save=save).rows
    assert (saved.shape, saved.time_us, saved.is_default) == (clean.shape, clean.time_us, clean.is_default)


def test_a_file_of_runs_that_all_failed_is_refused(read):
    with pytest.raises(InputError, match="did not run it"):
        read(row(time="0.000"))
