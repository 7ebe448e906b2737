import pytest

from simulator import get_chip
from tiling.problem import Problem, Target
from tiling.registry import get_op


@pytest.mark.parametrize(
    ("chip", "members", "subjects"),
    [
        ("910B3", {}, []),
        ("910B3", {"m": 16, "trans_b": True}, ["decode shapes"]),
        ("910B3", {"format_b": "NZ"}, ["NZ weights"]),
        ("910_9372", {}, ["the 910_93"]),
    ],
)
def test_what_no_device_has_timed_is_called_less_certain(chip, members, subjects):
    op, target = get_op("MatMulV3"), Target(get_chip(chip))
    problem = Problem(**{"m": 2048, "n": 2048, "k": 2048} | members)
    caveats = op.caveats(op.default(problem, target).tiling, problem, target)
    for caveat, subject in zip(caveats, subjects, strict=True):
        assert caveat.startswith(f"less certain: no device timings cover {subject}")


@pytest.mark.parametrize(
    ("k", "fields", "edge"),
    [
        (16384, {"tilingEnable": 0, "baseM": 64, "baseN": 64, "baseK": 64, "stepKa": 16}, "so long a panel"),
        (4096, {"tilingEnable": 2}, "with K under 8,192"),
    ],
)
def test_the_caveats_name_the_edge_that_withholds_a_gain(k, fields, edge):
    op, target, problem = get_op("MatMulV3"), Target(get_chip("910B3")), Problem(m=2048, n=2048, k=k)
    tiling = op.complete(fields, problem, target)
    reason = op.beyond_domain(tiling, problem, target)
    assert edge in reason
    assert op.caveats(tiling, problem, target) == [f"unvalidated: {reason}"]
    assert op.beyond_domain(op.default(problem, target).tiling, problem, target) is None
