"""The gate: whether a tiling may go out. Every command, route, page, lookup and merge asks here."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from simulator.chips import Chip, get_chip
from simulator.errors import TilewrightError
from tiling.banks.records import Record, tunable
from tiling.errors import InputError
from tiling.problem import DEFAULT_CANN, CannRelease, Problem, Target
from tiling.registry import create_tiling, get_op
from tiling.registry.op_type import OpType
from tiling.search import reasons
from tiling.search.evidence import Evidence
from tiling.search.facts import Fact, Observation, fact_of_record, timed_fact
from tiling.search.results import Candidate, TuneResult
from tiling.search.settings import DEFAULT_MARGIN
from tiling.search.verdict import evidence_for, with_evidence
from tiling.simulate.evaluate import Evaluator


class Objection(NamedTuple):
    #: A clause.
    reason: str
    #: Whether it is only a lack of proof, which `--experimental` accepts.
    waivable: bool = False
    #: Whether it is only a doubt about simulated times, which a device can settle.
    of_the_model: bool = False


@dataclass(frozen=True)
class Gate:
    """It judges by bank key and CANN release, since that is what a record acts on."""

    #: These replace the shipped chips of their names.
    chips: Sequence[Chip] = ()
    #: The release to judge for. If None, each tiling is judged for its own.
    cann: CannRelease | None = None
    experimental: bool = False
    margin: float = DEFAULT_MARGIN
    #: Calls a function that simulates, as `run(function, *arguments)`.
    run: Callable[..., Any] = operator.call

    def chip(self, name: str) -> Chip:
        return next((chip for chip in self.chips if chip.name == name), None) or get_chip(name)

    def withholds(self, fact: Fact, evidence: Evidence[Any], peers: Sequence[Fact] = ()) -> str | None:
        """Why the tiling must not go out, or None. `peers` are what was tuned under the same key."""
        return self._reason(self.objection(fact, evidence, peers))

    def withholds_trial(self, fact: Fact, evidence: Evidence[Any]) -> str | None:
        """Why not even a kit may run it. A lack of proof or of trust in the model is what a kit is for."""
        objection = self.objection(fact, evidence, trial=True)
        return objection.reason if objection and not objection.waivable else None

    def objection(
        self, fact: Fact, evidence: Evidence[Any], peers: Sequence[Fact] = (), *, trial: bool = False
    ) -> Objection | None:
        """The weightiest thing that speaks against a tiling, whether or not the user has waived it."""
        op = tunable(fact.op)
        if op is None or fact.is_default:
            return None
        target = Target(evidence.chip, self.cann or fact.cann or DEFAULT_CANN, fact.cache or "cold")
        waivable = []
        try:
            for objection in self._objections(op, fact, target, evidence, peers):
                if trial and objection.of_the_model:
                    continue
                if not objection.waivable:
                    return objection
                waivable.append(objection.reason)
        except TilewrightError as error:
            return Objection(str(error))
        return Objection("; also, ".join(waivable), waivable=True) if waivable else None

    def withholds_record(
        self, record: Record, chip: Chip, evidence: Evidence[Any] | None = None
    ) -> str | None:
        """For a record of a bank file. One whose key we cannot read is only carried along."""
        try:
            fact = fact_of_record(record, chip)
        except InputError as error:
            return str(error)
        return self.withholds(fact, evidence or Evidence(record.op, chip)) if fact else None

    def review(
        self, results: Sequence[TuneResult], stored: Sequence[Fact | Observation] = ()
    ) -> list[TuneResult]:
        """A run's results with their last verdicts and clearances. `stored` is what the registry knows."""
        evidence = evidence_for(results, stored, self.chip)
        judged = [with_evidence(*pair, self.margin) for pair in zip(results, evidence, strict=True)]
        facts = [timed_fact(r, r.best) if known else None for r, known in zip(judged, evidence, strict=True)]
        peers: dict[int, list[Fact]] = defaultdict(list)
        for fact, known in zip(facts, evidence, strict=True):
            if fact:
                peers[id(known)].append(fact)
        return [
            self._cleared(result, fact, known, peers[id(known)]) if fact and known else result
            for result, fact, known in zip(judged, facts, evidence, strict=True)
        ]

    def _cleared(
        self, result: TuneResult, fact: Fact, evidence: Evidence[Any], peers: list[Fact]
    ) -> TuneResult:
        op = get_op(result.op)
        changes: dict[str, Any] = {"clearance": None, "delivery": op.delivery.kind}
        changes["key_forms"] = evidence.forms_hit(result.problem, result.cann)
        hidden = op.delivery.experimental and not self.experimental
        if result.verdict == "faster" and result.best:
            objection = self.objection(fact, evidence, peers)
            changes["withheld"] = withheld = self._reason(objection)
            changes["clearance"] = "cleared"
            if objection:
                changes["clearance"] = "experimental" if objection.waivable else "barred"
            tiling, target = (
                create_tiling(op.name, fact.tiling),
                Target(evidence.chip, result.cann, result.cache),
            )
            paste = "" if withheld else op.paste(tiling, result.problem, target)
            changes["best"] = result.best.model_copy(update={"paste": paste})
            hidden = hidden or bool(withheld)
        elif hidden and result.best:
            changes["best"] = _without_paste(result.best)
        if hidden:
            changes["candidates"] = list(map(_without_paste, result.candidates))
        return result.model_copy(update=changes)

    def _reason(self, objection: Objection | None) -> str | None:
        if objection is None or (objection.waivable and self.experimental):
            return None
        return f"{objection.reason} (--experimental accepts that)" if objection.waivable else objection.reason

    def _objections(
        self, op: OpType[Any], fact: Fact, target: Target, evidence: Evidence[Any], peers: Sequence[Fact]
    ) -> Iterator[Objection]:
        if fault := evidence.rejection(fact.tiling):
            yield Objection(f"it {fault}")
        tiling = create_tiling(op.name, fact.tiling)
        if broken := _broken_rules(op, tiling, fact, target):
            yield Objection(broken)
        if fact.bank_key:
            return  # A record from another bank is carried as it is.
        yield from _about_the_call(op, fact, target, evidence)
        if (hazard := op.batch_hazard(tiling)) and evidence.batched is not False:
            if evidence.batched:
                yield Objection(f"{hazard}, and the workload has such a batched call")
            yield Objection(f"{hazard}, and no profile or model shows that there is none", waivable=True)
        if op.delivery.experimental and (lacking := _unconfirmed(op, fact, target, evidence)):
            yield Objection(lacking, waivable=True)
        if fact.origin != "imported":
            yield from self._about_peers(fact, evidence, peers)

    def _about_peers(self, fact: Fact, evidence: Evidence[Any], peers: Sequence[Fact]) -> Iterator[Objection]:
        """The record runs for every problem under its key, not only for the one that it was found for."""
        others: dict[Problem, list[Fact]] = defaultdict(list)
        for peer in peers:
            if peer.problem != fact.problem and not peer.bank_key:
                others[peer.problem].append(peer)
        for problem, facts in others.items():
            last = facts[-1]
            target = Target(evidence.chip, self.cann or last.cann or DEFAULT_CANN, last.cache or "cold")
            routed = evidence.route(problem, target)
            # Only a pattern says that the record will not run there, which is too little to risk a loss.
            if (routed.reach == "no" and routed.basis != "pattern") or get_op(fact.op).no_tuning(
                problem, target
            ):
                continue
            verdicts = {peer.verdict for peer in facts}
            if "uncertain" in verdicts and "faster" not in verdicts and fact.origin != "measured":
                yield Objection(reasons.not_trusted_for(problem))
            vouched = any(peer.tiling == fact.tiling and _no_slower(peer, evidence) for peer in facts)
            if not vouched and self.run(_simulates_slower, fact.op, fact.tiling, problem, target):
                yield Objection(
                    f"it would also run for {problem}, where it simulates slower than the default"
                )


def _broken_rules(op: OpType[Any], tiling: Any, fact: Fact, target: Target) -> str | None:
    """Our own records keep the prudent rules too. Those of others need only be legal."""
    codec = op.delivery.codec
    if codec is None:
        violations = op.check(tiling, fact.problem, target)
    elif fact.bank_key:
        served = codec.judged_as(codec.parse(fact.bank_key))
        modelled = served and not op.cannot_run(served, target)
        violations = op.check_record(tiling, served, target) if served and modelled else []
    elif fact.origin == "imported" and op.delivery.established:
        violations = op.check_record(tiling, fact.problem, target)
    else:
        return op.export_refusal(tiling, fact.problem, target)
    return "; ".join(violation.message for violation in violations if violation.hard) or None


def _about_the_call(
    op: OpType[Any], fact: Fact, target: Target, evidence: Evidence[Any]
) -> Iterator[Objection]:
    if reason := op.no_tuning(fact.problem, target):
        yield Objection(reason)
    # Pasted lines make a kernel that its user launches, wherever the framework sends the call.
    if op.delivery.kind != "paste":
        routed = evidence.route(fact.problem, target, fact.ran_as)
        if routed.reach == "no":
            yield Objection(routed.reason, waivable=routed.basis == "pattern")
    if evidence.forms_hit(fact.problem, target.cann) == []:
        yield Objection(
            f"a kit's probe found that CANN {target.cann} uses no record of this kind for {op.name} on "
            f"{target.chip.name} (`measure kit --probe` asks again)"
        )
    if mismatch := evidence.block_mismatch(target.cann):
        yield Objection(mismatch)
    if fact.origin == "simulated":
        for problem, doubt in evidence.doubts(target.cann).items():
            reason = doubt if problem == fact.problem else reasons.not_trusted_for(problem)
            yield Objection(reason, of_the_model=True)


def _unconfirmed(op: OpType[Any], fact: Fact, target: Target, evidence: Evidence[Any]) -> str | None:
    """Confirmation takes a measured time and a check of the numbers, both on this release."""
    timed = fact.origin == "measured" and (evidence.speedup(fact) or 0) > 1
    if not timed:
        return f"no device has confirmed that such a {op.name} tiling takes effect: `measure kit` tries it"
    if not (fact.checked or evidence.checked(fact.tiling, target.cann)):
        return "a device has timed it, but has not checked its numbers: `measure kit` does"
    return None


def _no_slower(fact: Fact, evidence: Evidence[Any]) -> bool:
    default_us = evidence.default_us(fact) if fact.origin == "measured" else fact.default_time_us
    return bool(fact.time_us and default_us and fact.time_us <= default_us)


def _simulates_slower(op: str, members: dict[str, Any], problem: Problem, target: Target) -> bool:
    evaluator = Evaluator(get_op(op), problem, target)
    return evaluator.time_us(create_tiling(op, members)) > evaluator.time_us()


def _without_paste(candidate: Candidate) -> Candidate:
    return candidate.model_copy(update={"paste": ""})
