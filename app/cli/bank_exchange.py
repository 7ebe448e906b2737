"""`bank import` and `bank export`: moving entries into and out of the registry."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.database import Database, Experimental
from app.cli.options import AsJson, BaselineBank
from tiling.errors import InputError

if TYPE_CHECKING:
    from app.store import EntryFilter, Store
    from tiling.deliver.gate import Gate

_SKIPS_SHOWN = 20


class Format(StrEnum):
    CANN = "cann"
    JSON = "json"


def import_(
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE", help="CANN banks, results.json, plain JSON exports or folders."),
    ],
    chip: Annotated[str | None, typer.Option(help="The chip of a bank whose file name does not say.")] = None,
    db: Database = None,
    as_json: AsJson = False,
) -> None:
    """Add tilings to the registry. Illegal ones are listed and left out."""
    from app.exchange.importing import import_files
    from app.store import open_store
    from tiling.workloads.cells import printable

    with open_store(db) as store:
        imported = import_files(files, store, chip)
    if as_json:
        print(imported.model_dump_json(indent=2))
    else:
        for item in imported.skipped[:_SKIPS_SHOWN]:
            print(printable(f"Skipped {item.what}: {item.reason}"))
        print(
            f"{imported.added:,} added, {imported.already_known:,} already known, "
            f"{len(imported.skipped):,} skipped."
        )
    if imported.skipped and not imported.added + imported.already_known:
        raise typer.Exit(1)


def export(
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="The bank's folder. For JSON a file, or else standard output."),
    ] = None,
    form: Annotated[
        Format,
        typer.Option("--format", case_sensitive=False, help="A bank for CANN, or JSON for another registry."),
    ] = Format.CANN,
    chip: Annotated[
        str | None, typer.Option(help="Only this chip: its name, or the chip file that it was tuned with.")
    ] = None,
    op: Annotated[str | None, typer.Option(help="Only this op type.")] = None,
    cann: Annotated[str | None, typer.Option(help="Only entries for this CANN release.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="In JSON, every entry and not only the best.")
    ] = False,
    experimental: Experimental = False,
    baseline_bank: BaselineBank = None,
    db: Database = None,
) -> None:
    """Write the registry's best tilings as CANN banks, or as plain JSON for any op type."""
    from app.exchange.reviewing import gate_of
    from app.store import EntryFilter, open_store
    from simulator import load_chip
    from tiling.registry import canonical_name
    from tiling.workloads.cells import parse_cann

    if form is Format.CANN and (everything or out is None):
        raise typer.BadParameter("--all needs --format json" if everything else "a CANN bank needs --out DIR")
    if form is Format.JSON and baseline_bank:
        raise typer.BadParameter("--baseline-bank applies to CANN banks, not to JSON")
    chips = [load_chip(chip)] if chip else []
    wanted = EntryFilter(
        chip=chips[0].name if chips else None,
        op=canonical_name(op) if op else None,
        cann=parse_cann(cann) if cann else None,
    )
    with open_store(db, chips, create=False) as store:
        gate = gate_of(store, experimental=experimental)
        if form is Format.CANN and out:
            _write_banks(store, gate, wanted, out, baseline_bank)
        else:
            _write_json(store, gate, wanted, out, everything)


def _write_banks(
    store: "Store", gate: "Gate", wanted: "EntryFilter", out: Path, baseline_bank: Path | None
) -> None:
    from app.exchange.exporting import bank_export
    from tiling.banks import read_baseline
    from tiling.deliver import export_summary, write_export

    if not store.count(wanted.model_copy(update={"cann": None})):
        raise InputError("the registry has no entries for that: run `tune` or `bank import`, or check --db")
    chips = [store.chip(wanted.chip)] if wanted.chip else store.chips()
    planned = bank_export(
        store, wanted, gate=gate, baseline=read_baseline(baseline_bank, chips) if baseline_bank else None
    )
    print(export_summary(planned, write_export(planned, out), out).lstrip())


def _write_json(
    store: "Store", gate: "Gate", wanted: "EntryFilter", out: Path | None, everything: bool
) -> None:
    from app.exchange.exporting import json_export
    from tiling.files import write_atomically

    listed = json_export(store, wanted, everything=everything, gate=gate)
    text = listed.model_dump_json(indent=1) + "\n"
    if out is None:
        sys.stdout.write(text)
    else:
        path = out / "tilings.json" if out.is_dir() else out
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, text)
        print(f"Wrote {len(listed.tilings):,} tilings to {path}")
    if listed.left_out:
        print(
            f"{len(listed.left_out):,} more are listed under left_out, each with its reason.", file=sys.stderr
        )
    if not everything and (stale := store.count(wanted.model_copy(update={"stale": True}))):
        print(f"{stale:,} stale entries were not considered; --all includes them.", file=sys.stderr)
