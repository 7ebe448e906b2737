import tracemalloc
from dataclasses import replace

import pytest

from simulator import get_chip
from tiling.errors import InputError
from tiling.workloads import read_workload
from tiling.workloads.profiles.device import ProfiledChip, chip_from_counters

FORWARD = ("MatMulV3", 10, "64,32;48,32", "64,48")


def found(workload):
    return {str(shape.problem): shape.count for shape in workload.shapes}


@pytest.mark.parametrize("summary", [False, True])
def test_calls_are_counted_and_their_median_is_kept(read, profile, summary):
    calls = [("MatMulV3", us, *FORWARD[2:]) for us in (10, 900, 12, "N/A")]
    (shape,) = read(profile(*calls, ("Add", 5, "8;8", "8"), summary=summary)).entries
    assert (str(shape.problem), shape.count, shape.measured_us) == ("64x48x32 bf16 NT", 4, 12)
    assert shape.ran_as == "MatMulV3"
    assert "no readable duration in 1 of 4 calls" in shape.notes[0]


@pytest.mark.parametrize(("cycles", "notes"), [(541_000, 0), (495_000, 2)])
def test_profiles_of_different_chips_are_noticed(tmp_path, options, profile, cycles, notes):
    for rank, total in enumerate((540_000, cycles)):
        header, row = profile(("MatMulV3", 18.75, *FORWARD[2:]), start=1000.0 * (rank + 1)).splitlines()
        counters = "Block Dim,aicore_time(us),aic_total_cycles,cube_utilization(%)"
        (tmp_path / f"rank{rank}.csv").write_text(f"{header},{counters}\n{row},20,15,{total},80\n")
    said = read_workload([tmp_path], replace(options, cann="8.5")).notes
    assert len(said) == notes
    assert not said or ("1650 MHz" in said[0] and "2 kinds of chip" in said[1])


@pytest.mark.parametrize(
    ("inputs", "output", "problems"),
    [
        ("64,32;32,48", "64,48", ["64x48x32 bf16 NN"]),
        ("32,64;32,48", "64,48", ["64x48x32 bf16 TN"]),
        ("32,64;48,32;48", "64,48", ["64x48x32 bf16 TT bias"]),
        ("2,32,16;16,48;;", "2,32,48", ["64x48x16 bf16 NN"]),
        ("64,32;32,32", "64,32", ["64x32x32 bf16 NN", "64x32x32 bf16 NT"]),
        ("8,8;8,8", "8,8", [f"8x8x8 bf16 {layout}" for layout in ("NN", "NT", "TN", "TT")]),
    ],
)
def test_every_layout_that_fits_is_given(read, profile, inputs, output, problems):
    shapes = read(profile(("MatMulV3", 1, inputs, output))).shapes
    assert [str(shape.problem) for shape in shapes] == problems
    for shape in shapes:
        assert (
            (shape.alternatives is not None) == (len(problems) > 1) == ("square operand" in str(shape.notes))
        )


def test_an_nz_weight_takes_its_true_sizes_from_the_other_operands(read, profile):
    call = ("MatMulV3", 1, "7,40;3,63,16,16", "7,1000", "FLOAT16;FLOAT16", "ND;FRACTAL_NZ", "FLOAT16")
    assert found(read(profile(call))) == {"7x1000x40 fp16 NT NZ": 1}


def test_calls_of_other_ops_are_kept_apart(read, profile):
    workload = read(
        profile(
            FORWARD,
            ("MatMulV2", *FORWARD[1:]),
            ("GroupedMatmulSwigluQuant", 7, "8,8;2,8,8", "8,8"),
            (*FORWARD, "FLOAT16;FLOAT16", "ND;ND", "FLOAT"),
            (*FORWARD, "DOUBLE;DOUBLE", "ND;ND", "DOUBLE"),
        )
    )
    assert [shape.ran_as for shape in workload.shapes] == ["MatMulV3", "MatMulV2"]
    fused, wide, double = workload.skipped
    assert "the output is fp32" in wide.reason
    assert fused.what == "GroupedMatmulSwigluQuant (1 call, 7 us measured)"
    assert (fused.fused, fused.measured_total_us, "out of reach" in fused.reason) == (True, 7, True)
    assert "double" in double.reason
    assert not any(item.bad_input for item in workload.skipped)


def test_bad_rows_are_reported_by_line(read, profile):
    text = profile(
        FORWARD, ("MatMulV3", 1, "64,32;47,31", "64,48"), ("MatMulV3", 1, "-1,8;8,8", "-1,8"), FORWARD
    )
    workload = read(text + 'cut,MatMulV3,1,2,"""64,3')
    assert found(workload) == {"64x48x32 bf16 NT": 2}
    assert [item.what for item in workload.skipped] == ["upload line 3", "upload line 4", "upload line 6"]
    assert "the shapes disagree" in workload.skipped[0].reason


def test_a_flood_of_bad_rows_is_summed_up(read, profile):
    skipped = read(profile(FORWARD, *[("MatMulV3", 1, "1,2;3,4", "5,6")] * 1500)).skipped
    assert (len(skipped), skipped[-1].what) == (1001, "500 more bad rows")


def test_a_profile_with_no_matmul_says_so(read, profile):
    with pytest.raises(InputError, match="no matmul calls"):
        read(profile(("Add", 5, "8;8", "8")))


def test_memory_does_not_hold_the_rows(profile, options, tmp_path):
    path = tmp_path / "long.csv"
    path.write_text(profile(*[FORWARD] * 20_000))
    tracemalloc.start()
    workload = read_workload([path], options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert workload.shapes[0].count == 20_000
    assert peak < path.stat().st_size


def test_a_folder_of_ranks_is_one_profile_and_no_run_counts_twice(profile, options, tmp_path):
    files = {
        "rank0/ASCEND_PROFILER_OUTPUT/kernel_details.csv": profile(FORWARD),
        "rank0/ASCEND_PROFILER_OUTPUT/op_statistic.csv": "OP Type,Count\nMatMulV3,1\n",
        "rank0/ASCEND_PROFILER_OUTPUT/trace_view.json": '{"traceEvents": []}',
        "rank0/PROF_1/mindstudio_profiler_output/op_summary_1.csv": profile(FORWARD, summary=True, start=5),
        "rank1/any name.txt": profile(FORWARD, FORWARD, start=2000),
        "rank1/op_summary.csv": profile(FORWARD, FORWARD, start=2000, summary=True),
        "rank2/op_summary.csv": profile(FORWARD, start=3000, summary=True),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    workload = read_workload([tmp_path], options)
    assert (found(workload), workload.skipped) == ({"64x48x32 bf16 NT": 4}, [])
    assert "holds the same run as" in workload.notes[0]


def test_a_folder_with_no_workload_is_refused(options, tmp_path):
    (tmp_path / "weights.bin").write_bytes(bytes(100))
    with pytest.raises(InputError, match="holds no profile"):
        read_workload([tmp_path], options)


@pytest.mark.parametrize(
    ("name", "shapes", "problem", "count"),
    [
        ("kernel_details_llm_train_device_id", 15, "151936x1024x4096 bf16 TN NZ", 2),
        ("kernel_details_level1_format_nd", 11, "32x4096x9216 fp32 NT bias", 1),
        ("kernel_details_910a_nz_unprefixed", 9, "32x4096x9216 fp16 NT NZ", 1),
        ("kernel_details_2023_arithmetic_utilization", 5, "4096x4608x12288 fp16 NT", 2),
        ("kernel_details_block_num", 2, "32x1024x1024 fp32 NT bias", 20),
        ("op_summary_block_num", 2, "32x1024x1024 fp32 NN bias", 20),
    ],
)
def test_real_profiles_give_their_shapes(reference_data, options, name, shapes, problem, count):
    workload = read_workload([reference_data / "profiles" / f"{name}.csv"], options)
    assert (len(workload.shapes), found(workload)[problem]) == (shapes, count)
    assert not any(item.bad_input for item in workload.skipped)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("kernel_details_level0_no_shapes", "record_shapes=True"),
        ("kernel_details_inconsistent_shapes", "line 13: the shapes disagree"),
        ("op_summary_custom_kernel_no_shapes", "type its shape as MxNxK"),
        ("OpBasicInfo", "single-operator profile"),
        ("PipeUtilization", "single-operator profile"),
    ],
)
def test_real_profiles_without_shapes_say_what_to_do(reference_data, options, name, message):
    with pytest.raises(InputError, match=message):
        read_workload([reference_data / "profiles" / f"{name}.csv"], options)


def test_a_profile_from_another_chip_is_noticed(reference_data, options):
    path = reference_data / "profiles" / "kernel_details_llm_train_device_id.csv"
    options = replace(options, cann="8.5")
    (note,) = read_workload([path], options).notes
    assert "20 cores at 1650 MHz" in note
    assert "not 910B3" in note
    assert read_workload([path], replace(options, chip=get_chip("910B4"))).notes == []


@pytest.mark.parametrize(("cycles", "mark"), [("540000", "."), ("540,000", "."), ("540000", ",")])
def test_the_device_is_told_from_counters_as_spreadsheets_save_them(cycles, mark):
    counters = {"aicoretimeus": "15.0", "durationus": "18.75", "cubeutilization": "80.0", "blockdim": "20"}
    cells = {name: text.replace(".", mark) for name, text in counters.items()}
    assert chip_from_counters(cells | {"aictotalcycles": cycles}) == ProfiledChip(
        clock_mhz=1800, cube_cores=20
    )


@pytest.mark.parametrize("written", ["1234.5", '"1,234.5"', '"1.234,5"', '"1\u00a0234,5"', '"1234,5"'])
def test_a_duration_is_read_as_spreadsheets_save_it(read, profile, written):
    assert read(profile(("MatMulV3", written, *FORWARD[2:]))).shapes[0].measured_us == 1234.5


def test_counters_that_give_no_whole_number_of_cores_only_bound_them():
    counters = {"aicoretimeus": "15", "durationus": "20", "cubeutilization": "80", "blockdim": "20"}
    assert chip_from_counters(counters | {"aictotalcycles": "540000"}) == ProfiledChip(1800, 20, False)
