"""Which tuning results become bank records. Nothing here touches the disk."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from simulator.chips import Chip, get_chip
from simulator.errors import TilewrightError
from tiling.banks.bank import Bank
from tiling.banks.records import Record
from tiling.problem import CannRelease, Target
from tiling.registry import create_tiling, get_op, tunable_ops
from tiling.registry.delivery import BankKey
from tiling.search.results import Candidate, TuneResult
from tiling.search.totals import saved_us
from tiling.simulate.evaluate import Evaluator
from tiling.workloads.workload import Skipped

_TRUST = {"measured": 0, "simulated": 1, "imported": 2}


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
    notes: list[str] = field(default_factory=list)


def plan_export(
    results: Iterable[TuneResult],
    *,
    chips: Iterable[Chip] = (),
    baseline: Bank | None = None,
) -> Export:
    """One record for each bank key that has a safe gain. `chips` replace the shipped ones of their names."""
    export, own_chips = Export(baseline=baseline), {chip.name: chip for chip in chips}
    for (op, chip_name), keys in sorted(_by_key(results).items()):
        chip = own_chips.get(chip_name) or get_chip(chip_name)
        bank = Bank(chip.soc, chip.cube_cores, op, [])
        installed = baseline if baseline and baseline.is_for(chip) else None
        slots: dict[Hashable, Record] = {}
        # Of two keys with one hash, the one that saves more time gets the slot.
        for _, members in sorted(keys.items(), key=lambda item: (-sum(map(saved_us, item[1])), item[0])):
            codec = get_op(op).delivery.codec
            forms = dict.fromkeys(form for m in members for form in codec.forms(m.problem).values())
            if rejected := [Record.build(op, f, t) for f in forms for m in members for t in _disproved(m)]:
                export.withdrawn.setdefault(bank.relative_path, []).extend(rejected)
            best, refused = _choose(members, chip, installed)
            for form in forms:
                record = Record.build(op, form, best.tiling) if best else None
                if record and (holder := slots.setdefault(record.slot, record)) is not record:
                    refused = [collision(record, holder)]
                elif best and record:
                    export.simulated += best.origin == "simulated"
                    export.notes += _release_notes(record, chip)
                else:
                    export.passed_over.setdefault(bank.relative_path, set()).add(form)
            export.refused += refused
        if slots:
            bank.records.extend(sorted(slots.values(), key=lambda record: record.key or ()))
            export.banks.append(bank)
    return export


def collision(record: Record, holder: Record) -> Skipped:
    return Skipped(
        what=str(record), reason=f"its hash is that of {holder}, and a bank holds one record per hash"
    )


def _release_notes(record: Record, chip: Chip) -> list[str]:
    """A warning if older CANN releases cannot run the record."""
    op, problem, tiling = get_op(record.op), record.problem(), record.tiling()
    for age, release in enumerate(get_args(CannRelease)):
        if problem and not any(v.hard for v in op.check_record(tiling, problem, Target(chip, release))):
            return [f"The record for {record} needs CANN {release} or later."] if age else []
    return []


def _by_key(results: Iterable[TuneResult]) -> dict[tuple[str, str], dict[BankKey, list[TuneResult]]]:
    ops = {op.name: op for op in tunable_ops()}
    banks: dict[tuple[str, str], dict[BankKey, list[TuneResult]]] = defaultdict(lambda: defaultdict(list))
    for result in results:
        key = ops[result.op].bank_key(result.problem) if result.op in ops else None
        if key is not None and result.verdict != "unsupported":
            banks[result.op, result.chip][key].append(result)
    return banks


def _disproved(result: TuneResult) -> list[dict[str, Any]]:
    """Tilings that an earlier export may hold, but whose gain a device has not borne out."""
    if result.verdict == "keep_default" and result.best and result.best.origin == "measured":
        return [*result.rejected, result.best.tiling, *(candidate.tiling for candidate in result.candidates)]
    return result.rejected


def _choose(
    members: Sequence[TuneResult], chip: Chip, installed: Bank | None
) -> tuple[Candidate | None, list[Skipped]]:
    """The most trusted gain under one key that nothing speaks against, or else the reasons."""
    gains = [(member, member.best) for member in members if member.verdict == "faster" and member.best]
    refused: dict[str, str] = {}
    for member, best in sorted(gains, key=lambda gain: (_TRUST[gain[1].origin], -saved_us(gain[0]))):
        target = Target(chip, member.cann, member.cache)
        try:
            reason = _unwanted(member, target, installed) or _unsafe(best, member, target)
            reason = reason or _harm_to_others(best, members, chip)
        except TilewrightError as error:
            reason = str(error)
        if reason is None:
            return best, []
        refused.setdefault(str(member.problem), reason)
    return None, [Skipped(what=what, reason=reason) for what, reason in refused.items()]


def _unwanted(result: TuneResult, target: Target, installed: Bank | None) -> str | None:
    if result.ran_as not in (None, result.op):
        return f"the profile shows it running as {result.ran_as}"
    if result.reach == "no":
        return get_op(result.op).bypass(result.problem, target) or f"the call does not reach {result.op}"
    if installed and installed.record_for(result.op, result.problem):
        return "the baseline bank has a record for it, which is left alone"
    return None


def _unsafe(best: Candidate, result: TuneResult, target: Target) -> str | None:
    op, tiling = get_op(result.op), create_tiling(result.op, best.tiling)
    if best.origin == "imported":
        return "; ".join(v.message for v in op.check_record(tiling, result.problem, target) if v.hard) or None
    return op.export_refusal(tiling, result.problem, target)


def _harm_to_others(best: Candidate, members: Sequence[TuneResult], chip: Chip) -> str | None:
    """The record runs for every problem under its key, not only for the one that it was found for."""
    for other in members:
        if best.tiling in other.rejected:
            return f"a device showed it slower, wrong or without effect for {other.problem}"
        if other.reach == "no" or best.origin == "imported":
            continue
        if other.verdict == "uncertain" and best.origin != "measured":
            return f"it would also run for {other.problem}, where the model is not trusted"
        vouched = other.best and other.best.tiling == best.tiling and (other.speedup or 0) >= 1
        if not vouched and _slower(best.tiling, other, chip):
            return f"it would also run for {other.problem}, where it simulates slower than the default"
    return None


def _slower(members: dict[str, Any], result: TuneResult, chip: Chip) -> bool:
    op, target = get_op(result.op), Target(chip, result.cann, result.cache)
    evaluator = Evaluator(op, result.problem, target)
    return evaluator.time_us(create_tiling(result.op, members)) > evaluator.time_us()
