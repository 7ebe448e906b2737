"""What a workload holds, as `shapes --json` and the API give it."""

from pydantic import BaseModel

from tiling.problem import Problem
from tiling.registry.calls import Basis, Reach
from tiling.workloads.workload import Shape, Skipped, Workload


class ListedShape(BaseModel):
    problem: Problem
    op: str
    #: Whether a tiling of `op` reaches the call, how that is known, and why.
    reach: Reach
    reach_basis: Basis
    reach_reason: str
    #: Near a bound of the pattern: the other op type that may run it.
    rival: str | None
    name: str
    count: int
    tokens: int | None
    group: str
    ran_as: str | None
    measured_us: float | None
    measured_total_us: float | None
    blocks: int | None
    #: Shapes with the same number are the layouts that fit one profiled call.
    alternatives: int | None
    notes: list[str]


class ShapeListing(BaseModel):
    shapes: list[ListedShape]
    skipped: list[Skipped]
    notes: list[str]


def list_shapes(workload: Workload) -> ShapeListing:
    shapes = list(map(_listed, workload.shapes))
    return ShapeListing(shapes=shapes, skipped=workload.skipped, notes=workload.notes)


def _listed(shape: Shape) -> ListedShape:
    own = {name: getattr(shape, name) for name in ListedShape.model_fields if hasattr(shape, name)}
    route = shape.route
    return ListedShape(
        **own, reach=route.reach, reach_basis=route.basis, reach_reason=route.reason, rival=route.rival
    )
