"""The template arguments and launch settings of a CATLASS matmul."""

from dataclasses import dataclass
from typing import Literal

from tiling.registry import register_tiling
from tiling.registry.fields import uint32

OP = "CatlassMatmul"

Policy = Literal["pingpong", "preload", "async"]


@register_tiling(OP)
@dataclass(frozen=True)
class CatlassMatmulTiling:
    """Each core computes blocks of l1M by l1N, loading l1K of K at a time and multiplying l0K at a time."""

    # L1TileShape and L0TileShape. Their M and N must agree.
    l1M: uint32
    l1N: uint32
    l1K: uint32
    l0M: uint32
    l0N: uint32
    l0K: uint32
    # DispatchPolicy. `preload` and `async` fetch a block's first tile during the block before.
    policy: Policy
    # Core c starts each block at its K tile number c.
    shuffleK: bool
    # Blocks are dealt in bands of this many rows of blocks (direction 0) or columns (direction 1).
    swizzleOffset: uint32
    swizzleDirection: uint32
    # The write-out of a block overlaps its last MMAD.
    unitFlag: bool
    # Slices of K, whose sums the vector cores add. 1 is a kernel that does not split.
    splitK: uint32
    # Cube cores launched.
    blockCount: uint32
    # The vector cores first rewrite this operand as NZ.
    padA: bool
    padB: bool


Tiling = CatlassMatmulTiling
