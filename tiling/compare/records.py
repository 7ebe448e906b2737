"""Which records took effect, and what the two profiles prove about each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import Any, Literal

from simulator.chips import Chip
from simulator.errors import TilewrightError
from simulator.run import MAX_INSTRUCTIONS
from tiling.banks import Record
from tiling.banks.records import shared_key
from tiling.compare.changes import same_op
from tiling.compare.deployment import Deployment
from tiling.compare.matching import MatchedCall, TimedCall
from tiling.compare.noise import Shift
from tiling.compare.report import CompareReport, RecordEffect
from tiling.deliver.gate import Gate
from tiling.errors import InputError
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.registry.fields import to_json
from tiling.search.evidence import Evidence, Subject, gather
from tiling.search.facts import Fact, Observation
from tiling.search.settings import DEFAULT_MARGIN
from tiling.search.verdict import is_gain
from tiling.simulate.evaluate import Evaluator
from tiling.workloads.workload import WARNING

#: With fewer calls that no record touches, their change can take a gain away but cannot excuse a loss.
_LEAST_CONTROLS = 3

_Outcome = Literal["gain", "no_gain", "loss", "unproven"]


@dataclass(frozen=True)
class _RecordUse:
    """A record, and a call of the second profile that falls under its key."""

    record: Record
    evaluator: Evaluator
    pair: MatchedCall
    after: TimedCall
    shift: Shift | None
    tiling: Any
    expected_blocks: int
    default_blocks: int

    @property
    def runs_its_op(self) -> bool:
        return same_op(self.after.op, self.record.op)

    @property
    def baseline(self) -> TimedCall | None:
        """The same call, on the same op, in the first profile."""
        old = self.pair.before
        same = old and self.evaluator.problem in old.layouts and same_op(old.op, self.after.op)
        return old if old and same and not old.differences else None

    @property
    def shown_by_blocks(self) -> bool:
        usual = (self.baseline and self.baseline.blocks) or self.default_blocks
        return self.runs_its_op and self.after.blocks == self.expected_blocks != usual


@dataclass
class RecordJudge:
    deployment: Deployment
    #: The first is judged for. What is learnt holds for all.
    chips: Sequence[Chip]
    target: Target
    pairs: Sequence[MatchedCall]
    shifts: Sequence[Shift | None]
    #: Why no time can be put down to a record, as when the release changed too.
    confounded: str | None
    source: str
    #: The batched calls of the second profile. None if some have no shapes.
    batched: Sequence[Problem] | None
    max_instructions: int = MAX_INSTRUCTIONS

    def fill(self, report: CompareReport) -> None:
        chip = self.target.chip
        banks = [bank for bank in self.deployment.banks if bank.is_for(chip) or not bank.soc]
        uses: list[_RecordUse] = []
        for bank in banks:
            uses += self._uses(bank.by_identity, report.notes)
        drift = self._drift(uses)
        loaded = {use.record.op for use in uses if use.shown_by_blocks}
        rivals = Counter((id(use.pair), use.record.op) for use in uses)
        for use in uses:
            alone = rivals[id(use.pair), use.record.op] == 1
            report.records.append(self._effect(use, drift, loaded=use.record.op in loaded, alone=alone))
            report.observations += self._observations(use)
        report.records.sort(key=lambda effect: ("loss", "gain", "no_gain", "unproven").index(effect.outcome))
        held = {_key(record) for bank in banks for record in bank.records}
        report.unused_records = len(held - {_key(use.record) for use in uses})

    def _uses(self, records: dict[Any, Record], notes: list[str]) -> Iterator[_RecordUse]:
        ops = [get_op(name) for name in sorted({r.op for r in records.values() if r.key is not None})]
        for pair, shift in zip(self.pairs, self.shifts, strict=True):
            if pair.after is None or pair.after.differences:
                continue
            for op, problem in ((op, problem) for op in ops for problem in pair.after.layouts):
                if not op.delivery.codec or op.cannot_run(problem, self.target):
                    continue
                found = (records.get((op.name, key)) for key in op.delivery.codec.forms(problem).values())
                if record := next(filter(None, found), None):
                    evaluator = Evaluator(op, problem, self.target, max_instructions=self.max_instructions)
                    try:
                        tiling = record.tiling()
                        blocks = _blocks(evaluator, tiling), _blocks(evaluator, None)
                    except TilewrightError as error:
                        notes.append(f"{WARNING}the record for {record} was not judged: {error}")
                        continue
                    yield _RecordUse(record, evaluator, pair, pair.after, shift, tiling, *blocks)

    def _drift(self, uses: Sequence[_RecordUse]) -> float:
        """After over before, for the typical call that nothing touched."""
        touched = {id(use.pair) for use in uses}
        ratios = [
            shift.after_us / shift.before_us
            for pair, shift in zip(self.pairs, self.shifts, strict=True)
            if shift and id(pair) not in touched and pair.problems[0] == pair.problems[1]
        ]
        drift = median(ratios or [1.0])
        return drift if len(ratios) >= _LEAST_CONTROLS else min(drift, 1.0)

    def _effect(self, use: _RecordUse, drift: float, *, loaded: bool, alone: bool) -> RecordEffect:
        effect, after, shift = self._described(use), use.after, use.shift
        if not use.runs_its_op:
            effect.took_effect = "no"
            effect.reason = f"the call ran as {after.op}, which does not read a {effect.op} record"
            return effect
        if after.blocks and after.blocks != use.expected_blocks:
            effect.took_effect = "no"
            effect.reason = f"the block count was {after.blocks}, and the record's is {use.expected_blocks}"
            # A bank that was never loaded says nothing against its records.
            if loaded and alone and not self.confounded:
                effect.facts = self._facts(use, outcome="no_effect")
            return effect
        obstacle = self._obstacle(use, drift)
        if use.shown_by_blocks:
            effect.took_effect, sign = "yes", f"the block count is the record's {use.expected_blocks}"
        elif not obstacle and shift and shift.direction != "same":
            effect.took_effect, sign = "yes", "the block count cannot tell, but the time moved"
        else:
            sign = "the block count cannot tell whether it ran"
        if obstacle or shift is None:
            effect.reason = f"{sign}; {obstacle}"
            return effect
        effect.outcome, finding = _outcome(shift, effect, ran=loaded or effect.took_effect == "yes")
        if not alone and effect.outcome == "gain":
            effect.outcome, finding = "unproven", "a square operand hides which of two records the call met"
        effect.reason = f"{sign}; {finding}"
        if effect.outcome != "unproven":
            default = to_json(use.evaluator.default)
            effect.facts = [
                *self._facts(use, tiling=default, is_default=True, time_us=effect.before_us),
                *self._facts(use, time_us=effect.after_us, default_time_us=effect.before_us),
            ]
        return effect

    def _obstacle(self, use: _RecordUse, drift: float) -> str | None:
        """Why the change in time is no measurement of the record."""
        old, shift = use.baseline, use.shift
        if self.confounded:
            return self.confounded
        if old is None or shift is None:
            return "BEFORE does not run the same call on the same op, so the record's own part is unknown"
        if old.blocks == use.expected_blocks != use.default_blocks:
            return "BEFORE already has the record's block count, so it may have run with the bank too"
        if min(len(old.durations), len(use.after.durations)) < 2:
            return "one launch gives no noise to judge the time by: profile more steps"
        steadied = Shift(shift.before_us, shift.after_us / drift, shift.noise_us)
        if steadied.direction != shift.direction or _gains(shift) > _gains(steadied):
            return f"calls with no record moved too (by {drift - 1:+.0%}), so the change may not be its own"
        return None

    def _described(self, use: _RecordUse) -> RecordEffect:
        old, shift, evaluator = use.pair.before, use.shift, use.evaluator
        effect = RecordEffect(
            op=use.record.op,
            problem=evaluator.problem,
            tiling=to_json(use.tiling),
            took_effect="unknown",
            reason="",
            experimental=evaluator.op.delivery.experimental,
            blocks_expected=use.expected_blocks,
            blocks_before=old.blocks if old else None,
            blocks_after=use.after.blocks,
            before_us=round(shift.before_us, 4) if shift else None,
            after_us=round(median(use.after.durations), 4),
            noise_us=round(shift.noise_us, 4) if shift and shift.noise_us else None,
        )
        promised = self._promised.get((effect.op, effect.problem, frozenset(effect.tiling.items())))
        # A record that the simulator refuses still has its measured times.
        with suppress(TilewrightError):
            times = promised or (evaluator.time_us(), evaluator.time_us(use.tiling))
            effect.predicted_before_us, effect.predicted_after_us = (round(time, 4) for time in times)
        return effect

    @cached_property
    def _promised(self) -> dict[tuple[str, Problem, Any], tuple[float, float]]:
        """What the run that wrote the bank predicted."""
        return {
            (r.op, r.problem, frozenset(r.best.tiling.items())): (default.time_us, r.best.time_us)
            for r in self.deployment.results
            if r.chip == self.target.chip.name
            and (default := r.stock or r.default)
            and r.best
            and r.best.origin == "simulated"
        }

    def _about(self, use: _RecordUse) -> dict[str, Any]:
        return {"op": use.record.op, "cann": self.target.cann, "problem": use.evaluator.problem}

    def _observations(self, use: _RecordUse) -> list[Observation]:
        """What the gate needs to know of the call: another op that runs it, or a batch under its key."""
        op, seen = use.evaluator.op, self._about(use)
        if not use.runs_its_op:
            seen["ran_as"] = use.after.op
        elif self.batched is not None and op.batch_hazard(use.tiling):
            keys = {op.bank_key(problem.changed(batch=1)) for problem in self.batched}
            seen["batched"] = op.bank_key(use.evaluator.problem) in keys
        else:
            return []
        return [Observation(**seen, chip=chip.name) for chip in self.chips]

    def _facts(self, use: _RecordUse, **members: Any) -> list[Fact]:
        """A profile shows no numbers, so none is `checked`."""
        run = {"origin": "measured", "outcome": "ok", "cache": self.target.cache, "source": self.source}
        members = self._about(use) | run | {"tiling": to_json(use.tiling)} | members
        return [Fact(**members, chip=chip.name) for chip in reversed(self.chips)]


def _blocks(evaluator: Evaluator, tiling: Any) -> int:
    """How many a tiling, or the default, launches."""
    op, problem, target = evaluator.op, evaluator.problem, evaluator.target
    if tiling and (broken := [v.message for v in op.check(tiling, problem, target) if v.hard]):
        raise InputError(f"it is illegal, so take it out of the bank: {'; '.join(broken)}")
    derived = op.derived(tiling or evaluator.default, problem, target, as_default=tiling is None)
    return int(derived.get("blocks") or evaluator.launch(tiling).cores)


def _key(record: Record) -> Any:
    """One for all the forms that a tiling is written under."""
    served = record.problem() if record.key else None
    return (record.op, shared_key(record.op, served)) if served else record.identity


def _gains(shift: Shift) -> bool:
    return is_gain(shift.before_us / shift.after_us, DEFAULT_MARGIN)


def _outcome(shift: Shift, effect: RecordEffect, *, ran: bool) -> tuple[_Outcome, str]:
    gained = _gains(shift)
    if shift.direction == "slower":
        return "loss", "it is slower than the default"
    if shift.direction == "faster":
        if gained:
            return "gain", "it is faster than the default"
        return "no_gain", f"it gains less than the margin of {DEFAULT_MARGIN:.0%}"
    # Noise disproves a gain only if the gain would have stood out from it.
    hoped = max(1 + DEFAULT_MARGIN, (effect.predicted_before_us or 1) / (effect.predicted_after_us or 1))
    if ran and not gained and shift.before_us / hoped < shift.after_us - shift.bound_us:
        return "no_gain", "the change is within the noise, and a gain would have shown"
    return "unproven", "the change is within the noise"


def pass_through_gate(report: CompareReport, gate: Gate, stored: Sequence[Fact | Observation] = ()) -> None:
    """Say which measured records may go out. `stored` is what the registry knew under their keys."""
    known = [*stored, *report.observations, *(fact for effect in report.records for fact in effect.facts)]
    evidence: dict[Subject, Evidence[Fact]] = gather(known, gate.chip)
    for effect in report.records:
        if effect.facts:
            run = effect.facts[-1]
            own = evidence[Subject.of(run)]
            effect.withheld = gate.withholds(run, own, [f for f in own.current if not own.is_stale(f)])
            effect.confirmed = effect.outcome == "gain" and not effect.withheld
