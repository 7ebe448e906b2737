"""SQLite profiles, and what a profile's folder and counters say about its chip and release."""

import csv
import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from simulator import get_chip
from tiling.errors import InputError
from tiling.workloads import WorkloadOptions, list_shapes, read_upload, read_workload
from tiling.workloads.options import MissingChipError

CALL = ("MatMulV3", 10, "64,32;48,32", "64,48")
TEXTS = ["name", "opType", "inputShapes", "inputDataTypes", "inputFormats", "outputShapes", "outputDataTypes"]


def write_database(path, *, durations=(10,), blocks=24, mhz=1800, start_us=1000):
    """One kernel, launched once for each duration, as in a replayed graph."""
    path.parent.mkdir(parents=True, exist_ok=True)
    strings = ["call", CALL[0], f'"{CALL[2]}"', "DT_BF16;DT_BF16", "ND;ND", f'"{CALL[3]}"', "DT_BF16"]
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(
            "CREATE TABLE STRING_IDS (id, value); CREATE TABLE TASK (globalTaskId, startNs, endNs);"
            f"CREATE TABLE COMPUTE_TASK_INFO (globalTaskId, blockDim, blockNum, {', '.join(TEXTS)});"
            f"INSERT INTO COMPUTE_TASK_INFO VALUES (7, 3, {blocks}, 0, 1, 2, 3, 4, 5, 6);"
            f"CREATE TABLE AICORE_FREQ (freq); INSERT INTO AICORE_FREQ VALUES (800), ({mhz});"
        )
        database.executemany("INSERT INTO STRING_IDS VALUES (?, ?)", enumerate(strings))
        launches = [(start_us * 1000, (start_us + us) * 1000) for us in durations]
        database.executemany("INSERT INTO TASK VALUES (7, ?, ?)", launches)
    return path


def test_a_database_is_read_as_a_file_or_an_upload_and_left_as_it_was(tmp_path, options):
    path = write_database(tmp_path / "a b?#" / "msprof_1.db", durations=(10, 14, 90), blocks=20)
    before = path.read_bytes()
    for workload in (read_workload([path], options), read_upload(before, options)):
        (shape,) = workload.shapes
        assert (str(shape.problem), shape.count, shape.blocks) == ("64x48x32 bf16 NT", 3, 20)
        assert (shape.measured_us, list(shape.durations), shape.measured_total_us) == (14, [10, 14, 90], 114)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_a_database_that_is_cut_short_or_no_profile_is_refused(tmp_path, options):
    with pytest.raises(InputError, match="cannot be read as a profile"):
        read_upload(write_database(tmp_path / "a.db").read_bytes()[:5000], options)
    with closing(sqlite3.connect(tmp_path / "other.db")) as database:
        database.execute("CREATE TABLE t (a)")
    with pytest.raises(InputError, match="not a profile"):
        read_workload([tmp_path / "other.db"], options)


def test_a_run_in_several_forms_counts_once(tmp_path, options, profile):
    digest = write_database(tmp_path / "r0/ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_0.db")
    raw = write_database(tmp_path / "r0/PROF_1/msprof_1.db")
    write_database(tmp_path / "r1/PROF_2/msprof_2.db", start_us=5000)
    assert read_workload([tmp_path], options).shapes[0].count == 2
    (text := digest.with_name("kernel_details.csv")).write_text(profile(CALL))
    assert read_workload([tmp_path], options).shapes[0].count == 2
    assert read_workload([digest, raw, text], options).shapes[0].count == 1


@pytest.mark.parametrize(("written", "release"), [("8.3.RC1", "8.5"), ("9.0.0", "9.0"), ("10.1", "9.2")])
def test_the_release_comes_from_the_folder_unless_it_is_given(tmp_path, options, written, release):
    path = write_database(tmp_path / "ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler.db", blocks=20)
    (tmp_path / "profiler_info_0.json").write_text(json.dumps({"cann_version": written}))
    for source in (tmp_path, path):
        workload = read_workload([source], options)
        assert workload.shapes[0].target.cann == release
        assert ("nearest release" in str(workload.notes)) == (not written.startswith(release))
    given = read_workload([path], replace(options, cann_as_given="9.1"))
    assert (given.shapes[0].target.cann, written in given.notes[0]) == ("9.1", True)


@pytest.mark.parametrize(
    ("blocks", "mhz", "chip", "same"),
    [
        (24, 1850, "910B1", ["910_9391", "910_9392"]),
        (16, 1800, "910B3", ["910_9372"]),
        (20, 1650, "910B4", []),
    ],
)
def test_the_chip_is_inferred_with_the_others_of_the_same_numbers(tmp_path, blocks, mhz, chip, same):
    workload = read_workload([write_database(tmp_path / "p.db", blocks=blocks, mhz=mhz)], WorkloadOptions())
    assert (workload.shapes[0].target.chip.name, [each.name for each in workload.same_chips]) == (chip, same)
    assert f"{chip} was assumed" in workload.notes[0]


def test_the_device_s_own_description_outranks_the_block_count(tmp_path):
    path = write_database(tmp_path / "PROF_1/msprof_1.db", blocks=16)
    (tmp_path / "PROF_1/device_0").mkdir()
    facts = {"DeviceInfo": [{"aic_frequency": "1800", "ai_core_num": 24}], "cannVersion": "9.2.0"}
    (tmp_path / "PROF_1/device_0/info.json.0").write_text(json.dumps(facts))
    target = read_workload([path], WorkloadOptions()).shapes[0].target
    assert (target.chip.name, target.cann) == ("910B2", "9.2")


def test_a_profile_that_fits_no_chip_needs_one_named(tmp_path):
    with pytest.raises(MissingChipError, match="1000 MHz"):
        read_workload([write_database(tmp_path / "p.db", mhz=1000)], WorkloadOptions())


@pytest.mark.parametrize("command", ["shapes", "simulate", "advise", "tune"])
def test_a_chip_that_does_not_fit_is_the_first_thing_shown(tilewright, tmp_path, command):
    write_database(tmp_path / "p.db")
    search = ("--budget", 2, "--workers", 1) if command == "tune" else ()
    first = tilewright(command, "p.db", "--chip", "910B4", *search).stdout.splitlines()[0]
    assert first.startswith("Warning")
    assert "not 910B4" in first


def test_a_level_0_profile_gives_time_by_op(tilewright, tmp_path):
    names = [
        "aclnnMm_MatMulCommon_MatMulV2",
        "aclnnMm_MatMulCommon_MemSet",
        "MatMul_19",
        "aclnnMm_V3_MatMulV3",
    ]
    rows = [f"{name},N/A,{10 * number}" for number, name in enumerate(names, 1)]
    (tmp_path / "k.csv").write_text("\n".join(["Name,Type,Duration(us)", *rows]))
    listing = json.loads(tilewright("shapes", "k.csv", "--json").stdout)
    assert listing["measured_by_op"] == {"MatMulV3": 40, "MatMul": 30, "MatMulV2": 10}
    refusal = tilewright("tune", "k.csv", status=1).stderr
    assert "MatMulV3 (1 call, 40 us measured)" in refusal
    assert "record_shapes=True" in refusal


@pytest.mark.parametrize("folder", ["level1_ascend_pt", "made_up_new_columns"])
def test_real_databases_give_their_calls(reference_data, folder):
    profiles = reference_data / "frameworks" / "profiles"
    workload = read_workload([profiles / folder], WorkloadOptions(op="auto"))
    with (profiles / "expected_matmuls.csv").open() as file:
        expected = [
            (
                row["op"],
                *(int(row[name]) for name in ("m", "n", "k", "blocks")),
                layout,
                float(row["duration_us"]),
            )
            for row in csv.DictReader(file)
            for layout in row["layouts"].split()
        ]
    assert expected == [
        (s.op, s.problem.m, s.problem.n, s.problem.k, s.blocks, s.problem.layout, s.measured_us)
        for s in workload.shapes
    ]


@pytest.mark.parametrize("op", ["auto", "MatMulV3"])
def test_every_matmul_of_a_real_profile_is_counted(reference_data, op):
    path = reference_data / "inference-profiles" / "kernel_details_moe_decode_w8a8_910_93.csv"
    with path.open(encoding="utf-8-sig") as file:
        own = sum(
            float(row["Duration(us)"]) for row in csv.DictReader(file) if "matmul" in row["Type"].lower()
        )
    listing = list_shapes(read_workload([path], WorkloadOptions(chip=get_chip("910_9382"), op=op)))
    assert sum(listing.measured_by_op.values()) == pytest.approx(own)
    assert [item.op for item in listing.skipped if item.fused] == ["MlaPrologV3"]
    others = {"QuantBatchMatmulV3", "GroupedMatmul", "TransposeBatchMatMul"}
    assert others <= {item.op for item in (listing.shapes if op == "auto" else listing.skipped)}


def test_a_profile_tells_which_bank_keys_a_batched_call_shares(read, profile):
    batched = ("BatchMatMulV3", 5, "4,64,32;4,48,32", "4,64,48")
    shapes = read(profile(CALL, ("MatMulV3", 5, "640,32;48,32", "640,48"), batched)).shapes
    assert [shape.batched_under_key for shape in shapes] == [True, False]
    assert read(profile(CALL, ("BatchMatMulV3", 5, "N/A", "N/A"))).shapes[0].batched_under_key is None
    assert read("64x48x32").shapes[0].batched_under_key is None


def test_a_profile_may_name_its_op_in_the_file_name(options):
    text = b"Input Shapes,Input Data Types,Output Shapes,Average Duration(us)\n"
    text += b'"2,64;32,64",DT_BF16;DT_BF16,"2,32",7.5'
    (shape,) = read_upload(text, options, "MatMulV2.csv").shapes
    assert (str(shape.problem), shape.ran_as, shape.measured_us) == ("2x32x64 bf16 NT", "MatMulV2", 7.5)
    with pytest.raises(InputError, match="no Type column"):
        read_upload(text, options, "times.csv")
