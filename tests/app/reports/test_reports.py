import csv
import io
import re

import pytest

from app.reports.page import render_page
from app.reports.spreadsheet import render_csv
from app.reports.tuning import answer
from tiling.problem import Problem
from tiling.search.report import TuneReport
from tiling.search.results import Candidate, TuneResult
from tiling.workloads import WorkloadOptions, read_upload
from tiling.workloads.workload import Skipped


def report(name, **given):
    members = {
        "op": "MatMulV3",
        "chip": "910B3",
        "cann": "9.1",
        "cache": "cold",
        "problem": Problem(m=4096, n=24, k=16384, trans_b=True),
        "name": name,
        "count": 8,
        "verdict": "faster",
        "reason": name,
        "notes": [name],
        "reach": "unknown",
        "speedup": 1.5,
        "default": Candidate(tiling={"baseM": 128}, time_us=300),
        "best": Candidate(tiling={"baseM": 208}, time_us=200),
    }
    return TuneReport(results=[TuneResult(**members | given)], skipped=[Skipped(what=name, reason=name)])


def test_the_page_holds_the_table_and_a_roofline_and_loads_nothing():
    page = render_page(report("narrow head"))
    for part in (
        "fp16 NT · narrow head",
        "1.50x",
        "800.0 of 2,400.0",
        "<svg",
        "simulated",
    ):
        assert part in page
    assert not re.search(r"<script|<link|src=|href=\"[^#]|url\([^#]", page)


def test_users_text_stays_text_in_the_page():
    page = render_page(report("<script>alert(1)</script>"))
    assert "<script" not in page
    assert "&lt;script&gt;" in page


def test_reports_with_no_timed_shape():
    unsupported = report("x", verdict="unsupported", default=None, best=None, speedup=None)
    assert "unsupported" in render_page(unsupported)
    assert b"unsupported" in render_csv(unsupported)
    assert "There is no such shape" in render_page(TuneReport(results=[]))


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "a;=1+1", 'a;"=1'])
@pytest.mark.parametrize("delimiter", ",;")
def test_no_cell_is_a_formula_whichever_separator_the_spreadsheet_expects(name, delimiter):
    rows = csv.reader(io.StringIO(render_csv(report(name)).decode("utf-8-sig")), delimiter=delimiter)
    assert not [cell for row in rows for cell in row if cell.strip().startswith(("=", "+", "-", "@"))]


def test_the_spreadsheet_reads_back_as_a_shape_list():
    written = report("窄, head")
    (shape,) = read_upload(render_csv(written), WorkloadOptions()).entries
    assert (shape.problem, shape.name, shape.count) == (written.results[0].problem, "窄, head", 8)
    assert shape.tiling == {"baseM": 208}


def test_a_faster_tiling_that_no_call_reaches_is_not_announced_as_a_gain():
    assert "A faster tiling is ready for 1 of 1" in render_page(report("x"))
    page = render_page(report("x", reach="no"))
    assert "No faster tiling is ready" in page and "badge withheld" in page and "badge faster" not in page


@pytest.mark.parametrize("asked_for", [False, True])
def test_gains_that_are_all_experimental_open_the_answer(asked_for):
    first, second = answer(
        report("x", clearance="experimental").model_copy(update={"experimental": asked_for})
    )
    assert first.startswith("Experimental tilings for 1 shape would save 800.0")
    assert ("left out" in second, "No established tiling" in second) == (not asked_for, not asked_for)


def test_a_profiles_times_do_not_make_a_saving_a_measured_one():
    results = report("x").results + report("y", reach="no", ran_as="MatMulV2", measured_us=100).results
    assert "(a simulated saving, of a total that is partly measured)" in next(
        answer(TuneReport(results=results))
    )


def test_a_call_of_another_op_is_totalled_with_its_measured_time():
    (total,) = report("x", reach="no", ran_as="MatMulV2", measured_us=100).totals
    assert (total.before_us, total.after_us, total.origin) == (800, 800, "simulated and measured")
