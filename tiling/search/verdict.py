"""The verdict: what the search concludes, and what profiles and devices then change."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from simulator.chips import Chip
from tiling.banks.records import form_names, tunable
from tiling.problem import DEFAULT_CANN, Target
from tiling.registry import tunable_ops
from tiling.search import reasons
from tiling.search.evidence import Evidence, Subject, gather
from tiling.search.facts import Fact, Observation, rejections_of
from tiling.search.results import Candidate, TuneResult, Verdict
from tiling.search.scoring import TuningCase

#: Past this distance between a profile's time and the simulated default, the model is not trusted.
TRUSTED_ERROR = 0.25


def is_gain(speedup: float, margin: float) -> bool:
    return speedup > 1 and speedup >= 1 + margin


def of_search(speedup: float, margin: float, doubt: str | None) -> tuple[Verdict, str]:
    """For one problem, where a tiling gains for some problem under its key."""
    if not is_gain(speedup, margin):
        return "keep_default", reasons.shares_a_gain(not doubt)
    return ("uncertain", doubt) if doubt else ("faster", reasons.faster(speedup))


def beyond_belief(case: TuningCase, tiling: Any) -> str | None:
    """Why a gain that is robust in simulation is still only a candidate for a device."""
    if case.op.estimate:
        return f"its times are only estimates: {case.op.estimate}"
    return case.op.beyond_domain(tiling, case.problem, case.target)


def observations_of(results: Iterable[TuneResult], chip: Callable[[str], Chip]) -> list[Observation]:
    """What the workload showed. A call that ran one op type is noted for the others too."""
    with_banks = [op for op in tunable_ops() if op.delivery.codec]
    found: dict[Any, Observation] = {}
    # Where a profile shows one problem running two op types, each keeps the call that it runs.
    for result in sorted(results, key=lambda result: (result.reach != "no", bool(_doubt(result)))):
        if result.key_forms is not None:
            probe = Observation(
                op=result.op,
                chip=result.chip,
                cann=result.cann,
                problem=result.problem,
                forms_hit=result.key_forms,
            )
            found[probe.op, probe.chip, probe.cann, form_names(probe.op, probe.problem)] = probe
        passed_on = result.ran_as is None and result.reach_basis == "device"
        if not (result.ran_as or passed_on or result.block_mismatch) and result.batched_under_key is None:
            continue
        target = Target(chip(result.chip), result.cann)
        call = Observation(
            op=result.op, chip=result.chip, cann=result.cann, problem=result.problem, ran_as=result.ran_as
        )
        what = result.chip, result.cann, result.problem, result.ran_as is None
        for op in with_banks if result.ran_as else ():
            if not op.cannot_run(result.problem, target):
                found.setdefault((op.name, what), call.model_copy(update={"op": op.name}))
        if result.default:
            details: dict[str, Any] = {
                "block_mismatch": result.block_mismatch,
                "batched": result.batched_under_key,
            }
            if passed_on:
                details |= {"reach": result.reach, "reach_reason": result.reach_reason}
            made = result.model_dump(include={"simulator_version", "chip_fingerprint"})
            found[result.op, what] = call.model_copy(update=details | made | {"doubt": _doubt(result)})
    return list(found.values())


def _doubt(result: TuneResult) -> str | None:
    default, measured_us = result.stock or result.default, result.measured_us
    if result.reach == "no" or not (measured_us and default and default.origin == "simulated"):
        return None
    error = default.time_us / measured_us - 1
    if abs(error) <= TRUSTED_ERROR:
        return None
    return (
        f"the simulated default ({default.time_us:,.1f} us) is {abs(error):.0%} "
        f"{'above' if error > 0 else 'below'} the profile's measured {measured_us:,.1f} us"
    )


def evidence_for(
    results: Sequence[TuneResult], stored: Sequence[Fact | Observation], chip: Callable[[str], Chip]
) -> list[Evidence[Fact] | None]:
    """For each result that has a time: what the run itself and the registry know under its key."""
    subjects = [Subject.of(r) if r.default and r.best and tunable(r.op) else None for r in results]
    known = [*observations_of(results, chip), *stored]
    gathered: dict[Subject, Evidence[Fact]] = gather(known, chip, filter(None, subjects))
    for result, subject in zip(results, subjects, strict=True):
        if subject:
            facts = gathered[subject].facts
            measured = [fact.tiling for fact in facts if fact.origin == "measured"]
            facts += [fact for fact in rejections_of(result) if fact.tiling not in measured]
    return [gathered[subject] if subject else None for subject in subjects]


def with_evidence(result: TuneResult, evidence: Evidence[Fact] | None, margin: float) -> TuneResult:
    """The result as it stands once profiles and devices have had their say."""
    if not (evidence and result.default and result.best and (evidence.facts or evidence.observations)):
        return result
    target = Target(evidence.chip, result.cann, result.cache)
    routed = evidence.route(result.problem, target, result.ran_as)
    rejected = list({repr(run.tiling): run.tiling for run, _ in evidence.rejections}.values())
    changes: dict[str, Any] = {
        "reach": routed.reach,
        "reach_basis": routed.basis,
        "reach_reason": routed.reason,
        "block_mismatch": result.block_mismatch or evidence.block_mismatch(result.cann),
        "batched_under_key": evidence.batched,
        "rejected": rejected,
        "candidates": [candidate for candidate in result.candidates if candidate.tiling not in rejected],
    }
    if run := evidence.best_run(result.problem, result.cann, result.cache):
        changes |= _measured(run, evidence, result.stock or result.default, margin)
    elif result.best.tiling != result.default.tiling and (fault := evidence.rejection(result.best.tiling)):
        reason = f"the tuned tiling {fault}"
        changes |= {"verdict": "keep_default", "reason": reason, "best": result.default}
        changes |= {"speedup": 1.0, "speedup_range": None}
        changes["withheld"] = reason if result.verdict == "faster" else None
    elif result.best.origin != "measured" and (doubt := _doubt_under_key(result, evidence)):
        changes |= {"verdict": "uncertain", "reason": doubt}
    return result.model_copy(update=changes)


def _measured(run: Fact, evidence: Evidence[Fact], default: Candidate, margin: float) -> dict[str, Any]:
    speedup, checked = evidence.speedup(run) or 1.0, evidence.checked(run.tiling, run.cann or DEFAULT_CANN)
    faster, reason = is_gain(speedup, margin), f"measured {speedup:.2f}x on a device ({run.cache})"
    return {
        "verdict": "faster" if faster else "keep_default",
        "reason": reason if faster else f"{reason}, within the margin",
        "default": default.model_copy(update={"time_us": evidence.default_us(run), "origin": "measured"}),
        "best": Candidate(tiling=run.tiling, time_us=run.time_us or 0, origin="measured", checked=checked),
        "stock": None,
        "speedup": speedup,
        "speedup_range": None,
        "withheld": None,
    }


def _doubt_under_key(result: TuneResult, evidence: Evidence[Fact]) -> str | None:
    """A record serves every problem under its key, so a doubt about one holds back the gains of all."""
    doubts = evidence.doubts(result.cann)
    if result.problem in doubts and result.reach != "no":
        return doubts[result.problem]
    return reasons.not_trusted_for(next(iter(doubts))) if doubts and result.verdict == "faster" else None
