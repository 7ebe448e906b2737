"""The text of `tilewright tune`: the answer, the totals, the shapes, and the few notes that matter."""

import re
from collections import defaultdict
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from app.cli.tables import plain_console, print_remarks, print_table, print_warnings, spans
from app.cli.timings import tiling_text
from app.cli.totals import print_totals
from app.reports.tuning import answer, standing
from tiling.search.evidence import Subject
from tiling.search.report import TuneReport
from tiling.search.results import Candidate, TuneResult
from tiling.search.totals import experimental_us, ranked, saved_us, spent_us
from tiling.wording import plural
from tiling.workloads.scope import ELSEWHERE

_STYLES = {"faster": "bold green", "experimental": "green", "uncertain": "yellow", "unsupported": "red"}
_MOST_ROWS = 200
_MOST_FOOTNOTES = 8
#: The table has room for a reason this long.
_SHORT_REASON = 32


def print_report(report: TuneReport, top: int = 1) -> None:
    console = plain_console()
    print_warnings(console, report.notes)
    elsewhere = [note for note in report.notes if note.startswith(ELSEWHERE)]
    if shown := ranked(report.results)[:_MOST_ROWS]:
        console.print("\n".join([*answer(report), *elsewhere]))
        print_totals(console, report)
        _print_shapes(console, shown)
        if more := len(report.results) - len(shown):
            console.print(f"{more:,} more shapes are in results.json and --json.")
        _print_footnotes(console, shown)
        for number, result in enumerate(shown, 1):
            for line in _candidates(number, result, top):
                console.print(line)
    print_remarks(console, report.skipped, (note for note in report.notes if note not in elsewhere))


def _print_shapes(console: Console, shown: list[TuneResult]) -> None:
    ops, conditions = dict.fromkeys(r.op for r in shown), dict.fromkeys(r.conditions for r in shown)
    console.print(
        f"\n{', '.join(ops)} on {'; '.join(conditions)}. Times are simulated unless marked measured."
    )
    rows = [_row(number, result, len(ops) > 1, len(conditions) > 1) for number, result in enumerate(shown, 1)]
    print_table(console, rows, words=("shape", "name", "op", "target", "verdict", "reach", "why"))
    console.print()
    if effort := _effort(shown):
        console.print(effort)
    if any(result.stock for result in shown):
        console.print("gain: over your own tiling.")
    if any(result.speedup_range for result in shown):
        console.print("range: the gain over both cache states and the uncertainty of the fitted constants.")
    if any(result.reach_basis != "none" for result in shown):
        console.print(
            "reach: whether the call runs that op, by a device, a published rule or a pattern in data."
        )


def _effort(results: list[TuneResult]) -> str:
    """Problems under one bank key share a search, which counts once."""
    searches = {Subject.of(result): result for result in results if result.tilings_tried}.values()
    tried = sum(result.tilings_tried for result in searches)
    rejected = sum(result.tilings_rejected for result in searches)
    return f"Tried {plural(tried, 'tiling')}, and rejected {rejected:,} more as illegal." if tried else ""


def _row(number: int, result: TuneResult, name_op: bool, name_target: bool) -> dict[str, str | Text]:
    spread, saved, trial, verdict = (
        result.speedup_range,
        saved_us(result),
        experimental_us(result),
        standing(result),
    )
    return {
        "#": str(number),
        "shape": str(result.problem),
        "name": result.name[:32],
        "op": result.op if name_op else "",
        "target": f"{result.chip} {result.cann} {result.cache}" if name_target else "",
        "count": f"{result.count:,}",
        "measured us": f"{result.measured_us:,.1f}" if result.measured_us else "",
        "default us": _time(result.stock or result.default),
        "yours us": _time(result.default) if result.stock else "",
        "best us": _time(result.best),
        "gain": f"{result.speedup:.2f}x" if result.speedup else "",
        "range": f"{spread[0]:.2f}-{spread[1]:.2f}" if spread else "",
        "saved us": f"{saved:,.1f}" if saved else "",
        "experimental us": f"{trial:,.1f}" if trial else "",
        "verdict": Text(verdict, _STYLES.get(verdict, "")),
        "reach": _reach(result),
        "why": _short_reason(result),
    }


def _reach(result: TuneResult) -> str:
    if result.reach == "no" and result.ran_as:
        return f"no ({result.ran_as})"
    return result.reach if result.reach_basis == "none" else f"{result.reach} ({result.reach_basis})"


def _short_reason(result: TuneResult) -> str:
    """The words before the details, as in "at the memory limit"."""
    start = result.reason.partition(":")[0]
    return start if result.verdict == "keep_default" and len(start) <= _SHORT_REASON else ""


def _time(candidate: Candidate | None) -> str:
    if candidate is None:
        return ""
    return f"{candidate.time_us:,.1f}{' measured' if candidate.origin == 'measured' else ''}"


def _print_footnotes(console: Console, shown: list[TuneResult]) -> None:
    """Notes that differ only in their figures are said once, for the first row that has them."""
    few = len(shown) <= 2
    alike: dict[str, dict[int, str]] = defaultdict(dict)
    weight: dict[str, tuple[int, float]] = {}
    for number, result in enumerate(shown, 1):
        for urgency, note in _notes(result, with_details=few):
            kind = note if few else re.sub(r"\d[\d,.]*", "", note)
            alike[kind].setdefault(number, note)
            most_urgent, time_us = weight.get(kind, (0, 0.0))
            weight[kind] = max(most_urgent, urgency), time_us + spent_us(result)
    kinds = sorted(alike, key=weight.__getitem__, reverse=True)
    kept = [kind for place, kind in enumerate(kinds) if few or place < _MOST_FOOTNOTES or weight[kind][0] > 1]
    for kind in kept:
        text = next(iter(alike[kind].values()))
        same = [number for number, note in alike[kind].items() if note == text]
        others = [number for number in alike[kind] if number not in same]
        console.print(f"#{spans(same)} {text}" + (f" (Likewise #{spans(others)}.)" if others else ""))
    if len(kinds) > len(kept):
        console.print("The other notes on these shapes are in --report, --csv and --json.")


def _notes(result: TuneResult, *, with_details: bool) -> Iterator[tuple[int, str]]:
    """Each with its urgency: 2 says why nothing goes out, 1 bears on a gain, and 0 is background."""
    said = any(result.reason in note for note in result.notes)
    if result.verdict in ("uncertain", "unsupported"):
        yield 2, f"{standing(result)}: {result.reason}"
    elif result.verdict == "keep_default" and not said and (with_details or not _short_reason(result)):
        yield 0, f"keep_default: {result.reason}"
    if standing(result) == "withheld":
        yield 2, f"withheld: {result.withheld or result.reach_reason}"
    if result.alternatives is not None and not result.ran_as:
        yield 1, "Either op may run this call, so both were tuned. The totals count the likelier (reach yes)."
    gains = bool(saved_us(result) or experimental_us(result))
    for note in result.notes:
        if not (result.withheld and result.withheld in note):
            yield int(gains or "tilewright advise" in note), note


def _candidates(number: int, result: TuneResult, top: int) -> Iterator[str]:
    """The tilings asked for with --top, and a gain that is applied by pasting."""
    pasted = [result.best] if result.best and result.best.paste and result.verdict == "faster" else []
    listed = result.candidates[:top] if top > 1 else pasted
    if listed and result.default:
        yield f"\n#{number} {result.problem}"
        for rank, candidate in enumerate(listed, 1):
            gain = result.default.time_us / candidate.time_us
            yield f"  {rank}. {candidate.time_us:,.1f} us {candidate.origin}, {gain:.2f}x"
            yield from (
                f"     {line}" for line in [tiling_text(candidate.tiling), *candidate.paste.splitlines()]
            )
