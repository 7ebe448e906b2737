import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.tiling.banks.samples import (
    COLLIDING,
    CONV,
    NAME,
    OTHER,
    PLACE,
    SQUARE,
    TARGET,
    bank_file,
    fields,
    line,
    result,
)
from tiling.banks import read_bank, read_baseline
from tiling.banks.keys import GemmCodec
from tiling.deliver import check_bank, export_summary, plan_export, write_export
from tiling.errors import InputError
from tiling.problem import Problem

BF16 = SQUARE.model_copy(update={"dtype": "bf16"})
RAGGED_K = Problem(m=256, n=256, k=32767)


def export(folder, *results, **options):
    planned = plan_export(results, **options)
    return export_summary(planned, write_export(planned, folder), folder)


def problems(folder):
    return [record.problem() for record in read_bank(folder / PLACE).records]


def test_the_bank_is_as_cann_loads_it(tmp_path):
    folder = tmp_path / "my bank"
    summary = export(folder, result(BF16), result(OTHER, verdict="keep_default"))
    text = (folder / PLACE).read_bytes().decode()
    record = json.loads(text)
    assert text == json.dumps(record, separators=(",", ":")) + "\n"
    assert (record["id"], record["op"], record["version"]) == (GemmCodec().key(SQUARE).id, "MatMulV3", 0)
    assert (len(record["info_dict"]), len(record["knowledge"]), record["info_dict"]["a_dtype"]) == (34, 23, 1)
    assert check_bank(folder / PLACE, rescore=False).findings == []
    assert f"export TUNE_BANK_PATH='{folder}'" in summary
    for words in (
        "Get tiling from repo success",
        "To undo",
        "hides",
        "overrides a vendor one",
        "is simulated",
    ):
        assert words in summary


@pytest.mark.parametrize(
    ("results", "reason"),
    [
        ([result(verdict="uncertain")], "no record to export"),
        ([result(ran_as="MatMulV2", reach="no")], "running as MatMulV2"),
        ([result(RAGGED_K, fields(RAGGED_K, tilingEnable=0))], "K is unaligned"),
        ([result(tiling=fields(SQUARE, usedCoreNum=21))], "has 20 cores"),
        ([result(tiling=fields(SQUARE, dbL0C=2, baseM=128, baseN=256))], "dbL0C asks for"),
        ([result(tiling=fields(SQUARE, tilingEnable=10000), cann="8.1")], "needs CANN 8.5"),
        ([result(), result(BF16, verdict="uncertain")], "where the model is not trusted"),
        ([result(), result(BF16, rejected=[result().best.tiling])], "a device showed it slower"),
        (
            [result(tiling=fields(SQUARE, usedCoreNum=1)), result(BF16, verdict="keep_default")],
            "where it simulates slower",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_never_exported(tmp_path, results, reason):
    assert reason in export(tmp_path, *results)
    assert not list(tmp_path.rglob("*.json"))


def test_a_reason_that_holds_for_several_shapes_is_given_once(tmp_path):
    elsewhere = [result(problem, ran_as="MatMulV2", reach="no") for problem in (SQUARE, OTHER)]
    (refusal,) = [line for line in export(tmp_path, *elsewhere).splitlines() if "running as MatMulV2" in line]
    assert str(SQUARE) in refusal
    assert str(OTHER) in refusal


def test_split_k_serves_an_unaligned_k(tmp_path):
    export(tmp_path, result(RAGGED_K, fields(RAGGED_K, tilingEnable=3, usedCoreNum=16)))
    assert problems(tmp_path) == [RAGGED_K]


def test_a_record_that_older_releases_lack_says_so(tmp_path):
    assert "needs CANN 8.5 or later" in export(tmp_path, result(tiling=fields(SQUARE, tilingEnable=10000)))
    assert "needs CANN" not in export(tmp_path, result())


def test_one_record_for_a_shared_key_and_for_a_shared_hash(tmp_path):
    rivals = result(COLLIDING[0]), result(COLLIDING[1], count=2)
    assert "one record per hash" in export(tmp_path, result(), result(BF16), *rivals)
    assert problems(tmp_path) == [SQUARE, COLLIDING[1]]
    assert "one record per hash" in export(tmp_path, result(COLLIDING[0], count=99))
    assert problems(tmp_path) == [SQUARE, COLLIDING[1]]


def test_the_vendors_records_are_left_alone(tmp_path):
    baseline = read_baseline(bank_file(tmp_path, line(), name="copy.json"), [TARGET.chip])
    summary = export(tmp_path, result(), result(OTHER), baseline=baseline)
    assert "left alone" in summary and "overrides a vendor one" not in summary
    assert problems(tmp_path) == [OTHER]
    with pytest.raises(InputError, match="is for Ascend910B4 with 20 cores"):
        read_baseline(bank_file(tmp_path, line(), name=NAME.replace("B3", "B4")), [TARGET.chip])


def test_an_existing_bank_keeps_its_other_records_and_becomes_writable(tmp_path):
    path = bank_file((tmp_path / PLACE).parent, CONV, "", line(usedCoreNum=2), line(OTHER))
    path.chmod(0o440)
    summary = export(tmp_path, result(), result(OTHER, verdict="keep_default"))
    assert path.read_text().splitlines() == [CONV, line(OTHER), line(baseM=128, baseN=128)]
    assert path.stat().st_mode & 0o777 == 0o640
    assert "The older record for 512x2048x512 fp16/bf16 NN (line 2) still runs" in summary


def test_a_record_that_a_device_rejected_is_withdrawn(tmp_path):
    export(tmp_path, result(), result(OTHER))
    summary = export(tmp_path, result(verdict="keep_default", rejected=[result().best.tiling]))
    assert "Removed the record for 1024x1024x1024" in summary
    assert problems(tmp_path) == [OTHER]


def test_a_failed_write_leaves_the_old_bank(tmp_path, monkeypatch):
    path = bank_file((tmp_path / PLACE).parent, line(OTHER), "{broken")
    with pytest.raises(InputError, match=r"line 2.*The existing bank is untouched"):
        export(tmp_path, result())
    bank_file(path.parent, line(OTHER))

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        export(tmp_path, result())
    assert (list(path.parent.iterdir()), problems(tmp_path)) == ([path], [OTHER])


def test_exports_into_one_folder_at_once_lose_no_record(tmp_path):
    results = [result(Problem(m=1024 + 128 * more, n=1024, k=1024)) for more in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda one: export(tmp_path, one), results))
    assert set(problems(tmp_path)) == {one.problem for one in results}
