"""Reading banks, results.json and plain JSON exports into the registry."""

import codecs
import reprlib
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from app.exchange.admission import admitted, describe_faults
from app.exchange.exporting import judge_ahead
from app.store import Store
from simulator.errors import LimitError, TilewrightError
from tiling.banks import Bank, Record, bank_files, parse_bank, read_bank
from tiling.banks.bank import NAME_FORM
from tiling.banks.reading import MAX_BANK_BYTES, loaded_files
from tiling.banks.records import shared_key
from tiling.deliver.outputs import RESULTS_FILE
from tiling.errors import InputError
from tiling.registry import canonical_name
from tiling.search.facts import Fact, Observation, fact_of, fact_of_record, rejections_of
from tiling.search.results import TuneResult
from tiling.search.verdict import observations_of
from tiling.wording import plural
from tiling.workloads.workload import Skipped

_FORMAT_VERSION = 1

#: Where an item is in its file, and how to read it.
_Item = tuple[str, Callable[[], Fact | Observation | TuneResult | None]]


class Imported(BaseModel):
    added: int
    already_known: int
    skipped: list[Skipped]


def import_files(paths: Sequence[Path], store: Store, chip: str | None = None) -> Imported:
    """A bad item is skipped and the rest go on. If a whole file is unusable, nothing is stored."""
    facts: list[Fact] = []
    calls: list[Observation] = []
    results: list[TuneResult] = []
    skipped = []
    for file in _files(paths):
        for where, read in _items(file, store, chip):
            try:
                item = read()
                if item is None:
                    continue
                item = item.model_copy(
                    update={"op": canonical_name(item.op), "chip": store.chip(item.chip).name}
                )
                if isinstance(item, Observation):
                    calls.append(item)
                    continue
                facts += [
                    admitted(fact.model_copy(update={"source": fact.source or file.name}), store)
                    for fact in _facts(item)
                ]
                if isinstance(item, TuneResult):
                    results.append(item)
            except (TilewrightError, ValidationError) as error:
                reason = describe_faults(error) if isinstance(error, ValidationError) else str(error)
                skipped.append(Skipped(what=f"{file.name}, {where}", reason=reason, bad_input=True))
    skipped += _only_in_banks(paths, results)
    # What speaks against a tiling goes in first, so that no export in between can miss it.
    store.add_observations([*calls, *observations_of(results, store.chip)])
    added = store.add(_as_filed_before(facts, store))
    judge_ahead(store, facts)
    return Imported(added=added, already_known=len(facts) - added, skipped=skipped)


def _as_filed_before(facts: Sequence[Fact], store: Store) -> Iterator[Fact]:
    """A record is not new just because an earlier release listed it under another problem."""

    def record(fact: Fact) -> str:
        return repr((fact.op, fact.chip, fact.bank_key))

    held = {(chip, op) for chip, op, _ in store.contents()}
    known = store.known_about(fact for fact in facts if fact.bank_key and (fact.chip, fact.op) in held)
    filed = {record(entry): entry.problem for entry in known if isinstance(entry, Fact) and entry.bank_key}
    return (
        fact.model_copy(update={"problem": filed[record(fact)]}) if filed and record(fact) in filed else fact
        for fact in facts
    )


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        # In a folder that `tune` wrote, the results say more than the banks do.
        yield from [path / RESULTS_FILE] if (path / RESULTS_FILE).is_file() else bank_files([path])


def _only_in_banks(paths: Sequence[Path], results: Sequence[TuneResult]) -> Iterator[Skipped]:
    """A folder's banks keep the records of earlier runs, while its results are those of the last."""
    keys = {(result.op, shared_key(result.op, result.problem)) for result in results}
    for folder in (path for path in paths if (path / RESULTS_FILE).is_file()):
        for file in loaded_files(folder):
            served = (
                (record.op, record.problem())
                for record in read_bank(file, strict=False).records
                if record.key
            )
            if older := {(op, shared_key(op, problem)) for op, problem in served if problem} - keys:
                reason = f"{RESULTS_FILE} lacks {plural(len(older), 'tiling')} of it: import this file too"
                yield Skipped(what=str(file), reason=reason)


def _items(file: Path, store: Store, chip: str | None) -> Iterator[_Item]:
    if file.stat().st_size > MAX_BANK_BYTES:
        raise LimitError(f"{file} is above the limit of {MAX_BANK_BYTES >> 20} MiB")
    data = file.read_bytes()
    if b'"info_dict"' in data or data.strip() == b"{}":
        return _records(parse_bank(data, str(file), strict=False), store, chip)
    try:
        document = from_json(data.removeprefix(codecs.BOM_UTF8))
    except ValueError as error:
        raise InputError(f"{file} is neither a CANN bank nor JSON in UTF-8: {error}") from None
    return _members(document if isinstance(document, dict) else {"tilings": document}, file)


def _members(document: dict[str, Any], file: Path) -> Iterator[_Item]:
    if (version := document.get("format_version", _FORMAT_VERSION)) != _FORMAT_VERSION:
        raise InputError(
            f"{file} has format_version {reprlib.repr(version)}, and this release reads {_FORMAT_VERSION}: "
            "a later format needs a newer Tilewright"
        )
    name = "results" if "results" in document else "tilings"
    if not isinstance(document.get(name), list):
        raise InputError(
            f"{file} is not a CANN bank, a results.json or the output of `bank export --format json`"
        )
    readers: dict[str, Any] = {name: TuneResult if name == "results" else Fact, "observations": Observation}
    return (
        (f"{member}[{index}]", partial(model.model_validate, item))
        for member, model in readers.items()
        if isinstance(document.get(member), list)
        for index, item in enumerate(document[member])
    )


def _facts(item: Fact | TuneResult) -> list[Fact]:
    if isinstance(item, Fact):
        return [item]
    return [*rejections_of(item), *filter(None, [fact_of(item)])]


def _records(bank: Bank, store: Store, chip_name: str | None) -> Iterator[_Item]:
    if not bank.soc and not chip_name:
        raise InputError(f"{bank.source} is not named {NAME_FORM}, so name its chip with --chip")
    for flaw in bank.flaws:
        if flaw.rule == "unreadable":
            yield f"line {flaw.line}", partial(_refuse, flaw.message)
    # CANN keeps the first record of a key, and the registry prefers the newest.
    for record in reversed(bank.records):
        yield f"line {record.line}", partial(_from_record, record, bank, store, chip_name)


def _from_record(record: Record, bank: Bank, store: Store, chip_name: str | None) -> Fact:
    chip = store.chip(bank.soc or chip_name or "")
    if bank.soc and not bank.is_for(chip):
        raise InputError(f"the bank is for {bank.cores} cores, and {chip.name} has {chip.cube_cores}")
    if chip_name and store.chip(chip_name).name != chip.name:
        raise InputError(f"the bank is for {chip.name}, not {chip_name}")
    if record.key is None:
        raise InputError(f"op type {record.op[:40]!r} is not registered with a bank")
    if fact := fact_of_record(record, chip):
        return fact
    raise InputError(f"{record}: its key matches no problem that Tilewright models")


def _refuse(reason: str) -> None:
    raise InputError(reason)
