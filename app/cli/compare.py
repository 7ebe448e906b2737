"""`tilewright compare`: what changed between two profiles, and which records took effect."""

import re
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.database import Database
from app.cli.options import AsJson, ChipOption, checked
from app.cli.report_files import ReportFiles
from simulator.chips import load_chip
from tiling.errors import InputError
from tiling.files import write_atomically
from tiling.wording import plural
from tiling.workloads.cells import parse_cann

if TYPE_CHECKING:
    from rich.console import Console

    from tiling.compare import CompareReport

_MOST_ROWS = 30


def _parse_steps(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([1-9]\d{0,8})(?:\s*,\s*([1-9]\d{0,8}))?", text)
    if not found:
        raise InputError("give the steps of BEFORE and of AFTER, as in 3,5, or one number for both")
    return int(found[1]), int(found[2] or found[1])


def _release(text: str) -> None:
    """Refuses what is no release, and keeps the user's spelling of one."""
    parse_cann(text)


def compare(
    before: Annotated[Path, typer.Argument(metavar="BEFORE", help="A profile: its file, or its folder.")],
    after: Annotated[Path, typer.Argument(metavar="AFTER", help="A profile of the same work, since.")],
    bank: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="What AFTER ran with: a folder of `optimize` or `tune`, or a bank."),
    ] = None,
    store: Annotated[bool, typer.Option(help="Keep what was measured of the bank's records.")] = True,
    steps: Annotated[
        str | None,
        typer.Option(
            metavar="N,N",
            callback=checked(_parse_steps),
            help="How many steps each profile holds.",
            show_default="from Step Id, or else from the launch counts",
        ),
    ] = None,
    chip: ChipOption = None,
    cann: Annotated[
        str | None,
        typer.Option(
            metavar="RELEASE", callback=checked(_release), help="AFTER's, if its folder names none."
        ),
    ] = None,
    cann_before: Annotated[
        str | None, typer.Option(metavar="RELEASE", callback=checked(_release), help="The same for BEFORE.")
    ] = None,
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", dir_okay=False, help="Also write one self-contained web page."),
    ] = None,
    db: Database = None,
    as_json: AsJson = False,
) -> None:
    """Compare two profiles call by call: what got slower or faster, and which records took effect."""
    from app.cli.engine import prepare_engine
    from app.exchange.profiles import conclude
    from app.reports.compare import render_report
    from app.store import open_store
    from tiling.compare import Recording, compare_profiles, read_deployment
    from tiling.deliver.gate import Gate
    from tiling.workloads.reader import read_whole_profile

    ReportFiles(report).prepare([str(path) for path in (before, after, bank) if path])
    chips = [load_chip(chip)] if chip else []
    deployment = read_deployment(bank) if bank else None
    steps_before, steps_after = _parse_steps(steps.strip()) if steps else (None, None)
    old = Recording(str(before), read_whole_profile(before), cann_before, steps_before)
    new = Recording(str(after), read_whole_profile(after), cann, steps_after)
    if deployment:
        prepare_engine()
    found = compare_profiles(old, new, deployment, next(iter(chips), None))
    with open_store(db, chips) if found.records else nullcontext() as registry:
        conclude(found, registry, Gate(tuple(chips)), keep=store)
    if report:
        write_atomically(report, render_report(found))
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    _print(found)
    if report:
        print(f"Wrote {report}")


def _print(report: "CompareReport") -> None:
    from app.cli.tables import plain_console, print_remarks, print_warnings

    console = plain_console()
    print_warnings(console, report.notes)
    console.print(report.answer[0], style="bold")
    for sentence in report.answer[1:]:
        console.print(f"- {sentence}")
    if report.records:
        _print_records(console, report)
    _print_calls(console, report)
    print_remarks(console, report.skipped, report.notes)


def _print_records(console: "Console", report: "CompareReport") -> None:
    from app.cli.tables import print_row_notes, print_table
    from tiling.compare.summary import record_words

    shown = [(effect, record_words(effect)) for effect in report.records[:_MOST_ROWS]]
    rows = [
        {
            "#": str(number),
            "record": f"{effect.op} {effect.problem}",
            "took effect": effect.took_effect,
            "predicted (simulated)": words.predicted,
            "measured": words.measured,
            "result": words.label,
        }
        for number, (effect, words) in enumerate(shown, 1)
    ]
    console.print(f"\nRecords, on {report.chip} under CANN {report.cann}")
    print_table(console, rows, words={"record", "took effect", "result"})
    print_row_notes(console, ([words.reason] for _, words in shown))
    _print_rest(console, len(report.records), "record")
    if report.unused_records:
        console.print(f"The bank has {plural(report.unused_records, 'more record')} that no call met.")


def _print_calls(console: "Console", report: "CompareReport") -> None:
    from app.cli.tables import print_table
    from tiling.compare.changes import count_text
    from tiling.compare.summary import noise_text, span, what_changed

    rows = [
        {
            "call": row.title,
            "count": count_text(row.count_after or row.count_before),
            "before": f"{row.before_us:,.1f}" if row.before_us else "-",
            "after": f"{row.after_us:,.1f}" if row.after_us else "-",
            "noise": noise_text(row),
            "verdict": row.verdict,
            "change": f"{row.change_us:+,.1f}",
            "what changed": what_changed(row),
        }
        for row in report.rows[:_MOST_ROWS]
    ]
    console.print(
        f"\nCalls, in measured us. The times are of one launch; count and change are {span(report)}."
    )
    print_table(console, rows, words={"call", "verdict", "what changed"})
    _print_rest(console, len(report.rows), "call")


def _print_rest(console: "Console", total: int, noun: str) -> None:
    if total > _MOST_ROWS:
        console.print(f"And {plural(total - _MOST_ROWS, f'more {noun}')}: see --json or --report.")
