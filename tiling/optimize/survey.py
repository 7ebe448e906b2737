"""Before any search: timing every call, and choosing the changes of layout and size that pay together."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel

from tiling.advice.changes import changed_call
from tiling.advice.timer import Timer
from tiling.banks import Bank
from tiling.optimize.call_levers import call_levers
from tiling.optimize.ledger import Account, Ledger
from tiling.optimize.model_levers import model_levers
from tiling.optimize.proposals import Lever, Proposal
from tiling.optimize.report import Action, ActionKind
from tiling.optimize.server import Server, other_degrees, server_of
from tiling.problem import Problem
from tiling.wording import plural
from tiling.workloads.models.model import VISION_TOWER, models_of
from tiling.workloads.workload import Shape, Workload

UNTRUSTED = "the simulator is not trusted for the calls that it changes"

#: A change is worth a user's trouble if it saves this share of a step, on average.
_LEAST_SHARE = 0.01
#: A larger change must save this much more than a smaller one to be preferred.
_PREFERENCE = 1.1
#: The calls, most affected first, that are simulated again with the simulator's constants moved.
_MOST_DOUBTED = 12


class Adopted(BaseModel):
    """A change that the plan makes. Both mappings go by a shape's place in the workload."""

    action: Action
    problems: dict[int, Problem]
    times: dict[int, float]


class Survey(BaseModel):
    """All the simulating that `optimize` does besides its searches. A job keeps it across a restart."""

    format_version: Literal[1] = 1
    #: Of one call of each shape that can be simulated, with the default or installed tiling.
    times: dict[int, float]
    #: Each on top of those before it.
    changes: list[Adopted] = []
    #: Worth a look, but no part of the total.
    optional: list[Action] = []
    declined: list[Action] = []
    #: The shapes that some change gains the margin on, whether or not it pays as a whole.
    improvable: set[int] = set()
    server: Server | None = None
    without: list[ActionKind] = []


@dataclass(frozen=True)
class _Trial:
    proposal: Proposal
    times: dict[int, float]
    saved: dict[Account, float]

    @property
    def net_us(self) -> float:
        return sum(self.saved.values())


def survey(
    workload: Workload, margin: float, without: Collection[ActionKind] = (), baseline: Bank | None = None
) -> Survey:
    surveyor, models = _Surveyor(workload, margin, without, Timer(baseline=baseline)), models_of(workload)
    groups = tuple(model.group for model in models)
    unnamed = [
        a for a in surveyor.ledger.accounts if not (a.shape.tokens and a.shape.group.startswith(groups))
    ]
    whole, single = call_levers(unnamed, surveyor.timer)
    surveyor.pull([*(lever for model in models for lever in model_levers(model)), *whole])
    surveyor.pull(single)
    found = surveyor.found
    if len(models) == 1:
        found.server = server_of(models[0])
    if "parallel_degree" not in without:
        for model in models:
            found.optional += other_degrees(model, surveyor.ledger, surveyor.timer)
    return found


class _Surveyor:
    def __init__(
        self, workload: Workload, margin: float, without: Collection[ActionKind], timer: Timer
    ) -> None:
        self.timer, self._margin = timer, margin
        self._shapes = workload.shapes
        self._times = self._simulated(enumerate(self._shapes))
        self.ledger = Ledger(workload, dict(self._times))
        self.found = Survey(times=self._times, without=sorted(without))

    def pull(self, levers: Sequence[Lever]) -> None:
        """Take the change that saves most, then weigh the others again on top of it."""
        waiting = list(levers)
        while trials := [(lever, trial) for lever in waiting if (trial := self._best(lever))]:
            paying = [(lever, trial) for lever, trial in trials if not self._objection(trial)]
            if not paying:
                self.found.declined += [self._action(trial, self._objection(trial)) for _, trial in trials]
                return
            lever, trial = max(paying, key=lambda pair: pair[1].net_us)
            waiting.remove(lever)
            self._take(trial)

    def _take(self, trial: _Trial) -> None:
        least, most = self._range(trial)
        if least <= 0:
            reason = "the gain is lost when the simulator's uncertain constants are varied"
            self.found.declined.append(self._action(trial, reason))
            return
        action = self._action(trial, trial.proposal.action.left_out)
        action.details.append(
            f"With the simulator's uncertain constants varied, the saving is "
            f"{least:.0%} to {most:.0%} of the one given."
        )
        if action.left_out:
            self.found.optional.append(action)
            return
        problems = {place: trial.proposal.problems[place] for place in trial.times}
        self.found.changes.append(Adopted(action=action, problems=problems, times=trial.times))
        self._times = self._times | trial.times
        for place, problem in problems.items():
            self._shapes[place] = changed_call(self._shapes[place], problem)

    def _best(self, lever: Lever) -> _Trial | None:
        best = None
        for trial in self._trials(lever(self._shapes)):
            if best is None or trial.net_us > max(best.net_us, best.net_us * _PREFERENCE):
                best = trial
        return best

    def _trials(self, proposals: Iterable[Proposal]) -> Iterator[_Trial]:
        for proposal in proposals:
            if proposal.action.kind in self.found.without:
                continue
            changed = {
                place: changed_call(self._shapes[place], problem)
                for place, problem in proposal.problems.items()
                if place in self._times and problem != self._shapes[place].problem
            }
            times = self._simulated(changed.items())
            # A change that makes a call impossible to time could hide a loss.
            if times and len(times) == len(changed):
                gaining = (
                    place for place, us in times.items() if us * (1 + self._margin) <= self._times[place]
                )
                self.found.improvable.update(gaining)
                yield _Trial(proposal, times, self.ledger.saved(self._times, times))

    def _simulated(self, shapes: Iterable[tuple[int, Shape]]) -> dict[int, float]:
        return {
            place: run.time_us
            for place, shape in shapes
            if not shape.measured_only and (run := self.timer.attempt(shape))
        }

    def _objection(self, trial: _Trial) -> str | None:
        steps = self.ledger.per_step(trial.saved)
        # A switch for the whole model must pay in the language model, which runs in every step.
        steps = [step for step in steps if not step.group.endswith(VISION_TOWER)] or steps
        if all(account.doubt for account in trial.saved):
            return UNTRUSTED
        if min(trial.net_us, sum(step.us for step in steps)) <= 0:
            gains_somewhere = any(step.share >= _LEAST_SHARE for step in steps)
            return (
                "it loses more in some steps than it saves in others, counting each size once"
                if gains_somewhere
                else "it saves nothing"
            )
        if sum(step.share for step in steps) / len(steps) < _LEAST_SHARE:
            return f"it saves under {_LEAST_SHARE:.0%} of the matmul time on average"
        if all(
            us * (1 + self._margin) < account.usual_us * self._margin for account, us in trial.saved.items()
        ):
            return f"no call gains the margin of {self._margin:.0%}"
        return None

    def _range(self, trial: _Trial) -> tuple[float, float]:
        """The least and the most that it saves with the constants moved, as multiples of its saving.

        Each step counts by its share, so that one long prefill does not outweigh all the decoding.
        Calls that are not simulated again are taken as alike.
        """
        shares = {account: us / self.ledger.before_us[account.step] for account, us in trial.saved.items()}
        heaviest = sorted(shares, key=lambda account: -abs(shares[account]))[:_MOST_DOUBTED]
        scale = sum(map(abs, shares.values())) / sum(abs(shares[account]) for account in heaviest)
        shifts = zip(*(self._shifts(trial, account) for account in heaviest), strict=False)
        multiples = [1.0, *(1 + scale * sum(shift) / sum(shares.values()) for shift in shifts)]
        return min(multiples), max(multiples)

    def _shifts(self, trial: _Trial, account: Account) -> Iterator[float]:
        """How a call's saving changes with each set of moved constants, as a share of its step."""
        place = next(place for place in account.places if place in trial.times)
        shape, now = self._shapes[place], self._times[place] / self.ledger.times[place]
        for chip in shape.target.chip.perturbed():
            moved = replace(shape, target=replace(shape.target, chip=chip))
            old, new = self.timer.run(moved), self.timer.run(moved, trial.proposal.problems[place])
            saved_us = account.worth(now * (1 - new.time_us / old.time_us))
            yield (saved_us - trial.saved[account]) / self.ledger.before_us[account.step]

    def _action(self, trial: _Trial, left_out: str | None) -> Action:
        action, details = trial.proposal.action, list(trial.proposal.action.details)
        measured = any(account.shape.measured_us for account in trial.saved)
        evidence = "simulated, scaled to your profile's times" if measured else "simulated"
        pairs = ((self._shapes[place], trial.proposal.problems[place]) for place in trial.times)
        moves = {(shape.op, op) for shape, new in pairs if (op := changed_call(shape, new).op) != shape.op}
        details += [
            f"Some calls then run {new} instead of {old}, and are timed so." for old, new in sorted(moves)
        ]
        touched = [a for a in self.ledger.accounts if trial.proposal.problems.keys() & set(a.places)]
        if doubted := [account for account in touched if account.doubt]:
            details.append(f"It also changes {plural(len(doubted), 'shape')} for which no saving is claimed.")
        # What the op types say of the call that gains most holds for much of the saving.
        largest = max(trial.saved, key=trial.saved.__getitem__)
        place = next(place for place in largest.places if place in trial.times)
        caveats = self.timer.run(self._shapes[place], trial.proposal.problems[place]).caveats
        details += [f"For {largest.shape.name or largest.shape.problem}, {caveat}." for caveat in caveats]
        if caveats:
            evidence += ", for calls unlike those that devices have timed"
        # A call with no simulated time could lose more than the others gain.
        untimed_us = sum(a.spent_us for a in touched if a not in trial.saved and a.doubt)
        if (unknown := untimed_us / sum(self.ledger.before_us.values())) >= _LEAST_SHARE:
            evidence += f"; it also changes calls that cannot be simulated ({unknown:.0%} of the time)"
        return action.model_copy(
            update={
                "saved": self.ledger.per_step(trial.saved),
                "evidence": f"{evidence}; confirm it on your NPU",
                "left_out": left_out,
                "details": details,
            }
        )
