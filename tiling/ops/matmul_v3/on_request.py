"""The variants beyond 0, 2 and 3, which are searched only if the user fixes `tilingEnable` to one.

Not every CANN release has them and hardly any has device timings, so no search picks one unasked.
"""

import math
from typing import Any

from tiling.arithmetic import even_cuts, round_up
from tiling.ops.matmul_v3.completion import complete
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.ops.matmul_v3.variants import PORTABLE, decode
from tiling.problem import Problem, Target
from tiling.registry.space import Family, Point

#: A knob's value that leaves the field to follow from the others.
_DERIVED = 0


def family_on_request(problem: Problem, target: Target) -> Family[Tiling]:
    def build(point: Point) -> Tiling:
        given = {name: v for name, v in point.items() if name not in details or v != _DERIVED}
        return complete(given, problem, target)

    cores = target.chip.cube_cores
    details: dict[str, Any] = {
        "baseK": (_DERIVED, 32, 64, 128, 256),
        "stepKa": (_DERIVED, 2, 4, 8),
        "usedCoreNum": (_DERIVED, *range(cores, 1, -2)),
    }
    return Family(
        build,
        # With no value of its own for the variant, the family is empty until the user gives one.
        {"tilingEnable": (), "baseM": _sides(problem.m), "baseN": _sides(problem.n)},
        details,
        least_us=lambda point, *_: math.inf if decode(point["tilingEnable"]) in PORTABLE else 0.0,
    )


def _sides(extent: int) -> list[int]:
    return sorted({16, 128, min(256, round_up(extent, 16)), *even_cuts(extent, 32, 256)})
