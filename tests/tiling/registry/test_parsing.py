import pytest

from tiling.errors import InputError
from tiling.registry.parsing import read_ranges, read_tiling


@pytest.mark.parametrize(
    "text",
    [
        "baseM=256,baseN=128",
        " baseM = 256; baseN=128,",
        "baseM=256\r\nbaseN=128\r\n",
        '{"baseM": 256, "baseN": 128}',
        '{"id": 1, "info_dict": {"m": 16}, "knowledge": {"baseM": 256, "baseN": 128}, "op": "MatMulV3"}',
    ],
)
def test_a_tiling_typed_or_in_a_file(text, tmp_path):
    file = tmp_path / "a=b.txt"
    file.write_text(text, encoding="utf-8-sig")
    assert read_tiling(text, "MatMulV3") == read_tiling(str(file), "MatMulV3") == {"baseM": 256, "baseN": 128}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("missing.json", "is not a file"),
        ("baseM=256,baseN", "expected name=value, not 'baseN'"),
        ("baseM=16,baseM=32", "given twice"),
        ('{"info_dict": {}}', "object"),
        ("baseM=-1", "baseM"),
        ("{baseM: 256}", "not valid JSON"),
        ('{"a":' * 5000, "not valid JSON"),
        ('{"baseM": 1.5}', "baseM should be a valid integer"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_tiling(text, message):
    with pytest.raises(InputError, match=message):
        read_tiling(text, "MatMulV3")


def test_ranges():
    assert read_ranges(["baseM=64:256,baseN = 16 : 16", "baseK=0:64"]) == {
        "baseM": (64, 256),
        "baseN": (16, 16),
        "baseK": (0, 64),
    }
    for text in ("baseM=64", "baseM=256:64", "baseM=a:b"):
        with pytest.raises(InputError, match="must be low:high"):
            read_ranges([text])
