"""One run of `optimize`, in three parts: a survey, searches that the caller runs anywhere, and the report."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

from tiling.banks import Bank
from tiling.errors import InputError
from tiling.optimize.ledger import Ledger
from tiling.optimize.outcome import Outcome, shapes_after
from tiling.optimize.report import Action, ActionKind, OptimizeReport, StepTime
from tiling.optimize.server import Server, capture_action, memory_notes, merged, slower_than_the_next
from tiling.optimize.survey import Survey, survey
from tiling.optimize.tilings import tiling_actions
from tiling.problem import Problem
from tiling.registry import get_op
from tiling.search.planning import without_tilings
from tiling.search.report import TuneReport
from tiling.wording import plural
from tiling.workloads.models.model import VISION_TOWER, models_of
from tiling.workloads.reader import refuse_as_empty
from tiling.workloads.routing import AUTO
from tiling.workloads.scope import mark_batched_keys
from tiling.workloads.workload import WARNING, Shape, Workload

#: Where the options of `optimize` start from other values than those of `tune`.
DEFAULTS = {"op": AUTO, "cache": "model", "share_work": True}

_BANKS_DO_BETTER = "tuned tilings for the shapes as they are save more"
_DELIVERED_BY: dict[str, ActionKind] = {"bank": "bank", "call_argument": "call_argument"}


def as_served(workload: Workload) -> Workload:
    """With each model at the token counts that a server runs, unless some were given."""
    if not workload.shapes and not any(item.measured_total_us for item in workload.skipped):
        raise refuse_as_empty("matmul to work on", workload.skipped)
    served = replace(workload, entries=[*without_tilings(workload.shapes), *workload.skipped], models=[])
    for model in models_of(workload):
        served.models.append(other := model.at_server_tokens())
        if other is not model:
            old, new = model.workload(), other.workload()
            groups = {shape.group for shape in old.shapes}
            kept = [e for e in served.entries if not (isinstance(e, Shape) and e.group in groups)]
            # A vision tower runs on whole images, never in a step of decoding.
            run = [s for s in new.shapes if s.group == other.group or s.tokens == max(other.tokens)]
            served.entries = [*run, *kept]
            served.notes = [*(note for note in served.notes if note not in old.notes), *new.notes]
            mark_batched_keys(served, [])
    return served


def subject_of(workload: Workload) -> str:
    """The models that a workload is of, if it is of any."""
    groups = dict.fromkeys(shape.group for shape in workload.shapes if shape.tokens)
    return "; ".join(
        group for group in groups if group.removesuffix(VISION_TOWER) not in groups.keys() - {group}
    )


@dataclass(frozen=True)
class Optimization:
    #: As `as_served` gives it.
    workload: Workload
    survey: Survey

    @classmethod
    def of(
        cls,
        workload: Workload,
        margin: float,
        without: Collection[ActionKind] = (),
        baseline: Bank | None = None,
    ) -> "Optimization":
        """This simulates every call several times. `without` are the kinds of action to rule out."""
        if unknown := [kind for kind in without if kind not in get_args(ActionKind)]:
            raise InputError(
                f"{unknown[0]!r} is no kind of action: they are {', '.join(get_args(ActionKind))}"
            )
        return cls(workload, survey(workload, margin, without, baseline))

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.workload, self.survey.times)

    def to_search(self) -> Workload:
        """The shapes as they are, and again as the changes leave them, since ops and bank keys change too."""
        given = self.ledger.shapes
        after, offset = shapes_after(given, self.survey.changes), len(given) + 1
        offset += max((shape.alternatives or 0 for shape in given), default=0)
        changed = [
            replace(
                after[place],
                alternatives=offset + account.places[0] if account.places[1:] else None,
                batched_under_key=self._batched(given[place], after[place]),
            )
            for account in self.ledger.accounts
            for place in account.places
            if after[place] is not given[place] and not account.doubt
        ]
        return replace(self.workload, entries=[*self.workload.entries, *changed])

    def report(self, searched: TuneReport) -> OptimizeReport:
        """From the report on `to_search`, once that has passed the gate. It simulates nothing."""
        found, ledger, margin = self.survey, self.ledger, searched.margin
        results = [
            result.model_copy(update={"clearance": "barred", "withheld": "--without rules it out"})
            if result.clearance and _DELIVERED_BY.get(result.delivery) in found.without
            else result
            for result in searched.results
        ]
        today, declined = Outcome(ledger, [], results, margin), list(found.declined)
        outcome = Outcome(ledger, found.changes, results, margin) if found.changes else today
        if not searched.missing and self._total_us(today) < self._total_us(outcome):
            declined += [c.action.model_copy(update={"left_out": _BANKS_DO_BETTER}) for c in found.changes]
            outcome = today
        steps = outcome.steps(found.improvable)
        tilings = list(tiling_actions(outcome.gains, ledger))
        captures = self._captures(steps, [action for action in tilings if action.left_out], margin)
        actions = [*(change.action for change in outcome.changes), *captures, *found.optional]
        actions += [action for action in tilings if action.saved]
        actions.sort(key=lambda a: (bool(a.left_out), a.kind == "parallel_degree", -a.net_us))
        starts: list[Server | Action] = [found.server] if found.server else []
        starts += [action for action in actions if not action.left_out]
        return OptimizeReport(
            subject=subject_of(self.workload),
            conditions=list(dict.fromkeys(map(_conditions, ledger.shapes))),
            steps=steps,
            actions=actions,
            declined=declined,
            results=today.results,
            retuned=outcome.results if outcome.changes else [],
            environment=[variable for start in starts for variable in start.environment],
            arguments=merged(argument for start in starts for argument in start.arguments),
            skipped=searched.skipped,
            notes=[*self._warnings(searched), *self.workload.notes],
            missing=searched.missing,
            partial=bool(searched.missing),
            same_chips=searched.same_chips,
            margin=margin,
            experimental=searched.experimental,
        )

    def _total_us(self, outcome: Outcome) -> float:
        return sum(map(outcome.after_us, self.ledger.accounts))

    def _batched(self, before: Shape, after: Shape) -> bool | None:
        """Whether a batched call falls under a changed shape's key, if the workload shows all calls."""
        if before.batched_under_key is None:
            return None
        key = get_op(after.op).bank_key
        return key(after.problem) in set(map(key, self._batched_problems)) - {None}

    @cached_property
    def _batched_problems(self) -> set[Problem]:
        return {
            e.problem.changed(batch=1) for e in self.workload.entries if e.problem and e.problem.batch > 1
        }

    def _captures(self, steps: list[StepTime], unproven: list[Action], margin: float) -> list[Action]:
        """This comes last, since it compares whole steps. It takes its savings off them.

        A step that then runs at a larger size gains what that size gains from the `unproven` tilings.
        """
        server = self.survey.server
        if not server or "token_sizes" in self.survey.without:
            return []
        own = {step.tokens: step for step in steps if step.group == server.group and step.tokens}
        padded = {
            tokens: sum(layer.after_us for layer in step.layers if layer.name not in server.unpadded)
            for tokens, step in own.items()
        }
        if not (runs_as := slower_than_the_next(server, padded, margin)):
            return []
        for size, larger in runs_as.items():
            own[size].after_us -= padded[size] - padded[larger]
            own[size].experimental_us = own[larger].experimental_us
        for action in unproven:
            saved = {(step.group, step.tokens): step.us for step in action.saved}
            saved |= {(server.group, a): saved.get((server.group, b), 0.0) for a, b in runs_as.items()}
            action.saved = self.ledger.by_step((step, us) for step, us in saved.items() if us)
        return [capture_action(server, runs_as, padded, self.ledger)]

    def _warnings(self, searched: TuneReport) -> Iterator[str]:
        if self.survey.server:
            yield from memory_notes(self.survey.server, self.ledger.shapes)
        if searched.missing:
            yield (
                f"{WARNING}this report is partial. {plural(len(searched.missing), 'shape')} still had to be "
                "tuned, so a bank may save more than it says."
            )
        timed = {
            (s.op, s.problem) for place, s in enumerate(self.ledger.shapes) if place in self.survey.times
        }
        if failed := [r for r in searched.results if not r.default and (r.op, r.problem) in timed]:
            first = f"{failed[0].problem}: {failed[0].reason}"
            yield f"{WARNING}{plural(len(failed), 'shape')} could not be tuned, such as {first}"
        untimed = [a.shape.name or str(a.shape.problem) for a in self.ledger.accounts if not a.spent_us]
        untimed += [item.what for item in searched.skipped if not item.measured_total_us]
        if names := list(dict.fromkeys(untimed)):
            more = f" and {len(names) - 3:,} more" if names[3:] else ""
            yield f"{WARNING}these have no time, and are not counted: {', '.join(names[:3])}{more}."


def _conditions(shape: Shape) -> str:
    """The cache state is named only where it is not that of a running model."""
    target = shape.target
    cache = "" if target.cache == DEFAULTS["cache"] else f", {target.cache} L2 cache"
    return f"{target.chip.name}, CANN {target.cann}{cache}"
