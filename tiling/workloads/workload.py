"""What every reader of users' files produces."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from tiling.problem import Problem, Target

if TYPE_CHECKING:
    from tiling.workloads.models.model import Model

DEFAULT_OP = "MatMulV3"


@dataclass(frozen=True)
class Shape:
    """One problem of a workload, with all that the workload says about it."""

    problem: Problem
    target: Target
    op: str = DEFAULT_OP
    name: str = ""
    count: int = 1
    #: Whole or partial; None means the default.
    tiling: dict[str, Any] | None = None
    #: The op type that a profile shows running it.
    ran_as: str | None = None
    #: Median duration in a profile.
    measured_us: float | None = None
    #: For a model's layer: the tokens per step that it belongs to.
    tokens: int | None = None
    #: Shapes with the same group and tokens run in one step, and are totalled together.
    group: str = ""
    #: Shapes with the same number are the layouts that fit one profiled call; totals count only one.
    alternatives: int | None = None
    notes: tuple[str, ...] = ()


class Skipped(BaseModel):
    """Something in a workload that is not tuned."""

    what: str
    reason: str
    #: A fault in the input, as opposed to work that is out of scope.
    bad_input: bool = False
    #: For a model's layer: its share of the model's matmul FLOPs.
    flops_share: float | None = None


@dataclass
class Workload:
    """Shapes and skipped items, in the order of the input."""

    entries: list[Shape | Skipped] = field(default_factory=list)
    #: Remarks on the input as a whole.
    notes: list[str] = field(default_factory=list)
    #: The models among the input, which advice can lay out at other degrees.
    models: list["Model"] = field(default_factory=list)

    @property
    def shapes(self) -> list[Shape]:
        return [entry for entry in self.entries if isinstance(entry, Shape)]

    @property
    def skipped(self) -> list[Skipped]:
        return [entry for entry in self.entries if isinstance(entry, Skipped)]
