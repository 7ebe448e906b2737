"""The rules of Copy, DataCopy and DataCopyPad, and the elements that each moves."""

import math
from itertools import groupby

from simulator.ir.views import BLOCK_BYTES, REPEAT_BYTES, burst_unit
from simulator.lang.ascendc import Slice
from simulator.replay.checks.call import BITS_8, BITS_12, BITS_16, BITS_21, BITS_32, CheckedCall, access_of
from simulator.replay.execution.regions import MemoryAccess, Move, StridedRegion

_MAX_SLICED_ROWS = 1536
_SIDES = ("dst", "src")


def vector_copy(call: CheckedCall) -> MemoryAccess:
    for role in _SIDES:
        call.require_aligned(role, BLOCK_BYTES)
    if "count" in call.params:
        return call.moving([_run(call, call.param("count", 0, BITS_32))])
    for role in _SIDES:
        call.param(f"{role}Stride", 0, BITS_16)
        call.param(f"{role}RepeatSize", 0, BITS_12)
    width = REPEAT_BYTES // call.storage("src").element_bytes
    if call.static["counter"]:
        whole, rest = divmod(call.param("mask", 0, BITS_32), width)
        return call.moving(_masked(call, 2**width - 1, 0, whole) + _masked(call, 2**rest - 1, whole, 1))
    bits = call.static["bits"]
    if bits is None:
        bits = 2 ** min(call.param("mask", 0, BITS_32), width) - 1
    return call.moving(_masked(call, bits, 0, call.param("repeatTimes", 0, BITS_8)))


def data_copy(call: CheckedCall) -> MemoryAccess:
    unit, size = burst_unit(call.storage("dst").space), call.storage("src").element_bytes
    call.require_aligned("dst", unit)
    call.require_aligned("src", BLOCK_BYTES)
    if "count" in call.params:
        count = call.param("count", 0, BITS_32)
        # The device would round it down, and say nothing.
        call.require_multiple("src", "count in bytes", count * size, BLOCK_BYTES)
        return call.moving([] if call.does_nothing("count") else [_run(call, count)])
    shape = call.param("blockCount", 0, BITS_12), call.param("blockLen", 0, BITS_16) * unit // size
    dst_gap = call.param("dstStride", 0, BITS_16) * unit // call.storage("dst").element_bytes
    src_gap = call.param("srcStride", 0, BITS_16) * BLOCK_BYTES // size
    if call.does_nothing("blockCount", "blockLen"):
        return access_of([])
    dst, src = (
        call.region(role, shape, (shape[1] + gap, 1)) for role, gap in (("dst", dst_gap), ("src", src_gap))
    )
    return call.moving([Move(dst, src)])


def data_copy_pad(call: CheckedCall) -> MemoryAccess:
    size, loads = call.storage("src").element_bytes, call.storage("src").space == "GM"
    near, far = ("dst", "src") if loads else ("src", "dst")
    call.require_aligned(near, BLOCK_BYTES)
    count, length = call.param("blockCount", 0, BITS_12), call.param("blockLen", 0, BITS_21) // size
    call.require_multiple("src", "blockLen", call.params["blockLen"], size)
    far_gap, block = call.param(f"{far}Stride", 0, BITS_32), BLOCK_BYTES // size
    call.require_multiple(far, f"{far}Stride", far_gap, size)
    left, right = (call.param(name, 0, block * loads) for name in ("leftPadding", "rightPadding"))
    padded = -(-(left + length + right) // block) * block
    steps = padded + call.param(f"{near}Stride", 0, BITS_16) * block, 1
    if call.does_nothing("blockCount", "blockLen"):
        return access_of([])
    whole, inside = call.region(near, (count, padded), steps), call.region(near, (count, length), steps, left)
    outside = call.region(far, (count, length), (length + far_gap // size, 1))
    call.require_room(near, [whole])
    return call.moving([Move(whole, None), Move(inside, outside)] if loads else [Move(outside, inside)])


def data_copy_slices(call: CheckedCall) -> MemoryAccess:
    size, near = call.storage("src").element_bytes, "dst" if call.storage("dst").space == "UB" else "src"
    slices = {role: _slices(call, role) for role in _SIDES}
    rows = {role: math.prod(_count(s, 1) for s in slices[role][1:]) for role in _SIDES}
    if rows["dst"] != rows["src"]:
        call.fail("dst", "the number of rows", rows["dst"], f"{rows['src']:,}, as in src")
    call.require_range("src", "the number of rows", rows["src"], 0, _MAX_SLICED_ROWS)
    for number, (dst, src) in enumerate(zip(slices["dst"], slices["src"], strict=True)):
        call.require_range("src", f"srcSlices[{number}].burstLen", src.burstLen, 1, 1 if number else BITS_16)
        if dst.burstLen != src.burstLen:
            call.fail("dst", f"dstSlices[{number}].burstLen", dst.burstLen, f"{src.burstLen}, as in src")
        for role, own in (("dst", dst), ("src", src)):
            call.require_range(
                role, f"{role}Slices[{number}].end", own.end, own.start + 1, own.shapeValue - 1
            )
    inner, length = slices["src"][0], slices["src"][0].burstLen * BLOCK_BYTES // size
    span = inner.end - inner.start + 1 + inner.stride
    call.require_multiple("src", "end - start + 1 + stride of srcSlices[0]", span, length + inner.stride)
    call.require_multiple(
        near, f"{near}Slices[0].stride in bytes", slices[near][0].stride * size, BLOCK_BYTES
    )
    # The operands stand at their first slice, so that the engine sees which data moves.
    back = {role: -call.params[f"{role}Offset"] for role in _SIDES}
    call.require_aligned(near, BLOCK_BYTES, back[near])
    regions = {role: _sliced(call, role, slices[role], _count(inner, length), length) for role in _SIDES}
    declared = call.region(near, (math.prod(s.shapeValue for s in slices[near]),), (1,), back[near])
    for role in _SIDES:
        call.require_room(role, [regions[role], *[declared] * (role == near)], back[role])
    return access_of([Move(regions["dst"], regions["src"])])


def _run(call: CheckedCall, count: int) -> Move:
    return Move(call.region("dst", (count,), (1,)), call.region("src", (count,), (1,)))


def _masked(call: CheckedCall, bits: int, first_repeat: int, repeats: int) -> list[Move]:
    """A move for each run of chosen elements in each of a repeat's blocks."""
    size, moves = call.storage("src").element_bytes, []
    block = BLOCK_BYTES // size
    for (number, chosen), run in groupby(
        range(REPEAT_BYTES // size), lambda at: (at // block, bits >> at & 1)
    ):
        places, sides = list(run), []
        for role in _SIDES if chosen else ():
            leap = call.params[f"{role}RepeatSize"] * block
            offset = first_repeat * leap + number * call.params[f"{role}Stride"] * block + places[0] % block
            sides.append(call.region(role, (repeats, len(places)), (leap, 1), offset))
        if sides:
            moves.append(Move(*sides))
    return moves


def _slices(call: CheckedCall, role: str) -> list[Slice[int]]:
    return [
        Slice(*(call.param(f"{role}Slices[{number}].{name}", 0, BITS_32) for name in Slice._fields))
        for number in range(call.static["dimensions"])
    ]


def _count(dimension: Slice[int], length: int) -> int:
    return (dimension.end - dimension.start + 1 + dimension.stride) // (length + dimension.stride)


def _sliced(
    call: CheckedCall, role: str, slices: list[Slice[int]], bursts: int, length: int
) -> StridedRegion:
    shape, steps, pitch = [bursts, length], [length + slices[0].stride, 1], slices[0].shapeValue
    for outer in slices[1:]:
        shape.insert(0, _count(outer, 1))
        steps.insert(0, (1 + outer.stride) * pitch)
        pitch *= outer.shapeValue
    return call.region(role, tuple(shape), tuple(steps))
