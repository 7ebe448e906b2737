"""CANN's Gemm tiler: the default of MatMulV2, of the classic quantised kernels and of MatMulV3 in decode.

Current releases ship it as a binary. This follows its behaviour as published in 2025, so the thresholds and
costs in this package are the vendor's, and not ours to tune.
"""

from tiling.ops.common.gemm_tiler.default import gemm_default, uses_basic_blocks
from tiling.ops.common.gemm_tiler.record import (
    UNIT,
    CoreShare,
    GemmTunnerTiling,
    core_share,
    cube_bias_type,
    gemm_record,
    k_unit,
)
from tiling.ops.common.gemm_tiler.search import searched_tiling

__all__ = [
    "UNIT",
    "CoreShare",
    "GemmTunnerTiling",
    "core_share",
    "cube_bias_type",
    "gemm_default",
    "gemm_record",
    "k_unit",
    "searched_tiling",
    "uses_basic_blocks",
]
