"""A whole tiling from some of its fields.

It starts as the default would for the variant. The given fields then replace its own, and each field that
follows from them is derived again. Given fields are never changed: judging them is the check's job.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from tiling.arithmetic import ceil_div, round_down, round_up
from tiling.errors import InputError
from tiling.ops.matmul_v3.default import base, default_tiling, variant_default
from tiling.ops.matmul_v3.default.l2_tiles import l2_blocks
from tiling.ops.matmul_v3.default.strip import share_columns, strip_steps
from tiling.ops.matmul_v3.default.tile import L0C_ELEMENTS, Tile, deepest_k
from tiling.ops.matmul_v3.rules.common import SIZES, l1_bytes
from tiling.ops.matmul_v3.tiling import Tiling
from tiling.ops.matmul_v3.variants import (
    BASE_KERNELS,
    DETERMINISTIC_SPLITS,
    RESHAPED_OUTPUTS,
    SINGLE_CORE_SPLITS,
    Variant,
    decode,
    unknown_variant,
)
from tiling.problem import Problem, Target

_TILE = ("baseM", "baseN", "baseK")
_L2_FIELDS = ("l2MTileCnt", "l2NTileCnt", "l2MTileBlock", "l2NTileBlock")


def complete(given: Mapping[str, Any], problem: Problem, target: Target) -> Tiling:
    for name in SIZES:
        if given.get(name, 1) < 1:
            raise InputError(f"{name} must be at least 1, is {given[name]}")
    variant = _variant(given, problem, target)
    order = given.get("iterateOrder") if variant in DETERMINISTIC_SPLITS else None
    draft = _Draft(_start(variant, order, problem, target), given, problem, target)
    if variant in BASE_KERNELS:
        draft.as_base()
    elif variant in SINGLE_CORE_SPLITS or variant in DETERMINISTIC_SPLITS:
        draft.as_split_k(across_cores=variant in DETERMINISTIC_SPLITS)
    elif variant is Variant.ATOMIC_SPLIT_K:
        draft.as_atomic_split_k()
    elif draft.changed(*SIZES, *_L2_FIELDS):
        draft.as_resident(variant)
    return Tiling(**draft.fields)


def _variant(given: Mapping[str, Any], problem: Problem, target: Target) -> Variant:
    """Return the given variant. Without one, a changed tile gets the base kernel, else the default's."""
    value = given.get("tilingEnable")
    if value is None:
        default = vars(default_tiling(problem, target).tiling)
        own_tile = any(given.get(name, default[name]) != default[name] for name in _TILE)
        value = Variant.BASE if own_tile else default["tilingEnable"]
    if (variant := decode(value)) is None:
        raise InputError(unknown_variant(value))
    return variant


@lru_cache(maxsize=1024)
def _start(variant: Variant, order: int | None, problem: Problem, target: Target) -> Tiling:
    default = default_tiling(problem, target).tiling
    if default.tilingEnable == variant and order in (None, default.iterateOrder):
        return default
    return variant_default(variant, problem, target.chip, order)


class _Draft:
    def __init__(self, start: Tiling, given: Mapping[str, Any], problem: Problem, target: Target) -> None:
        self.start, self.given, self.problem, self.chip = vars(start), given, problem, target.chip
        self.fields: dict[str, int] = {**self.start, **given}

    def derive(self, **values: int) -> None:
        self.fields.update(values)
        self.fields.update(self.given)

    def changed(self, *names: str) -> bool:
        return any(self.fields[name] != self.start[name] for name in names)

    def as_base(self) -> None:
        self.one_tile_per_block()
        self.streamed_steps()
        if self.changed("singleCoreM", "singleCoreN"):
            down, across = self.block_counts()
            self.derive(usedCoreNum=min(self.chip.cube_cores, down * across))
        if self.changed("singleCoreM", "singleCoreN", *_L2_FIELDS):
            f = self.fields
            self.l2_tiles(*l2_blocks(f["singleCoreM"], f["singleCoreN"], self.problem, self.chip)[:2])

    def as_atomic_split_k(self) -> None:
        self.one_tile_per_block()
        self.streamed_steps()
        down, across = self.block_counts()
        slices = max(1, self.given.get("usedCoreNum", self.chip.cube_cores) // (down * across))
        self.derive(singleCoreK=round_up(ceil_div(self.problem.k, slices), 16))
        self.derive(usedCoreNum=down * across * ceil_div(self.problem.k, self.fields["singleCoreK"]))
        # The zeroing buffer needs room in L1 too.
        if not self.given.keys() & {"stepKa", "stepKb", "depthA1", "depthB1"}:
            step = min(self.fields["stepKa"], self.fields["stepKb"], 2)
            self.derive(stepKa=step, stepKb=step, depthA1=2 * step, depthB1=2 * step)

    def as_split_k(self, across_cores: bool) -> None:
        f, given = self.fields, self.given
        if not self.changed(*SIZES, "iterateOrder"):
            return
        step = ceil_div(given["singleCoreK"], f["baseK"]) if "singleCoreK" in given else f["stepKa"]
        step = given.get("stepKa", given.get("stepKb", step))
        self.derive(stepKa=step, stepKb=step)
        self.derive(singleCoreK=min(f["stepKa"], f["stepKb"]) * f["baseK"], dbL0C=self.l0c_buffers())
        self.derive(singleCoreM=round_up(f["singleCoreM"], 16), singleCoreN=round_up(f["singleCoreN"], 16))
        # The streamed operand always has two buffers; the resident one only if there is room.
        panel_a, panel_b = f["stepM"] * f["stepKa"], f["stepN"] * f["stepKb"]
        self.derive(depthA1=2 * panel_a, depthB1=2 * panel_b)
        if self.l1_left() < 0:
            self.derive(**{"depthA1": panel_a} if f["iterateOrder"] else {"depthB1": panel_b})
        down, across = self.block_counts()
        work = ceil_div(self.problem.k, f["singleCoreK"]) if across_cores else down * across
        self.derive(usedCoreNum=min(self.chip.cube_cores, work))

    def as_resident(self, variant: Variant) -> None:
        f, problem = self.fields, self.problem
        steps = ceil_div(problem.k, f["baseK"])
        if variant is Variant.A_STRIP_RESIDENT:
            step_a, step_b = strip_steps(self.tile(), problem)
            cores, width, _ = share_columns(
                f["baseN"], problem.n, self.given.get("usedCoreNum", self.chip.cube_cores)
            )
            self.derive(usedCoreNum=cores, singleCoreN=width, stepKa=step_a, stepKb=step_b)
            self.derive(depthA1=f["stepKa"], depthB1=2 * f["stepN"] * f["stepKb"])
            return
        if variant is Variant.A_FULL_LOAD:
            self.derive(singleCoreN=f["baseN"], stepKa=steps)
            self.derive(depthA1=f["stepKa"], depthB1=2 * f["stepKb"], dbL0C=self.l0c_buffers())
        else:
            if variant in RESHAPED_OUTPUTS:
                self.derive(singleCoreM=f["baseM"], singleCoreN=f["baseN"])
            elif self.changed("baseM"):
                self.derive(singleCoreM=2 * f["baseM"])
            self.derive(stepN=ceil_div(f["singleCoreN"], f["baseN"]), stepKa=steps, stepKb=steps)
            self.derive(depthA1=2 * f["stepKa"], depthB1=f["stepN"] * f["stepKb"], dbL0C=self.l0c_buffers())
            if self.l1_left() < 0:
                self.derive(depthA1=f["stepKa"])
        self.l2_tiles(*self.block_counts())

    def one_tile_per_block(self) -> None:
        f, given = self.fields, self.given
        self.derive(baseM=round_up(f["singleCoreM"], 16), baseN=round_up(f["singleCoreN"], 16))
        if f["baseM"] * f["baseN"] > L0C_ELEMENTS:
            other, fixed = ("baseN", "baseM") if self.changed("baseM") else ("baseM", "baseN")
            if other.replace("base", "singleCore") not in given:
                self.derive(**{other: max(16, round_down(L0C_ELEMENTS // f[fixed], 16))})
        if self.changed("baseM", "baseN"):
            size = self.problem.element_bytes
            depth = max(16, min(128 // size, deepest_k(f["baseM"], f["baseN"], size)))
            self.derive(singleCoreM=f["baseM"], singleCoreN=f["baseN"], baseK=depth, dbL0C=1)

    def streamed_steps(self) -> None:
        f, given = self.fields, self.given
        if not self.changed(*_TILE, "stepKa", "stepKb", "depthA1", "depthB1", "stepM", "stepN"):
            return
        self.derive(stepM=1, stepN=1)
        steps = base.l1_steps(self.tile(), self.problem)
        if base.prefers_short_steps(self.tile(), self.problem, self.chip):
            steps = (4 if steps[0] == 8 else steps[0]), (4 if steps[1] == 8 else steps[1])
        own_a = given.get("stepKa", ceil_div(given.get("depthA1", 0), 2))
        own_b = given.get("stepKb", ceil_div(given.get("depthB1", 0), 2))
        self.derive(stepKa=own_a or _nested(steps[0], own_b), stepKb=own_b or _nested(steps[1], own_a))
        self.derive(depthA1=2 * f["stepM"] * f["stepKa"], depthB1=2 * f["stepN"] * f["stepKb"])

    def l2_tiles(self, *blocks_per_tile: int) -> None:
        for axis, blocks, each in zip("MN", self.block_counts(), blocks_per_tile, strict=True):
            count_name, block_name = f"l2{axis}TileCnt", f"l2{axis}TileBlock"
            if self.given.get(count_name):
                each = ceil_div(blocks, self.given[count_name])
            each = self.given.get(block_name) or each
            self.derive(**{block_name: each, count_name: ceil_div(blocks, each)})

    def tile(self) -> Tile:
        """The tile as L1 holds it, with M and N rounded up to whole fractals."""
        f = self.fields
        return round_up(f["baseM"], 16), round_up(f["baseN"], 16), f["baseK"]

    def block_counts(self) -> tuple[int, int]:
        f = self.fields
        return ceil_div(self.problem.m, f["singleCoreM"]), ceil_div(self.problem.n, f["singleCoreN"])

    def l0c_buffers(self) -> int:
        return 2 if 2 * self.fields["baseM"] * self.fields["baseN"] <= L0C_ELEMENTS else 1

    def l1_left(self) -> int:
        return self.chip.l1_bytes - l1_bytes(Tiling(**self.fields), self.problem)


def _nested(most: int, other: int) -> int:
    """The largest step up to `most` that divides `other`, or that `other` divides. 0 means no other."""
    if most >= other:
        return round_down(most, other or 1)
    return next(step for step in range(most, 0, -1) if other % step == 0)
