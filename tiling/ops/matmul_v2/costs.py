"""The costs that only this family of kernels has."""

from simulator import Constant
from tiling.ops.common.costs import LIBRARY_LOAD, RAGGED_STEP

PRECOMPILED_COSTS = (
    Constant(
        "aligned_step_cycles",
        118.1,
        "cycles",
        "fitted; scalar work for one multiply, which is 170 cycles in the matmul library",
        0.118,
        prior=(170, 0.4),
    ),
    RAGGED_STEP,
    LIBRARY_LOAD,
)
STATIC_LAUNCH = Constant(
    "static_launch_us",
    0.2351,
    "us",
    "fitted; in profiles, a task takes 1.2 to 2.4 us more than its 24 cores, the cost of each included",
    0.811,
    prior=(0.5, 1.0),
)
BATCHED_LAUNCH = Constant(
    "batched_launch_us",
    5.015,
    "us",
    "fitted; a launch as for a plain product, and the set-up of the batch",
    0.07,
    prior=(3.0, 0.5),
)
