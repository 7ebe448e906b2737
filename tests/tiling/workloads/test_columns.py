"""Every member of a problem, under our names and other tools', and no column misread in silence."""

import json

import pytest

from tiling.errors import InputError
from tiling.problem import Problem
from tiling.search import plan
from tiling.search.settings import Settings
from tiling.workloads.members import PARSERS


def problems(workload):
    return [str(shape.problem) for shape in workload.shapes]


def test_every_member_of_a_problem_can_be_read():
    assert set(PARSERS) == set(Problem.model_fields) - set("mnk")


@pytest.mark.parametrize(
    ("columns", "cells", "problem"),
    [
        ("B", "6", "fp16 NN batch=6"),
        ("a_t,b_t", "true,false", "fp16 TN"),
        ("layout,weight_format", "nt,FRACTAL_NZ", "fp16 NT NZ"),
        ("dtype,outdtype", "torch.bfloat16,torch.float32", "bf16 NN out=fp32"),
        ("gemm_dtype", "w8a8_dynamic", "int8 NN"),
        ("dtype,quant", "bf16,W8A8_static", "int8 NN out=bf16 static"),
        ("dtype,q_dtype_w", "bf16,torch.int8", "int8 NN out=bf16"),
        (
            "dtype,per_token,per_tensor,bias,bias_dtype",
            "int8,0,1,1,fp32",
            "int8 NN bias bias_dtype=fp32 static per_tensor",
        ),
        ("group_sizes", "5 0 3", "fp16 NN groups=3"),
        ("num_experts,skew", "4,1.5", "fp16 NN groups=4 skew=1.5"),
    ],
)
def test_columns_are_read_under_other_tools_names(read, columns, cells, problem):
    assert problems(read(f"m,n,k,{columns}\n8,16,32,{cells}")) == [f"8x16x32 {problem}"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("m,n,k,q_dtype_w\n8,8,8,torch.float8_e5m2", "not modelled"),
        ("m,n,k,a_type,b_type\n8,8,8,bf16,int8", "mixed types"),
        ("m,n,k,layout,trans_b\n8,8,8,NT,0", "but trans_b"),
        ("m,n,k,group_sizes\n8,8,8,5 5", "add up to 10 rows"),
        ("transA,m,n,k,lda,ldb\nT,8,8,8,8,8", "column-major"),
        ("GemmTunableOp_Half_TN,tn_8_8_8_ld_8_8_8", "column-major"),
        ("64,128x1024x2048", "ambiguous"),
        ("8x8x8 bf16 fp16", "dtype twice"),
        ("8x8x8 sideways", "does not describe a matmul"),
        ("OP Type,Count,Total Time(us)\nMatMulV3,1,5", "op_statistic.csv.*kernel_details.csv"),
        (
            "Name,Input Shapes,Host Self Duration(us)\naten::mm,8,5",
            "operator_details.csv.*kernel_details.csv",
        ),
        ('{"format_version": 2, "results": []}', "not a results.json of format 1"),
    ],
)
def test_what_would_be_misread_is_refused_by_name(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_notes_name_what_was_ignored_assumed_or_garbled(read):
    notes = " ".join(read("name,m,n,k,Tile Size,cann\n层,8,8,8,4,8.2.RC1".encode("gbk")).notes)
    for part in (
        "ignored the column 'Tile Size'",
        "fp16 was assumed",
        "NN was assumed",
        "not UTF-8",
        "release, 8.1",
    ):
        assert part in notes
    assert read("m,n,k,dtype\n8,8,8,bf16", trans_b=True).notes == []


@pytest.mark.parametrize(
    "problem",
    [
        Problem(m=4096, n=64, k=7168, dtype="bf16", trans_b=True),
        Problem(m=8, n=16, k=32, trans_a=True, format_b="NZ", bias=True, batch=3, out_dtype="fp32"),
        Problem(
            m=8, n=16, k=32, dtype="int8", per_token=False, per_tensor=True, bias=True, bias_dtype="bf16"
        ),
        Problem(m=8, n=16, k=32, groups=4, skew=0.5),
    ],
)
def test_a_problem_is_read_back_as_it_is_printed(read, tilewright, problem):
    assert read(str(problem), trans_b=True).shapes[0].problem == problem
    for words in ([problem], str(problem).split()):
        (listed,) = json.loads(tilewright("shapes", *words, "--json").stdout)["shapes"]
        assert Problem(**listed["problem"]) == problem


def test_options_give_the_further_members_and_a_row_s_own_win(tilewright, tmp_path):
    (tmp_path / "list.csv").write_text("m,n,k,batch,dtype\n8,8,8,,\n8,8,8,2,bf16")
    options = "--dtype", "int8", "--batch", 4, "--no-per-token", "--out-dtype", "bf16"
    listed = json.loads(tilewright("shapes", "list.csv", *options, "--json").stdout)["shapes"]
    assert [str(Problem(**shape["problem"])) for shape in listed] == [
        "8x8x8 int8 NN out=bf16 static batch=4",
        "8x8x8 bf16 NN batch=2",
    ]


@pytest.mark.parametrize("report", ["r.csv", "out/results.json", "out"])
def test_a_report_is_the_workload_that_it_was_made_from(tilewright, tmp_path, report):
    rows = [
        "q,2048,24,16384,2,",
        "o,2048,24,16384,3,",
        ",2048,24,16384,5,",
        ",2048,24,16384,7,",
        "b,8,64,64,1,4",
        "near a bound,1024,1536,8192,1,",
    ]
    (tmp_path / "list.csv").write_text("\n".join(["name,m,n,k,count,batch", *rows]))
    search = "--budget", 2, "--workers", 1, "--json"
    outputs = "--chip", "910B3", "--op", "auto", "--csv", "r.csv", "--out", "out"

    def calls(*arguments):
        results = json.loads(tilewright("tune", *arguments, *search).stdout)["results"]
        return sorted((r["name"], r["count"], r["op"], r["verdict"], str(r["problem"])) for r in results)

    first = calls("list.csv", *outputs)
    assert len(first) == len(rows) + 1
    assert calls(report) == first


def test_layers_that_share_a_shape_and_its_tiling_in_a_report_are_all_tuned_again(read):
    row = '4096,24,16384,{},{},faster,9,8,"{{""baseM"": 208}}"'
    rows = [row.format(name, count) for name, count in (("q", 2), ("o", 3), ("", 5), ("", 7))]
    workload = read("\n".join(["m,n,k,name,count,verdict,default_us,best_us,tiling", *rows]))
    assert [place[0].count for place in plan(workload, Settings()).places] == [2, 3, 5, 7]


def test_one_note_on_the_layout_serves_a_mixed_list(read):
    notes = read("4096x24x16384\n256x7168x2048 int8 NZ", op="auto").notes
    assert sum("NN was assumed" in note for note in notes) == 1
