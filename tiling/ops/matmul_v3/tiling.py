"""The 23 fields of a MatMulV3 bank record, under the vendor's names and in the vendor's order."""

from dataclasses import dataclass

from tiling.registry import register_tiling
from tiling.registry.fields import uint32

OP = "MatMulV3"


@register_tiling(OP)
@dataclass(frozen=True)
class MatMulV3TunnerTiling:
    """How MatMulV3 cuts a problem into blocks (per core), panels (in L1) and base tiles (in L0)."""

    usedCoreNum: uint32
    # One block of the output. Along K: the reduction length, or one slice of it where K is split.
    singleCoreM: uint32
    singleCoreN: uint32
    singleCoreK: uint32
    # One MMAD.
    baseM: uint32
    baseN: uint32
    baseK: uint32
    # Room in L1, in base tiles. An even number of panels gives two buffers, an odd number one.
    depthA1: uint32
    depthB1: uint32
    # A panel of A is stepM x stepKa base tiles, and one of B stepKb x stepN.
    stepM: uint32
    stepN: uint32
    # 0 keeps the panel of B longest, 1 that of A.
    iterateOrder: uint32
    stepKa: uint32
    stepKb: uint32
    # Buffer counts. L0A and L0B are doubled only if both ask for it.
    dbL0A: uint32
    dbL0B: uint32
    dbL0C: uint32
    # L2 tiles along each axis, and blocks in each. If either block count is 0, both are derived.
    l2MTileCnt: uint32
    l2NTileCnt: uint32
    l2MTileBlock: uint32
    l2NTileBlock: uint32
    # Blocks in an L2 tile: 0 staggered, 1 by rows, 2 by columns. In variant 2 it picks the loop nest.
    l2IterateOrder: uint32
    # The kernel variant.
    tilingEnable: uint32


Tiling = MatMulV3TunnerTiling
