"""Tuning results as CSV. The file is also a shape list, with the tiling to use in each row."""

import csv
import io
import json
import re
from typing import Any

from tiling.problem import PLAIN_MEMBERS, Problem
from tiling.search.report import TuneReport
from tiling.search.results import TuneResult
from tiling.search.totals import experimental_us, ranked, saved_us
from tiling.wording import plural

#: Also after a semicolon or a tab, where a spreadsheet of another locale starts a new cell.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def render_csv(report: TuneReport) -> bytes:
    """UTF-8 with a byte-order mark, without which Excel guesses another encoding."""
    used = {name for result in report.results for name in result.problem.further_members}
    members = [name for name in Problem.model_fields if name in PLAIN_MEMBERS or name in used]
    rows = [_row(result, members) for result in ranked(report.results)]
    if report.missing:
        # A spreadsheet has no place for a note of its own, and any row may be copied out of it.
        count, first = plural(len(report.missing), "shape"), report.missing[0].problem
        left = f"PARTIAL: this file lacks {count} not tuned yet, such as {first}"
        rows = [row | {"notes": " | ".join(filter(None, (left, row["notes"])))} for row in rows]
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0] if rows else "mnk")
    writer.writerows([_cell(value) for value in row.values()] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _row(result: TuneResult, members: list[str]) -> dict[str, Any]:
    default, best = result.default, result.best
    low, high = result.speedup_range or (None, None)
    return {
        **{name: getattr(result.problem, name) for name in members},
        **result.model_dump(include={"op", "chip", "cann", "cache", "name", "count", "tokens"}),
        "verdict": result.verdict,
        "reach": result.reach,
        "ran_as": result.ran_as,
        "profile_measured_us": result.measured_us,
        "default_us": default and default.time_us,
        "default_origin": default and default.origin,
        "best_us": best and best.time_us,
        "best_origin": best and best.origin,
        "speedup": result.speedup,
        "speedup_low": low,
        "speedup_high": high,
        "saved_us": saved_us(result),
        "reason": result.reason,
        "notes": " | ".join(result.notes),
        "tiling": json.dumps(best.tiling) if best and result.verdict == "faster" else None,
        # New columns go last, since a user's formulas may count on the places of the others.
        **result.model_dump(include={"group", "alternatives", "reach_basis", "blocks"}),
        "clearance": result.clearance,
        "withheld": result.withheld,
        "experimental_us": experimental_us(result),
    }


def _cell(value: object) -> object:
    if isinstance(value, tuple):
        return " ".join(map(str, value))
    if isinstance(value, str):
        return _FORMULA.sub(r"\1'", value)
    return round(value, 3) if isinstance(value, float) else value
