"""The costs that only this family of kernels has."""

from simulator import Constant
from tiling.ops.common.costs import LIBRARY_LOAD

PRECOMPILED_COSTS = (
    Constant(
        "aligned_step_cycles",
        132.3,
        "cycles",
        "fitted; scalar work for one multiply, which is 170 cycles in the matmul library",
        0.09,
        prior=(170, 0.4),
    ),
    Constant(
        "ragged_step_cycles",
        298.8,
        "cycles",
        "fitted; the same in the kernel for sizes that are no multiple of 16, which clips each tile",
        0.05,
        prior=(250, 0.4),
    ),
    LIBRARY_LOAD,
)
STATIC_LAUNCH = Constant(
    "static_launch_us",
    0.2214,
    "us",
    "fitted; in profiles, a task takes 1.2 to 2.4 us more than its 24 cores, the cost of each included",
    0.36,
    prior=(0.5, 1.0),
)
