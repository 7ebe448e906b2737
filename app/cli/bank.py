"""`tilewright bank check|diff|merge`: work on CANN's bank files."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.database import Database
from app.cli.options import AsJson, CacheOption, CannOption, ChipOption
from tiling.problem import DEFAULT_CANN
from tiling.wording import plural

if TYPE_CHECKING:
    from tiling.banks import Finding
    from tiling.deliver import BankCheck, Merge
    from tiling.search.facts import Fact, Observation

bank = typer.Typer(
    help="Check, compare and merge bank files; move them in and out of the registry.", no_args_is_help=True
)

_Files = Annotated[list[Path], typer.Argument(metavar="FILE", help="Bank files, or folders that hold them.")]
#: How often one rule is shown without --all. Errors and stale records are never cut short.
_SHOWN_PER_RULE = {"warning": 3, "note": 1}


@bank.command()
def check(
    paths: _Files,
    chip: ChipOption = None,
    cann: CannOption = None,
    cache: CacheOption = "cold",
    rescore: Annotated[bool, typer.Option(help="Simulate each record against the default.")] = True,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail on warnings too, such as a stale record.")
    ] = False,
    show_all: Annotated[
        bool, typer.Option("--all", help="Print every finding, however often it recurs.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Find what CANN would not: bad lines, illegal tilings, and records slower than today's default."""
    from app.cli.engine import prepare_engine
    from simulator.chips import load_chip
    from tiling.banks import bank_files
    from tiling.deliver import check_bank
    from tiling.workloads.cells import parse_cache, parse_cann

    files, own_chip = bank_files(paths), load_chip(chip) if chip else None
    release, cache_state = parse_cann(cann or DEFAULT_CANN), parse_cache(cache)
    if rescore:
        prepare_engine()
    reports = []
    for file in files:
        report = check_bank(file, chip=own_chip, cann=release, cache=cache_state, rescore=rescore)
        reports.append(report)
        if not as_json:
            _print_check(report, show_all)
    failed = any(report.count("error") or (strict and report.count("warning")) for report in reports)
    if as_json:
        print(json.dumps({"ok": not failed, "banks": [r.model_dump(mode="json") for r in reports]}, indent=2))
    if failed:
        raise typer.Exit(1)


@bank.command()
def diff(
    old: Annotated[Path, typer.Argument(help="The earlier bank: its file, or its folder.")],
    new: Annotated[Path, typer.Argument(help="The later bank.")],
    as_json: AsJson = False,
) -> None:
    """List the records that were removed, added or changed between two banks of one chip."""
    from tiling.banks import read_one_bank
    from tiling.deliver import diff_banks

    found = diff_banks(read_one_bank(old), read_one_bank(new))
    if as_json:
        print(found.model_dump_json(indent=2))
        return
    for sign, differences in (("-", found.removed), ("+", found.added)):
        for difference in differences:
            print(sign, difference.what)
    for difference in found.changed:
        fields = (
            f"{json.dumps(name)[1:-1]} {was!r} -> {now!r}" for name, (was, now) in difference.fields.items()
        )
        print(f"~ {difference.what}: {', '.join(fields)}")
    counts = len(found.removed), len(found.added), len(found.changed), found.same
    print("{:,} removed, {:,} added, {:,} changed, {:,} the same".format(*counts))


@bank.command()
def merge(
    paths: _Files,
    out: Annotated[
        Path,
        typer.Option("--out", "-o", metavar="DIR|FILE.json", help="A folder for CANN's layout, or one file."),
    ],
    cann: CannOption = None,
    chip: Annotated[str | None, typer.Option(help="The chip of banks whose file names do not say.")] = None,
    db: Database = None,
    as_json: AsJson = False,
) -> None:
    """Merge banks of one chip. In a conflict the legal record wins, then the one that simulates faster.

    A record that is illegal, or that a device has rejected, is left out, and the exit status is then 1.
    """
    from simulator.chips import load_chip
    from tiling.banks import Bank, bank_files, read_bank
    from tiling.banks.reading import parse_name
    from tiling.deliver import merge_banks, write_merge
    from tiling.workloads.cells import parse_cann

    merged = merge_banks(
        [read_bank(file) for file in bank_files(paths)],
        parse_cann(cann or DEFAULT_CANN),
        chip=load_chip(chip) if chip else Bank(*parse_name(out.name), []).chip(),
        stored=partial(_known_about, db),
    )
    written = write_merge(merged, out)
    if as_json:
        files = [{"file": str(path), "records": records} for path, records in written.items()]
        conflicts = [conflict.model_dump() for conflict in merged.conflicts]
        left_out = [item.model_dump() for _, item in merged.left_out]
        print(
            json.dumps(
                {"files": files, "conflicts": conflicts, "left_out": left_out, "notes": merged.notes},
                indent=2,
            )
        )
    else:
        _print_merge(merged, written)
    if merged.left_out:
        raise typer.Exit(1)


def _known_about(db: str | None, facts: Sequence["Fact"]) -> Sequence["Fact | Observation"]:
    """A merge needs no registry, so it makes none."""
    from app.store import open_store
    from app.store.database import NoRegistryError

    try:
        with open_store(db, create=False) as store:
            return store.known_about(facts)
    except NoRegistryError:
        return []


def _print_merge(merged: "Merge", written: dict[Path, int]) -> None:
    for conflict in merged.conflicts:
        print(f"Conflict on {conflict.what}\n  kept {conflict.kept}: {conflict.reason}")
        print(f"  dropped {'; '.join(conflict.dropped)}")
    for _, item in merged.left_out:
        print(f"Left out {item.what}: {item.reason}")
    for path, records in written.items():
        print(f"Wrote {plural(records, 'record')} to {path}")
    for note in merged.notes:
        print(note)


def _print_check(report: "BankCheck", show_all: bool) -> None:
    from statistics import geometric_mean

    tally = ", ".join(plural(report.count(severity), severity) for severity in ("error", "warning", "note"))
    print(f"{report.file}: {plural(report.records, 'record')}; {tally}")
    if report.records and not report.checked_for_legality:
        print("  Structure only: the chip or the op type is not modelled.")
    for severity in ("error", "warning", "note"):
        by_rule: dict[str, list[Finding]] = {}
        for finding in report.findings:
            if finding.severity == severity:
                by_rule.setdefault(finding.rule, []).append(finding)
        for rule, findings in by_rule.items():
            shown = findings if show_all or rule == "stale" else findings[: _SHOWN_PER_RULE.get(severity)]
            for finding in shown:
                print(f"  {severity}{f', line {finding.line}' if finding.line else ''}: {finding.message}")
            if hidden := len(findings) - len(shown):
                print(f"  {severity}: {hidden:,} more like that (--all lists them)")
    if speedups := [score.speedup for score in report.scores]:
        print(
            f"  Simulated speedup of {plural(len(speedups), 'record')} over the default: "
            f"{min(speedups):.2f}x to {max(speedups):.2f}x, geometric mean {geometric_mean(speedups):.2f}x; "
            f"{sum(score.stale for score in report.scores)} stale"
        )
