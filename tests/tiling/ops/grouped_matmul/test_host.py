import csv
import random

import pytest

from simulator import get_chip
from tiling.errors import UnsupportedError
from tiling.ops.grouped_matmul.hints import distinct_hints
from tiling.ops.grouped_matmul.host import host_tiling
from tiling.ops.grouped_matmul.tiling import Tiling
from tiling.problem import Problem, Target
from tiling.registry import get_op, resolve_tiling

OP = get_op("GroupedMatmul")
CHIPS = {"20": get_chip("910B3"), "24": get_chip("910B2")}
W8A8 = {"dtype": "int8", "format_b": "NZ"}


def call_of(row):
    members = {name: row[name] for name in ("m", "n", "k", "groups", "dtype", "out_dtype", "format_b")}
    members |= {"trans_b": row["trans_b"], "bias": row["bias"], "per_token": row["per_token_scale"]}
    tiling = Tiling(*(int(row[name]) for name in ("tokens_hint", "workspace_hint", "group_list_type")))
    return (
        tiling,
        Problem(**members, trans_a=row["group_type"] == "2"),
        Target(CHIPS[row["cores"]], row["cann"]),
    )


def test_the_host_gives_the_vendors_tiling_or_names_the_kernel_that_is_not_modelled(reference_data):
    with (reference_data / "grouped-matmul" / "grouped_default_tilings.csv").open() as file:
        rows = list(csv.DictReader(file))
    compared = 0
    for row in rows:
        tiling, problem, target = call = call_of(row)
        if row["group_type"] == "2":
            assert "split of K" in OP.cannot_run(problem, target)
        elif row["preTiling"] != "0" or row["fixedAxis"] != "0":
            with pytest.raises(UnsupportedError, match=r"preTiling|fixed-axis"):
                OP.launch(*call)
        else:
            derived = OP.derived(*call)
            assert derived == {name: int(row[name]) for name in derived}, row
            assert not OP.cannot_run(problem, target), row
            assert not OP.check(tiling, problem, target), row
            compared += 1
    assert compared > 400


def test_the_fixed_axis_kernel_is_refused_by_name():
    problem, target = Problem(m=1024, n=7168, k=2048, groups=4, **W8A8), Target(CHIPS["24"])
    with pytest.raises(UnsupportedError, match="fixed-axis"):
        OP.launch(Tiling(256, workspace_hint=-1, group_list_type=0), problem, target)
    assert OP.launch(Tiling(256, group_list_type=0), problem, target).cores == 24


@pytest.mark.parametrize(
    ("members", "cann", "tunable"),
    [
        ({"dtype": "bf16"}, "9.1", False),
        ({"dtype": "bf16", "format_b": "NZ"}, "9.0", False),
        ({"dtype": "bf16", "format_b": "NZ"}, "9.1", True),
        ({"dtype": "int8"}, "8.5", True),
    ],
)
def test_what_the_hint_reaches_depends_on_the_release(members, cann, tunable):
    problem, target = Problem(m=2048, n=4096, k=2048, groups=16, **members), Target(CHIPS["24"], cann)
    assert (OP.no_tuning(problem, target) is None) == tunable
    assert (len(distinct_hints(problem, target)) > 1) == tunable


def test_the_values_searched_reach_every_tiling_that_any_value_gives():
    rng = random.Random(0)
    for _ in range(12):
        sizes = {"m": rng.randint(1, 900), "n": 256 * rng.randint(1, 28), "k": 128 * rng.randint(1, 56)}
        problem, target = Problem(**sizes, groups=rng.choice([1, 2, 5, 16]), **W8A8), Target(CHIPS["20"])
        every, searched = (
            {host_tiling(Tiling(hint), problem, target) for hint in hints}
            for hints in (range(problem.m + 1), distinct_hints(problem, target))
        )
        assert searched == every, problem


@pytest.mark.parametrize("hint", [-1, 65])
def test_a_hint_outside_the_rows_is_illegal(hint):
    (violation,) = OP.check(Tiling(hint), Problem(m=64, n=256, k=256, groups=2), Target(CHIPS["20"]))
    assert violation.hard
    assert "0 to M = 64" in violation.message


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({}, "--groups"),
        ({"groups": 2, "trans_a": True}, "split of K"),
        ({"groups": 2, "dtype": "int8", "out_dtype": "int8"}, "output of fp16 or bf16 or int32"),
        ({"groups": 2, "dtype": "int8", "bias": True, "bias_dtype": "bf16"}, "bias of int32"),
        ({"groups": 2, **W8A8}, "N is a multiple of 32"),
    ],
)
def test_a_call_that_cannot_be_simulated_is_told_why(members, cause):
    with pytest.raises(UnsupportedError, match=cause):
        resolve_tiling(OP, None, Problem(m=64, n=48, k=64, **members), Target(CHIPS["20"]))
