"""Advice against pairs of device timings: one vision tower's layers, padded or not, as ND or NZ."""

import csv
from itertools import permutations

import pytest

from simulator import get_chip
from tiling.advice import advise
from tiling.problem import Problem, Target
from tiling.workloads.workload import Shape, Workload

#: The tower's MLP width, and what its owner padded it to.
WIDTH, PADDED = 4304, 4352
MISSED = "2048x1280x1152 fp16 NT bias: format"


def change_between(old, new):
    """The kind of the one change that turns a problem into the other, if one does."""
    if new == old.changed(format_b="ND" if old.format_b == "NZ" else "NZ"):
        return "format"
    padded = (name for name in "nk" if getattr(old, name) == WIDTH and new == old.changed(**{name: PADDED}))
    return next((f"pad_{name}" for name in padded), None)


@pytest.fixture(scope="module")
def pairs(reference_data):
    """Each change with its gain on the device, and whether it is advised for a call inside a model."""
    with (reference_data / "more-measurements" / "in_model.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["source"].startswith("ocr_vision")]
    measured = {
        Problem(**{name: row[name] for name in ("m", "n", "k", "trans_b", "format_b", "bias")}): float(
            row["time_us"]
        )
        for row in rows
    }
    target = Target(get_chip("910B2"), "9.0", "model")
    results = advise(Workload([Shape(problem, target, "auto") for problem in measured])).results
    advised = {(one.problem, other.kind) for one in results for other in one.alternatives if other.worthwhile}
    return {
        f"{old}: {kind}": (measured[old] / measured[new], (old, kind) in advised)
        for old, new in permutations(measured, 2)
        if (kind := change_between(old, new))
    }


def test_every_other_change_that_gained_15_percent_is_advised(pairs):
    gains = {change: advised for change, (speedup, advised) in pairs.items() if speedup >= 1.15}
    assert len(gains) == 8
    assert [change for change, advised in gains.items() if not advised and change != MISSED] == []


@pytest.mark.xfail(
    strict=True, reason="the device gained 1.25x, and the simulator gives less than the margin"
)
def test_the_gain_that_the_simulator_misses_is_advised(pairs):
    assert pairs[MISSED][1]


def test_no_change_that_lost_10_percent_is_advised(pairs):
    losses = {change: advised for change, (speedup, advised) in pairs.items() if speedup <= 1 / 1.1}
    assert len(losses) == 3
    assert [change for change, advised in losses.items() if advised] == []
