"""MatMulV2's search space: a tile, a grid of cores, and how each operand stays in L1, inside `domain`."""

import math
from collections.abc import Sequence
from dataclasses import fields

from tiling.arithmetic import ceil_div, round_up
from tiling.ops.common.gemm_tiler import UNIT, GemmTunnerTiling, core_share, gemm_record
from tiling.ops.matmul_v2.completion import LINE_DEPTH, grids
from tiling.ops.matmul_v2.domain import RELOAD_BUFFERS
from tiling.ops.matmul_v2.kernel import DYNAMIC
from tiling.ops.matmul_v2.partition import FRACTAL_BYTES, unit_sizes
from tiling.ops.matmul_v2.rules import Room
from tiling.problem import Problem, Target
from tiling.registry.space import Family, Point
from tiling.roofline import roofline

_FIELDS = frozenset(field.name for field in fields(GemmTunnerTiling))
#: A core's share is cut evenly into tiles of at most each of these sides.
_LONGEST_SIDES = (32, 16, 8)
#: Tiles of these sides keep rows on whole bus requests.
_ROUND_SIDES = (4, 8, 16)
#: Depths of a streamed panel, the likeliest first.
_DEPTHS = (LINE_DEPTH, 2 * LINE_DEPTH, LINE_DEPTH // 2)
_GRIDS = 2
#: A grid is tried if its busiest core has at most this much more to multiply, and to read, than in the best.
_GRID_SLACK = 1.3


def _sides(shares: Sequence[int], longest: int) -> list[int]:
    even = {ceil_div(share, ceil_div(share, side)) for share in shares for side in _LONGEST_SIDES}
    sides = even | {
        side for side in _ROUND_SIDES for share in shares if round_up(share, side) <= _GRID_SLACK * share
    }
    return sorted(side for side in sides if side <= longest)


class TilingSpace:
    def __init__(self, problem: Problem, target: Target) -> None:
        self.problem, self.chip, self.room = problem, target.chip, Room.of(problem, target.chip)
        self.m, self.n, self.k, self.aligned = unit_sizes(problem)

    def family(self) -> Family[GemmTunnerTiling]:
        rows, columns = zip(*self.even_shares(), strict=True)
        widest = self.room.bias_table if self.problem.bias else self.room.l0
        return Family(
            self.build,
            structure={"m_l0": _sides(rows, self.m), "n_l0": _sides(columns, min(self.n, widest))},
            details={
                "m_dim": self.cores_along_m,
                "n_dim": self.cores_along_n,
                "k_l0": self.steps,
                "k_bl1": self.depths_b,
                "k_al1": self.depths_a,
                "db_l0c": self.sum_buffers,
            },
            least_us=self.least_us,
        )

    def even_shares(self) -> list[tuple[int, int]]:
        """A core's rows and columns, on the grids that spread the multiplies or the loads about best."""
        cores = self.chip.cube_cores
        shares = {
            (ceil_div(self.m, along_m), ceil_div(self.n, along_n))
            for along_m in range(1, cores + 1)
            for along_n in range(1, cores // along_m + 1)
        }
        least_read = min(map(sum, shares))
        lean = [share for share in shares if sum(share) <= _GRID_SLACK * least_read]
        least_work = min(map(math.prod, lean))
        return [share for share in lean if math.prod(share) <= _GRID_SLACK * least_work]

    def tiles(self, point: Point) -> tuple[int, int]:
        return ceil_div(self.m, max(1, point["m_l0"])), ceil_div(self.n, max(1, point["n_l0"]))

    def cores_along_m(self, point: Point) -> list[int]:
        """Of the grids that share the work about evenly, those whose cores read the least come first."""
        down, across = self.tiles(point)
        shares = {
            along_m: (ceil_div(down, along_m) * point["m_l0"], ceil_div(across, along_n) * point["n_l0"])
            for along_m, along_n in grids(down, across, self.chip.cube_cores)
        }
        most = _GRID_SLACK * min(map(math.prod, shares.values()))
        even = [along_m for along_m, share in shares.items() if math.prod(share) <= most]
        return sorted(even, key=lambda along_m: (math.prod(shares[along_m]), sum(shares[along_m])))[:_GRIDS]

    def cores_along_n(self, point: Point) -> list[int]:
        cores = max(1, self.chip.cube_cores // max(1, point["m_dim"]))
        return [core_share(self.tiles(point)[1], cores, 1).cores]

    def steps(self, point: Point) -> list[int]:
        """The deepest power of two that fits L0, and the deepest divisor of K, which a held panel needs."""
        deepest = max(1, min(self.room.l0 // max(point["m_l0"], point["n_l0"], 1), self.k, LINE_DEPTH))
        power = 1 << deepest.bit_length() - 1
        divisor = next(size for size in range(deepest, 0, -1) if self.k % size == 0)
        return [power, divisor] if self.k % power and 2 * divisor > power else [power]

    def depths(self, step: int) -> list[int]:
        step = max(1, step)
        streamed = [depth for depth in (max(1, d // step) * step for d in _DEPTHS) if depth < self.k]
        return list(dict.fromkeys([*streamed, *([self.k] if self.k % step == 0 else [])]))

    def depths_b(self, point: Point) -> list[int]:
        """A step that is no power of two is there for a panel that spans K, so that one then comes first."""
        step = point["k_l0"]
        least_a, depths = 2 * self.room.a_bytes(point["m_l0"], step), self.depths(step)
        if step & (step - 1):
            depths.sort(key=lambda depth: depth != self.k)
        return [d for d in depths if least_a + self.b_bytes(point, d) <= self.room.l1_bytes]

    def depths_a(self, point: Point) -> list[int]:
        """A panel that spans K comes first, since it is loaded only once."""
        of_b = max(1, point["k_bl1"])
        room = self.room.l1_bytes - self.b_bytes(point, of_b)
        depths = sorted(self.depths(point["k_l0"]), key=lambda depth: depth != self.k)
        return [d for d in depths if max(d, of_b) % min(d, of_b) == 0 and self.a_bytes(point, d) <= room]

    def sum_buffers(self, point: Point) -> list[int]:
        """A second buffer hides a tile's write-out, but so does the unit flag, which needs just one."""
        down, across = self.tiles(point)
        several = down > point["m_dim"] or across > point["n_dim"]
        most = self.room.sum_buffers(point["m_l0"], point["n_l0"]) if several else 1
        return [1] if most < 2 or (self.aligned and self.problem.format_b == "ND") else [2]

    def a_bytes(self, point: Point, depth: int) -> int:
        return self.buffers(self.tiles(point)[0], point["m_dim"], depth) * self.room.a_bytes(
            point["m_l0"], depth
        )

    def b_bytes(self, point: Point, depth: int) -> int:
        return self.buffers(self.tiles(point)[1], point["n_dim"], depth) * self.room.b_bytes(
            point["n_l0"], depth
        )

    def buffers(self, tiles: int, cores: int, depth: int) -> int:
        return 1 if depth >= self.k and tiles <= cores else RELOAD_BUFFERS

    def build(self, point: Point) -> GemmTunnerTiling:
        """B stays resident if its share fits beside A's panels. Reloading it for each of them is dear."""
        down, across = self.tiles(point)
        derived = {
            "db_al1": self.buffers(down, point["m_dim"], point["k_al1"]),
            "db_bl1": self.buffers(across, point["n_dim"], point["k_bl1"]),
        }
        if min(point["k_al1"], point["k_bl1"]) >= self.k and down > point["m_dim"] > 0 < point["n_dim"]:
            tiles = ceil_div(across, point["n_dim"])
            columns = tiles * point["n_l0"]
            taken = self.a_bytes(point, self.k) + self.room.b_bytes(columns, self.k)
            if columns <= self.n and taken <= self.room.l1_bytes:
                derived |= {"n_bl1": tiles, "db_bl1": 1}
        return gemm_record(**derived | {name: value for name, value in point.items() if name in _FIELDS})

    def least_us(self, point: Point, problem: Problem, target: Target) -> float:
        """The busiest core's multiplies, scalar work and loads, and one pass over the operands."""
        rows, columns, chip = point["m_l0"], point["n_l0"], target.chip
        if not 0 < rows * columns <= self.room.l0c or max(rows, columns) > self.room.l0:
            return math.inf
        down, across = self.tiles(point)
        if not self.aligned:
            # Only whole tiles count, since a ragged kernel cuts the others short.
            down, across = max(1, problem.m // (UNIT * rows)), max(1, problem.n // (UNIT * columns))
        rows, columns = min(rows, self.m), min(columns, self.n)
        steps = ceil_div(self.k, self.room.l0 // max(rows, columns))
        # L0B fills at 128 bytes a cycle, and L0A at 256.
        tile = self.k * max(rows * columns, FRACTAL_BYTES * (columns / 128 + rows / 256))
        tile = max(tile, steps * chip.constant(DYNAMIC.step))
        cycles = ceil_div(down * across, chip.cube_cores) * tile
        roof = roofline(problem, target)
        return chip.constant(DYNAMIC.launch) + max(cycles / chip.clock_mhz, roof.time_us)
