"""From what the gate lets out to banks. Nothing here touches the disk."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel

from simulator.chips import Chip
from tiling.banks.bank import Bank
from tiling.banks.records import Record, codec_of
from tiling.deliver.choosing import Choice
from tiling.deliver.gate import Gate
from tiling.problem import DEFAULT_CANN, CannRelease, Problem, Target
from tiling.registry import create_tiling, get_op
from tiling.registry.delivery import BankKey
from tiling.search.evidence import Subject
from tiling.search.facts import Fact, Observation
from tiling.search.results import TuneResult
from tiling.workloads.profiles.device import same_numbers
from tiling.workloads.workload import Skipped


@dataclass
class Export:
    #: Only those that have a record.
    banks: list[Bank] = field(default_factory=list)
    #: Gains that are not exported, and why.
    refused: list[Skipped] = field(default_factory=list)
    #: Records that a device has rejected, to be taken out of the banks at these relative paths.
    withdrawn: dict[Path, list[Record]] = field(default_factory=dict)
    #: The keys that were tuned and got no record. An older record under one of them is worth a word.
    passed_over: dict[Path, set[BankKey]] = field(default_factory=dict)
    baseline: Bank | None = None
    #: Exported records whose gain is only simulated.
    simulated: int = 0
    #: Exported records that went out only because `--experimental` was given.
    experimental: int = 0
    notes: list[str] = field(default_factory=list)


class Ruling(BaseModel):
    """What the gate decided for one bank key, in a form that the registry can keep."""

    #: The record under each form of the key, and any that are carried from other banks.
    lines: list[str] = []
    saved_us: float = 0.0
    simulated: bool = False
    experimental: bool = False
    #: The first release that can run the record, unless all can.
    needs: CannRelease | None = None
    #: Our own record has a batch hazard, which a workload or the user has accepted.
    hazard: bool = False
    refused: list[Skipped] = []
    withdrawn: list[str] = []
    #: The forms of a key that was tuned and got no record.
    passed_over: list[dict[str, Any]] = []


def plan_export(
    results: Iterable[TuneResult],
    *,
    chips: Iterable[Chip] = (),
    baseline: Bank | None = None,
    experimental: bool = False,
    stored: Sequence[Fact | Observation] = (),
) -> Export:
    """The banks of a run that has yet to pass the gate. `chips` replace the shipped ones of their names."""
    gate = Gate(tuple(chips), experimental=experimental)
    return export_reviewed(gate.review(list(results), stored), gate, baseline)


def export_reviewed(
    results: Iterable[TuneResult], gate: Gate, baseline: Bank | None = None, same_chips: Sequence[str] = ()
) -> Export:
    """One record for each bank key with a gain that `gate.review` has let out.

    CANN loads a bank only under its own chip's name, so each of `same_chips` gets a copy.
    """
    keys: dict[Subject, list[TuneResult]] = defaultdict(list)
    for result in results:
        if result.verdict != "unsupported":
            keys[Subject.of(result)].append(result)
    rulings: dict[tuple[str, str], list[Ruling]] = defaultdict(list)
    for (op, chip, _), members in keys.items():
        rulings[op, chip].append(_rule_on_results(members, gate.chip(chip)))
    export = Export(baseline=baseline)
    for (op, chip), decided in sorted(rulings.items()):
        add_bank(export, op, gate.chip(chip), decided)
        for twin in map(gate.chip, same_chips):
            if twin.name != chip and (op, twin.name) not in rulings and same_numbers(twin, gate.chip(chip)):
                unsaid: dict[str, Any] = {
                    "refused": [],
                    "needs": None,
                    "hazard": False,
                    "simulated": False,
                    "experimental": False,
                }
                add_bank(export, op, twin, [ruling.model_copy(update=unsaid) for ruling in decided])
    return export


def rule_on_stored(choice: Choice[Any]) -> Ruling:
    """The ruling on one key of the registry."""
    op, gain, codec = choice.evidence.op, choice.gain, codec_of(choice.evidence.op)
    ruling = Ruling(refused=choice.left_out())
    if codec is None:
        return ruling
    forms = _forms(op, choice.problems)
    if gain:
        cann = choice.gate.cann or gain.cann or DEFAULT_CANN
        hit = {problem: choice.evidence.forms_hit(problem, cann) for problem in choice.problems}
        _add_gain(ruling, op, choice.evidence.chip, hit, gain.problem, gain.tiling)
        ruling.hazard = has_hazard(op, gain.tiling)
        ruling.saved_us, ruling.simulated = choice.saved_us(gain), gain.origin == "simulated"
        ruling.experimental = choice.gate.experimental and bool(choice.gate.objection(gain, choice.evidence))
    for fact in choice.carried:
        key = codec.parse(fact.bank_key)
        if not (gain and key in forms):
            _add_records(ruling, op, choice.evidence.chip, [key], codec.problem(key), fact.tiling)
    for fact in choice.disproved():
        keys = [codec.parse(fact.bank_key)] if fact.bank_key else forms
        ruling.withdrawn += [Record.build(op, key, fact.tiling).text for key in keys]
    ruling.passed_over = [] if ruling.lines else [key.to_json() for key in forms]
    return ruling


def _rule_on_results(members: Sequence[TuneResult], chip: Chip) -> Ruling:
    op = members[0].op
    forms = _forms(op, [member.problem for member in members])
    passing = [member for member in members if member.clearance and not member.withheld]
    ruling = Ruling(
        withdrawn=[Record.build(op, key, t).text for key in forms for m in members for t in _disproved(m)]
    )
    chosen = max(passing, key=lambda m: (m.best and m.best.origin == "measured", _gain_us(m)), default=None)
    if chosen and chosen.best:
        hit = {member.problem: member.key_forms for member in members}
        _add_gain(ruling, op, chip, hit, chosen.problem, chosen.best.tiling)
        ruling.hazard = has_hazard(op, chosen.best.tiling)
        ruling.saved_us, ruling.simulated = sum(map(_gain_us, passing)), chosen.best.origin == "simulated"
        ruling.experimental = chosen.clearance == "experimental"
    else:
        reasons = {str(member.problem): member.withheld for member in members if member.withheld}
        ruling.refused = [Skipped(what=what, reason=reason) for what, reason in reasons.items()]
        ruling.passed_over = [key.to_json() for key in forms]
    return ruling


def add_bank(export: Export, op: str, chip: Chip, rulings: Iterable[Ruling]) -> None:
    """Add the bank of one op type and chip, given the ruling on each of its keys."""
    bank, codec = Bank(chip.soc, chip.cube_cores, op, []), codec_of(op)
    path = bank.relative_path
    installed = export.baseline.by_identity if export.baseline and export.baseline.is_for(chip) else {}
    decided = []
    for ruling in rulings:
        export.refused += ruling.refused
        if ruling.withdrawn:
            export.withdrawn.setdefault(path, []).extend(map(Record.parse, ruling.withdrawn))
        if ruling.passed_over and codec:
            export.passed_over.setdefault(path, set()).update(map(codec.parse, ruling.passed_over))
        if ruling.lines:
            decided.append((ruling, list(map(Record.parse, ruling.lines))))
    # Of two keys with one hash, the one that saves more time gets the slot.
    slots: dict[Hashable, Record] = {}
    hazardous: list[str] = []
    needing: dict[CannRelease, list[Record]] = defaultdict(list)
    for ruling, records in sorted(decided, key=lambda pair: (-pair[0].saved_us, pair[1][0].key)):
        if installed and any(record.identity in installed for record in records):
            reason = "the baseline bank has a record for it, which is left alone"
            export.refused.append(Skipped(what=str(records[0]), reason=reason))
            export.passed_over.setdefault(path, set()).update(record.key for record in records if record.key)
            continue
        for record in records:
            if (holder := slots.setdefault(record.stored_id, record)) is not record:
                export.refused.append(collision(record, holder))
            else:
                export.simulated += ruling.simulated
                export.experimental += ruling.experimental
        if ruling.hazard:
            hazardous.append(str(records[0]))
        if ruling.needs:
            needing[ruling.needs].append(records[0])
    export.notes += _notes(hazardous, needing)
    if slots:
        bank.records.extend(sorted(slots.values(), key=lambda record: record.key or ()))
        export.banks.append(bank)


def _notes(hazardous: list[str], needing: dict[CannRelease, list[Record]]) -> Iterator[str]:
    """Each is said once, however many records it is about."""
    if hazardous:
        yield hazard_warning(", ".join(hazardous))
    for release, (first, *others) in sorted(needing.items()):
        each = f"Each of {len(others) + 1:,} records, such as that for {first},"
        yield f"{each if others else f'The record for {first}'} needs CANN {release} or later."


def hazard_warning(shapes: str) -> str:
    return f"Run no batched matmul of these under this bank, or its output could stay unwritten: {shapes}."


def collision(record: Record, holder: Record) -> Skipped:
    return Skipped(
        what=str(record), reason=f"its hash is that of {holder}, and a bank holds one record per hash"
    )


def _forms(op: str, problems: Iterable[Problem]) -> list[BankKey]:
    codec = codec_of(op)
    return list(dict.fromkeys(key for p in problems for key in codec.forms(p).values())) if codec else []


def _add_gain(
    ruling: Ruling,
    op: str,
    chip: Chip,
    hit: dict[Problem, list[str] | None],
    problem: Problem,
    members: dict[str, Any],
) -> None:
    """Under each form of the key, less those that a probe has shown CANN not to ask for."""
    codec, forms = codec_of(op), _forms(op, hit)
    asked = {
        key
        for each, names in hit.items()
        for name, key in (codec.forms(each) if codec else {}).items()
        if names is None or name in names
    }
    _add_records(ruling, op, chip, [key for key in forms if key in asked], problem, members)
    ruling.withdrawn += [Record.build(op, key, members).text for key in forms if key not in asked]


def _add_records(
    ruling: Ruling, op: str, chip: Chip, keys: list[BankKey], problem: Problem | None, members: dict[str, Any]
) -> None:
    ruling.lines += [Record.build(op, key, members).text for key in keys]
    if not (keys and problem):
        return
    op_type, tiling = get_op(op), create_tiling(op, members)
    for age, release in enumerate(get_args(CannRelease)):
        target = Target(chip, release)
        if not (
            op_type.cannot_run(problem, target)
            or any(v.hard for v in op_type.check_record(tiling, problem, target))
        ):
            ruling.needs = release if age else ruling.needs
            return


def has_hazard(op: str, members: dict[str, Any]) -> bool:
    return bool(get_op(op).batch_hazard(create_tiling(op, members)))


def _gain_us(result: TuneResult) -> float:
    return (
        (result.default.time_us - result.best.time_us) * result.count if result.default and result.best else 0
    )


def _disproved(result: TuneResult) -> list[dict[str, Any]]:
    """Tilings that an earlier export may hold, but whose gain a device has not borne out."""
    if result.verdict == "keep_default" and result.best and result.best.origin == "measured":
        return [*result.rejected, result.best.tiling, *(candidate.tiling for candidate in result.candidates)]
    return result.rejected
