import pytest

from tiling.errors import InputError
from tiling.workloads import read_measurements


@pytest.fixture
def measured(tmp_path, options):
    def read(text):
        (tmp_path / "times.csv").write_text(text, encoding="utf-8")
        return read_measurements([tmp_path / "times.csv"], options)

    return read


def test_rows_keep_their_source_tiling_and_line(measured):
    text = 'source,m,n,k,Time (\u00b5s),tiling,note\nlab,1,2,3,10.5,,first\nlab,1,2,3,9,"{""baseM"": 16}",\n'
    default, tuned = measured(text).rows
    assert (default.time_us, default.source, default.is_default, default.note) == (10.5, "lab", True, "first")
    assert (tuned.is_default, tuned.shape.tiling) == (False, {"baseM": 16})
    assert tuned.where.endswith("times.csv line 3")


@pytest.mark.parametrize(
    ("delimiter", "cell", "time_us"),
    [
        (";", "55,5", 55.5),
        (";", "1.234,5", 1234.5),
        (";", "1,234.5", 1234.5),
        (",", '"1,234"', 1234),
        (",", "1e3", 1000),
    ],
)
def test_times_as_spreadsheets_save_them(measured, delimiter, cell, time_us):
    text = "m,n,k,time_us\n1,2,3,".replace(",", delimiter) + cell
    assert measured(text).rows[0].time_us == time_us


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("1,234", "decimals or thousands"),
        ("0", "positive"),
        ("nan", "positive"),
        ("", "positive"),
        ("5;maybe", "is_default"),
        ("5;0", "gives no tiling"),
    ],
)
def test_a_bad_row_is_reported_by_line(measured, cell, message):
    found = measured(f"m;n;k;time_us;is_default\n1;2;3;4\n1;2;3;{cell}\n")
    (bad,) = found.skipped
    assert (len(found.rows), bad.what[-6:]) == (1, "line 3")
    assert message in bad.reason


@pytest.mark.parametrize("text", ["m,n,k\n1,2,3\n", "1x2x3\n"])
def test_a_file_without_times_is_refused(measured, text):
    with pytest.raises(InputError, match="time_us"):
        measured(text)


def test_a_profile_times_the_default_where_op_and_layout_are_certain(measured, profile):
    found = measured(
        profile(
            ("MatMulV3", 10, "64,32;48,32", "64,48"),
            ("MatMulV2", 10, "16,32;48,32", "16,48"),
            ("MatMulV3", 10, "64,32;32,32", "64,32"),
        )
    )
    (row,) = found.rows
    assert (str(row.shape.problem), row.time_us, row.is_default) == ("64x48x32 bf16 NT", 10, True)
    assert len(found.skipped) == 3


@pytest.mark.parametrize("name", ["matmul_v3.csv", "linear_layers.csv"])
def test_every_row_of_the_real_files_is_read(reference_data, options, name):
    path = reference_data / "measurements" / name
    found = read_measurements([path], options)
    assert (len(found.rows), found.skipped) == (len(path.read_text().splitlines()) - 1, [])
