"""The Optuna study that chooses a family, and a place on each of its axes."""

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from tiling.search.structures import Region, Structure

optuna.logging.set_verbosity(optuna.logging.WARNING)


class Study:
    """An in-memory study that starts from the structures already visited."""

    def __init__(
        self,
        regions: list[Region],
        visited: list[Structure],
        seed: int,
        sampler: optuna.samplers.BaseSampler | None = None,
    ) -> None:
        self._regions = regions
        self._families = CategoricalDistribution(range(len(regions)))
        self._study = optuna.create_study(sampler=sampler or optuna.samplers.TPESampler(seed=seed))
        self._study.add_trials(self._finished(s) for s in visited if s.region in regions)

    def ask(self) -> tuple[Region, list[int]]:
        self._trial = self._study.ask({"family": self._families})
        index = self._trial.params["family"]
        position = [self._trial.suggest_int(name, 0, axis.high) for name, axis in self._axes(index).items()]
        return self._regions[index], position

    def tell(self, cost: float) -> None:
        self._study.tell(self._trial, cost)

    def _axes(self, index: int) -> dict[str, IntDistribution]:
        axes = self._regions[index].axes
        return {f"{index}.{knob}": IntDistribution(0, len(values) - 1) for knob, values in axes.items()}

    def _finished(self, structure: Structure) -> optuna.trial.FrozenTrial:
        index = self._regions.index(structure.region)
        distributions: dict[str, BaseDistribution] = {"family": self._families, **self._axes(index)}
        params = dict(zip(distributions, (index, *structure.position), strict=True))
        return optuna.trial.create_trial(params=params, distributions=distributions, value=structure.cost)
