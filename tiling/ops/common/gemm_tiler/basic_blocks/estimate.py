"""The cycles by which basic blocks are ranked. This is the vendor's estimate, not our simulator's."""

from tiling.arithmetic import ceil_div, round_up
from tiling.ops.common.gemm_tiler.basic_blocks.setting import Setting
from tiling.ops.common.gemm_tiler.basic_blocks.transfers import Transfer, read_rates, write_rate
from tiling.ops.common.gemm_tiler.record import UNIT, GemmTunnerTiling, operand_passes

# Bytes a cycle from L1 to L0A and to L0B.
_L0A_RATE, _L0B_RATE = 256, 128


class Estimate:
    """One core's work under a tiling. Sizes count elements.

    The vendor costs int8 as 16-bit data with panels of half the depth, but leaves K itself as it is.
    """

    def __init__(self, t: GemmTunnerTiling, s: Setting) -> None:
        self.t, self.s = t, s
        self.size = max(s.element_bytes, 2)
        self.k_unit = 32 // self.size
        self.rows, self.columns = UNIT * t.m_l0, UNIT * t.n_l0
        self.depth_a, self.depth_b = self.k_unit * t.k_al1, self.k_unit * t.k_bl1
        self.core_rows, self.core_columns = ceil_div(s.m, t.m_dim), ceil_div(s.n, t.n_dim)
        self.tile_rows = _tiles_per_core(s.m, t.m_dim, t.m_l0)
        self.tile_columns = _tiles_per_core(s.n, t.n_dim, t.n_l0)
        self.cores = t.m_dim * t.n_dim
        #: Whole units everywhere, so that the kernel moves whole tiles even at the edges.
        self.even = self.core_rows % UNIT == self.core_columns % UNIT == s.k % self.k_unit == 0
        #: The cores that share an operand start at different places along K.
        longer = max(t.m_dim, t.n_dim)
        self.shifted = longer > 2 and ceil_div(s.k, self.depth_a) > longer // 2

    def cycles(self, deep_seed: bool) -> float:
        """The busiest pipe, and what cannot overlap with it. The deepest seeds are taken to overlap most."""
        t, s = self.t, self.s
        loading, first_load = self._loading()
        rate = write_rate(self._output(), self.cores, s.memory_system)
        writing = self.size * self.core_rows * self.core_columns / rate
        last_write = self.size * self.rows * self.columns / rate
        first_copy = self.size * self.k_unit * t.k_l0 * (self.rows / _L0A_RATE + self.columns / _L0B_RATE)
        one_step = t.m_l0 * t.n_l0 * t.k_l0 * (2 if s.fp32 else 1)
        multiplying = self._multiplying()

        if not s.quantised and (copying := self._copying()) > max(multiplying, loading + writing):
            return copying + one_step + first_load + writing
        if multiplying >= loading + writing:
            if deep_seed:
                exposed = last_write
            else:
                exposed = writing if self.shifted else max(writing - one_step, last_write)
            return multiplying + first_load + first_copy + exposed
        unhidden = multiplying - loading - (0 if self.shifted else one_step)
        return loading + writing + first_copy + (one_step if deep_seed else max(one_step, unhidden))

    def _multiplying(self) -> float:
        """The cycles spent multiplying or, for a small tile, on its slower copies to L0."""
        area = round_up(self.core_rows, self.rows) * round_up(self.core_columns, self.columns)
        fractal_products = area * round_up(self.s.k, self.depth_b) / (UNIT * UNIT * self.k_unit)
        return fractal_products * max(2 if self.s.fp32 else 1, 2 / self.t.n_l0, 4 / self.t.m_l0)

    def _copying(self) -> float:
        to_l0a = self.tile_columns * round_up(self.core_rows, UNIT) / _L0A_RATE
        to_l0b = self.tile_rows * round_up(self.core_columns, UNIT) / _L0B_RATE
        return self.size * self.s.padded_k * (to_l0a + to_l0b)

    def _loading(self) -> tuple[float, float]:
        """The cycles for all loads into L1, and for the first panel of each operand."""
        t, s = self.t, self.s
        a_spans_k, b_spans_k = t.k_al1 >= s.k_units, t.k_bl1 >= s.k_units
        passes = operand_passes(
            a_held=a_spans_k and self.tile_rows == 1, b_held=b_spans_k and self.tile_columns == 1,
            a_spans_k=a_spans_k, b_spans_k=b_spans_k,
            tile_rows=self.tile_rows, tile_columns=self.tile_columns,
        )  # fmt: skip
        operands = (
            (self._panel_a(), self.core_rows, self.rows, self.depth_a),
            (self._panel_b(), self.core_columns, self.columns, self.depth_b),
        )
        total = first = 0.0
        for (panel, share, side, depth), count, misses in zip(
            operands, passes, self._misses(*passes), strict=True
        ):
            rates = read_rates(panel, self.cores, s.memory_system)
            elements = round_up(share, side) * round_up(s.k, depth) if self.even else share * s.k
            total += self.size * elements * (misses / rates.from_memory + (count - misses) / rates.from_l2)
            first += self.size * side * depth / rates.from_memory
        return total, first

    def _misses(self, passes_a: int, passes_b: int) -> tuple[float, float]:
        """How many of a core's passes over A, and over B, come from memory and not from L2."""
        t, s, size = self.t, self.s, self.size
        if not self.shifted and size * (s.m * s.k + s.k * s.n + s.m * s.n) <= s.l2_bytes:
            return 1, 1  # Cores in step all wait for the same miss.
        if s.quantised:
            return 1 / t.n_dim, 1 / t.m_dim
        # What must stay in L2 between two passes: the whole operand, or the cores' current strips of it.
        all_a = size * s.m * s.k * ceil_div(s.k, self.depth_a)
        all_b = size * s.n * s.k * ceil_div(s.k, self.depth_b)
        strips_a = size * t.m_dim * self.rows * round_up(s.k, self.depth_a)
        strips_b = size * t.n_dim * self.columns * round_up(s.k, self.depth_b)
        live_b = min(all_b, strips_b)
        a_stays, b_stays = all_a + live_b <= s.l2_bytes, min(all_a, strips_a) + live_b <= s.l2_bytes
        return (1 if a_stays else passes_a) / t.n_dim, (1 if b_stays else passes_b) / t.m_dim

    def _panel_a(self) -> Transfer:
        t, s = self.t, self.s
        rows, depth = self._cut(self.rows, self.core_rows), self._cut(self.depth_a, s.k)
        outer, inner, pitch = (depth, rows, s.m) if s.trans_a else (rows, depth, s.k)
        rivals = 1 if self.shifted and t.n_dim > t.m_dim else t.n_dim
        return Transfer(outer, self.size * inner, self.size * pitch, t.n_dim, rivals)

    def _panel_b(self) -> Transfer:
        t, s = self.t, self.s
        columns, depth = self._cut(self.columns, self.core_columns), self._cut(self.depth_b, s.k)
        outer, inner, pitch = (columns, depth, s.k) if s.trans_b else (depth, columns, s.n)
        rivals = 1 if self.shifted and t.n_dim <= t.m_dim else t.m_dim
        return Transfer(outer, self.size * inner, self.size * pitch, t.m_dim, rivals)

    def _output(self) -> Transfer:
        rows, columns = self._cut(self.rows, self.core_rows), self._cut(self.columns, self.core_columns)
        return Transfer(rows, self.size * columns, self.size * self.s.n)

    def _cut(self, side: int, extent: int) -> int:
        return side if self.even else min(side, extent)


def _tiles_per_core(extent: int, cores: int, tile_units: int) -> int:
    units = ceil_div(extent, UNIT)
    return min(units, round_up(ceil_div(units, cores), tile_units)) // tile_units
