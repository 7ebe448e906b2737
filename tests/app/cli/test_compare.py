"""`tilewright compare`, from two profiles to the next export."""

import json

import pytest

from tests.tiling.compare.profiles import Ran, bank_of, write_bank, write_profile
from tiling.banks import bank_files, read_bank

A, B, C, D = ((2048, n, 2048) for n in (2560, 3072, 3584, 4096))


@pytest.fixture
def compare(tilewright, tmp_path):
    def run(before, after, *options, **written):
        write_profile(tmp_path / "before.csv", *before, **written)
        write_profile(tmp_path / "after.csv", *after, **written)
        return json.loads(tilewright("compare", "before.csv", "after.csv", "--json", *options).stdout)

    return run


@pytest.fixture
def exported(tilewright, tmp_path):
    """The N of each record that the registry would export now."""

    def run(*options):
        out = tmp_path / f"export{len(list(tmp_path.iterdir()))}"
        tilewright("bank", "export", "--chip", "910B3", "--out", out, *options)
        files = bank_files([out]) if any(out.rglob("*_kb.json")) else []
        return {record.problem().n for file in files for record in read_bank(file).records}

    return run


def results(report):
    return {r["problem"]["n"]: (r["took_effect"], r["outcome"], r["confirmed"]) for r in report["records"]}


def test_losers_are_dropped_at_the_next_export(compare, exported, tilewright, tmp_path):
    write_bank(tmp_path / "bank", bank_of(A, B, C, D))
    tilewright("bank", "import", "bank")
    before = [Ran(sizes, 100) for sizes in (A, B, C, D)]
    after = [Ran(A, 80, blocks=16), Ran(B, 120, blocks=16), Ran(C, 100), Ran(D, 99.5, blocks=16)]

    assert compare(before, after, "--bank", "bank", "--no-store")["stored"] is None
    assert exported() == {2560, 3072, 3584, 4096}

    report = compare(before, after, "--bank", "bank")
    assert results(report) == {
        2560: ("yes", "gain", True),
        3072: ("yes", "loss", False),
        3584: ("no", "unproven", False),
        4096: ("yes", "no_gain", False),
    }
    assert all(record["predicted_after_us"] > 0 for record in report["records"])
    # An imported record that does no harm is carried along, as the answer says.
    assert exported() == {2560, 4096}
    assert "unless it was imported" in " ".join(report["answer"])
    assert compare(before, after, "--bank", "bank")["stored"] == 0


@pytest.mark.parametrize(
    ("before", "after", "options", "reason"),
    [
        ([Ran(A, 100)], [Ran(A, 80)], (), "the block count was 20"),
        ([Ran(A, 100)], [Ran(A, 80, op="MatMulV2", blocks=16)], (), "ran as MatMulV2"),
        ([Ran(A, 100, jitter=0.3)], [Ran(A, 90, blocks=16, jitter=0.3)], (), "within the noise"),
        ([Ran(A, 100, count=1)], [Ran(A, 80, blocks=16, count=1)], (), "one launch"),
        ([Ran((2048, 2550, 2048), 100)], [Ran(A, 80, blocks=16)], (), "own part is unknown"),
        ([Ran(A, 100, blocks=16)], [Ran(A, 80, blocks=16)], (), "with the bank too"),
        (
            [Ran(A, 100)],
            [Ran(A, 80, blocks=16)],
            ("--cann-before", "8.5", "--cann", "9.1"),
            "release changed",
        ),
        (
            [Ran(sizes, 100) for sizes in (A, B, C, D)],
            [Ran(A, 80, blocks=16), *(Ran(sizes, 80) for sizes in (B, C, D))],
            (),
            "moved too",
        ),
    ],
)
def test_what_proves_nothing_is_not_stored(compare, tmp_path, before, after, options, reason):
    write_bank(tmp_path / "bank", bank_of(A))
    report = compare(before, after, "--bank", "bank", *options, steps=1)
    (record,) = report["records"]
    assert (record["outcome"], record["confirmed"], report["stored"]) == ("unproven", False, 0)
    assert reason in record["reason"]


def test_a_gain_with_l2_tiles_needs_the_profile_to_show_no_batched_call(compare, tmp_path):
    write_bank(tmp_path / "bank", bank_of(A, l2_tiles=2))
    options = "--bank", "bank", "--no-store"
    for others, confirmed in [([], True), ([Ran(None, 9, op="BatchMatMulV3")], False)]:
        report = compare([Ran(A, 100), *others], [Ran(A, 80, blocks=16), *others], *options)
        assert results(report) == {2560: ("yes", "gain", confirmed)}


def test_an_illegal_record_is_a_warning(compare, tmp_path):
    path = write_bank(tmp_path / "bank", bank_of(A))
    path.write_text(path.read_text().replace('"usedCoreNum":16', '"usedCoreNum":0'))
    report = compare([Ran(A, 100)], [Ran(A, 80, blocks=16)], "--bank", "bank")
    assert report["records"] == []
    assert any(note.startswith("Warning") and "illegal" in note for note in report["notes"])


def tuned(tilewright, tmp_path, command, sizes, *options):
    shape = "x".join(map(str, sizes)) + " fp16 NT"
    tilewright(command, shape, "--chip", "910B3", "--out", "plan", "--workers", 1, *options)
    (result,) = json.loads((tmp_path / "plan" / "results.json").read_text())["results"]
    assert result["verdict"] == "faster"
    return result


@pytest.mark.slow
@pytest.mark.parametrize(("after_us", "kept"), [(70, True), (130, False), (99.5, False)])
def test_a_plans_folder(compare, exported, tilewright, tmp_path, after_us, kept):
    sizes = (192, 128, 32768)
    result = tuned(tilewright, tmp_path, "optimize", sizes, "--op", "MatMulV3", "--without", "weight_layout")
    assert exported() == {128}
    blocks = result["best"]["tiling"]["usedCoreNum"]
    report = compare([Ran(sizes, 100, blocks=2)], [Ran(sizes, after_us, blocks=blocks)], "--bank", "plan")
    assert report["records"][0]["predicted_after_us"] == pytest.approx(result["best"]["time_us"], abs=1e-3)
    assert exported() == ({128} if kept else set())


@pytest.mark.slow
def test_an_experimental_gain_still_needs_the_kits_check(compare, exported, tilewright, tmp_path):
    sizes = (2048, 2048, 688)
    result = tuned(tilewright, tmp_path, "tune", sizes, "--op", "MatMulV2", "--experimental")
    before, after = (
        Ran(sizes, us, op="MatMulV2", blocks=result[side]["derived"]["blocks"])
        for us, side in [(100, "default"), (70, "best")]
    )
    (record,) = compare([before], [after], "--bank", "plan")["records"]
    assert (record["outcome"], record["confirmed"]) == ("gain", False)
    assert "has not checked its numbers" in record["withheld"]
    assert exported("--op", "MatMulV2") == set()


def test_the_text_and_the_report(tilewright, tmp_path):
    write_profile(tmp_path / "<i>.csv", Ran(A, 100), Ran(None, 5, op="<b>MatMul"))
    write_profile(tmp_path / "after.csv", Ran(A, 130, op="MatMulV2", count=8))
    lines = tilewright(
        "compare", "<i>.csv", "after.csv", "--steps", "2", "--report", "r.html"
    ).stdout.splitlines()
    assert "slower" in lines[0]
    assert "runs as MatMulV2, was MatMulV3; launch count 8, was 4" in lines[1]
    page = (tmp_path / "r.html").read_text()
    assert lines[0].partition(":")[0] in page
    assert "&lt;b&gt;MatMul" in page
    assert "&lt;i&gt;.csv" in page


def test_bad_input(tilewright, tmp_path):
    write_profile(tmp_path / "good.csv", Ran(A, 100))
    write_profile(tmp_path / "none.csv", Ran(None, 100, op="Add"))
    (tmp_path / "shapes.csv").write_text("m,n,k\n1,2,3\n")
    for arguments, message in [
        (["shapes.csv"], "is not a profile"),
        (["missing"], "no such file"),
        (["none.csv"], "no matmul calls"),
        (["good.csv", "--bank", "."], "holds no bank"),
        (["good.csv", "--report", "good.csv"], "also an input"),
    ]:
        assert message in tilewright("compare", "good.csv", *arguments, status=1).stderr
    tilewright("compare", "good.csv", "good.csv", "--steps", "0", status=2)


def test_a_bank_for_another_chip(compare, tmp_path):
    write_bank(tmp_path / "bank", bank_of(A))
    report = compare([Ran(A, 100)], [Ran(A, 80, blocks=16)], "--bank", "bank", "--chip", "910B2")
    assert (report["records"], report["stored"]) == ([], None)
    assert "the bank is for Ascend910B3" in report["notes"][0]


@pytest.mark.parametrize(("others", "after_us"), [((B, C, D), 77), ((B,), 80)])
def test_a_faster_device_is_not_put_down_to_the_record(compare, tmp_path, others, after_us):
    write_bank(tmp_path / "bank", bank_of(A))
    before = [Ran(sizes, 100) for sizes in (A, *others)]
    report = compare(before, [Ran(A, after_us, blocks=16), *(Ran(o, 80) for o in others)], "--bank", "bank")
    assert results(report) == {2560: ("yes", "unproven", False)}
    assert "moved too (by -20%)" in report["records"][0]["reason"]
