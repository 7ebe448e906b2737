"""QuantBatchMatmulV3: its bank records are read, checked and rewritten, but not tuned.

The code that builds its key is closed, so nobody can promise that a new record would be hit.
"""

from dataclasses import dataclass

from tiling.registry import register_tiling
from tiling.registry.fields import uint32


@register_tiling("QuantBatchMatmulV3")
@dataclass(frozen=True)
class GemmTunnerTiling:
    """`*_dim` counts cores along an axis, `*_l0` fractals in L0, and `db_*` buffers."""

    batch_dim: uint32
    n_dim: uint32
    m_dim: uint32
    k_dim: uint32
    m_al1: uint32
    k_al1: uint32
    k_bl1: uint32
    n_bl1: uint32
    batch_l0: uint32
    batch_aub: uint32
    batch_bub: uint32
    batch_cub: uint32
    m_l0: uint32
    k_l0: uint32
    n_l0: uint32
    n_cub: uint32
    m_aub: uint32
    k_aub: uint32
    k_bub: uint32
    n_bub: uint32
    db_al1: uint32
    db_bl1: uint32
    db_l0a: uint32
    db_l0b: uint32
    db_l0c: uint32
    db_aub: uint32
    db_bub: uint32
    db_cub: uint32
