"""A change to some of a workload's problems, before it is known to be worth making."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from tiling.arithmetic import round_up
from tiling.optimize.report import Action
from tiling.problem import CannRelease, Problem
from tiling.workloads.models import serving
from tiling.workloads.workload import Shape

NZ_MEANS = (
    "NZ is the tiled layout that the chip's matrix unit reads, so such weights load without conversion."
)
NZ_LINES = """\
# On the device, after loading the weights and before any graph is captured. For inference only.
torch_npu.npu.config.allow_internal_format = True
layer.weight.data = torch_npu.npu_format_cast(layer.weight.data, 29)  # 29 is NZ, and 2 casts back
assert torch_npu.get_npu_format(layer.weight) == 29"""
MLP_PADDING_IS_EXACT = "The new channels are zero, so only the order of summation can change the outputs."


@dataclass(frozen=True)
class Proposal:
    #: As yet without its savings and its evidence.
    action: Action
    #: The new problems, by their shapes' places in the workload.
    problems: dict[int, Problem]


#: From the shapes as they stand: ways to pull one lever, the smallest first. At most one is taken.
Lever = Callable[[Sequence[Shape]], Iterable[Proposal]]


def nz_switch(cann: CannRelease, *details: str) -> Action:
    switch, other = serving.nz_switches(cann)
    return Action(
        kind="weight_layout",
        title="Store the weights in the chip's own layout (NZ)",
        evidence="",
        how=f"Start vllm-ascend ({switch.versions}) with {switch_text(switch)}",
        details=[
            NZ_MEANS,
            f"The switch converts {serving.NZ_CONVERTS}.",
            f"For vllm-ascend {other.versions}, use {switch_text(other)} instead.",
            *details,
        ],
        environment=list(switch.environment),
        arguments=list(switch.arguments),
    )


def switch_text(switch: serving.Switch) -> str:
    return f"`{shlex.join([*switch.environment, *switch.arguments])}`"


def wider(width: int) -> list[int]:
    """Sizes worth trying for a padded dimension. None adds more than an eighth."""
    sizes = {round_up(width, unit) for unit in (16, 64, 128, 256, 512)}
    return sorted(size for size in sizes if width < size <= width + width // 8)
