import json
import math
from random import Random

import pytest

from simulator import get_chip, simulate
from tiling.problem import Problem, Target
from tiling.registry import create_tiling, get_op
from tiling.search import Settings, plan, run_task
from tiling.simulate.report import simulate_shape
from tiling.workloads.workload import Shape, Workload

OP = get_op("CatlassMatmul")
TARGET = Target(get_chip("910B3"), cache="warm")
FEW_BLOCKS = Problem(m=1024, n=256, k=6144)


def tune(problem, **settings):
    planned = plan(Workload([Shape(problem, TARGET, OP.name)]), Settings(**settings), None)
    [result] = planned.report({task.key: run_task(task) for task in planned.tasks}).results
    return result


def test_the_command_lists_distinct_candidates_with_their_lines(tilewright, tmp_path):
    text = tilewright(
        "tune", "1024x256x6144", "--op", OP.name, "--chip", "910B3", "--top", 8, "--out", "out"
    ).stdout
    [result] = json.loads((tmp_path / "out" / "results.json").read_text())["results"]
    assert result["verdict"] == "faster"
    assert len({candidate["paste"] for candidate in result["candidates"]}) == 8
    assert text.count("using L1TileShape") == 8
    assert not list(tmp_path.rglob("*_runtime_kb.json"))


@pytest.mark.parametrize(
    ("problem", "winner"),
    [
        (FEW_BLOCKS, {"l1M": 128, "l1N": 128, "l1K": 512, "l0K": 128}),
        (Problem(m=1024, n=576, k=6144, trans_b=True), {"l1M": 256, "l1N": 128}),
        (Problem(m=20, n=6144, k=16384, format_b="NZ"), {"l1M": 32, "l1N": 320, "l1K": 128, "l0K": 32}),
        (Problem(m=256, n=512, k=1024), {"l1M": 64, "l1N": 128, "l1K": 128, "l0K": 64}),
    ],
    ids=str,
)
def test_the_search_matches_the_tiles_that_won_on_devices(problem, winner):
    published = simulate_shape(Shape(problem, TARGET, OP.name, tiling=winner))
    assert tune(problem, fix={"splitK": 1}).best.time_us <= 1.02 * published.time_us


@pytest.mark.parametrize(
    ("members", "fix"),
    [
        ({}, {"policy": "preload"}),
        ({}, {"splitK": 4}),
        ({}, {"l0K": 32, "unitFlag": False}),
        ({}, {"l0M": 48, "blockCount": 8}),
        ({}, {"shuffleK": True}),
        ({}, {"padA": True}),
        ({}, {"l1K": 64, "swizzleOffset": 5, "swizzleDirection": 1}),
        ({"dtype": "int8"}, {"shuffleK": False}),
        ({"dtype": "fp32", "trans_a": True}, {"policy": "pingpong"}),
    ],
    ids=str,
)
def test_candidates_are_legal_and_keep_the_fixed_fields(members, fix):
    problem = FEW_BLOCKS.model_copy(update=members)
    candidates = tune(problem, fix=fix, ranges={"l1N": (64, 128)}, top=3, budget=120).candidates
    assert len(candidates) >= 3
    for candidate in candidates:
        assert fix.items() <= candidate.tiling.items()
        assert 64 <= candidate.tiling["l1N"] <= 128
        assert OP.check(create_tiling(OP.name, candidate.tiling), problem, TARGET) == []


def test_no_split_k_keeps_one_order_of_summation():
    problem = Problem(m=128, n=256, k=32768, trans_b=True)
    assert tune(problem, budget=60).best.tiling["splitK"] > 1
    candidates = tune(problem, split_k=False, top=8, budget=60).candidates
    assert {(c.tiling["splitK"], c.tiling["shuffleK"]) for c in candidates} == {(1, False)}


@pytest.mark.parametrize("cache", ["cold", "warm"])
@pytest.mark.parametrize(
    "problem",
    [FEW_BLOCKS, Problem(m=20, n=999, k=9000, trans_b=True), Problem(m=2000, n=2000, k=512, dtype="int8")],
    ids=str,
)
def test_no_tiling_beats_the_bound_that_lets_the_search_skip_it(problem, cache):
    target, random, tried = Target(TARGET.chip, cache=cache), Random(0), 0
    for family in OP.space(problem, target) * 60:
        point = {name: random.choice(values) for name, values in family.structure.items()}
        if (bound := family.least_us(point, problem, target)) == math.inf:
            continue
        for name, values in family.details.items():
            point[name] = random.choice((values(point) if callable(values) else values) or [1])
        if not OP.check(tiling := family.build(point), problem, target):
            tried += 1
            assert simulate(OP.launch(tiling, problem, target), target.chip, cache).time_us >= bound
    assert tried > 10


def test_the_search_pads_where_misaligned_rows_are_read_many_times():
    best = tune(Problem(m=4095, n=4097, k=4001)).best.tiling
    assert (best["policy"], best["padA"], best["padB"]) == ("preload", True, True)
