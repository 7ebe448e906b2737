"""What a job was asked to do, in the form that the database keeps across a restart."""

from collections.abc import Callable
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter

from simulator import Chip
from tiling.banks import Bank, parse_bank
from tiling.banks.reading import as_baseline
from tiling.problem import Target
from tiling.search import Plan, Settings, plan
from tiling.workloads.workload import Shape, Skipped, Workload


class BaselineBank(BaseModel):
    """The installed vendor bank, whose records a job leaves alone."""

    file_name: str
    text: str

    def read(self, workload: Workload) -> Bank:
        chips = list(dict.fromkeys(shape.target.chip for shape in workload.shapes))
        return as_baseline(parse_bank(self.text.encode(), self.file_name), chips, self.file_name)


class Work(BaseModel):
    """Chips are held by name, so a job that resumes after an upgrade runs on today's chip files."""

    format_version: Literal[1] = 1
    shapes: list[dict[str, Any]]
    skipped: list[Skipped]
    notes: list[str]
    settings: Settings
    baseline: BaselineBank | None

    @classmethod
    def of(cls, workload: Workload, settings: Settings, baseline: BaselineBank | None) -> "Work":
        shapes = []
        for shape in workload.shapes:
            target = {"chip": shape.target.chip.name, "cann": shape.target.cann, "cache": shape.target.cache}
            members = _shape().dump_python(shape, mode="json", exclude={"target"}, exclude_defaults=True)
            shapes.append(members | {"target": target})
        return cls(
            shapes=shapes,
            skipped=workload.skipped,
            notes=workload.notes,
            settings=settings,
            baseline=baseline,
        )

    def plan(self, chip: Callable[[str], Chip]) -> Plan:
        workload = Workload(list(self.skipped), notes=self.notes)
        for members in self.shapes:
            target = Target(**members["target"] | {"chip": chip(members["target"]["chip"])})
            workload.entries.append(_shape().validate_python(members | {"target": target}))
        return plan(workload, self.settings, self.baseline.read(workload) if self.baseline else None)


@cache
def _shape() -> TypeAdapter[Shape]:
    return TypeAdapter(Shape)
