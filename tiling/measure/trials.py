"""Which tilings a kit tries: those of a tuning run or of a deployed bank that pass the gate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from simulator.chips import Chip
from simulator.errors import TilewrightError
from tiling.banks import Bank
from tiling.deliver.gate import Gate
from tiling.errors import InputError
from tiling.problem import Problem, Target
from tiling.registry import create_tiling, get_op
from tiling.registry.fields import to_json
from tiling.registry.op_type import OpType
from tiling.search.evidence import Evidence, Subject, gather
from tiling.search.facts import Fact, Observation, fact_of_record, timed_fact
from tiling.search.results import TuneResult
from tiling.search.verdict import evidence_for
from tiling.simulate.evaluate import Evaluator
from tiling.workloads.workload import Skipped

Known = Sequence[Fact | Observation]
#: Timed from Python, no call reads much below this.
_TIMER_FLOOR_US = 20.0
_CONTROL_SLOWDOWN = 2.5


@dataclass
class Use:
    """How much a workload uses one problem, and what a tiling should save on all those calls."""

    calls: int = 0
    saved_us: float = 0.0


@dataclass
class Trial:
    """The tilings to try for one bank key, or for one problem of an op type that has no bank."""

    op: OpType[Any]
    target: Target
    evidence: Evidence[Any]
    #: Best first.
    tilings: list[dict[str, Any]]
    uses: dict[Problem, Use] = field(default_factory=lambda: defaultdict(Use))

    def control(self) -> dict[str, Any] | None:
        """A legal tiling so slow that, if it does not change the time, the bank was not used."""
        op, target = self.op, self.target
        evaluators = [Evaluator(op, problem, target) for problem in self.uses]
        least_us = [_CONTROL_SLOWDOWN * max(e.time_us(quick=True), _TIMER_FLOOR_US) for e in evaluators]
        for tiling in op.slow_tilings(create_tiling(op.name, self.tilings[0]), evaluators[0].problem, target):
            if any(v.hard for problem in self.uses for v in op.check_record(tiling, problem, target)):
                continue
            if all(e.time_us(tiling, quick=True) >= us for e, us in zip(evaluators, least_us, strict=True)):
                return to_json(tiling)
        return None


def untimeable(op: OpType[Any]) -> str | None:
    if op.device_call:
        return None
    if op.delivery.kind == "paste":
        return f"PyTorch does not launch {op.name}: time your own build, and `measure import` reads the times"
    return f"a kit has no call that runs {op.name}"


def trials_of_results(
    results: Sequence[TuneResult], gate: Gate, stored: Known, top: int, *, recommended: bool
) -> Iterator[Trial | Skipped]:
    """`recommended` keeps only the best tiling of each gain."""
    keys: dict[tuple[Subject, str], list[TuneResult]] = defaultdict(list)
    # Where a profile hides the layout, a plan claims a gain only if every layout has one.
    doubtful = {r.alternatives for r in results if r.ran_as and r.verdict != "faster"} - {None}
    for result in results:
        unclaimed = result.withheld and result.alternatives in doubtful
        if recommended and (result.verdict != "faster" or result.clearance == "barred" or unclaimed):
            continue
        if reason := _not_worth_a_trial(result, recommended):
            yield Skipped(what=str(result.problem), reason=reason)
        else:
            keys[Subject.of(result), result.cann].append(result)
    known = {
        Subject.of(r): e for r, e in zip(results, evidence_for(results, stored, gate.chip), strict=True) if e
    }
    # Of the layouts that fit one profiled call, only one is counted.
    counted = {result.alternatives: result.problem for result in reversed(results)}
    for (subject, _), members in keys.items():
        first, evidence = members[0], known[subject]
        facts = list(_candidates(members, recommended))
        refusals = [gate.withholds_trial(fact, evidence) for fact in facts]
        passing = [fact.tiling for fact, refusal in zip(facts, refusals, strict=True) if not refusal]
        if not passing:
            reason = "the search found no candidate, other than the default, that is safe in a bank"
            yield Skipped(what=str(first.problem), reason=next((f"{reason}: {r}" for r in refusals), reason))
            continue
        target = Target(evidence.chip, first.cann, first.cache)
        trial = Trial(get_op(first.op), target, evidence, passing[:top])
        for member in members:
            use = trial.uses[member.problem]
            if member.alternatives is None or counted[member.alternatives] == member.problem:
                use.calls += member.count
                if member.default and member.best and member.reach != "no":
                    use.saved_us += (member.default.time_us - member.best.time_us) * member.count
        yield trial


def facts_of_bank(bank: Bank, chip: Chip) -> Iterator[Fact]:
    """Of its readable records."""
    for record in bank.records:
        with suppress(InputError):
            yield from filter(None, [fact_of_record(record, chip)])


def trials_of_bank(bank: Bank, target: Target, gate: Gate, stored: Known) -> Iterator[Trial | Skipped]:
    """Each record for the largest problem under its key, as one call."""
    subjects = map(Subject.of, facts_of_bank(bank, target.chip))
    known: dict[Subject, Evidence[Fact]] = gather(stored, gate.chip, subjects)
    trials: dict[Subject, Trial] = {}
    for record in bank.records:
        try:
            op, problem, fact = record.op_type, record.problem(), fact_of_record(record, target.chip)
            if not (op and problem and fact):
                yield Skipped(what=str(record), reason="we know of no call that has its key")
                continue
            subject = Subject.of(fact)
            evidence = known[subject]
            refusal = untimeable(op) or op.cannot_run(problem, target) or gate.withholds_trial(fact, evidence)
            if refusal:
                yield Skipped(what=str(record), reason=refusal)
                continue
            evaluator = Evaluator(op, problem, target)
            saved_us = evaluator.time_us(quick=True) - evaluator.time_us(record.tiling(), quick=True)
        except TilewrightError as error:
            yield Skipped(what=str(record), reason=str(error))
            continue
        trial = trials.setdefault(subject, Trial(op, target, evidence, []))
        trial.uses.setdefault(problem, Use(1, saved_us))
        if fact.tiling not in trial.tilings:
            trial.tilings.append(fact.tiling)
    yield from trials.values()


def _not_worth_a_trial(result: TuneResult, recommended: bool) -> str | None:
    if result.verdict == "unsupported" or not (result.default and result.best):
        return result.reason
    op = get_op(result.op)
    if op.delivery.kind == "none":
        return result.reason
    # A pattern can be wrong, and a trial settles it.
    if result.reach == "no" and (recommended or result.reach_basis != "pattern"):
        return f"it does not run as {result.op}"
    return untimeable(op)


def _candidates(members: Sequence[TuneResult], recommended: bool) -> Iterator[Fact]:
    seen = [member.default.tiling for member in members if member.default]
    for member in members:
        for candidate in (member.best,) if recommended else (member.best, *member.candidates):
            if candidate and candidate.tiling not in seen and (fact := timed_fact(member, candidate)):
                seen.append(candidate.tiling)
                yield fact
