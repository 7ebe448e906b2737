"""What all the kernels share: their tensors, the cube's side, and a tile's way through a vector core."""

from typing import NamedTuple

from simulator.lang import (
    Symbols,
    Value,
    View,
    buffer,
    copy,
    fixpipe,
    input_tensor,
    minimum,
    output_tensor,
    stage,
    workspace,
)
from tiling.ops.common.dequantise import Dequantiser, Scales
from tiling.ops.common.library import Cube, Feed, Library, Operands, Stay
from tiling.ops.common.spans import Span, region
from tiling.ops.quant_batch_matmul_v3.mode import Mode
from tiling.problem import WeightFormat

#: Flags between a cube core and its vector cores: a tile is in the workspace; its slot may be used again.
TILE_WRITTEN, SLOTS_FREE = 1, 3
#: Fixpipe's buffer holds this many scales, so a wider tile leaves in parts.
_SCALES_IN_FB = 256


class Build(NamedTuple):
    """What a kernel is compiled for."""

    mode: Mode
    trans_a: bool
    trans_b: bool
    format_b: WeightFormat
    k_shift: bool


def operands(s: Symbols, build: Build) -> Operands:
    """The cube's tensors. It adds only an int32 bias."""
    mode = build.mode
    return Operands(
        input_tensor("A", s.m, s.k, "int8", transposed=build.trans_a),
        input_tensor("B", s.k, s.n, "int8", transposed=build.trans_b, layout=build.format_b),
        input_tensor("bias", 1, s.n, "int32") if mode.int_bias else None,
        output_tensor("C", s.m, s.n, mode.out_dtype),
    )


def vector_scales(s: Symbols, mode: Mode) -> Scales:
    return Scales(
        input_tensor("scale", 1, 1 if mode.per_tensor else s.n, mode.scale_dtype),
        input_tensor("token", 1, s.m, "fp32") if mode.per_token else None,
        input_tensor("bias", 1, s.n, mode.float_bias) if mode.float_bias else None,
    )


class ScalingCube(Cube):
    """Dequantises in fixpipe. A tile's 64-bit scales go through L1 into fixpipe's own buffer."""

    def __init__(self, s: Symbols, tensors: Operands, per_tensor: bool) -> None:
        super().__init__(s, tensors, unit_flag=True)
        self._per_tensor, width = per_tensor, 1 if per_tensor else s.baseN
        self._scales = input_tensor("scale", 1, 1 if per_tensor else s.n, "scale64")
        self._in_l1 = buffer("L1", 1, width, "scale64", name="scale1", layout="ND")[0]
        self._in_fb = buffer("FB", 1, minimum(width, _SCALES_IN_FB), "scale64", name="scale2")[0]

    def begin_tile(self, cols: Span, with_bias: Value) -> None:
        super().begin_tile(cols, with_bias)
        with stage("load scales"):
            copy(self._in_l1, self._of_columns(self._scales, cols))

    def write(self, dst: View, atomic: Value = 0, scale: View | None = None) -> None:
        with stage("write out"):
            for cols in Span(0, dst.cols).pieces(_SCALES_IN_FB, "scaled columns"):
                scales = self._of_columns(self._in_l1, cols)
                copy(self._in_fb, scales)
                part, sums = (region(view, Span(0, dst.rows), cols) for view in (dst, self._sums.current))
                fixpipe(part, sums, unit_flag=True, scale=self._in_fb.cut(1, scales.cols))

    def _of_columns(self, scales: View, cols: Span) -> View:
        return scales.cut(1, 1) if self._per_tensor else scales.at(0, cols.start, 1, cols.length)


def matmul_library(
    s: Symbols,
    build: Build,
    tensors: Operands,
    stay_a: Stay = Stay.TILE,
    stay_b: Stay = Stay.TILE,
    order: int = 0,
) -> Library:
    """A weight that only one row of tiles reads is not worth a place in L2."""
    a, b = Feed(s, "A", tensors.a, stay_a), Feed(s, "B", tensors.b.T, stay_b, bypass_l2=s.m <= s.baseM)
    if build.mode.scales_in_fixpipe:
        cube: Cube = ScalingCube(s, tensors, build.mode.per_tensor)
    else:
        cube = Cube(s, tensors, unit_flag=not build.mode.on_vector_cores)
    return Library(s, cube, a, b, order, k_shift=build.k_shift)


class SumSlots:
    """The workspace through which int32 tiles reach the vector cores. Each cube core has `count` slots."""

    def __init__(self, s: Symbols, count: Value) -> None:
        self._height, self._count = s.baseM, count
        self._sums = workspace("sums", s.usedCoreNum * count * s.baseM, s.baseN, "int32")

    def tile(self, core: Value, slot: Value, rows: Span, cols: Span) -> View:
        return self._sums.at((core * self._count + slot) * self._height, 0, rows.length, cols.length)


def dequantise_rows(
    s: Symbols, dequantiser: Dequantiser, c: View, sums: View, rows: Span, cols: Span, *, reloads: bool = True
) -> None:
    """Convert `sums` into these rows and columns of C. With `reloads`, each pass fetches the scales again."""
    for part in rows.pieces(s.ubCalcM, "pass"):
        if reloads:
            dequantiser.load_columns(cols)
        dequantiser.convert(
            region(c, part, cols), sums.at(part.start - rows.start, 0, part.length, cols.length), part
        )
