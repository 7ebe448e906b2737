"""The Optuna study of one search, whose trials are structures, and our sampler for it."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalChoiceType
from optuna.samplers import BaseSampler, NSGAIISampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial

from tiling.registry.fields import to_json
from tiling.search.structures import Structure, Subspace

# Optuna would log every trial, and the traceback of a failed one, which our callers report themselves.
optuna.logging.set_verbosity(optuna.logging.ERROR)

_OPTUNA_SAMPLERS: dict[str, Callable[..., BaseSampler]] = {
    "tpe": TPESampler,
    "random": RandomSampler,
    "nsga2": NSGAIISampler,
}
_FAMILY = "family"

Params = Mapping[str, CategoricalChoiceType]
Step = Callable[[Structure], None]
Filter = Callable[[Structure], bool]


class BoundSampler(BaseSampler):
    """Proposes each structure once, unless by its turn it is pruned or has nothing left to try.

    Those that have been simulated go first, by their time. The others follow by their bounds.
    """

    def __init__(
        self, structures: Iterable[Structure], cutoff: Callable[[], float], wanted: Filter | None = None
    ) -> None:
        self._waiting = deque(sorted(structures, key=lambda s: (s.cost, s.lower_bound)))
        self._cutoff, self._wanted = cutoff, wanted or (lambda _: True)
        self._proposed: Params = {}

    def exhausted(self) -> bool:
        cutoff, waiting = self._cutoff(), self._waiting
        while waiting and not (waiting[0].lower_bound < cutoff and self._wanted(waiting[0])):
            waiting.popleft()
        return not waiting

    def before_trial(self, study: optuna.Study, trial: FrozenTrial) -> None:
        self._proposed = _params(self._waiting.popleft())

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {}

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        return self._proposed[param_name]


class StructureStudy:
    """An in-memory study. A trial's value is the best simulated time of its structure so far."""

    def __init__(self, structures: list[Structure], cutoff: Callable[[], float]) -> None:
        self.study = optuna.create_study(sampler=BoundSampler([], cutoff))
        self._cutoff = cutoff
        self._structures = {tuple(_params(structure).values()): structure for structure in structures}
        subspaces = sorted({s.subspace for s in structures}, key=lambda subspace: subspace.name)
        self._axes = {
            subspace.name: [
                _Axis(_parameter(subspace, knob), values) for knob, values in subspace.axes.items()
            ]
            for subspace in subspaces
        }
        #: For each trial that ran: its structure, and that structure's best tiling at the time.
        self._outcomes: dict[int, tuple[Structure, Any]] = {}

    def run(
        self, structures: Iterable[Structure], step: Step, done: Callable[[], bool], wanted: Filter | None
    ) -> None:
        """Apply a step to those of the structures that our sampler proposes."""
        sampler = BoundSampler(structures, self._cutoff, wanted)
        self._optimize(sampler, step, lambda: done() or sampler.exhausted())

    def run_sampled(self, name: str, seed: int, step: Step, done: Callable[[], bool]) -> None:
        """Apply a step to whatever one of Optuna's own samplers proposes."""
        self._optimize(_OPTUNA_SAMPLERS[name](seed=seed), step, done)

    def _optimize(self, sampler: BaseSampler, step: Step, done: Callable[[], bool]) -> None:
        """Run trials until `done`. One with no legal tiling, or with too high a bound, is pruned."""

        def objective(trial: optuna.Trial) -> float:
            structure, cost = self._suggest(trial), math.inf
            if structure and structure.lower_bound < self._cutoff():
                step(structure)
                cost = structure.cost
                self._outcomes[trial.number] = structure, structure.tiling
            if done():
                self.study.stop()
            if cost == math.inf:
                raise optuna.TrialPruned
            return cost

        if not done():
            self.study.sampler = sampler
            self.study.optimize(objective)

    def described_trials(self) -> list[FrozenTrial]:
        """Copies of the trials, each with its lower bound and tiling as user attributes."""
        trials = self.study.get_trials()
        for number, (structure, tiling) in self._outcomes.items():
            trials[number].user_attrs = {
                "lower_bound_us": structure.lower_bound,
                "tiling": None if tiling is None else to_json(tiling),
            }
        return trials

    def _suggest(self, trial: optuna.Trial) -> Structure | None:
        names = list(self._axes)
        family = trial.suggest_categorical(_FAMILY, names) if len(names) > 1 else names[0]
        return self._structures.get((family, *(axis.suggest(trial) for axis in self._axes[family])))


class _Axis:
    """One knob as a parameter. Whole numbers keep their order, which samplers and plots can use."""

    def __init__(self, name: str, values: Sequence[Any]) -> None:
        self.name, self.values = name, [_plain(value) for value in values]
        self.numbers = sorted(values) if all(type(value) is int for value in values) else []
        self.step = math.gcd(*(number - self.numbers[0] for number in self.numbers)) or 1

    def suggest(self, trial: optuna.Trial) -> CategoricalChoiceType:
        if not self.numbers:
            return trial.suggest_categorical(self.name, self.values)
        asked = trial.suggest_int(self.name, self.numbers[0], self.numbers[-1], step=self.step)
        return int(self.numbers[bisect_left(self.numbers, asked)])


def _params(structure: Structure) -> Params:
    subspace = structure.subspace
    knobs = {_parameter(subspace, knob): _plain(structure.knobs[knob]) for knob in subspace.axes}
    return {_FAMILY: subspace.name, **knobs}


def _parameter(subspace: Subspace, knob: str) -> str:
    return f"{subspace.name}: {knob}"


def _plain(value: Any) -> CategoricalChoiceType:
    """Optuna stores only plain values."""
    return value if isinstance(value, int | float | str) else str(value)
