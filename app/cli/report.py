"""The text of `tilewright tune`."""

from collections.abc import Iterator

from rich.text import Text

from app.cli.tables import plain_console, print_remarks, print_row_notes, print_table, print_warnings
from app.cli.timings import tiling_text
from app.cli.totals import print_totals
from tiling.search.report import TuneReport
from tiling.search.results import Candidate, TuneResult
from tiling.search.totals import ranked, saved_us

_STYLES = {"faster": "bold green", "keep_default": "", "uncertain": "yellow", "unsupported": "red"}
_MOST_ROWS = 200


def print_report(report: TuneReport, top: int = 1) -> None:
    console = plain_console()
    print_warnings(console, report.notes)
    if shown := ranked(report.results)[:_MOST_ROWS]:
        targets = dict.fromkeys(result.target_text for result in shown)
        console.print(f"{'; '.join(targets)}. Times are simulated unless marked measured.\n")
        rows = [_row(number, result, len(targets) > 1) for number, result in enumerate(shown, 1)]
        print_table(console, rows, words=("shape", "name", "target", "verdict", "reach"))
        if len(report.results) > len(shown):
            console.print(f"{len(report.results) - len(shown):,} more shapes are in results.json and --json.")
        console.print()
        if any(result.speedup_range for result in shown):
            console.print(
                "range: the gain over both cache states and the uncertainty of the fitted constants."
            )
        print_row_notes(console, map(_remarks, shown))
        for number, result in enumerate(shown, 1):
            for line in _candidates(number, result, top):
                console.print(line)
        print_totals(console, report)
    print_remarks(console, report.skipped, report.notes)


def _row(number: int, result: TuneResult, name_target: bool) -> dict[str, str | Text]:
    spread, saved = result.speedup_range, saved_us(result)
    reach = f"no ({result.ran_as})" if result.reach == "no" and result.ran_as else result.reach
    return {
        "#": str(number),
        "shape": str(result.problem),
        "name": result.name[:32],
        "target": f"{result.op} {result.chip} {result.cann} {result.cache}" * name_target,
        "count": f"{result.count:,}",
        "measured us": f"{result.measured_us:,.1f}" if result.measured_us else "",
        "default us": _time(result.default),
        "best us": _time(result.best),
        "gain": f"{result.speedup:.2f}x" if result.speedup else "",
        "range": f"{spread[0]:.2f}-{spread[1]:.2f}" if spread else "",
        "saved us": f"{saved:,.1f}" if saved else "",
        "verdict": Text(result.verdict, _STYLES[result.verdict]),
        "reach": reach,
    }


def _time(candidate: Candidate | None) -> str:
    if candidate is None:
        return ""
    return f"{candidate.time_us:,.1f}" + " measured" * (candidate.origin == "measured")


def _remarks(result: TuneResult) -> list[str]:
    return (
        result.notes if result.verdict == "faster" else [f"{result.verdict}: {result.reason}", *result.notes]
    )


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
