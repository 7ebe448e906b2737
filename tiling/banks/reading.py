"""From a file to a `Bank`."""

import codecs
import dataclasses
import io
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from simulator.chips import Chip
from simulator.errors import LimitError
from tiling.banks.bank import NAME_FORM, SUFFIX, Bank, Finding
from tiling.banks.records import Record
from tiling.errors import InputError

MAX_BANK_BYTES = 256 << 20
_MOST_BAD_LINES = 100
_NAME = re.compile(rf"(?P<soc>\w[\w-]*)_(?P<cores>[1-9]\d{{0,3}})_AiCore_(?P<op>\w+){re.escape(SUFFIX)}")
_BLANK = "a blank line: CANN's loader loses a thread at each, and can hang"


def bank_files(paths: Iterable[Path]) -> list[Path]:
    """The files, and the banks under the folders. A kit further down holds only trials and slow controls."""
    files = []
    for path in paths:
        found = sorted(path.rglob(f"*{SUFFIX}")) if path.is_dir() else [path]
        kits = {file.parent for file in path.glob("*/**/kit.json")}
        found = [file for file in found if kits.isdisjoint(file.parents)]
        if not found:
            raise InputError(f"{path} holds no bank: no file under it is named {NAME_FORM}")
        files += found
    return files


def loaded_files(folder: Path) -> list[Path]:
    """The banks that CANN loads when TUNE_BANK_PATH names the folder."""
    return sorted(folder.glob(f"*/unified_bank/*{SUFFIX}"))


def read_bank(path: Path, *, strict: bool = True) -> Bank:
    if not path.is_file():
        raise InputError(f"{path} {'is not a file' if path.exists() else 'does not exist'}")
    if path.stat().st_size > MAX_BANK_BYTES:
        raise LimitError(f"{path} is above the limit of {MAX_BANK_BYTES >> 20} MiB for a bank")
    return parse_bank(path.read_bytes(), str(path), strict=strict)


def parse_bank(data: bytes, name: str, *, strict: bool = True) -> Bank:
    """If `strict`, an unreadable line is an error, so that no rewrite can drop it. Otherwise it is a flaw."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{name} is not UTF-8 text, which a bank must be") from None
    # The vendor ships an empty bank as a file of just this.
    records, flaws = ([], []) if len(text) < 10 and text.strip() == "{}" else _parse_lines(text)
    if strict and (bad := next((flaw for flaw in flaws if flaw.rule == "unreadable"), None)):
        raise InputError(f"{name}, line {bad.line}: {bad.message}")
    return Bank(*parse_name(Path(name).name), records, name, [*_encoding_flaws(data), *flaws])


def parse_name(file_name: str) -> tuple[str, int, str]:
    """The SoC, core count and op type, all empty if the name is not in CANN's form."""
    named = _NAME.fullmatch(file_name)
    return (named["soc"], int(named["cores"]), named["op"]) if named else ("", 0, "")


def read_one_bank(path: Path) -> Bank:
    """From a file, or from a folder that holds just one."""
    files = bank_files([path])
    if len(files) > 1:
        raise InputError(f"{path} holds {len(files)} banks: name the one for your chip and op type")
    return read_bank(files[0])


def read_baseline(path: Path, chips: Sequence[Chip]) -> Bank:
    return as_baseline(read_one_bank(path), chips, str(path))


def as_baseline(bank: Bank, chips: Sequence[Chip], name: str) -> Bank:
    """The installed vendor bank. A renamed copy is taken to be for the one chip in use."""
    if not bank.soc and len(chips) == 1:
        return dataclasses.replace(bank, soc=chips[0].soc, cores=chips[0].cube_cores)
    if not any(bank.is_for(chip) for chip in chips):
        own = f"is for {bank.soc} with {bank.cores} cores" if bank.soc else "does not name its chip"
        wanted = ", ".join(f"{chip.soc} with {chip.cube_cores} cores" for chip in chips)
        raise InputError(f"the baseline bank {name} {own}, but the workload is for {wanted}")
    return bank


def _parse_lines(text: str) -> tuple[list[Record], list[Finding]]:
    records = []
    blank: list[Finding] = []
    unreadable: list[Finding] = []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if line.isspace():
            if len(blank) < _MOST_BAD_LINES:
                blank.append(Finding(severity="error", rule="blank-line", message=_BLANK, line=number))
            continue
        try:
            records.append(Record.parse(line.rstrip("\n"), number))
        except InputError as error:
            last = len(unreadable) == _MOST_BAD_LINES
            message = "too many bad lines: the rest was not read" if last else str(error)
            unreadable.append(Finding(severity="error", rule="unreadable", message=message, line=number))
            if last:
                break
    return records, unreadable + blank


def _encoding_flaws(data: bytes) -> list[Finding]:
    flaws = []
    if data.startswith(codecs.BOM_UTF8):
        flaws.append(Finding(severity="warning", rule="bom", message="starts with a byte-order mark"))
    if data.count(b"\r") > data.count(b"\r\n"):
        message = "lines end in a bare CR, which CANN does not take for the end of a line"
        flaws.append(Finding(severity="error", rule="line-endings", message=message))
    elif b"\r" in data:
        flaws.append(Finding(severity="warning", rule="line-endings", message="lines end in CRLF, not LF"))
    if data and not data.endswith((b"\n", b"\r")):
        message = "no newline at the end, so a record appended to the file would join the last line"
        flaws.append(Finding(severity="note", rule="final-newline", message=message))
    return flaws
