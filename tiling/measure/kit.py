"""The folder to copy to an NPU host: one bank for each rank of candidate, and a script that times them."""

import json
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simulator.chips import Chip
from tiling.banks import Bank, Record
from tiling.banks.keys import GemmKey
from tiling.errors import InputError
from tiling.files import write_atomically
from tiling.problem import Target
from tiling.registry import create_tiling, get_op
from tiling.registry.fields import to_json
from tiling.search.results import TuneResult
from tiling.simulate.evaluate import Evaluator
from tiling.workloads.workload import Skipped

CONTROL = "control"
_SCRIPTS = Path(__file__).with_name("device")
#: Timed from Python, no call reads much below this.
_TIMER_FLOOR_US = 20.0


@dataclass
class Kit:
    chip: Chip
    #: Each problem to time, with its tiling in each bank.
    cases: list[dict[str, Any]] = field(default_factory=list)
    #: By bank name, the records by hash.
    banks: dict[str, dict[Hashable, Record]] = field(default_factory=lambda: defaultdict(dict))
    skipped: list[Skipped] = field(default_factory=list)


def plan_kit(results: Sequence[TuneResult], chip: Chip, top: int) -> Kit:
    """Up to `top` distinct candidates for each bank key. Each passes the same rules as an exported record."""
    kit = Kit(chip)
    keys: dict[tuple[str, GemmKey], list[TuneResult]] = defaultdict(list)
    for result in results:
        key = get_op(result.op).bank_key(result.problem)
        if result.verdict == "unsupported":
            kit.skipped.append(Skipped(what=str(result.problem), reason=result.reason))
        elif not isinstance(key, GemmKey):
            kit.skipped.append(Skipped(what=str(result.problem), reason=f"no bank can steer {result.op}"))
        elif result.reach == "no":
            kit.skipped.append(Skipped(what=str(result.problem), reason=f"it does not run as {result.op}"))
        else:
            keys[result.op, key].append(result)
    for (_, key), members in keys.items():
        _add_key(kit, key, members, top)
    if not kit.cases:
        reasons = "".join(f"\n  {item.what}: {item.reason}" for item in kit.skipped[:10])
        raise InputError(f"the results hold nothing to try on a device{reasons}")
    return kit


def write_kit(kit: Kit, folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(
            f"{folder} is not an empty folder; a kit gets its own, so that no measurement is lost"
        )
    # An empty bank folder keeps the user's own custom records out of the default's time.
    (folder / "banks" / "default").mkdir(parents=True)
    for name, slots in kit.banks.items():
        for op in {record.op for record in slots.values()}:
            bank = Bank(kit.chip.soc, kit.chip.cube_cores, op, [r for r in slots.values() if r.op == op])
            path = folder / "banks" / name / bank.relative_path
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, bank.text())
    for script in ("run.py", "time_bank.py"):
        write_atomically(folder / script, (_SCRIPTS / script).read_text(encoding="utf-8"))
    manifest = {
        "format_version": 1,
        "soc": kit.chip.soc,
        "l2_bytes": kit.chip.l2_bytes,
        "banks": sorted(kit.banks, key=lambda name: (name != CONTROL, len(name), name)),
        "cases": kit.cases,
    }
    write_atomically(folder / "kit.json", json.dumps(manifest, indent=1) + "\n")


def _add_key(kit: Kit, key: GemmKey, members: Sequence[TuneResult], top: int) -> None:
    first = members[0]
    target = Target(kit.chip, first.cann, first.cache)
    tilings = {f"rank{rank}": t for rank, t in enumerate(_candidates(members, target)[:top], 1)}
    if not tilings:
        reason = "the search found no candidate, other than the default, that is safe in a bank"
        kit.skipped.append(Skipped(what=str(first.problem), reason=reason))
        return
    if control := _control(tilings["rank1"], members, target):
        tilings[CONTROL] = control
    records = {name: Record.build(first.op, key, tiling) for name, tiling in tilings.items()}
    if holder := kit.banks["rank1"].get(records["rank1"].slot):
        reason = f"its hash is that of {holder}: give it a kit of its own"
        kit.skipped.append(Skipped(what=str(first.problem), reason=reason))
        return
    for name, record in records.items():
        kit.banks[name][record.slot] = record
    for problem, cann in dict.fromkeys((member.problem, member.cann) for member in members):
        kit.cases.append({"op": first.op, "cann": cann, "problem": problem.model_dump(), "tilings": tilings})


def _candidates(members: Sequence[TuneResult], target: Target) -> list[dict[str, Any]]:
    first = members[0]
    op = get_op(first.op)
    seen = [tiling for member in members for tiling in member.rejected]
    seen += [first.default.tiling] if first.default else []
    found = []
    for member in members:
        for candidate in filter(None, (member.best, *member.candidates)):
            if candidate.tiling not in seen:
                seen.append(candidate.tiling)
                tiling = create_tiling(op.name, candidate.tiling)
                if op.export_refusal(tiling, first.problem, target) is None:
                    found.append(candidate.tiling)
    return found


def _control(best: dict[str, Any], members: Sequence[TuneResult], target: Target) -> dict[str, Any] | None:
    """A legal tiling so slow that, if it does not change the time, the bank was not used."""
    op, problem = get_op(members[0].op), members[0].problem
    default_us = max(member.default.time_us if member.default else 0 for member in members)
    for tiling in op.slow_tilings(create_tiling(op.name, best), problem, target):
        if any(violation.hard for violation in op.check_record(tiling, problem, target)):
            continue
        if Evaluator(op, problem, target).time_us(tiling, quick=True) >= 2.5 * max(
            default_us, _TIMER_FLOOR_US
        ):
            return to_json(tiling)
    return None
