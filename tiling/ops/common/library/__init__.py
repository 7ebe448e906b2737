"""The vendor's matmul library, which most of CANN's matmul kernels call.

It reads its tiling from the kernel's symbols, under the names of the vendor's TCubeTiling: baseM, baseN,
baseK, stepM, stepN, stepKa, stepKb, depthA1, depthB1, dbL0A, dbL0B and dbL0C.
"""

from tiling.ops.common.library.calls import Library
from tiling.ops.common.library.cube import Cube
from tiling.ops.common.library.feeds import Feed, Stay
from tiling.ops.common.library.operands import Operands, Stack, stack

__all__ = ["Cube", "Feed", "Library", "Operands", "Stack", "Stay", "stack"]
