"""A user's op type that misbehaves on request. Marker files in TOY_FOLDER, named after M, say how."""

import os
import time
from dataclasses import dataclass, replace
from pathlib import Path

from tiling.registry import get_op, register_op, register_tiling
from tiling.registry.op_type import Default, OpType, Violation
from tiling.workloads.workload import DEFAULT_OP


@register_tiling("Toy")
@dataclass(frozen=True)
class Tiles:
    rows: int
    columns: int


@register_op
class Toy(OpType[Tiles]):
    name = "Toy"

    def default(self, problem, target):
        return Default(Tiles(16, 16))

    def check(self, tiling, problem, target):
        sizes = tiling.rows, tiling.columns
        return [
            Violation("tile", f"a tile of {size} is not offered") for size in sizes if size not in (16, 64)
        ]

    def complete(self, given, problem, target):
        return replace(Tiles(16, 16), **given)

    def launch(self, tiling, problem, target, *, as_default=False):
        real = get_op(DEFAULT_OP)
        fields = {"tilingEnable": 0, "baseM": tiling.rows, "baseN": tiling.columns, "baseK": 64}
        return real.launch(real.complete(fields, problem, target), problem, target)

    def choices(self, problem, target):
        folder = Path(os.environ["TOY_FOLDER"])
        with (folder / "searches").open("a") as log:
            log.write(f"{problem.m} {os.getpid()}\n")
        while (folder / f"hold-{problem.m}").exists():
            time.sleep(0.02)
        if (folder / f"crash-{problem.m}").exists():
            os._exit(9)
        if (folder / f"raise-{problem.m}").exists():
            raise ZeroDivisionError("a bug in the op type")
        return {"rows": [16, 64], "columns": [16, 64]}
