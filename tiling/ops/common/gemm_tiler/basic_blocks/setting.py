"""A problem and its chip as the basic-block method sees them. Sizes here count elements."""

from dataclasses import dataclass
from typing import NamedTuple

from simulator.chips import Chip
from simulator.ir.dtypes import ELEMENT_BYTES
from tiling.arithmetic import ceil_div
from tiling.ops.common.gemm_tiler.record import cube_bias_type, k_unit
from tiling.problem import Problem

#: Rows of whole lines load fastest.
LINE_BYTES = 512

_FULL_L2_BYTES = 192 * 2**20
#: The quantised op tells the tiler of this much less L1 than there is.
_RESERVED_L1_BYTES = 256


class Thresholds(NamedTuple):
    """When the tiler takes a tile to be bound by compute. Intensities are operations for each byte loaded."""

    #: Where operands come from memory, or their rows are not whole lines.
    slow_intensity: float
    fast_intensity: float
    #: The share of the cores that a tile bound by loads must still keep busy, in those two cases.
    slow_busy: float
    fast_busy: float


class MemorySystem(NamedTuple):
    """The tiler's own figures for a chip. Rates are bytes a cycle."""

    clock_ghz: float
    memory_rate: float
    memory_rate_per_core: float


@dataclass(frozen=True)
class Setting:
    m: int
    n: int
    k: int
    element_bytes: int
    k_unit: int
    trans_a: bool
    trans_b: bool
    #: A bias that the cube core adds. For int8 that is only an int32 one.
    bias: bool
    #: What the bias and the scales add to the depth of B's panel while a tile is chosen, in elements.
    extra_depth: int
    #: What they take for each column when buffers are counted, in bytes.
    extra_bytes: int
    cores: int
    l1_bytes: int
    l2_bytes: int

    @classmethod
    def of(cls, problem: Problem, chip: Chip) -> "Setting":
        bias, l1_bytes = problem.bias, chip.l1_bytes
        if problem.dtype == "int8":
            bias = bias and problem.bias_type == "int32"
            on_vector_cores = problem.output_type == "bf16" or problem.scales_rows
            scales = not problem.per_tensor and not on_vector_cores
            extra_depth = (1 if bias else 0) + (4 if scales else 0)
            extra_bytes = 12 if scales else 4 if bias else 0
            l1_bytes -= _RESERVED_L1_BYTES
        else:
            extra_depth = 1 if bias else 0
            extra_bytes = ELEMENT_BYTES[cube_bias_type(problem)] if bias else 0
        return cls(
            problem.m, problem.n, problem.k, problem.element_bytes, k_unit(problem),
            problem.trans_a, problem.trans_b, bias, extra_depth, extra_bytes,
            chip.cube_cores, l1_bytes, chip.l2_bytes,
        )  # fmt: skip

    @property
    def quantised(self) -> bool:
        return self.element_bytes == 1

    @property
    def fp32(self) -> bool:
        return self.element_bytes == 4

    @property
    def k_units(self) -> int:
        return ceil_div(self.k, self.k_unit)

    @property
    def padded_k(self) -> int:
        return self.k_units * self.k_unit

    @property
    def pitch_a(self) -> int:
        """Bytes from one row of A to the next."""
        return (self.m if self.trans_a else self.k) * self.element_bytes

    @property
    def pitch_b(self) -> int:
        return (self.k if self.trans_b else self.n) * self.element_bytes

    @property
    def cost_a(self) -> float:
        """What one pass over A costs, for each element of K."""
        return self.m * row_penalty(self.pitch_a)

    @property
    def cost_b(self) -> float:
        return self.n * row_penalty(self.pitch_b)

    @property
    def pairs_k_units(self) -> bool:
        """fp32 that is transposed on its way to L0 moves in squares of 16, which are two units of K."""
        return self.fp32 and (self.trans_a or not self.trans_b)

    def usable_l1(self, rows: int, columns: int) -> int:
        """Bytes of L1 for the panels of a tile, less what an odd last unit of K may need."""
        padding = 128 * (rows + columns) if self.pairs_k_units and self.k % 16 else 0
        return self.l1_bytes - padding

    @property
    def thresholds(self) -> Thresholds:
        if self.cores == 24:
            slow, fast, *busy = 280, 146, 0.7, 0.8
        elif self.cores == 20 and self.l2_bytes == _FULL_L2_BYTES:
            slow, fast, *busy = 234, 122, 0.85, 1
        else:
            slow, fast, *busy = 390, 202, 0.5, 0.75
        slowdown = {1: 1, 2: 2, 4: 8}[self.element_bytes]  # Of the cube, against int8.
        return Thresholds(slow / slowdown, fast / slowdown, *busy)

    @property
    def memory_system(self) -> MemorySystem:
        return MemorySystem(1.8, 850, 37) if self.l2_bytes == _FULL_L2_BYTES else MemorySystem(1.5, 530, 27)


def row_penalty(pitch: int) -> float:
    """How much slower rows load that are not whole lines."""
    if pitch % LINE_BYTES == 0:
        return 1
    return 2 if pitch > LINE_BYTES else 2.5
