"""The text of `tilewright advise`."""

from collections import Counter

from rich.console import Console
from rich.filesize import decimal

from app.cli.tables import plain_console, print_remarks, print_row_notes, print_table, print_warnings
from tiling.advice import Advice, AdviceReport, Alternative, Degree, Sweep
from tiling.wording import plural

_MOST_ROWS = 200
_MOST_CLIFFS = 6


def print_advice(report: AdviceReport) -> None:
    console = plain_console()
    print_warnings(console, report.notes)
    gains = [(one, other) for one in report.results for other in one.alternatives if other.worthwhile]
    gains.sort(key=lambda gain: -gain[1].saved_us)
    elsewhere = [one for one in report.results if one.runs_as]
    settled = [one for one in report.results if not one.best and not one.runs_as]
    if gains or settled:
        console.print("All times are simulated, with the default tiling.")
    if gains:
        _print_gains(console, gains[:_MOST_ROWS], report.mixes_targets)
    if settled:
        first_number = min(len(gains), _MOST_ROWS) + 1
        _print_settled(console, settled[:_MOST_ROWS], first_number, report.mixes_targets)
    if max(len(gains), len(settled)) > _MOST_ROWS:
        console.print(f"Each table stops at {_MOST_ROWS} rows; --json has them all.")
    if elsewhere:
        _print_elsewhere(console, elsewhere)
    if report.degrees:
        _print_degrees(console, report.degrees)
    if report.sweep:
        _print_cliffs(console, report.sweep)
    if report.results and (report.skipped or report.notes):
        console.print()
    print_remarks(console, report.skipped, report.notes)


def _print_gains(console: Console, gains: list[tuple[Advice, Alternative]], name_target: bool) -> None:
    console.print(
        "\nChanges that save time. Rows for one shape are alternatives: their savings do not add up.\n"
    )
    rows = [
        {
            **_shape_cells(number, one, name_target),
            "change": other.change,
            "then us": f"{other.time_us:,.1f}",
            "gain": f"{other.speedup:.2f}x",
            "range": "{:.2f}-{:.2f}".format(*other.speedup_range) if other.speedup_range else "",
            "saved us": f"{other.saved_us:,.1f}",
            "more memory": decimal(other.extra_bytes) if other.extra_bytes > 0 else "none",
        }
        for number, (one, other) in enumerate(gains, 1)
    ]
    print_table(console, rows, words=("shape", "name", "target", "change"))
    console.print("\nrange: the gain over both cache states and the uncertainty of the fitted constants.")
    print_row_notes(console, ([other.cause] for _, other in gains))
    print_row_notes(console, ([*other.notes, *one.notes] for one, other in gains))


def _print_settled(console: Console, settled: list[Advice], first_number: int, name_target: bool) -> None:
    console.print("\nNo padding or weight layout helps these:\n")
    rows = [
        {**_shape_cells(number, one, name_target), "why": one.standing}
        for number, one in enumerate(settled, first_number)
    ]
    print_table(console, rows, words=("shape", "name", "target", "why"))
    print_row_notes(console, (one.notes for one in settled), first_number)


def _print_elsewhere(console: Console, results: list[Advice]) -> None:
    calls = Counter(f"{one.runs_as}, not {one.op}" for one in results)
    console.print()
    for ops, shapes in calls.items():
        console.print(f"No saving is claimed for {plural(shapes, 'shape')} that CANN gives to {ops}.")


def _shape_cells(number: int, one: Advice, name_target: bool) -> dict[str, str]:
    return {
        "#": str(number),
        "shape": str(one.problem),
        "name": one.name[:32],
        "target": one.target * name_target,
        "count": f"{one.count:,}",
        "now us": f"{one.time_us:,.1f}",
    }


def _print_degrees(console: Console, degrees: list[Degree]) -> None:
    console.print(
        "\nTensor-parallel degrees, per step on one rank. Communication and skipped layers are not counted.\n"
    )
    several = len({degree.model for degree in degrees}) > 1
    rows = [
        {
            "model": degree.model * several,
            "tokens": f"{degree.tokens:,}",
            "TP": str(degree.tp),
            "matmul us": f"{degree.time_us:,.1f}",
            "saved us": "" if degree.current else f"{degree.saved_us:,.1f}",
            "all ranks": f"{degree.device_time_ratio:.2f}x",
            "weights": decimal(degree.weight_bytes),
            "why": degree.cause,
        }
        for degree in degrees[:_MOST_ROWS]
    ]
    print_table(console, rows, words=("model", "why"))
    console.print("all ranks: the time summed over the ranks, against the current degree's.")


def _print_cliffs(console: Console, sweep: Sweep) -> None:
    letter, cliffs = sweep.dimension.upper(), sweep.cliffs()[:_MOST_CLIFFS]
    span = f"{letter} from {sweep.points[0].size} to {sweep.points[-1].size} of {sweep.problem}"
    console.print(f"\nThe steepest cliffs in {span}:" if cliffs else f"\nThere is no cliff in {span}.")
    for left, right in cliffs:
        console.print(
            f"  {letter} {left.size} to {right.size}: {left.time_us:,.1f} to {right.time_us:,.1f} us"
        )
