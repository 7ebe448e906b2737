"""The record that the Gemm tiler fills, and how its grid of cores is read."""

from dataclasses import dataclass, fields
from typing import NamedTuple

from tiling.arithmetic import ceil_div
from tiling.problem import Problem, ResultType
from tiling.registry.fields import uint32

#: Elements along M or N in one unit of a record.
UNIT = 16
#: Bytes along K in one unit of a record.
K_UNIT_BYTES = 32


@dataclass(frozen=True)
class GemmTunnerTiling:
    """The 28 fields of a bank record, under the vendor's names and in the vendor's order.

    Sizes count units: 16 elements along M and N, and 32 bytes along K.
    """

    # Cores along each axis.
    batch_dim: uint32
    n_dim: uint32
    m_dim: uint32
    k_dim: uint32
    # A panel of A in L1 is m_al1 tiles high and k_al1 units deep; one of B is k_bl1 deep and n_bl1 wide.
    m_al1: uint32
    k_al1: uint32
    k_bl1: uint32
    n_bl1: uint32
    # Batch items handled at once, in each buffer.
    batch_l0: uint32
    batch_aub: uint32
    batch_bub: uint32
    batch_cub: uint32
    # The tile in L0.
    m_l0: uint32
    k_l0: uint32
    n_l0: uint32
    # Pieces in the vector cores' buffer, which the kernels of the 910B do not use.
    n_cub: uint32
    m_aub: uint32
    k_aub: uint32
    k_bub: uint32
    n_bub: uint32
    # Buffer counts, 1 or 2. L0A and L0B always get two.
    db_al1: uint32
    db_bl1: uint32
    db_l0a: uint32
    db_l0b: uint32
    db_l0c: uint32
    db_aub: uint32
    db_bub: uint32
    db_cub: uint32


_ALWAYS_DOUBLE = ("db_l0a", "db_l0b", "db_aub", "db_bub", "db_cub")
_BLANK = {field.name: 2 if field.name in _ALWAYS_DOUBLE else 1 for field in fields(GemmTunnerTiling)}


def gemm_record(**values: int) -> GemmTunnerTiling:
    """A record with these fields. The others are 1, or 2 for the buffer counts that no kernel reads."""
    return GemmTunnerTiling(**_BLANK | values)


def k_unit(problem: Problem) -> int:
    """Elements along K in one unit of a record."""
    return K_UNIT_BYTES // problem.element_bytes


def cube_bias_type(problem: Problem) -> ResultType:
    """The type in which a bias reaches L1. The bias table takes no bf16, so the host casts that to fp32."""
    return "fp32" if problem.bias_type == "bf16" else problem.bias_type


class CoreShare(NamedTuple):
    """One axis of a grid: the cores that get work, and the units and panels that each one gets."""

    cores: int
    units: int
    panels: int


def core_share(units: int, cores: int, panel: int) -> CoreShare:
    """Deal an axis out in whole panels of `panel` units. That can leave some of the cores without work."""
    panels = ceil_div(ceil_div(units, cores), panel)
    share = min(panels * panel, units)
    return CoreShare(ceil_div(units, share), share, panels)


def operand_passes(
    *, a_held: bool, b_held: bool, a_spans_k: bool, b_spans_k: bool, tile_rows: int, tile_columns: int
) -> tuple[int, int]:
    """How often the tiler expects a core to load its share of A, and of B. A held operand stays in L1."""
    if a_held and b_spans_k:
        return 1, 1
    if a_spans_k and not b_held:
        return 1, tile_rows
    if b_spans_k:
        return tile_columns, 1
    return tile_columns, tile_rows
