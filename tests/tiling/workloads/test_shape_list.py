import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from simulator import TilewrightError, get_chip
from simulator.errors import LimitError
from tiling import registry
from tiling.errors import InputError
from tiling.problem import Problem
from tiling.workloads import (
    WorkloadOptions,
    limits,
    parse_tokens,
    read_upload,
    read_workload,
    reader,
    shape_list,
)
from tiling.workloads.options import MissingChipError
from tiling.workloads.workload import Shape, Skipped

CLEAN = "name,m,n,k,dtype,trans_b,count\nqkv,4096,1280,5120,fp16,1,64\nhead,8,1000,768,bf16,0,1\n"


def summary(workload):
    return [(s.name, str(s.problem), s.count) for s in workload.shapes], workload.skipped


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "   "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n\n,,,\n"),
        "\ufeff" + CLEAN,
        "Shapes of the model, as M N K\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        "模型\n".encode("gbk") + CLEAN.encode(),
        CLEAN + "# the end\n" + CLEAN.splitlines()[0],
        'Name,M,N,K,DType,Trans B,COUNT\nqkv,"4,096",1280.0,5 120,HALF,Yes,64\nhead,8,1000,768,BFloat16,F,\n',
        "k,n,m,transB,dtype,count,name,other\n5120,1280,4096,T,float16,64,qkv,x\n768,1000,8,,torch.bfloat16,,head",
        CLEAN.replace("count\n", "count,note\n").replace("64\n", '64,"two\nlines"\n'),
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(read, text):
    expected = [("qkv", "4096x1280x5120 fp16 NT", 64), ("head", "8x1000x768 bf16 NN", 1)]
    assert summary(read(text)) == (expected, [])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("0,8,8,,", "m must be at least 1"),
        ("8,-8,8,,", "n must be a positive whole number, not '-8'"),
        ("8,8,,,", "k must be a positive whole number"),
        ("8,8,2147483648,,", "above the limit of 2,147,483,647"),
        ("8,8," + "9" * 5000, "above the limit"),
        ("4.096,8,8,,", "could be a fraction"),
        ("4,096,8,8,", "split at its thousands comma"),
        ("8,8,8,fp64,", "dtype must be fp16, bf16, fp32 or int8, not 'fp64'"),
        ("8,8,8,,baseM", "tiling must be a JSON object"),
        ("8,8,8,," + "[" * 5000, "tiling must be a JSON object"),
        ("8,8,8,,,9", "6 cells and the header 5"),
        ('"8,8,8,,', "never closes"),
    ],
)
def test_a_bad_row_is_reported_by_line_and_the_rest_goes_on(read, row, message):
    first, bad, last = read(f"title\nm,n,k,dtype,tiling\n1,2,3\n{row}\n4,5,6\n").entries
    assert (first.problem.k, last.problem.k) == (3, 6)
    assert (bad.what, bad.bad_input) == ("upload line 4", True)
    assert message in bad.reason


def test_cells_win_over_options_and_empty_cells_take_them(read):
    header = "m,n,k,chip,cann,op,dtype,trans_a,format_b,bias,cache,tiling"
    text = f'{header}\n1,2,3,ascend910b1,9,matmulv3,fp32,no,nz,0,Warm,"{{""baseM"": 32}}"\n1,2,3,,,,,,,,,\n'
    own, inherited = read(text, dtype="bf16", trans_a=True, bias=True, cann="8.5").shapes
    assert (str(own.problem), own.op, own.tiling) == ("1x2x3 fp32 NN NZ", "MatMulV3", {"baseM": 32})
    assert (own.target.chip.name, own.target.cann, own.target.cache) == ("910B1", "9.0", "warm")
    assert (str(inherited.problem), inherited.tiling) == ("1x2x3 bf16 TN bias", None)
    assert (inherited.target.chip.name, inherited.target.cann) == ("910B3", "8.5")


def test_a_cell_never_opens_a_chip_file(read, tmp_path):
    (tmp_path / "mine.toml").write_text('base = "910B3"')
    (entry,) = read(f"m,n,k,chip\n1,2,3,{tmp_path / 'mine.toml'}\n1,2,3,\n").skipped
    assert "is not modelled" in entry.reason


def test_a_calibrated_chip_applies_to_the_rows_that_name_its_base(read):
    calibrated = get_chip("910B3").with_constants({"launch_us": 99})
    same, other = read("m,n,k,chip\n1,2,3,Ascend910B3\n1,2,3,910B4\n", chip=calibrated).shapes
    assert (same.target.chip, other.target.chip) == (calibrated, get_chip("910B4"))


def test_pasted_lines_are_shapes_and_never_paths(read, tmp_path):
    (tmp_path / "list.csv").write_text(CLEAN)
    entries = read(f"4,096 X 24 \u00d7 16384  # narrow\n\n{tmp_path / 'list.csv'}\n8*8*8\n").entries
    assert [type(entry) for entry in entries] == [Shape, Skipped, Shape]
    assert entries[0].problem == Problem(m=4096, n=24, k=16384)


def test_a_name_cannot_drive_the_terminal(read):
    assert read("m,n,k,name\n1,2,3,a\x1b[2Jb\n").shapes[0].name == "a [2Jb"


def test_an_op_type_translates_the_rows_of_its_own_tools(read, monkeypatch):
    def translator(columns):
        return (lambda cells: {**cells, "dtype": cells["kind"]}) if "kind" in columns else None

    monkeypatch.setattr(registry.get_op("MatMulV3"), "row_translator", translator)
    assert read("m,n,k,Kind\n1,2,3,fp32\n").shapes[0].problem.dtype == "fp32"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("\n\n", "is empty"),
        ("m,n,k\n", "holds no matmul shape"),
        ("m,n,k\n0,1,1\n", "line 2: m must be at least 1"),
        ("m,n,depth\n1,2,3\n", "has no column k"),
        ("1,2,3\n4,5,6\n", "needs a header with columns m, n and k"),
        ("m,n,k,K\n1,2,3,4\n", "two columns named k"),
        (CLEAN.encode("utf-16"), "save it as CSV UTF-8"),
        (b"PK\x03\x04rest", "save the sheet as CSV"),
        ("m,n,k\n" + "1" * 100_000, "line 2 is above the limit of 65,536 characters"),
    ],
)
def test_an_unusable_file_is_refused_with_the_cause(read, data, message):
    with pytest.raises(TilewrightError, match=message):
        read(data)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("256x256", "type MxNxK"),
        ("0x8x8", "M must be at least 1"),
        ("8x8x2147483648", "K is '2147483648', above the limit"),
        ("missing.csv", "no such file or folder"),
        ("y" * 5000, "no such file or folder"),
    ],
)
def test_a_mistyped_source_is_refused(options, source, message):
    with pytest.raises(InputError, match=message):
        read_workload([source], options)


def test_a_chip_is_needed_unless_the_rows_name_it_or_shapes_are_only_listed(read):
    with pytest.raises(InputError, match="name the chip"):
        read(CLEAN, chip=None)
    assert read("m,n,k,chip\n1,2,3,910B2\n", chip=None).shapes[0].target.chip.name == "910B2"
    assert len(read(CLEAN, chip=None, chip_needed=False).shapes) == 2


def test_model_options_without_a_model_are_refused(read):
    with pytest.raises(InputError, match="apply to a model's config"):
        read(CLEAN, tp=8)


def test_limits(read, options, monkeypatch, tmp_path):
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(limits.MAX_FILE_BYTES + 1)
    with pytest.raises(LimitError, match="limit of 1 GiB"):
        read_workload([tmp_path / "huge.csv"], options)
    with (tmp_path / "huge.csv").open("rb") as upload, pytest.raises(LimitError, match="limit of 256 MiB"):
        reader.read_upload(upload, options)
    monkeypatch.setattr(limits, "MAX_PROBLEMS", 2)
    assert len(read("m,n,k\n" + "1,1,1\n2,2,2\n" * 3).shapes) == 6
    with pytest.raises(LimitError, match="2 distinct problems"):
        read("m,n,k\n1,1,1\n2,2,2\n3,3,3\n")
    monkeypatch.setattr(shape_list, "MAX_ROWS", 3)
    with pytest.raises(LimitError, match="3 rows"):
        read("m,n,k\n" + "1,1,1\n" * 4)


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("1, 8,96,8", (1, 8, 96)),
        ("1-3,7..8", (1, 2, 3, 7, 8)),
        ("16:64:16", (16, 32, 48, 64)),
        ("1:20:x2", (1, 2, 4, 8, 16)),
    ],
)
def test_tokens_as_a_list_or_range(text, sizes):
    assert parse_tokens(text) == sizes


@pytest.mark.parametrize("text", ["", "0", "8:1", "1:8:0", "1:8:x1", "many", "1:2147483647"])
def test_bad_tokens_are_refused(text):
    with pytest.raises(TilewrightError):
        parse_tokens(text)


@given(st.lists(st.text('0123456789,;"x.{}\t\0\xb2\u0663 -mnk', max_size=14), max_size=4), st.booleans())
def test_any_text_gives_entries_or_a_message(rows, with_header):
    text = "\n".join(["m,n,k,count,tiling"] * with_header + rows)
    try:
        workload = read_upload(text.encode(), WorkloadOptions(chip=get_chip("910B3")))
    except TilewrightError as error:
        assert str(error)
    else:
        assert 1 <= len(workload.entries) <= len(rows)


def test_a_size_with_an_exponent_is_read_only_if_it_has_all_its_digits(read):
    workload = read("m,n,k\n4.096000000000000000e+03,1.6E+01,64.000000\n8,1.52E+05,8\n8,1.25e1,8\n")
    assert [str(shape.problem) for shape in workload.shapes] == ["4096x16x64 fp16 NN"]
    rounded, fraction = (item.reason for item in workload.skipped)
    assert "may have been rounded" in rounded
    assert "whole number" in fraction


def test_a_missing_chip_reads_the_same_from_a_worker_process():
    error = MissingChipError("a hint")
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
    assert str(error).endswith("lists them); a hint")


@pytest.mark.parametrize("last", ["Total,96,128,128", "Sum:,,,", "\u5408\u8ba1,96,128,128"])
def test_a_row_of_totals_is_no_shape_but_a_layer_named_so_is(read, last):
    workload = read(f"name,m,n,k\nup,64,64,64\nsum,32,64,64\n{last}\n")
    assert ([shape.name for shape in workload.shapes], workload.skipped) == (["up", "sum"], [])
    assert "upload line 4 is left out: it is a row of totals" in workload.notes


@pytest.mark.parametrize(
    "text",
    [
        "```csv\nm,n,k,dtype\n64,32,16,bf16\n```\n",
        "```\n64x32x16 bf16\n```\n",
        "m,n,k,dtype,cann\n\uff16\uff14,32,16,\uff42\uff4616,\uff19\uff0e\uff11\n",
        "64\uff5832\uff5816\u3000\uff42\uff4616",
        'm,n,k,dtype,tiling\n64,32,16,bf16,"{""baseM"":\u00a016}"\n',
    ],
)
def test_text_from_a_chat_a_web_page_or_a_chinese_keyboard(read, text):
    workload = read(text)
    assert ([str(shape.problem) for shape in workload.shapes], workload.skipped) == (["64x32x16 bf16 NN"], [])


def test_json_under_a_comment_is_refused_with_the_cause(read):
    with pytest.raises(InputError, match="JSON starts only at line 2"):
        read('// mine\n{"model_type": "llama"}')
