"""The model of `optimize --json`, plan.json and the API."""

from typing import Literal

from pydantic import BaseModel

from tiling.roofline import Limit
from tiling.search.report import Missing, TuneReport
from tiling.search.results import TuneResult
from tiling.search.settings import DEFAULT_MARGIN
from tiling.workloads.workload import Skipped

ActionKind = Literal["bank", "call_argument", "weight_layout", "padding", "token_sizes", "parallel_degree"]


class StepSaving(BaseModel):
    tokens: int | None
    group: str = ""
    #: Negative where the action loses.
    us: float
    #: Of the step's matmul time before any action.
    share: float


class Action(BaseModel):
    """One thing that a user can do, whole, with what it saves net of what it costs."""

    kind: ActionKind
    title: str
    #: How sure the saving is.
    evidence: str
    #: For each step that it touches, with the other actions of the total taken too.
    saved: list[StepSaving] = []
    how: str
    #: Why it is no part of `after_us`. Null if it is.
    left_out: str | None = None
    #: No device has shown that it takes effect.
    experimental: bool = False
    #: Costs, limits and further steps, a sentence or two each.
    details: list[str] = []
    #: Source lines or commands that apply it.
    lines: str = ""
    #: What it adds to the start of vllm-ascend, as NAME=VALUE and as arguments.
    environment: list[str] = []
    arguments: list[str] = []

    @property
    def net_us(self) -> float:
        """Over one step of each size."""
        return sum(step.us for step in self.saved)


class LayerTime(BaseModel):
    #: A model's layer, or else the call's shape.
    name: str
    op: str
    calls: int
    before_us: float
    after_us: float
    origin: Literal["simulated", "measured"]
    #: The chip's limit that it runs at. Null if it is at none, or if an action gains on it.
    limit: Limit | None = None
    #: Why no action can help it.
    out_of_reach: str | None = None


class StepTime(BaseModel):
    """Matmul time on one chip: one step of a model, or else all the calls of a profile or shape list."""

    tokens: int | None
    group: str = ""
    before_us: float
    #: With all the actions that are not left out, together.
    after_us: float
    #: What experimental actions that are left out would save besides.
    experimental_us: float = 0.0
    #: Of `before_us`. Savings are simulated, unless an action's evidence says otherwise.
    origin: Literal["simulated", "measured", "simulated and measured"]
    #: Before, most time first.
    by_op: dict[str, float]
    #: The part of `before_us` in fused ops, which do other work besides their matmuls.
    fused_us: float = 0.0
    layers: list[LayerTime]


class OptimizeReport(BaseModel):
    format_version: Literal[1] = 1
    #: The models, or else the kind of workload.
    subject: str = ""
    #: Chip and CANN release, and the cache state unless it is `model`.
    conditions: list[str] = []
    steps: list[StepTime] = []
    #: Those in the total, then the others, each most saved first. Other parallel degrees come last.
    actions: list[Action] = []
    #: What was simulated and is not worth doing. `left_out` says why.
    declined: list[Action] = []
    #: The calls as they are today.
    results: list[TuneResult] = []
    #: If actions change shapes or layouts: the calls as they then are. The banks are made from these.
    retuned: list[TuneResult] = []
    #: To start vllm-ascend with. Both hold the model's own settings and those of the actions in the total.
    environment: list[str] = []
    arguments: list[str] = []
    skipped: list[Skipped] = []
    notes: list[str] = []
    #: Searches that have not ended.
    missing: list[Missing] = []
    #: The run has not ended, so actions and savings may be lacking.
    partial: bool = False
    same_chips: list[str] = []
    margin: float = DEFAULT_MARGIN
    experimental: bool = False

    def tuned(self) -> TuneReport:
        """The calls as they run once the plan is applied, as results.json holds them."""
        shared = ("skipped", "notes", "missing", "same_chips", "margin", "experimental")
        return TuneReport(
            results=self.retuned or self.results, **{name: getattr(self, name) for name in shared}
        )
