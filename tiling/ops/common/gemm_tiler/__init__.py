"""The vendor's Gemm tiler."""

from tiling.ops.common.gemm_tiler.record import CoreShare, GemmTunnerTiling, core_share, gemm_record, k_unit

__all__ = ["CoreShare", "GemmTunnerTiling", "core_share", "gemm_record", "k_unit"]
