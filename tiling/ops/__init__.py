"""The op types that ship with Tilewright. A folder with an `op` module registers its own."""

from simulator.chips import declare_constants
from tiling.ops.common.costs import LIBRARY_COSTS, REDUCTION_STEP

# Any kernel may name these, a user's own too.
declare_constants((*LIBRARY_COSTS, REDUCTION_STEP))
