"""What a workload holds, as `shapes --json` and the API give it."""

from pydantic import BaseModel

from tiling.problem import Problem
from tiling.workloads.workload import Skipped, Workload


class ListedShape(BaseModel):
    problem: Problem
    name: str
    count: int
    tokens: int | None
    group: str
    ran_as: str | None
    measured_us: float | None
    #: Shapes with the same number are the layouts that fit one profiled call.
    alternatives: int | None
    notes: list[str]


class ShapeListing(BaseModel):
    shapes: list[ListedShape]
    skipped: list[Skipped]
    notes: list[str]


def list_shapes(workload: Workload) -> ShapeListing:
    shapes = [ListedShape.model_validate(shape, from_attributes=True) for shape in workload.shapes]
    return ShapeListing(shapes=shapes, skipped=workload.skipped, notes=workload.notes)
