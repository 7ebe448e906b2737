"""The folder that a tuning run writes: results.json, and the banks beside it."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from simulator.chips import Chip
from tiling.banks import Bank
from tiling.deliver.export import export_reviewed
from tiling.deliver.gate import Gate
from tiling.deliver.writing import export_summary, write_export
from tiling.errors import InputError
from tiling.files import write_atomically
from tiling.search.report import TuneReport

RESULTS_FILE = "results.json"


def prepare_folder(folder: Path) -> None:
    """Find out before a long search that its results cannot be written."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        cause = "it is a file" if folder.is_file() else error.strerror
        raise InputError(f"cannot write to the folder {folder}: {cause}") from None


def write_outputs(
    report: TuneReport, folder: Path, chips: Sequence[Chip] = (), baseline: Bank | None = None
) -> str:
    """Write the results of a report that has passed the gate, then the banks, and say what was done."""
    path = folder / RESULTS_FILE
    write_atomically(path, report.model_dump_json(indent=1) + "\n")
    export = export_reviewed(report.results, Gate(tuple(chips)), baseline, report.same_chips)
    return f"\nWrote {path}\n{export_summary(export, write_export(export, folder), folder)}"
