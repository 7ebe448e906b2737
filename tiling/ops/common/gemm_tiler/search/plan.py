"""What the search works with: a problem in units, an offer, and the plan of an offer that fits.

Sizes count a record's units, and room in a buffer counts fractals of 512 bytes.
"""

from dataclasses import dataclass
from typing import NamedTuple

from simulator.ir.dtypes import ELEMENT_BYTES
from tiling.arithmetic import ceil_div
from tiling.ops.common.gemm_tiler.record import (
    UNIT,
    CoreShare,
    GemmTunnerTiling,
    core_share,
    cube_bias_type,
    gemm_record,
    k_unit,
)
from tiling.problem import Problem

L1_FRACTALS = 1024
#: Tiles of 16 x 16 sums in L0C.
L0C_FRACTALS = 128
#: Units of bias in the bias table.
BIAS_TABLE = 16

_FRACTAL_BYTES = 512
# A grid is dropped if its panels cover this many times the problem's rows or columns.
_MOST_COVER = 1.35
_MOST_COVER_RAGGED = 3


@dataclass(frozen=True)
class UnitProblem:
    """A problem and its chip, as the search sees them."""

    m: int
    n: int
    k: int
    batch: int
    cores: int
    #: The call is a batched matmul, though its batch may be 1.
    batched: bool
    trans_a: bool
    trans_b: bool
    b_is_nz: bool
    fp32: bool
    #: Fractals of L1 that the bias takes for each unit of N, and 0 without a bias.
    bias: float
    #: The true extent is not a whole number of units.
    m_ragged: bool
    n_ragged: bool
    k_ragged: bool

    @classmethod
    def of(cls, problem: Problem, cores: int, batched: bool) -> "UnitProblem":
        unit = k_unit(problem)
        bias = UNIT * ELEMENT_BYTES[cube_bias_type(problem)] / _FRACTAL_BYTES
        return cls(
            m=ceil_div(problem.m, UNIT), n=ceil_div(problem.n, UNIT), k=ceil_div(problem.k, unit),
            batch=problem.batch, cores=cores, batched=batched,
            trans_a=problem.trans_a, trans_b=problem.trans_b, b_is_nz=problem.format_b == "NZ",
            fp32=problem.dtype == "fp32", bias=bias if problem.bias else 0,
            m_ragged=problem.m % UNIT > 0, n_ragged=problem.n % UNIT > 0, k_ragged=problem.k % unit > 0,
        )  # fmt: skip

    @property
    def ragged(self) -> bool:
        return self.m_ragged or self.n_ragged or self.k_ragged

    @property
    def l0_fractals(self) -> int:
        """What the search lets one buffer of L0A or L0B hold."""
        return 32 if self.fp32 else 64

    @property
    def line(self) -> int:
        """Units of M or N in 512 bytes, the length of row that loads fastest."""
        return 8 if self.fp32 else 16


class Offer(NamedTuple):
    """A grid of cores, a tile in L0, and the two panels in L1."""

    batch_cores: int
    m_cores: int
    n_cores: int
    tile_m: int
    tile_n: int
    tile_k: int
    panel_m: int
    panel_n: int
    depth_a: int
    depth_b: int
    #: Batch items that are multiplied at once.
    tile_batch: int = 1


class GemmPlan(NamedTuple):
    """An offer that fits, with its grid tidied and its buffers counted."""

    offer: Offer
    items: CoreShare
    rows: CoreShare
    columns: CoreShare
    #: Tiles in a panel, along M and along N.
    panel_tiles_m: int
    panel_tiles_n: int
    #: One panel holds the core's whole share of the operand.
    a_resident: bool
    b_resident: bool
    buffers_a: int
    buffers_b: int
    buffers_c: int

    @property
    def tile_rows(self) -> int:
        return ceil_div(self.rows.units, self.offer.tile_m)

    @property
    def tile_columns(self) -> int:
        return ceil_div(self.columns.units, self.offer.tile_n)

    def record(self) -> GemmTunnerTiling:
        o = self.offer
        return gemm_record(
            batch_dim=self.items.cores, m_dim=self.rows.cores, n_dim=self.columns.cores,
            batch_l0=o.tile_batch, m_l0=o.tile_m, n_l0=o.tile_n, k_l0=o.tile_k,
            m_al1=self.panel_tiles_m, n_bl1=self.panel_tiles_n, k_al1=o.depth_a, k_bl1=o.depth_b,
            db_al1=self.buffers_a, db_bl1=self.buffers_b, db_l0c=self.buffers_c,
        )  # fmt: skip


def batch_splits(p: UnitProblem) -> list[tuple[int, int]]:
    """Each number of cores along the batch, with the cores that it leaves for M and N."""
    return [(along, p.cores // along) for along in range(1, min(p.cores, p.batch) + 1)]


def largest_share(units: int, cores: int) -> int:
    """The most that each of several cores can take while all of them still get work."""
    return max(ceil_div(units, cores), ceil_div(units, cores - 1) - 1)


def plan_of(o: Offer, p: UnitProblem) -> GemmPlan | None:
    """Complete an offer. Return None if it overflows a buffer or pads the problem too much."""
    if _overflows(o, p):
        return None
    rows, columns = core_share(p.m, o.m_cores, o.panel_m), core_share(p.n, o.n_cores, o.panel_n)
    cover_m = rows.cores * rows.panels * o.panel_m / p.m
    cover_n = columns.cores * columns.panels * o.panel_n / p.n
    if max(cover_m, cover_n) >= (_MOST_COVER_RAGGED if p.ragged else _MOST_COVER):
        return None

    items = core_share(p.batch, o.batch_cores, 1)
    tiles_m, tiles_n = ceil_div(o.panel_m, o.tile_m), ceil_div(o.panel_n, o.tile_n)
    room_a, room_b = tiles_m * o.tile_m * o.depth_a, tiles_n * o.tile_n * (o.depth_b + p.bias)
    a_resident = rows.panels == 1 and o.depth_a >= p.k
    b_resident = columns.panels == 1 and o.depth_b >= p.k
    buffers_a = 2 if not a_resident and 2 * room_a + room_b <= L1_FRACTALS else 1
    buffers_b = 2 if not b_resident and buffers_a * room_a + 2 * room_b <= L1_FRACTALS else 1
    two_sums_fit = 2 * o.tile_batch * o.tile_m * o.tile_n <= L0C_FRACTALS
    two_biases_fit = not p.bias or 2 * o.tile_n <= BIAS_TABLE
    buffers_c = 2 if two_sums_fit and two_biases_fit else 1
    return GemmPlan(
        o, items, rows, columns, tiles_m, tiles_n, a_resident, b_resident, buffers_a, buffers_b, buffers_c
    )


def _overflows(o: Offer, p: UnitProblem) -> bool:
    return (
        o.panel_m * o.depth_a + o.panel_n * (o.depth_b + p.bias) > L1_FRACTALS
        or o.tile_k * max(o.tile_m, o.tile_n) > p.l0_fractals
        or o.tile_m * o.tile_n > L0C_FRACTALS
        or (p.bias > 0 and o.tile_n > BIAS_TABLE)
    )
