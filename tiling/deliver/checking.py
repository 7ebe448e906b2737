"""`bank check`: a bank's structure, the legality of its records, and whether each still beats the default."""

import os
import stat
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from simulator.chips import Chip
from simulator.errors import TilewrightError
from simulator.timing import CacheState
from tiling.banks.bank import NAME_FORM, Bank, Finding
from tiling.banks.reading import read_bank
from tiling.banks.records import Record, codec_of
from tiling.errors import InputError
from tiling.problem import DEFAULT_CANN, CannRelease, Problem, Target
from tiling.registry.fields import to_json
from tiling.registry.op_type import OpType
from tiling.simulate.evaluate import Evaluator

#: A record is stale if it simulates this much slower than the default.
STALE = 1.03


class Score(BaseModel):
    """Simulated, for the largest problem under the record's key."""

    line: int
    problem: Problem
    time_us: float
    default_time_us: float
    speedup: float
    stale: bool
    notes: list[str]


class BankCheck(BaseModel):
    file: str
    soc: str = ""
    cores: int = 0
    op: str = ""
    records: int = 0
    #: Records whose tiling was held against the rules. For the others, only the structure was.
    checked_for_legality: int = 0
    findings: list[Finding]
    scores: list[Score] = []

    def count(self, severity: str) -> int:
        return sum(finding.severity == severity for finding in self.findings)


def check_bank(
    path: Path,
    *,
    chip: Chip | None = None,
    cann: CannRelease = DEFAULT_CANN,
    cache: CacheState = "cold",
    rescore: bool = True,
) -> BankCheck:
    """`chip` is needed only for a calibrated chip, or where the file's name gives none."""
    try:
        bank = read_bank(path, strict=False)
    except (TilewrightError, OSError) as error:
        return BankCheck(file=str(path), findings=[_finding("error", "unreadable", str(error))])
    findings = [*_file_findings(path, bank, chip), *bank.flaws, *_clashes(bank)]
    report = BankCheck(
        file=str(path),
        soc=bank.soc,
        cores=bank.cores,
        op=bank.op,
        records=len(bank.records),
        findings=findings,
    )
    if chip is None or (bank.soc and not bank.is_for(chip)):
        chip = bank.chip()
    for record in bank.records:
        own = list(_structure(record, bank))
        report.findings += own
        if chip and not any(finding.rule in ("fields", "dead-key") for finding in own):
            _judge(record, Target(chip, cann, cache), report, rescore)
    report.findings.sort(key=lambda finding: finding.line or 0)
    return report


def _finding(
    severity: Literal["error", "warning", "note"], rule: str, message: str, record: Record | None = None
) -> Finding:
    return Finding(severity=severity, rule=rule, message=message, line=record.line if record else None)


def _file_findings(path: Path, bank: Bank, chip: Chip | None) -> Iterator[Finding]:
    if not bank.soc:
        hint = "" if chip else "; --chip lets the tilings be checked all the same"
        yield _finding("warning", "file-name", f"CANN loads only a file named {NAME_FORM}{hint}")
    elif chip and not bank.is_for(chip):
        own, other = f"{bank.soc} with {bank.cores} cores", f"{chip.soc} with {chip.cube_cores}"
        yield _finding("error", "chip", f"the file is for {own}, so {other} would never load it")
    if not (os.access(path, os.W_OK) and path.stat().st_mode & stat.S_IWUSR):
        message = (
            "not writable: CANN opens a custom bank read-write, and otherwise loses its built-in one too"
        )
        yield _finding("warning", "read-only", message)
    if not bank.records and not bank.flaws:
        yield _finding("note", "empty", "holds no record")


def _clashes(bank: Bank) -> Iterator[Finding]:
    slots: dict[Hashable, Record] = {}
    ids: dict[int, Record] = {}
    for record in bank.records:
        first, namesake = slots.setdefault(record.slot, record), ids.setdefault(record.stored_id, record)
        if first is not record:
            rule, what = (
                ("duplicate-key", "key") if first.identity == record.identity else ("collision", "hash")
            )
            yield _finding(
                "error", rule, f"the same {what} as line {first.line}: CANN keeps either one", record
            )
        elif namesake is not record:
            message = f"id {record.stored_id} is also on line {namesake.line}, which has another key"
            yield _finding("warning", "shared-id", message, record)


def _structure(record: Record, bank: Bank) -> Iterator[Finding]:
    if bank.op and record.op != bank.op:
        yield _finding("warning", "op", f"a record of {record.op[:40]!r} in a bank of {bank.op}", record)
    if record.stored_id >= 2**32:
        yield _finding("warning", "id-range", f"id {record.stored_id} does not fit 32 bits", record)
    codec = codec_of(record.op)
    if record.key is None or codec is None:
        return
    if record.stored_id != record.key.id:
        message = f"id {record.stored_id} is not the key's hash, {record.key.id} (CANN recomputes it)"
        yield _finding("warning", "id", message, record)
    if faults := codec.faults(record.key):
        yield _finding("warning", "dead-key", f"the key can never match: {', '.join(faults)}", record)
    try:
        if extra := record.knowledge.keys() - to_json(record.tiling()).keys():
            yield _finding("warning", "extra-fields", f"CANN ignores {sorted(extra)!r:.200}", record)
    except InputError as error:
        yield _finding("error", "fields", str(error), record)


def _judge(record: Record, target: Target, report: BankCheck, rescore: bool) -> None:
    op, codec = record.op_type, codec_of(record.op)
    if op is None or codec is None:
        return
    problem = codec.judged_as(record.key)
    if problem is None or op.cannot_run(problem, target):
        message = "the key has types, formats or batches that are not modelled, so its tiling is unchecked"
        report.findings.append(_finding("warning", "unmodelled-key", message, record))
        return
    report.checked_for_legality += 1
    violations = op.check_record(record.tiling(), problem, target)
    for v in violations:
        report.findings.append(
            _finding("error" if v.hard else "note", v.rule, f"{record}: {v.message}", record)
        )
    if hazard := op.batch_hazard(record.tiling()):
        report.findings.append(_finding("warning", "batch-hazard", f"{record}: {hazard}", record))
    if reason := op.no_tuning(problem, target):
        report.findings.append(_finding("note", "not-read", f"{record}: {reason}", record))
        return
    if not rescore or record.problem() is None or any(v.hard for v in violations):
        return
    try:
        score = _score(op, record, problem, target)
    except TilewrightError as error:
        report.findings.append(_finding("note", "not-rescored", f"{record}: {error}", record))
        return
    report.scores.append(score)
    if score.stale:
        times = f"simulated {score.time_us:,.1f} us against the default's {score.default_time_us:,.1f} us"
        message = "; ".join([f"{record}: stale, {times}", *score.notes])
        report.findings.append(_finding("warning", "stale", message, record))


def _score(op: OpType[Any], record: Record, problem: Problem, target: Target) -> Score:
    tiling, evaluator = record.tiling(), Evaluator(op, problem, target)
    # The quick simulation is within 2% of the full one, so it settles only the clear cases.
    for quick in (True, False):
        own, default = evaluator.time_us(tiling, quick=quick), evaluator.time_us(quick=quick)
        if not 0.99 < own / default < STALE + 0.04:
            break
    return Score(
        line=record.line,
        problem=problem,
        time_us=own,
        default_time_us=default,
        speedup=default / own,
        stale=own > STALE * default,
        notes=op.caveats(tiling, problem, target),
    )
