"""Planning a kit: what it times on a device, under which banks, and in which order."""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from simulator.chips import Chip
from tiling.banks import Bank, Record
from tiling.deliver.gate import Gate
from tiling.errors import InputError
from tiling.measure.cases import CONTROL, PROBE, RANK, Kit, KitCase
from tiling.measure.folder import write_kit
from tiling.measure.purpose import ChangeKind, Replaced
from tiling.measure.trials import Known, Trial, trials_of_bank, trials_of_results, untimeable
from tiling.problem import Problem, Target
from tiling.registry import get_op, tunable_ops
from tiling.registry.calls import Basis
from tiling.search.results import TuneResult
from tiling.workloads.profiles.device import same_numbers
from tiling.workloads.workload import Shape, Skipped

__all__ = ["Kit", "ProblemChange", "plan_bank_kit", "plan_kit", "write_kit"]

#: Each round starts torch_npu anew for each bank, so later ones are ever longer.
_FIRST_ROUND, _ROUND_GROWTH = 8, 4
#: More than one, in case the first runs another op than we think.
_PROBED_CALLS = 2


@dataclass(frozen=True)
class ProblemChange:
    """Two problems that do the same job. `saved_us` is the simulated saving on all the calls of `before`."""

    kind: ChangeKind
    before: Shape
    after: Shape
    saved_us: float


def plan_kit(
    results: Sequence[TuneResult],
    chip: Chip,
    top: int = 3,
    *,
    recommended: bool = False,
    changes: Sequence[ProblemChange] = (),
    stored: Known = (),
    minutes: float | None = None,
    same_chips: Sequence[str] = (),
) -> Kit:
    """Up to `top` tilings for each bank key or call argument, and both sides of each change.

    `recommended` keeps only the best tiling of each gain. `stored` is what the registry knows of the results.
    """
    gate = Gate((chip,))
    trials = trials_of_results(results, gate, stored, top, recommended=recommended)
    twins = [twin for twin in map(gate.chip, same_chips) if same_numbers(chip, twin)]
    return _plan(Kit(chip, budget_minutes=minutes, same_chips=twins), trials, changes, "the results hold")


def plan_bank_kit(
    banks: Sequence[Bank], target: Target, *, stored: Known = (), minutes: float | None = None
) -> Kit:
    """The records of a deployed bank, to time them again on the target's release."""
    gate = Gate((target.chip,), target.cann)
    trials = (trial for bank in banks for trial in trials_of_bank(bank, target, gate, stored))
    return _plan(Kit(target.chip, budget_minutes=minutes), trials, (), "the bank holds")


def _plan(kit: Kit, trials: Iterable[Trial | Skipped], changes: Sequence[ProblemChange], what: str) -> Kit:
    planner = _Planner(kit)
    for trial in trials:
        if isinstance(trial, Skipped):
            kit.skipped.append(trial)
        else:
            planner.add_trial(trial)
    for change in changes:
        planner.add_change(change)
    if not planner.calls:
        reasons = "".join(f"\n  {item.what}: {item.reason}" for item in kit.skipped[:10])
        raise InputError(f"{what} nothing to try on a device{reasons}")
    planner.add_probes()
    kit.rounds = planner.rounds()
    return kit


class _Planner:
    def __init__(self, kit: Kit) -> None:
        self.kit = kit
        self.calls: dict[Hashable, KitCase] = {}
        #: For each call, those that say nothing unless it is timed too.
        self._together: dict[KitCase, list[KitCase]] = {}
        #: For each set of banks, the hashes that its calls may ask for.
        self._asked: dict[str, set[Hashable]] = defaultdict(set)
        #: By class of key, the calls that could be probed: how sure their route is, and how to probe them.
        self._to_probe: dict[str, list[tuple[Basis, KitCase, str, dict[str, Any]]]] = defaultdict(list)

    def add_trial(self, trial: Trial) -> None:
        op, target, codec = trial.op, trial.target, trial.op.delivery.codec
        suffix = self._free_banks(trial) if codec else ""
        tilings = {f"{RANK}{rank}{suffix}": tiling for rank, tiling in enumerate(trial.tilings, 1)}
        if control := trial.control():
            tilings[f"{CONTROL}{suffix}"] = control
        for problem, use in trial.uses.items():
            call = self._call(op.name, problem, target)
            call.tilings |= tilings
            call.purpose.calls, call.purpose.saved_us = use.calls, use.saved_us
            if codec is None:
                continue
            forms = trial.evidence.forms_hit(problem, target.cann)
            for form, key in codec.forms(problem).items():
                for name, tiling in tilings.items() if forms is None or form in forms else ():
                    self._add_record(name, Record.build(op.name, key, tiling))
            if op.delivery.experimental and forms is None:
                call.key_class = f"{op.name} on CANN {target.cann} ({'; '.join(codec.forms(problem))})"
                routed = trial.evidence.route(problem, target)
                # Where the call may run another op, a miss would say nothing about the key.
                if control and routed.reach == "yes":
                    self._to_probe[call.key_class].append((routed.basis, call, suffix, control))

    def add_change(self, change: ProblemChange) -> None:
        sides = change.before, change.after
        for shape in sides:
            op = get_op(shape.op)
            if reason := shape.measured_only or untimeable(op) or op.cannot_run(shape.problem, shape.target):
                self.kit.skipped.append(Skipped(what=str(shape.problem), reason=reason))
                return
        before, after = (self._call(shape.op, shape.problem, shape.target) for shape in sides)
        after.purpose.replaces.append(
            Replaced(kind=change.kind, problem=before.problem, calls=sides[0].count, saved_us=change.saved_us)
        )
        joined = list(dict.fromkeys([*self._together[before], *self._together[after]]))
        self._together |= dict.fromkeys(joined, joined)

    def add_probes(self) -> None:
        """A probe's bank holds one form alone, so that no other call's record can answer in its place."""
        numbers: dict[tuple[str, str], int] = {}
        for able in self._to_probe.values():
            able.sort(key=lambda each: (get_args(Basis).index(each[0]), -each[1].saved_us))
            for _, call, suffix, control in able[:_PROBED_CALLS]:
                codec = get_op(call.op).delivery.codec
                for form, key in codec.forms(call.problem).items() if codec else ():
                    name = f"{PROBE}{numbers.setdefault((form, suffix), len(numbers) + 1)}"
                    call.tilings[name], call.probes[name] = control, form
                    self._add_record(name, Record.build(call.op, key, control))

    def rounds(self) -> list[list[KitCase]]:
        """The probes are in the first, as all else depends on them."""
        groups = list({id(group): group for group in self._together.values()}.values())
        groups.sort(key=lambda group: -sum(call.saved_us for call in group))
        rounds: list[list[KitCase]] = [[]]
        for group in groups:
            if any(call.probes for call in group):
                rounds[0] += group
            elif len(rounds[-1]) < _FIRST_ROUND * _ROUND_GROWTH ** (len(rounds) - 1):
                rounds[-1] += group
            else:
                rounds.append(list(group))
        return rounds

    def _call(self, op: str, problem: Problem, target: Target) -> KitCase:
        call = self.calls.setdefault((op, target.cann, problem), KitCase(op, target.cann, problem))
        call.purpose.cache = "warm" if target.cache == "warm" else "cold"
        self._together.setdefault(call, [call])
        return call

    def _add_record(self, trial: str, record: Record) -> None:
        self.kit.banks[trial][record.slot] = record

    def _free_banks(self, trial: Trial) -> str:
        """The suffix of the first set of banks in which no other record could answer one of its calls.

        Two keys can have one hash, and a call near a bound of the pattern has a record for each op.
        """
        asked = {
            (op.name, key.id)
            for op in tunable_ops()
            for problem in trial.uses
            if op.delivery.codec and not op.cannot_run(problem, trial.target)
            for key in op.delivery.codec.forms(problem).values()
        }
        suffixes = (f"-{number}" if number > 1 else "" for number in itertools.count(1))
        suffix = next(each for each in suffixes if self._asked[each].isdisjoint(asked))
        self._asked[suffix] |= asked
        return suffix
