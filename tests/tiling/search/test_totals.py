import pytest

from tiling.problem import Problem
from tiling.search.report import TuneReport
from tiling.search.results import Candidate, TuneResult
from tiling.search.totals import ranked, totals


def result(before, after, **given):
    members = {
        "op": "MatMulV3",
        "chip": "910B3",
        "cann": "9.1",
        "cache": "cold",
        "problem": Problem(m=1, n=2, k=3),
        "verdict": "faster",
        "reason": "",
        "reach": "yes",
        "default": before and Candidate(tiling={}, time_us=before),
        "best": after and Candidate(tiling={}, time_us=after),
    }
    return TuneResult(**members | given)


def test_only_faster_tilings_that_a_call_can_reach_save_time():
    (total,) = totals(
        [
            result(10, 6, count=3, name="a"),
            result(20, 10, reach="unknown", name="a"),
            result(40, 10, reach="no", name="b"),
            result(5, 1, verdict="uncertain", name="c"),
            result(5, 4.9, verdict="keep_default", name="c"),
            result(None, None, verdict="unsupported"),
        ]
    )
    assert (total.before_us, total.after_us, total.untimed, total.origin) == (100, 78, 1, "simulated")
    parts = {reach: (part.before_us, part.saved_us) for reach, part in total.by_reach.items()}
    assert parts == {"yes": (40, 12), "unknown": (20, 10), "no": (40, 0)}
    layers = [(layer.name, layer.share, layer.saved_us) for layer in total.layers]
    assert layers == [("a", 0.5, 22), ("b", 0.4, 0), ("c", 0.1, 0)]


def test_steps_and_chips_are_totalled_apart():
    results = [
        result(1, 1, tokens=96),
        result(2, 2, tokens=8),
        result(4, 4, tokens=8),
        result(8, 8, chip="910B4"),
    ]
    assert [(total.tokens, total.before_us) for total in totals(results)] == [(None, 8), (8, 6), (96, 1)]


def test_a_call_with_several_layouts_counts_once_at_its_least_gain():
    (total,) = totals([result(10, 5, alternatives=0), result(12, 11, alternatives=0)])
    assert (total.before_us, total.saved_us) == (12, 1)


def test_a_measured_time_is_owned_up_to():
    (total,) = totals([result(10, None, best=Candidate(tiling={}, time_us=7, origin="measured"))])
    assert total.origin == "simulated and measured"


def test_ranking_is_by_time_saved_and_then_by_time_spent():
    small, large, gain = result(1, 1), result(100, 100), result(2, 1)
    assert ranked([small, large, gain]) == [gain, large, small]


def test_the_report_carries_its_totals_and_reads_back():
    report = TuneReport(results=[result(10, 6)])
    assert report.model_dump()["totals"][0]["saved_us"] == pytest.approx(4)
    assert TuneReport.model_validate_json(report.model_dump_json()) == report


def test_a_mixed_step_has_one_total_with_experimental_gains_apart():
    mixed = [
        result(10, 6),
        result(20, 15, op="MatMulV2", experimental=True),
        result(30, 10, clearance="barred"),
        result(None, None, op="GroupedMatmul", verdict="unsupported", measured_us=25, count=2),
    ]
    report = TuneReport(results=mixed)
    (total,) = report.totals
    assert (total.before_us, total.saved_us, total.experimental_us, total.measured_only_us) == (110, 4, 5, 50)
    by_op = [(op, part.before_us) for op, part in total.by_op.items()]
    assert by_op == [("GroupedMatmul", 50), ("MatMulV3", 40), ("MatMulV2", 20)]
    assert (report.headline.deployable, report.headline.experimental, report.headline.withheld) == (1, 1, 1)
