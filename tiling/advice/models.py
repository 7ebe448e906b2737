"""The models of `advise --json` and the API. Every time is simulated, with the op type's default tiling."""

from typing import Literal

from pydantic import BaseModel

from simulator.timing import CacheState
from tiling.problem import CannRelease, Problem
from tiling.registry.calls import Basis, Reach
from tiling.roofline import Limit
from tiling.workloads.workload import Shape, Skipped

Dimension = Literal["m", "n", "k"]
ChangeKind = Literal["pad_m", "pad_n", "pad_k", "pad_several", "transpose", "format"]

_LEAST_CLIFF = 0.05


class Alternative(BaseModel):
    """Another problem that does the same job."""

    kind: ChangeKind
    change: str
    problem: Problem
    #: The op type that was timed for it.
    op: str
    time_us: float
    speedup: float
    #: If worthwhile: the lowest and highest speedup over both cache states and the constants' uncertainty.
    speedup_range: tuple[float, float] | None = None
    #: Over all the calls of the shape. Negative if it is slower, and 0 if the call runs another op.
    saved_us: float
    #: Whether it beats the margin, on an op that runs the call.
    worthwhile: bool
    #: More memory for A, B and C of one call, and in a model for the weights of all such layers.
    extra_bytes: int
    cause: str
    #: A token count at which the layer's changed weight would be slower.
    slower_at_tokens: int | None = None
    notes: list[str] = []

    @property
    def is_safe(self) -> bool:
        """A gain that turns into a loss nowhere."""
        return self.speedup_range is not None and self.speedup_range[0] >= 1 and not self.slower_at_tokens


class Advice(BaseModel):
    op: str
    chip: str
    cann: CannRelease
    cache: CacheState
    problem: Problem
    name: str
    count: int
    tokens: int | None
    reach: Reach
    reach_basis: Basis
    #: The op that runs the call, if that is not `op`. No alternative is then a saving.
    runs_as: str | None = None
    time_us: float
    roofline_us: float
    #: The limit that the shape runs at, if it does and no change is worthwhile.
    limit: Limit | None
    #: How far it is from that limit, in words.
    standing: str
    #: The best of each kind, most time saved first.
    alternatives: list[Alternative]
    notes: list[str] = []

    @property
    def best(self) -> Alternative | None:
        return next((alternative for alternative in self.alternatives if alternative.worthwhile), None)

    @property
    def target(self) -> str:
        return f"{self.op} {self.chip} {self.cann} {self.cache}"

    def is_about(self, shape: Shape) -> bool:
        where = shape.op, shape.target.chip.name, shape.target.cann, shape.target.cache
        return shape.problem == self.problem and where == (self.op, self.chip, self.cann, self.cache)


class Degree(BaseModel):
    """A model's step on one rank at one tensor-parallel degree: matmul time alone, without communication."""

    model: str
    tokens: int
    tp: int
    current: bool
    time_us: float
    #: Per step, against the current degree.
    saved_us: float
    #: Time summed over the ranks, as a multiple of the current degree's.
    device_time_ratio: float
    #: Of the layers that are timed.
    weight_bytes: int
    cause: str


class SweepPoint(BaseModel):
    size: int
    time_us: float
    roofline_us: float
    variant: str


class Sweep(BaseModel):
    """Time against one dimension of a problem."""

    problem: Problem
    chip: str
    dimension: Dimension
    points: list[SweepPoint]

    def cliffs(self) -> list[tuple[SweepPoint, SweepPoint]]:
        """Neighbours between which the time jumps by more than the work does, steepest first."""

        def excess(pair: tuple[SweepPoint, SweepPoint]) -> float:
            ratio = pair[1].time_us / pair[0].time_us
            return max(ratio * pair[0].size / pair[1].size, 1 / ratio) - 1

        pairs = zip(self.points, self.points[1:], strict=False)
        return sorted((pair for pair in pairs if excess(pair) >= _LEAST_CLIFF), key=excess, reverse=True)


class AdviceReport(BaseModel):
    origin: Literal["simulated"] = "simulated"
    #: Most time saved first.
    results: list[Advice]
    #: For each token count, most time saved first.
    degrees: list[Degree] = []
    sweep: Sweep | None = None
    skipped: list[Skipped] = []
    notes: list[str] = []

    @property
    def mixes_targets(self) -> bool:
        return len({one.target for one in self.results}) > 1
