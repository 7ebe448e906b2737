"""Putting banks on disk without losing what is there, and telling the user how to deploy them."""

import shlex
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tiling.banks.bank import NAME_FORM
from tiling.banks.reading import parse_name, read_bank
from tiling.banks.records import Record, bank_text
from tiling.deliver.comparing import Merge
from tiling.deliver.export import Export, collision
from tiling.errors import InputError
from tiling.files import locked, write_atomically
from tiling.registry import get_op
from tiling.wording import plural

_MOST_REFUSALS = 20


@dataclass(frozen=True)
class Saved:
    """What happened to the records that the file held before."""

    kept: list[Record]
    #: Those that a new record with other fields took the place of.
    replaced: list[Record]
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
        new = {record.identity: record.knowledge for record in records}
        barred = [(record.identity, record.knowledge) for record in withdrawn]
        saved = Saved([], [], [], [])
        slots: dict[Hashable, Record] = {}
        for record in existing:
            if record.identity in new:
                if record.knowledge != new[record.identity]:
                    saved.replaced.append(record)
            elif (record.identity, record.knowledge) in barred:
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
        if not slots:
            path.unlink(missing_ok=True)
        elif records or saved.withdrawn:
            write_atomically(path, bank_text([*saved.kept, *added]))
    return saved


def write_export(export: Export, folder: Path) -> list[Path]:
    """Write the banks where CANN looks for them under `folder`. Adds to the export's refusals and notes."""
    new = {bank.relative_path: bank.records for bank in export.banks}
    older = {path for path in (*export.withdrawn, *export.passed_over) if (folder / path).exists()}
    for relative in sorted(new.keys() | older):
        saved = save_bank(new.get(relative, []), folder / relative, export.withdrawn.get(relative, []))
        export.refused += [collision(record, holder) for record, holder in saved.collisions]
        for record, _ in saved.collisions:
            new[relative].remove(record)
        export.notes += _notes_on_older(saved, relative, export)
    return [folder / relative for relative in sorted(new) if new[relative]]


def _notes_on_older(saved: Saved, relative: Path, export: Export) -> Iterator[str]:
    for record in saved.withdrawn:
        yield f"Removed the record for {record}: a device did not bear out its gain."
    if saved.kept:
        yield f"Kept {plural(len(saved.kept), 'other record')} already in {relative.name}."
    baseline = export.baseline
    vendors = baseline.by_identity if baseline and relative.name == baseline.file_name else {}
    for line, record in enumerate(saved.kept, 1):
        older = f"The older record for {record} (line {line})"
        if record.identity in vendors:
            yield f"{older} still overrides the vendor's."
        elif record.key in export.passed_over.get(relative, ()):
            yield f"{older} still runs, though this run would not export it. Delete that line to undo it."


def write_merge(merge: Merge, out: Path) -> dict[Path, int]:
    """Write to one `.json` file, or in CANN's layout under a folder, and count the records of each file."""
    if not any(bank.records for bank in merge.banks):
        reasons = "".join(f"\n  {item.what}: {item.reason}" for _, item in merge.left_out[:_MOST_REFUSALS])
        passing = " that may go out" if reasons else ""
        raise InputError(f"the banks hold no record{passing}, so there is nothing to write{reasons}")
    if out.suffix.lower() == ".json" and not out.is_dir():
        _refuse_other_chip(merge, out)
        files = {out: [record for bank in merge.banks for record in bank.records]}
        if [out.name] != [bank.file_name for bank in merge.banks]:
            merge.notes.append(f"CANN loads only files named {NAME_FORM}; --out DIR writes those.")
    elif all(bank.soc and bank.op.isidentifier() for bank in merge.banks):
        files = {out / bank.relative_path: bank.records for bank in merge.banks}
    else:
        raise InputError("the banks' file names do not give their chip and op type: use --out FILE.json")
    written = {}
    for path, records in files.items():
        saved = save_bank(records, path, [record for record, _ in merge.left_out])
        written[path] = len(saved.kept) + len(records) - len(saved.collisions)
        if saved.kept:
            merge.notes.append(f"Kept {plural(len(saved.kept), 'other record')} already in {path}.")
        for record in saved.replaced:
            merge.notes.append(f"Replaced the record for {record} that {path} held.")
        for record, holder in saved.collisions:
            merge.notes.append(f"Left out {record}: {collision(record, holder).reason}.")
    return written


def _refuse_other_chip(merge: Merge, out: Path) -> None:
    soc, cores, _ = parse_name(out.name)
    for bank in merge.banks:
        if soc and bank.soc and (soc, cores) != (bank.soc, bank.cores):
            raise InputError(
                f"the banks are for {bank.soc} with {bank.cores} cores, "
                f"but CANN would load {out.name} on {soc} with {cores}"
            )


def export_summary(export: Export, paths: Sequence[Path], folder: Path) -> str:
    sizes = {folder / bank.relative_path: len(bank.records) for bank in export.banks}
    lines = [f"Wrote {plural(sizes[path], 'record')} to {path}" for path in paths]
    lines += [*_refusals(export), *export.notes]
    if not paths:
        return "\n".join([*lines, "No bank was written: there is no record to export."])
    lines += [
        "",
        "To use it, set this and restart the model. The file must stay writable for that process.",
        f"  export TUNE_BANK_PATH={shlex.quote(str(folder.resolve()))}",
        "That hides any other custom bank of yours: `tilewright bank merge` joins them.",
        *_how_to_confirm(export),
        "To undo, `unset TUNE_BANK_PATH` (or delete the file) and restart.",
    ]
    if export.baseline is None:
        lines.append("A custom record overrides a vendor one for the same key. To leave the vendor's alone,")
        lines.append("  pass the installed bank as --baseline-bank FILE.")
    if export.experimental:
        lines.append(
            f"--experimental let out {plural(export.experimental, 'record')}: check your model's outputs."
        )
    if export.simulated:
        lines.append(f"For {plural(export.simulated, 'record')} the gain is simulated, not measured.")
        lines.append("  `tilewright measure kit` prepares a trial on your own device.")
    return "\n".join(lines)


def _refusals(export: Export) -> Iterator[str]:
    """A reason is given once, after all the shapes that it holds for."""
    by_reason: dict[str, list[str]] = defaultdict(list)
    for item in export.refused[:_MOST_REFUSALS]:
        by_reason[item.reason].append(item.what)
    for reason, shapes in by_reason.items():
        yield f"Not exported: {'; '.join(shapes)}: {reason}."
    if len(export.refused) > _MOST_REFUSALS:
        yield f"{len(export.refused) - _MOST_REFUSALS:,} more are not exported."


def _how_to_confirm(export: Export) -> Iterator[str]:
    for op in sorted({bank.op for bank in export.banks}):
        if logged := get_op(op).delivery.logs_hit:
            yield "To confirm a hit, run once with ASCEND_GLOBAL_LOG_LEVEL=0 ASCEND_SLOG_PRINT_TO_STDOUT=1"
            yield f'  and look for "Found in custom repo". "{logged}" alone may be a vendor\'s record.'
        else:
            yield f"{op} is not known to log a hit. Profile before and after, and"
            yield "  `tilewright compare BEFORE AFTER --bank DIR` says which records took effect."
