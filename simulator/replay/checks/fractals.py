"""The rules of the vendor's calls that work on fractals, and the elements that each moves."""

from simulator.ir.views import BLOCK_BYTES, FRACTAL_BYTES, FRACTAL_ROWS
from simulator.replay.checks.call import (
    BITS_8,
    BITS_12,
    BITS_16,
    BITS_32,
    MAX_NZ_ROWS,
    CheckedCall,
    access_of,
)
from simulator.replay.checks.views import FIXPIPE_SOURCE_BYTES, MAX_FIXPIPE_ND_ROWS, on_views
from simulator.replay.execution.regions import MemoryAccess, Move, StridedRegion

_MAX_NZ_TO_ND = 8192
_MAX_MATRIX_STRIDE = 512
_FRACTAL_ELEMENTS = FRACTAL_ROWS * FRACTAL_ROWS


def nd_to_nz(call: CheckedCall) -> MemoryAccess:
    for role in ("dst", "src"):
        call.require_aligned(role, BLOCK_BYTES)
    c0, matrices = (
        call.storage("dst").c0,
        (call.param("ndNum", 0, BITS_12), call.param("nValue", 0, MAX_NZ_ROWS)),
    )
    whole, tail = divmod(call.param("dValue", 0, BITS_16), c0)
    src_steps = call.param("srcNdMatrixStride", 0, BITS_16), call.param("srcDValue", 1, BITS_16), c0, 1
    row, column = (call.param(name, 1, MAX_NZ_ROWS) * c0 for name in ("dstNzNStride", "dstNzC0Stride"))
    dst_steps = call.param("dstNzMatrixStride", 0, BITS_16), row, column, 1
    if call.does_nothing("ndNum", "nValue", "dValue"):
        return access_of([])
    moves = [Move(call.region("dst", (*matrices, tail and 1, c0), dst_steps, whole * column), None)]
    for first, shape in ((0, (*matrices, whole, c0)), (whole, (*matrices, 1, tail))):
        dst = call.region("dst", shape, dst_steps, first * column)
        moves.append(Move(dst, call.region("src", shape, src_steps, first * c0)))
    return call.moving(moves)


def nz_to_nd(call: CheckedCall) -> MemoryAccess:
    call.require_aligned("src", BLOCK_BYTES)
    count, rows = call.param("ndNum", 0, BITS_12), call.param("nValue", 1, _MAX_NZ_TO_ND)
    call.require_multiple("src", "dValue", call.param("dValue", 1, _MAX_NZ_TO_ND), FRACTAL_ROWS)
    shape = count, rows, call.params["dValue"] // FRACTAL_ROWS, FRACTAL_ROWS
    matrix = call.param("srcNdMatrixStride", 1, _MAX_MATRIX_STRIDE) * _FRACTAL_ELEMENTS
    src_steps = matrix, FRACTAL_ROWS, call.param("srcNStride", 0, BITS_12) * FRACTAL_ROWS, 1
    dst_steps = (
        call.param("dstNdMatrixStride", 1, BITS_16),
        call.param("dstDStride", 1, BITS_16),
        FRACTAL_ROWS,
        1,
    )
    if call.does_nothing("ndNum"):
        return access_of([])
    return call.moving([Move(call.region("dst", shape, dst_steps), call.region("src", shape, src_steps))])


def load_2d(call: CheckedCall) -> MemoryAccess:
    space, c0 = call.storage("dst").space, call.storage("dst").c0
    call.require_aligned("dst", BLOCK_BYTES if space == "L1" else FRACTAL_BYTES)
    call.require_aligned("src", BLOCK_BYTES)
    count, fractal = call.param("repeatTimes", 0, BITS_8), FRACTAL_ROWS * c0
    start, stride, gap = (call.param(name, 0, BITS_16) for name in ("startIndex", "srcStride", "dstGap"))
    if call.does_nothing("repeatTimes"):
        return access_of([])
    shape, inner = (count, FRACTAL_ROWS, c0), (1, c0) if call.static["transposes"] else (c0, 1)
    src = call.region("src", shape, (stride * fractal, *inner), start * fractal)
    move = Move(
        call.region("dst", shape, ((1 + gap) * fractal, c0, 1)), src, src._replace(shape=(count, 1, 1))
    )
    if space != "L0A":
        return call.moving([move])
    call.require_room("src", [src])
    return access_of(_along_rows(call, move, src))


def load_3d(call: CheckedCall) -> MemoryAccess:
    reads, writes, _ = on_views(call)
    return MemoryAccess([_fractal_corners(region) for region in reads], writes)


def fixpipe(call: CheckedCall) -> MemoryAccess:
    target = call.storage("dst")
    nz, group = target.layout == "NZ", FRACTAL_ROWS // (1 + call.static["splits"])
    call.require_aligned("src", FIXPIPE_SOURCE_BYTES)
    call.require_aligned("dst", BLOCK_BYTES)
    cols, rows = (
        call.param("nSize", 0, BITS_12),
        call.param("mSize", 0, BITS_16 if nz else MAX_FIXPIPE_ND_ROWS),
    )
    call.require_multiple("dst", "nSize", cols, group if nz else 1)
    count, stride = call.param("ndNum", 0, BITS_16), call.param("dstStride", 1, BITS_32)
    src_matrix = call.param("srcNdStride", int(count > 1), _MAX_MATRIX_STRIDE) * _FRACTAL_ELEMENTS
    dst_matrix, column = (
        call.param("dstNdStride", int(count > 1), BITS_16),
        call.param("srcStride", 0, BITS_16),
    )
    if call.does_nothing("nSize", "mSize", "ndNum"):
        return access_of([])
    # An NZ column is 32 B wide, except that fp32 keeps L0C's 16 elements unless its channels are split.
    width, moves = max(group, target.c0), []
    for first in range(0, cols, group):
        shape, (index, inside) = (count, rows, min(group, cols - first)), divmod(first, FRACTAL_ROWS)
        src = call.region("src", shape, (src_matrix, FRACTAL_ROWS, 1), index * column * FRACTAL_ROWS + inside)
        offset = first // width * stride * target.c0 + first % width if nz else first
        dst = call.region("dst", shape, (dst_matrix, width if nz else stride, 1), offset)
        moves.append(
            Move(dst, src, src._replace(first=src.first - inside, shape=(count, rows, 1)) if nz else None)
        )
    return call.moving(moves)


def _along_rows(call: CheckedCall, move: Move, src: StridedRegion) -> list[Move]:
    """The device counts L0A's fractals along its rows, where a buffer here stores them down its columns."""
    operand, c0 = call.entry.operands["dst"], move.dst.storage.c0
    fractal, down = FRACTAL_ROWS * c0, call.log.value(operand.storage.pitch) // FRACTAL_ROWS
    total = call.log.value(operand.storage.bytes) // FRACTAL_BYTES
    across, leap = total // down, move.dst.steps[0] // fractal
    first = operand.row // FRACTAL_ROWS * across + operand.col // c0
    call.require_range("dst", "the byte offset", first * FRACTAL_BYTES, 0, total * FRACTAL_BYTES)
    if (needed := (src.shape[0] - 1) * leap + 1) > total - first:
        room = (total - first) * FRACTAL_BYTES
        call.fail("dst", "the number of bytes needed", needed * FRACTAL_BYTES, f"at most {room:,}")
    moves, shape = [], (1, FRACTAL_ROWS, c0)
    for number in range(src.shape[0]):
        row, col = divmod(first + number * leap, across)
        one = src._replace(first=src.first + number * src.steps[0], shape=shape)
        dst = move.dst._replace(first=(col * down + row) * fractal, shape=shape)
        moves.append(Move(dst, one, one._replace(shape=(1, 1, 1))))
    return moves


def _fractal_corners(region: StridedRegion) -> StridedRegion:
    """Keep only the first element of each fractal, since the rest may be padding that nothing wrote."""
    columns, rows, _ = region.shape
    steps = region.steps[0], region.steps[1] * FRACTAL_ROWS, 1
    return region._replace(shape=(columns, -(-rows // FRACTAL_ROWS), 1), steps=steps)
