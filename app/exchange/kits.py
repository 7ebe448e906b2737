"""Between the registry and a user's device: a kit that knows what is stored, and the runs that come back."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from app.store import Measured, Store, open_store
from simulator.chips import Chip, get_chip, load_chip
from tiling.advice import Alternative, advise
from tiling.banks import bank_files, read_bank
from tiling.banks.bank import NAME_FORM, SUFFIX
from tiling.deliver.outputs import RESULTS_FILE
from tiling.errors import InputError
from tiling.measure.kit import Kit, ProblemChange, plan_bank_kit, plan_kit
from tiling.measure.purpose import ChangeKind
from tiling.measure.runs import DeviceRun
from tiling.measure.trials import Known, facts_of_bank
from tiling.measure.tuned import read_results
from tiling.problem import Target
from tiling.search.facts import Observation
from tiling.search.results import TuneResult
from tiling.workloads.cells import parse_cann
from tiling.workloads.workload import Shape, Workload


def holds_banks_only(path: Path) -> bool:
    if path.is_dir():
        return not (path / RESULTS_FILE).exists() and any(path.rglob(f"*{SUFFIX}"))
    return path.name.endswith(SUFFIX)


@dataclass(frozen=True)
class KitRequest:
    source: Path
    db: str | None = None
    chip: str | None = None
    cann: str | None = None
    #: Ask again which forms of a key are hit.
    probe: bool = False
    minutes: float | None = None

    def of_results(self, top: int, *, advice: bool = False) -> Kit:
        report = read_results(self.source)
        results = report.results
        chip = self._one_chip({result.chip for result in results}, "the results are")
        results = [result for result in results if result.chip == chip.name]
        if self.cann:
            cann, tuned_for = parse_cann(self.cann), sorted({result.cann for result in results})
            if not (results := [result for result in results if result.cann == cann]):
                raise InputError(
                    f"the results are for CANN {', '.join(tuned_for)}: run `tune` on them with "
                    f"--cann {cann}, or add --deployed to time their banks as they are"
                )
        if self.probe:
            results = [result.model_copy(update={"key_forms": None}) for result in results]
        stored = self._stored(chip, (result for result in results if result.default))
        changes = list(_advised(results, chip)) if advice else []
        return plan_kit(
            results,
            chip,
            top,
            changes=changes,
            stored=stored,
            minutes=self.minutes,
            same_chips=report.same_chips,
        )

    def of_banks(self) -> Kit:
        if not self.cann:
            raise InputError(
                "a bank does not say which CANN it runs under: give the host's release as --cann"
            )
        banks = [(bank, bank.chip()) for bank in map(read_bank, bank_files([self.source]))]
        if not (names := {chip.name for _, chip in banks if chip}):
            raise InputError(f"{self.source} holds no bank named {NAME_FORM} for a chip that we model")
        chip = self._one_chip(names, "the banks are")
        own = [bank for bank, _ in banks if bank.is_for(chip)]
        stored = self._stored(chip, (fact for bank in own for fact in facts_of_bank(bank, chip)))
        return plan_bank_kit(own, Target(chip, parse_cann(self.cann)), stored=stored, minutes=self.minutes)

    def _stored(self, chip: Chip, about: Iterable[Any]) -> Known:
        with open_store(self.db, [chip]) as store:
            known = store.known_about(about)
        return [
            item
            for item in known
            if not (self.probe and isinstance(item, Observation) and item.forms_hit is not None)
        ]

    def _one_chip(self, found: set[str], they_are: str) -> Chip:
        names = sorted(found)
        if not names:
            raise InputError(f"{they_are} empty")
        if self.chip is None and len(names) > 1:
            raise InputError(f"a kit is for one chip: choose one of {', '.join(names)} with --chip")
        chip = load_chip(self.chip) if self.chip else get_chip(names[0])
        if chip.name not in names:
            raise InputError(f"{they_are} for {', '.join(names)}, not {chip.name}")
        return chip


def store_runs(store: Store, runs: Sequence[DeviceRun], probes: Sequence[Observation]) -> int:
    """The number of runs that were new."""
    store.add_observations(probes)
    return store.add_measurements(
        Measured(
            op=run.op, chip=run.chip, cann=run.shape.target.cann, cache=run.shape.target.cache,
            problem=run.problem, tiling=run.tiling, is_default=run.is_default, time_us=run.time_us,
            outcome=run.outcome, source=run.source, checked=run.checked,
        )
        for run in runs
    )  # fmt: skip


def _advised(results: Sequence[TuneResult], chip: Chip) -> Iterator[ProblemChange]:
    """For each call, the padding and the weight layout that `advise` ranks first."""
    shapes = [
        Shape(r.problem, Target(chip, r.cann, r.cache), "auto", count=r.count, alternatives=r.alternatives)
        for r in results
        if r.default
    ]
    for advice in advise(Workload(list(Workload(list(shapes)).calls))).results:
        target = Target(chip, advice.cann, advice.cache)
        before = Shape(advice.problem, target, advice.op, count=advice.count)
        firsts: dict[ChangeKind, Alternative] = {
            "padding" if other.kind.startswith("pad") else "weight_layout": other
            for other in reversed(advice.alternatives)
            if other.worthwhile
        }
        for kind, other in firsts.items():
            yield ProblemChange(kind, before, Shape(other.problem, target, other.op), other.saved_us)
