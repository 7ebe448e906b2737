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
