"""What a workload holds, as `shapes --json` and the API give it."""

from collections import defaultdict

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
    #: The op type that most likely runs the call, if that is known.
    runs_as: str | None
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
    #: Why the call has only its measured time.
    measured_only: str | None
    #: Shapes with the same number are the layouts that fit one profiled call.
    alternatives: int | None
    notes: list[str]


class ShapeListing(BaseModel):
    shapes: list[ListedShape]
    skipped: list[Skipped]
    notes: list[str]
    #: A profile's matmul time by the op type that ran, most first. Fused ops are left out.
    measured_by_op: dict[str, float]


def list_shapes(workload: Workload) -> ShapeListing:
    shapes = list(map(_listed, workload.shapes))
    return ShapeListing(
        shapes=shapes, skipped=workload.skipped, notes=workload.notes, measured_by_op=measured_by_op(workload)
    )


def measured_by_op(workload: Workload) -> dict[str, float]:
    spent: dict[str, float] = defaultdict(float)
    for shape in workload.calls:
        spent[shape.route.runs_as or shape.op] += shape.measured_total_us or 0
    for item in workload.skipped:
        if item.op and not item.fused:
            spent[item.op] += item.measured_total_us or 0
    return {op: round(spent[op], 4) for op in sorted(spent, key=spent.__getitem__, reverse=True) if spent[op]}


def _listed(shape: Shape) -> ListedShape:
    own = {name: getattr(shape, name) for name in ListedShape.model_fields if hasattr(shape, name)}
    route = shape.route
    return ListedShape(
        **own,
        reach=route.reach,
        reach_basis=route.basis,
        reach_reason=route.reason,
        runs_as=route.runs_as,
        rival=route.rival,
    )
