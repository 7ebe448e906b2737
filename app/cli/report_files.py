"""`tune --report` and `tune --csv`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from simulator.chips import Chip
from tiling.errors import InputError
from tiling.files import write_atomically

if TYPE_CHECKING:
    from tiling.search.report import TuneReport


@dataclass(frozen=True)
class ReportFiles:
    report: Annotated[
        Path | None,
        typer.Option(metavar="FILE.html", dir_okay=False, help="Also write one self-contained web page."),
    ] = None
    csv: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Also write the table for a spreadsheet."),
    ] = None

    def prepare(self, workloads: Sequence[str]) -> None:
        """Find out before a long search that a file cannot be written, or would replace another."""
        from tiling.deliver.outputs import prepare_folder

        taken = {Path(workload).resolve() for workload in workloads}
        for path in filter(None, (self.report, self.csv)):
            if path.resolve() in taken:
                raise InputError(f"{path} is also an input or the other report: choose another name")
            taken.add(path.resolve())
            prepare_folder(path.parent)

    def write(self, report: "TuneReport", chips: Sequence[Chip]) -> list[Path]:
        if self.csv:
            from app.reports.spreadsheet import render_csv

            write_atomically(self.csv, render_csv(report))
        if self.report:
            from app.reports.page import render_page

            write_atomically(self.report, render_page(report, chips))
        return [path for path in (self.report, self.csv) if path]
