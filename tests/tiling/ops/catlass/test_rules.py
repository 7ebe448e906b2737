from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simulator import get_chip
from tiling.errors import UnsupportedError
from tiling.ops.catlass.stock import stock_split
from tiling.problem import Problem, Target
from tiling.registry import get_op, resolve_tiling

OP = get_op("CatlassMatmul")
TARGET = Target(get_chip("910B3"))
SIZES = st.integers(1, 200_000)


def problem_of(**members):
    return Problem(**{"m": 1024, "n": 2048, "k": 4096, **members})


def outline(t):
    return (t.l1M, t.l1N, t.l1K, t.l0K), t.policy, t.shuffleK, t.unitFlag, t.swizzleDirection


@pytest.mark.parametrize(
    ("members", "expected"),
    [
        ({}, ((128, 256, 256, 64), "pingpong", False, True, 0)),
        ({"dtype": "bf16"}, ((128, 256, 256, 64), "pingpong", False, True, 0)),
        ({"dtype": "fp32"}, ((128, 128, 256, 64), "pingpong", False, True, 0)),
        ({"trans_b": True}, ((128, 256, 256, 64), "preload", True, True, 1)),
        ({"trans_b": True, "m": 4096}, ((128, 256, 256, 64), "preload", True, True, 0)),
        ({"trans_a": True, "trans_b": True}, ((256, 128, 256, 64), "preload", True, True, 1)),
        ({"format_b": "NZ"}, ((128, 256, 256, 64), "preload", True, True, 0)),
        ({"dtype": "int8", "trans_b": True}, ((128, 256, 512, 128), "async", True, False, 1)),
    ],
)
def test_the_default_is_the_nearest_example(members, expected):
    tiling = OP.default(problem_of(**members), TARGET).tiling
    assert outline(tiling) == expected
    assert (tiling.swizzleOffset, tiling.splitK, tiling.blockCount) == (3, 1, 20)


@pytest.mark.parametrize(
    ("members", "padded"),
    [
        ({"trans_b": True}, (False, False)),
        ({"trans_b": True, "k": 4000}, (True, True)),
        ({"trans_b": True, "k": 65536}, (True, True)),
        ({"trans_a": True, "m": 1000}, (True, False)),
        ({"trans_a": True, "n": 1000}, (False, True)),
        ({"k": 4000}, (False, False)),
    ],
)
def test_only_example_06_pads_and_only_awkward_pitches(members, padded):
    tiling = OP.default(problem_of(**members), TARGET).tiling
    assert (tiling.padA, tiling.padB) == padded


@settings(max_examples=200)
@given(st.builds(Problem, m=SIZES, n=SIZES, k=SIZES, dtype=..., trans_a=..., trans_b=..., format_b=...))
def test_every_default_is_legal(problem):
    assert OP.check(OP.default(problem, TARGET).tiling, problem, TARGET) == []


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"l1M": 256}, ((256, 128, 256, 64), "pingpong", False, True, 0)),
        ({"l0M": 32, "l0N": 320}, ((32, 320, 256, 32), "pingpong", False, True, 0)),
        ({"l1M": 64, "l1N": 64, "l1K": 1024}, ((64, 64, 1024, 256), "pingpong", False, True, 0)),
        ({"l1M": 16, "l1N": 32, "l0K": 512}, ((16, 32, 512, 512), "pingpong", False, True, 0)),
        ({"policy": "preload"}, ((128, 256, 256, 64), "preload", True, True, 1)),
        ({"shuffleK": True}, ((128, 256, 256, 64), "preload", True, True, 1)),
    ],
)
def test_a_partial_tiling_is_completed_to_a_legal_one(fields, expected):
    tiling = resolve_tiling(OP, fields, problem_of(), TARGET)
    assert outline(tiling) == expected
    assert OP.check(tiling, problem_of(), TARGET) == []


def test_split_k_takes_example_09_and_0_takes_its_factor():
    tiling = OP.complete({"splitK": 0}, Problem(m=512, n=1024, k=4096, trans_b=True), TARGET)
    assert (tiling.splitK, tiling.policy, tiling.shuffleK) == (5, "pingpong", False)


@pytest.mark.parametrize(
    ("sizes", "cores", "slices"),
    [
        ((512, 1024, 4096), 24, 3),
        ((128, 256, 1024), 20, 2),
        ((4096, 4096, 4096), 20, 1),
        ((4096, 4096, 40000), 20, 4),
    ],
)
def test_the_stock_split_factor(sizes, cores, slices):
    assert stock_split(Problem(**dict(zip("mnk", sizes, strict=True))), cores, 128, 256, 256) == slices


@pytest.mark.parametrize(
    ("members", "fields", "message"),
    [
        ({}, {"l1M": 256, "l1N": 256}, "L0C needs 262,144 bytes, has 131,072"),
        ({}, {"l1K": 512}, "L1 needs 786,432 bytes, has 524,288"),
        ({}, {"l0K": 128}, "L0B needs 131,072 bytes, has 65,536"),
        ({}, {"l1M": 256, "l0K": 128}, "L0A needs 131,072 bytes, has 65,536"),
        ({"k": 300_000}, {"splitK": 769}, "UB needs 196,864 bytes, has 196,608"),
        ({}, {"l1M": 128, "l0M": 64}, "l0M must equal l1M (128), not 64"),
        ({}, {"l1K": 32, "l0K": 64}, "l0K must be at most l1K (32), not 64"),
        ({"dtype": "fp32"}, {"l0K": 8}, "l0K must be a positive multiple of 16, not 8"),
        ({"dtype": "int8"}, {"l0K": 48}, "l0K must be a positive multiple of 32, not 48"),
        ({}, {"swizzleOffset": 0}, "swizzleOffset must be at least 1, not 0"),
        ({}, {"swizzleDirection": 2}, "swizzleDirection must be 0 or 1, not 2"),
        ({}, {"blockCount": 24}, "blockCount must be 1 to 20 on 910B3, not 24"),
        ({}, {"splitK": 17}, "splitK must be 1 to 16, the tiles of l1K in K, not 17"),
        ({}, {"policy": "async"}, "policy async is for int8, not fp16: use pingpong or preload"),
        ({"dtype": "int8"}, {"unitFlag": True}, "int8 needs unitFlag false"),
        ({"dtype": "int8"}, {"splitK": 2}, "the int8 kernel has no splitK"),
        (
            {},
            {"policy": "pingpong", "shuffleK": True},
            "shuffleK needs policy preload or async, not pingpong",
        ),
        ({}, {"policy": "preload", "splitK": 2}, "splitK needs policy pingpong, not preload"),
        ({}, {"policy": "pingpong", "padA": True}, "padA needs policy preload, not pingpong"),
        ({"format_b": "NZ"}, {"padB": True}, "padB rewrites ND as NZ, and B is NZ already"),
    ],
)
def test_a_broken_rule_is_reported_with_its_numbers(members, fields, message):
    problem = problem_of(**members)
    violations = OP.check(OP.complete(fields, problem, TARGET), problem, TARGET)
    assert [(violation.message, violation.hard) for violation in violations] == [(message, True)]


@pytest.mark.parametrize("field", ["l1M", "l1N", "l1K", "l0M", "l0N", "l0K", "blockCount"])
@pytest.mark.parametrize("size", [0, 2**32 - 1])
def test_absurd_sizes_are_violations_and_not_crashes(field, size):
    tiling = resolve_tiling(OP, {field: size, "splitK": 0}, problem_of(), TARGET)
    assert any(violation.hard for violation in OP.check(tiling, problem_of(), TARGET))


@pytest.mark.parametrize(("tallest", "count"), [(128, 1701), (256, 2376)])
def test_the_rules_keep_as_much_of_mstuners_grid_as_mstuner_does(tallest, count):
    grid = product(range(32, tallest + 1, 16), range(128, 257, 16), range(128, 257, 16), (32, 48, 64))
    problem, names = problem_of(), ("l1M", "l1N", "l1K", "l0K")
    tilings = (OP.complete(dict(zip(names, sides, strict=True)), problem, TARGET) for sides in grid)
    assert sum(not OP.check(tiling, problem, TARGET) for tiling in tilings) == count


@pytest.mark.parametrize(
    ("members", "fields", "untimed"),
    [
        ({"dtype": "fp32"}, {}, None),
        ({"dtype": "int8"}, {}, "int8"),
        ({}, {"splitK": 2}, "split-K"),
        ({}, {"padA": True}, "padding"),
        ({"n": 65536}, {}, "row by row"),
        ({"n": 65536, "format_b": "NZ"}, {}, None),
        ({"n": 65530, "format_b": "NZ", "trans_b": True}, {}, "row by row"),
    ],
)
def test_what_no_device_has_timed_is_labelled_unvalidated(members, fields, untimed):
    problem = problem_of(**members)
    caveats = OP.caveats(OP.complete(fields, problem, TARGET), problem, TARGET)
    labels = [caveat for caveat in caveats if caveat.startswith("unvalidated")]
    assert [untimed in label for label in labels] == ([True] if untimed else [])


def test_a_bias_is_refused():
    with pytest.raises(UnsupportedError, match="no kernel with a bias"):
        resolve_tiling(OP, None, problem_of(bias=True), TARGET)
