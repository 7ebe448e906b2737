"""The records that a search tries, and the fields that follow from a partial one.

The space keeps inside `domain`. K is not split, and a panel is one tile wide.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from tiling.arithmetic import ceil_div, even_cuts, round_up
from tiling.errors import InputError
from tiling.ops.common.gemm_tiler import GemmTunnerTiling, core_share, gemm_default, gemm_record
from tiling.ops.quant_batch_matmul_v3.classic import forced_tile, overridden
from tiling.ops.quant_batch_matmul_v3.domain import RELOAD_BUFFERS
from tiling.ops.quant_batch_matmul_v3.host_tiling import MAX_BIAS_COLUMNS
from tiling.ops.quant_batch_matmul_v3.mode import Mode
from tiling.ops.quant_batch_matmul_v3.rules import WIDEST_TILE, table_bytes
from tiling.ops.quant_batch_matmul_v3.template import widest_tile
from tiling.problem import Problem, Target
from tiling.registry.space import Family, Point
from tiling.roofline import roofline

_FIELDS = frozenset(field.name for field in fields(GemmTunnerTiling))
#: In a record's units of 32 bytes: the depths of an MMAD, and of a panel that does not span K.
_TILE_DEPTHS = (16, 8, 4, 2, 1)
_PANEL_DEPTHS = (16, 32, 8, 64)
_GRIDS_A_TILE = 3

#: The fields that each one follows from.
_FOLLOWS = {
    "m_dim": ("m_l0", "n_l0", "n_dim"),
    "n_dim": ("m_l0", "n_l0", "m_dim"),
    "k_l0": ("m_l0", "n_l0"),
    "k_bl1": ("m_l0", "n_l0", "k_l0", "k_al1"),
    "k_al1": ("m_l0", "n_l0", "k_l0", "k_bl1"),
    "db_al1": ("m_l0", "k_al1", "m_dim"),
    "db_bl1": ("n_l0", "k_bl1", "n_dim"),
    "db_l0c": ("m_l0", "n_l0"),
}


class RecordSpace:
    """Each knob is a field of the record. Its first value is the likeliest to be good."""

    def __init__(self, problem: Problem, target: Target) -> None:
        self.problem, self.chip = problem, target.chip
        self.m, self.n, self.k = ceil_div(problem.m, 16), ceil_div(problem.n, 16), ceil_div(problem.k, 32)
        self.forced = forced_tile(problem, target.chip)
        self.details: dict[str, Callable[[Point], Sequence[int]]] = {
            "m_dim": self._cores_down,
            "n_dim": self._cores_across,
            "k_l0": self._tile_depths,
            "k_bl1": self._depths_of_b,
            "k_al1": self._depths_of_a,
            "db_al1": lambda point: [self._buffers(self.m, point["m_dim"], point["m_l0"], point["k_al1"])],
            "db_bl1": lambda point: [self._buffers(self.n, point["n_dim"], point["n_l0"], point["k_bl1"])],
            "db_l0c": self._sum_buffers,
        }

    def family(self) -> Family[GemmTunnerTiling]:
        problem = self.problem
        heights = even_cuts(problem.m, 16, WIDEST_TILE)
        unit = 16 if problem.trans_b else 32
        widths = list(range(unit, min(widest_tile(Mode.of(problem)), round_up(problem.n, unit)) + 1, unit))
        if self.forced:
            heights, widths = [self.forced[0]], [self.forced[1]]
        return Family(
            lambda point: gemm_record(**{name: point[name] for name in _FIELDS & point.keys()}),
            structure={"m_l0": [x // 16 for x in heights], "n_l0": [y // 16 for y in widths]},
            details=self.details,
            least_us=_least_us,
        )

    def families(self) -> list[Family[GemmTunnerTiling]]:
        """The second is a part of the first. Holding B in L1 needs a grid and a depth changed together."""
        whole = self.family()
        details = self.details | {"m_dim": self._grids_that_hold_b, "k_bl1": self._whole_depth_of_b}

        def least_us(point: Point, problem: Problem, target: Target) -> float:
            return _least_us(point, problem, target) if self._grids_that_hold_b(point) else math.inf

        return [replace(whole, name="any"), replace(whole, details=details, least_us=least_us, name="B held")]

    def complete(self, given: Mapping[str, Any]) -> GemmTunnerTiling:
        """The classic default with the given fields, and those that follow from them worked out again."""
        if zero := next((name for name, value in given.items() if value < 1), None):
            raise InputError(f"{zero} must be at least 1, is {given[zero]}")
        start = vars(overridden(gemm_default(self.problem, self.chip).tiling, self.problem, self.chip))
        point = {name: value for name, value in start.items() if name not in self.details} | dict(given)
        for name, values in self.details.items():
            if name not in given:
                moved = any(point.get(cause, start[cause]) != start[cause] for cause in _FOLLOWS[name])
                point[name] = next(iter(values(point)), start[name]) if moved else start[name]
        return GemmTunnerTiling(**point)

    def _cores_down(self, point: Point) -> list[int]:
        """The grids whose busiest core has the fewest tiles."""
        cores = self.chip.cube_cores

        def work(down: int) -> int:
            across = point.get("n_dim") or cores // down
            rows, columns = core_share(self.m, down, point["m_l0"]), core_share(self.n, across, point["n_l0"])
            return rows.panels * columns.panels

        most = max(1, cores // (point.get("n_dim") or 1))
        counts = sorted({core_share(self.m, down, point["m_l0"]).cores for down in range(1, most + 1)})
        return sorted(counts, key=lambda down: (work(down), -down))[:_GRIDS_A_TILE]

    def _grids_that_hold_b(self, point: Point) -> list[int]:
        """Those that give each core one tile's width of B, if L1 has room for it."""
        if 512 * point["n_l0"] * self.k >= self.chip.l1_bytes:
            return []
        across = ceil_div(self.n, point["n_l0"])
        return [down for down in self._cores_down(point) if down * across <= self.chip.cube_cores]

    def _whole_depth_of_b(self, point: Point) -> list[int]:
        return [depth for depth in self._depths_of_b(point) if depth >= self.k]

    def _cores_across(self, point: Point) -> list[int]:
        """As many as get a tile, and the next fewer."""
        most = core_share(self.n, max(1, self.chip.cube_cores // point["m_dim"]), point["n_l0"]).cores
        return [most, core_share(self.n, most - 1, point["n_l0"]).cores] if most > 1 else [most]

    def _tile_depths(self, point: Point) -> list[int]:
        """The two deepest that fit L0 twice over, and are not twice as deep as K."""
        if self.forced and (16 * point["m_l0"], 16 * point["n_l0"]) == self.forced[:2]:
            return [self.forced[2] // 32]
        room = self.chip.l0a_bytes // 2 // (512 * max(point["m_l0"], point["n_l0"]))
        return [depth for depth in _TILE_DEPTHS if depth <= room and depth < 2 * self.k][:2]

    def _depths_of_b(self, point: Point) -> list[int]:
        depths = self._panel_depths(point["k_l0"])
        beside = [point["k_al1"]] if "k_al1" in point else depths
        return [depth for depth in depths if any(self._fit(point, other, depth) for other in beside)]

    def _depths_of_a(self, point: Point) -> list[int]:
        """All of K first, as A then stays in L1."""
        whole, *others = self._panel_depths(point["k_l0"])[::-1]
        depths = dict.fromkeys([whole, point["k_bl1"], *others[::-1]])
        return [depth for depth in depths if self._fit(point, depth, point["k_bl1"])]

    def _panel_depths(self, tile: int) -> list[int]:
        """The last spans K."""
        whole = round_up(self.k, tile)
        return [*dict.fromkeys(round_up(d, tile) for d in _PANEL_DEPTHS if round_up(d, tile) < whole), whole]

    def _fit(self, point: Point, depth_a: int, depth_b: int) -> bool:
        x, y, (short, long) = point["m_l0"], point["n_l0"], sorted((depth_a, depth_b))
        a = x * depth_a * (point.get("db_al1") or self._buffers(self.m, point["m_dim"], x, depth_a))
        b = y * depth_b * (point.get("db_bl1") or self._buffers(self.n, point["n_dim"], y, depth_b))
        tables = 16 * y * table_bytes(self.problem, whole_key=True)
        return 512 * (a + b) + tables <= self.chip.l1_bytes and (long % short == 0 or long >= self.k)

    def _buffers(self, units: int, cores: int, tile: int, depth: int) -> int:
        """One is enough for a panel that holds the core's whole share."""
        return 1 if depth >= self.k and core_share(units, cores, tile).panels == 1 else RELOAD_BUFFERS

    def _sum_buffers(self, point: Point) -> list[int]:
        x, y = 16 * point["m_l0"], 16 * point["n_l0"]
        bias_fits = not Mode.of(self.problem).int_bias or 2 * y <= MAX_BIAS_COLUMNS
        return [2 if 8 * x * y <= self.chip.l0c_bytes and bias_fits else 1]


def _least_us(point: Point, problem: Problem, target: Target) -> float:
    """The launch, and then the roofline or the scalar work of one core's MMADs, whichever is longer."""
    chip, x, y = target.chip, 16 * point["m_l0"], 16 * point["n_l0"]
    if not 0 < 4 * x * y <= chip.l0c_bytes:
        return math.inf
    least = roofline(problem, target).time_us
    if not forced_tile(problem, chip):
        tiles = ceil_div(problem.m, x) * ceil_div(problem.n, y)
        steps = ceil_div(tiles, chip.cube_cores) * ceil_div(problem.k, chip.l0a_bytes // 2 // max(x, y))
        least = max(least, steps * chip.constant("library_mmad_cycles") / chip.clock_mhz)
    return chip.constant("launch_us") + least
