"""Putting banks on disk without losing what is there, and telling the user how to deploy them."""

import shlex
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tiling.banks.bank import NAME_FORM
from tiling.banks.comparing import Merge
from tiling.banks.export import Export, collision
from tiling.banks.reading import read_bank
from tiling.banks.records import Record, bank_text
from tiling.errors import InputError
from tiling.files import locked, write_atomically
from tiling.wording import plural

_MOST_REFUSALS = 20


@dataclass(frozen=True)
class Saved:
    """What happened to the records that the file held before."""

    kept: list[Record]
    withdrawn: list[Record]
    #: Each new record that was left out, with the old one that has its hash.
    collisions: list[tuple[Record, Record]]


def save_bank(records: Sequence[Record], path: Path, withdrawn: Sequence[Record] = ()) -> Saved:
    """Add records to a file, replacing those with the same keys. A file left with no record is removed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with locked(path.parent):
        try:
            existing = read_bank(path).records if path.exists() else []
        except InputError as error:
            raise InputError(f"{error}. The existing bank is untouched: mend it or move it away") from None
        replaced = {record.identity for record in records}
        barred = [(record.identity, record.knowledge) for record in withdrawn]
        saved = Saved([], [], [])
        slots: dict[Hashable, Record] = {}
        for record in existing:
            if record.identity in replaced:
                continue
            if (record.identity, record.knowledge) in barred:
                saved.withdrawn.append(record)
            else:
                saved.kept.append(record)
                slots.setdefault(record.slot, record)
        added = []
        for record in records:
            if (holder := slots.setdefault(record.slot, record)) is not record:
                saved.collisions.append((record, holder))
            else:
                added.append(record)
        if slots:
            write_atomically(path, bank_text([*saved.kept, *added]))
        else:
            path.unlink(missing_ok=True)
    return saved


def write_export(export: Export, folder: Path) -> list[Path]:
    """Write the banks where CANN looks for them under `folder`. Adds to the export's refusals and notes."""
    new = {bank.relative_path: bank.records for bank in export.banks}
    touched = new.keys() | {path for path in export.withdrawn if (folder / path).exists()}
    for relative in sorted(touched):
        saved = save_bank(new.get(relative, []), folder / relative, export.withdrawn.get(relative, []))
        export.refused += [collision(record, holder) for record, holder in saved.collisions]
        for record, _ in saved.collisions:
            new[relative].remove(record)
        export.notes += [
            f"Removed the record for {record}: a device did not bear out its gain."
            for record in saved.withdrawn
        ]
        if saved.kept and relative in new:
            export.notes.append(f"Kept {plural(len(saved.kept), 'other record')} already in {relative.name}.")
        baseline = export.baseline
        if baseline and relative.name == baseline.file_name:
            overriding = [record for record in saved.kept if record.identity in baseline.by_identity]
            export.notes += [
                f"The older record for {record} still overrides the vendor's." for record in overriding
            ]
    return [folder / relative for relative in sorted(new) if new[relative]]


def write_merge(merge: Merge, out: Path) -> dict[Path, int]:
    """Write to one `.json` file, or in CANN's layout under a folder, and count the records of each file."""
    if out.suffix.lower() == ".json" and not out.is_dir():
        files = {out: [record for bank in merge.banks for record in bank.records]}
        if [out.name] != [bank.file_name for bank in merge.banks]:
            merge.notes.append(f"CANN loads only files named {NAME_FORM}; --out DIR writes those.")
    elif all(bank.soc and bank.op.isidentifier() for bank in merge.banks):
        files = {out / bank.relative_path: bank.records for bank in merge.banks}
    else:
        raise InputError("the banks' file names do not give their chip and op type: use --out FILE.json")
    written = {}
    for path, records in files.items():
        saved = save_bank(records, path)
        written[path] = len(saved.kept) + len(records) - len(saved.collisions)
        if saved.kept:
            merge.notes.append(f"Kept {plural(len(saved.kept), 'other record')} already in {path}.")
        for record, holder in saved.collisions:
            merge.notes.append(f"Left out {record}: {collision(record, holder).reason}.")
    return written


def export_summary(export: Export, paths: Sequence[Path], folder: Path) -> str:
    sizes = {folder / bank.relative_path: len(bank.records) for bank in export.banks}
    lines = [f"Wrote {plural(sizes[path], 'record')} to {path}" for path in paths]
    lines += [f"Not exported: {item.what}: {item.reason}." for item in export.refused[:_MOST_REFUSALS]]
    if len(export.refused) > _MOST_REFUSALS:
        lines.append(f"{len(export.refused) - _MOST_REFUSALS:,} more are not exported.")
    lines += export.notes
    if not paths:
        return "\n".join([*lines, "No bank was written: there is no record to export."])
    lines += [
        "",
        "To use it, set this and restart the model. The file must stay writable for that process.",
        f"  export TUNE_BANK_PATH={shlex.quote(str(folder.resolve()))}",
        "To confirm a hit, run once with ASCEND_GLOBAL_LOG_LEVEL=1 ASCEND_SLOG_PRINT_TO_STDOUT=1",
        '  and look for "Get tiling from repo success".',
        "To undo, `unset TUNE_BANK_PATH` (or delete the file) and restart.",
    ]
    if export.baseline is None:
        lines.append("A custom record overrides a vendor one for the same key. To leave the vendor's alone,")
        lines.append("  pass the installed bank as --baseline-bank FILE.")
    if export.simulated:
        lines.append(f"For {plural(export.simulated, 'record')} the gain is simulated, not measured.")
        lines.append("  `tilewright measure kit` prepares a trial on your own device.")
    return "\n".join(lines)
