"""What a job was asked to do, in the form that the database keeps across a restart."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from statistics import fmean
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter

from app.store.jobs import JobKind
from simulator import Chip
from tiling.banks import Bank, parse_bank
from tiling.banks.reading import as_baseline
from tiling.optimize import ActionKind, Optimization
from tiling.optimize.optimization import subject_of
from tiling.optimize.survey import Survey
from tiling.problem import Target
from tiling.search import Plan, Settings, plan
from tiling.workloads.models.model import Model, models_of
from tiling.workloads.workload import Shape, Skipped, Workload


class BaselineBank(BaseModel):
    """The installed vendor bank, whose records a job leaves alone."""

    file_name: str
    text: str

    def read(self, workload: Workload) -> Bank:
        return as_baseline(parse_bank(self.text.encode(), self.file_name), workload.chips, self.file_name)


class Work(BaseModel):
    """Chips are held by name, so a job that resumes after an upgrade runs on today's chip files."""

    format_version: Literal[1] = 1
    kind: JobKind = "tune"
    shapes: list[dict[str, Any]]
    skipped: list[Skipped]
    notes: list[str]
    settings: Settings
    baseline: BaselineBank | None
    same_chips: list[str] = []
    #: The members from here on are for `optimize`. The models are needed only until its survey ends.
    without: list[ActionKind] = []
    models: list[dict[str, Any]] = []
    survey: Survey | None = None

    @classmethod
    def of(
        cls,
        workload: Workload,
        settings: Settings,
        baseline: BaselineBank | None,
        kind: JobKind = "tune",
        without: Sequence[ActionKind] = (),
    ) -> "Work":
        if baseline:
            baseline.read(workload)
        shapes = []
        for shape in workload.shapes:
            target = {"chip": shape.target.chip.name, "cann": shape.target.cann, "cache": shape.target.cache}
            # A profile may hold millions of durations, and a job needs only their mean.
            brief = replace(shape, durations=(fmean(shape.durations),)) if shape.durations else shape
            members = _shape().dump_python(brief, mode="json", exclude={"target"}, exclude_defaults=True)
            shapes.append(members | {"target": target})
        return cls(
            kind=kind,
            shapes=shapes,
            skipped=workload.skipped,
            notes=workload.notes,
            settings=settings,
            baseline=baseline,
            same_chips=[chip.name for chip in workload.same_chips],
            without=list(without),
            models=list(map(_portable, models_of(workload))) if kind == "optimize" else [],
        )

    @property
    def needs_survey(self) -> bool:
        return self.kind == "optimize" and self.survey is None

    def surveyed(self, survey: Survey) -> "Work":
        return self.model_copy(update={"survey": survey, "models": []})

    def workload(self, chip: Callable[[str], Chip]) -> Workload:
        workload = Workload(list(self.skipped), self.notes, same_chips=list(map(chip, self.same_chips)))
        for members in self.shapes:
            target = Target(**members["target"] | {"chip": chip(members["target"]["chip"])})
            workload.entries.append(_shape().validate_python(members | {"target": target}))
        for members in self.models:
            options = members["options"] | {"chip": chip(members["options"]["chip"])}
            workload.models.append(_model().validate_python(members | {"options": options}))
        return workload

    def optimization(self, chip: Callable[[str], Chip]) -> Optimization | None:
        return Optimization(self.workload(chip), self.survey) if self.survey else None

    def installed(self, workload: Workload) -> Bank | None:
        return self.baseline.read(workload) if self.baseline else None

    def plan(self, chip: Callable[[str], Chip]) -> Plan:
        """It has no tasks while the work needs its survey."""
        if self.needs_survey:
            return plan(Workload(), self.settings)
        optimization = self.optimization(chip)
        workload = optimization.to_search() if optimization else self.workload(chip)
        return plan(workload, self.settings, self.installed(workload))


def labels_of(workload: Workload) -> dict[str, str | None]:
    """For the list of jobs."""
    chips = ", ".join(chip.name for chip in workload.chips)
    return {"chip": chips or None, "model": subject_of(workload) or None}


def _portable(model: Model) -> dict[str, Any]:
    members = _model().dump_python(replace(model, options=replace(model.options, chip=None)), mode="json")
    return dict(members, options=members["options"] | {"chip": model.options.target().chip.name})


@cache
def _shape() -> TypeAdapter[Shape]:
    return TypeAdapter(Shape)


@cache
def _model() -> TypeAdapter[Model]:
    return TypeAdapter(Model)
