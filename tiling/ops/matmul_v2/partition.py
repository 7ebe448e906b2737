"""What the host makes of a record: each core's share, how each operand stays in L1, and the kernel's id.

Sizes count units, as a record's do: 16 elements along M and N, and 32 bytes along K.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

from simulator.chips import Chip
from tiling.arithmetic import ceil_div
from tiling.ops.common.gemm_tiler import UNIT, GemmTunnerTiling, core_share, k_unit
from tiling.problem import Problem

FRACTAL_BYTES = 512

_MIB = 1 << 20
#: The row lengths that the padding pass handles, and the cube time from which it is worth running.
_PADDED_ROWS = range(1001, 65_281)
_LEAST_PADDED_US = 50


class Residence(IntEnum):
    """How an operand stays in L1. The values are those in a kernel's id."""

    #: The core's whole share is loaded once.
    RESIDENT = 0
    #: Each panel spans K.
    WHOLE_K = 1
    #: It is loaded in pieces along K, again for each tile.
    STREAMED = 2


class UnitSizes(NamedTuple):
    m: int
    n: int
    k: int
    #: No size had to be rounded up.
    aligned: bool


def unit_sizes(problem: Problem) -> UnitSizes:
    m, n, k, unit = problem.m, problem.n, problem.k, k_unit(problem)
    aligned = m % UNIT == n % UNIT == k % unit == 0
    return UnitSizes(ceil_div(m, UNIT), ceil_div(n, UNIT), ceil_div(k, unit), aligned)


class AxisCut(NamedTuple):
    """How one axis is shared among the cores, and how its operand is loaded: A for M, and B for N."""

    cores: int
    #: Units for each core, in `panels` panels of `panel` units.
    share: int
    panels: int
    panel: int
    depth: int
    residence: Residence

    @property
    def read_as_one_panel(self) -> bool:
        """Whether CANN takes a core's share to be one panel. Its division rounds down."""
        return self.share // self.panel == 1

    def residence_as_read(self, loads: int) -> Residence:
        """The residence that CANN works out, which differs from `residence` only for an illegal record."""
        if loads > 1:
            return Residence.STREAMED
        return Residence.RESIDENT if self.read_as_one_panel else Residence.WHOLE_K


def _cut(extent: int, k: int, cores: int, panel: int, depth: int) -> AxisCut:
    cores, share, panels = core_share(extent, cores, panel)
    held = Residence.RESIDENT if panels == 1 else Residence.WHOLE_K
    return AxisCut(cores, share, panels, panel, depth, held if depth >= k else Residence.STREAMED)


def padded_operands(problem: Problem, chip: Chip) -> tuple[bool, bool]:
    """Whether vector cores first pad the rows of A, and of B. This is the graph compiler's rule."""
    if problem.element_bytes != 2 or problem.format_b == "NZ" or problem.batch > 1 or problem.out_dtype:
        return False, False
    m, n, k, _ = unit_sizes(problem)
    if m * n * k < _LEAST_PADDED_US * chip.cube_cores * chip.clock_mhz:
        return False, False
    multiple = 256 if problem.layout == "TN" else 128
    a, b = (problem.operands[name].cols for name in "AB")
    return a in _PADDED_ROWS and a % multiple != 0, b in _PADDED_ROWS and b % multiple != 0


@dataclass(frozen=True)
class Partition:
    """A tiling as it applies to one problem. Every field of the tiling must be at least 1."""

    tiling: GemmTunnerTiling
    problem: Problem
    chip: Chip
    sizes: UnitSizes
    a: AxisCut
    b: AxisCut
    batched: bool

    @classmethod
    def of(
        cls, tiling: GemmTunnerTiling, problem: Problem, chip: Chip, *, batched: bool = False
    ) -> "Partition":
        sizes = unit_sizes(problem)
        a = _cut(sizes.m, sizes.k, tiling.m_dim, tiling.m_al1 * tiling.m_l0, tiling.k_al1)
        b = _cut(sizes.n, sizes.k, tiling.n_dim, tiling.n_bl1 * tiling.n_l0, tiling.k_bl1)
        return cls(tiling, problem, chip, sizes, a, b, batched)

    @property
    def items(self) -> int:
        """How many matrices of the batch each core multiplies."""
        return ceil_div(self.problem.batch, self.tiling.batch_dim)

    @cached_property
    def blocks(self) -> int:
        along_k = core_share(self.sizes.k, self.tiling.k_dim, max(self.a.depth, self.b.depth))
        return self.tiling.batch_dim * self.a.cores * self.b.cores * along_k.cores

    @property
    def loads(self) -> tuple[int, int]:
        """The pieces of A and of B along K, as the host counts them."""
        deep = max(self.a.depth, self.b.depth)
        pieces = core_share(self.sizes.k, self.tiling.k_dim, deep).panels
        return pieces * (deep // self.a.depth), pieces * (deep // self.b.depth)

    @cached_property
    def padded(self) -> tuple[bool, bool]:
        return (False, False) if self.batched else padded_operands(self.problem, self.chip)

    @property
    def both_streamed(self) -> bool:
        return self.a.residence is self.b.residence is Residence.STREAMED

    @property
    def unit_flag(self) -> bool:
        """Whether the write-out overlaps a tile's last multiply."""
        return self.tiling.db_l0c == 1 and self.sizes.aligned and self.problem.format_b == "ND"

    @property
    def rotates_k(self) -> bool:
        """Whether cores start at different pieces of K."""
        return self.both_streamed or not self.sizes.aligned

    @property
    def n_outermost(self) -> bool:
        if self.both_streamed:
            return self.sizes.aligned == (self._swaps_loops and not any(self.padded))
        return self.a.residence is Residence.STREAMED and self.b.residence is Residence.WHOLE_K

    @property
    def _swaps_loops(self) -> bool:
        """Operands too large for L2 get the order that reads the larger one only once."""
        adds_atomically = self.problem.output_type == "fp32" and not self.problem.bias
        if not self.both_streamed or self.batched or adds_atomically:
            return False
        m, n, k, aligned = self.sizes
        a, b, c = FRACTAL_BYTES * m * k, FRACTAL_BYTES * n * k, FRACTAL_BYTES * m * n
        if a + b < self.chip.l2_bytes:
            return False
        return a <= 100 * _MIB < b and c < 400 * _MIB if aligned else b <= 160 * _MIB < a and c <= 1024 * _MIB

    def buffers(self, cut: AxisCut, asked: int) -> int:
        """How many buffers in L1 an operand gets. One that is loaded only once needs no second."""
        return 1 if cut.residence is Residence.RESIDENT and self.items == 1 else asked

    def kernel_id(self, *, as_default: bool, padded: bool = False) -> int:
        """The number by which the runtime finds the kernel in its binary."""
        tiling, problem = self.tiling, self.problem
        pad_a, pad_b = self.padded if padded else (False, False)
        loads_a, loads_b = self.loads
        a = self.a.residence if as_default else self.a.residence_as_read(loads_a)
        b = self.b.residence if as_default else self.b.residence_as_read(loads_b)
        several_items = 1 if as_default else 8 if tiling.batch_cub < tiling.batch_l0 else 7
        by_first_bit = {
            0: tiling.db_l0c - 1,
            1: 0 if loads_a == loads_b else 1 if loads_a < loads_b else 2,  # The deeper panel's operand.
            3: a,
            5: b,
            7: min(tiling.k_al1, tiling.k_bl1) != tiling.k_l0,
            9: self.sizes.aligned,
            10: several_items if tiling.batch_l0 > 1 else 0,
            14: problem.out_dtype == "fp32" and not problem.bias,
            15: not problem.bias,
            16: 3 if problem.format_b == "NZ" else 1,
            20: pad_b,
            21: pad_a,
            24: self._swaps_loops and not (pad_a or pad_b),
        }
        return sum(value << bit for bit, value in by_first_bit.items())

    def derived(self, *, as_default: bool) -> dict[str, Any]:
        """What the host makes of the tiling. Padding is in doubt, so the padded kernel's id is apart."""
        derived = {
            "blocks": self.blocks,
            "tiling_id": self.kernel_id(as_default=as_default),
            "panels_m": self.a.panels,
            "panels_n": self.b.panels,
            "loads_a": self.loads[0],
            "loads_b": self.loads[1],
            "mode_a": self.a.residence.name.lower(),
            "mode_b": self.b.residence.name.lower(),
        }
        if any(self.padded):
            derived["padded_tiling_id"] = self.kernel_id(as_default=as_default, padded=True)
        return derived
