import csv
from itertools import product
from statistics import median

import pytest

from simulator import get_chip
from tiling.ops.grouped_matmul.kernel import block_place
from tiling.ops.grouped_matmul.tiling import Tiling
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.simulate.evaluate import Evaluator
from tiling.simulate.verify import verify

OP = get_op("GroupedMatmul")
TARGET = Target(get_chip("910B3"))
RAGGED = (0, 5, 131, 0, 1, 40, 0)
W8A8 = {"dtype": "int8", "format_b": "NZ"}

#: Each is (problem, tokens_hint, what the host must make of it for the case to test what it is named for).
CASES = {
    "odd sizes with a bias": ({"n": 301, "k": 77, "bias": True}, 0, {}),
    "padding rows": (
        {"m": 300, "n": 64, "k": 300, "dtype": "bf16", "bias": True, "bias_dtype": "fp32"},
        0,
        {},
    ),
    "transposed NZ": ({"n": 100, "k": 320, "trans_b": True, "format_b": "NZ"}, 0, {}),
    "fp32": ({"n": 40, "k": 200, "dtype": "fp32"}, 0, {"baseK": 32}),
    "diagonal order": ({"group_sizes": (3, 800), "n": 520, "k": 16}, 0, {"baseM": 128}),
    "compiled-in W8A8": ({"n": 288, "k": 200, **W8A8}, 0, {"static": 1, "vectorCores": 1}),
    "two vector cores": ({"n": 150, "k": 600, "dtype": "int8", "bias": True}, 144, {"vectorCores": 2}),
    "no token scale": ({"n": 288, "k": 64, "out_dtype": "bf16", "per_token": False, **W8A8}, 0, {}),
    "int32 with the K shift": ({"n": 288, "k": 1100, "out_dtype": "int32", **W8A8}, 144, {"baseM": 192}),
    "A held, slots reused": (
        {"group_sizes": (2, 0, 9, 1) * 10, "n": 1536, "k": 160, **W8A8},
        16,
        {"singleN": 1536},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_ragged_and_empty_groups_give_numpys_result(name):
    members, hint, expected = CASES[name]
    sizes = members.get("group_sizes", RAGGED)
    problem = Problem(**{"m": sum(sizes), "group_sizes": sizes} | members)
    assert expected.items() <= OP.derived(Tiling(hint), problem, TARGET).items()
    assert verify(OP, Tiling(hint), problem, TARGET) < 0.01


def test_the_order_of_blocks_covers_each_once():
    for down, across in product(range(1, 20), repeat=2):
        places = sorted(block_place(number, down, across) for number in range(down * across))
        assert places == list(product(range(down), range(across)))
    assert [block_place(number, 6, 4) for number in (0, 12, 6, 18)] == [(0, 0), (0, 1), (0, 2), (0, 3)]


def test_neither_an_empty_group_nor_padding_is_read():
    problem = Problem(m=4096, n=256, k=512, group_sizes=(0, 16, 0, 0, 16))
    assert Evaluator(OP, problem, TARGET).timing().read_bytes == 2 * (16 + 256) * 512 * 2


def test_simulated_times_follow_the_devices(reference_data):
    with (reference_data / "grouped-matmul" / "grouped_matmul.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["source"] == "cann_bench"]
    errors = []
    for row in rows:
        members = {name: row[name] for name in ("m", "n", "k", "dtype", "trans_b", "bias")}
        problem = Problem(**members, group_sizes=row["group_sizes"].split())
        time_us = Evaluator(OP, problem, Target(get_chip(row["chip"]))).time_us()
        errors.append(abs(time_us / float(row["time_us"]) - 1))
    assert median(errors) < 0.15
