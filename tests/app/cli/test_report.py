"""The printed report of `tune`, on results made by hand."""

from app.cli.report import print_report
from tiling.problem import Problem
from tiling.search.report import TuneReport
from tiling.search.results import Candidate, TuneResult


def result(m, op="MatMulV3", **members):
    given = {"verdict": "faster", "reason": "", "reach": "yes", "reach_basis": "pattern"} | members
    times = {"default": Candidate(tiling={}, time_us=100), "best": Candidate(tiling={}, time_us=80)}
    problem = Problem(m=m, n=64, k=64)
    return TuneResult(op=op, chip="910B3", cann="9.1", cache="cold", problem=problem, **times, **given)


def printed(capsys, *results, **members):
    print_report(TuneReport(results=list(results), **members))
    return capsys.readouterr().out


def test_the_answer_comes_first_with_one_total_and_experimental_gains_apart(capsys):
    text = printed(capsys, result(16), result(32, "MatMulV2", experimental=True, count=3))
    ready, experimental = text.splitlines()[:2]
    assert "20.0 of 400.0 us, or 5.0% (simulated)" in ready
    assert "60.0 of 400.0 us, or 15.0%" in experimental
    assert text.count("Matmul time") == 1
    assert "MatMulV2 75%, MatMulV3 25%" in text


def test_a_gain_on_a_call_that_runs_another_op_is_not_shown_as_one(capsys):
    elsewhere = result(16, reach="no", reach_reason="it ran as MatMulV2")
    text = printed(capsys, elsewhere, notes=["Other ops run 100% of it"])
    assert text.splitlines()[:2] == ["No faster tiling is ready for this shape.", "Other ops run 100% of it"]
    assert "withheld: it ran as MatMulV2" in text
    assert "saved" not in text


def test_many_shapes_bring_few_footnotes_but_every_reason_for_holding_back(capsys):
    kept = [
        result(
            m, verdict="keep_default", reason="within the margin: 1%", notes=[f"{m} rows", chr(64 + m) * 3]
        )
        for m in range(1, 21)
    ]
    text = printed(capsys, *kept, result(512, verdict="uncertain", reason="the model is far off"))
    footnotes = [line for line in text.splitlines() if line.startswith("#")]
    assert len(footnotes) == 8
    assert "the model is far off" in footnotes[0]
    assert "#1 1 rows (Likewise #2-20.)" in footnotes
