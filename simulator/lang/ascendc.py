"""Ascend C's data movement calls, with the vendor's parameters, for kernels that are ported line by line.

An operand counts only as a position: the call works from the view's first element, as the data is stored.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, NamedTuple, TypeVar

from simulator.ir.recorder import misuse
from simulator.ir.values import Value, ceil_div, require_values, select
from simulator.ir.views import BLOCK_BYTES, FRACTAL_BYTES, FRACTAL_ROWS, REPEAT_BYTES, View, burst_unit
from simulator.lang.emit import emit_transfer, require_fixpipe_types, require_views

__all__ = [
    "Copy",
    "DataCopy",
    "DataCopyPad",
    "DataCopySlices",
    "Fixpipe",
    "LoadData2D",
    "LoadData3D",
    "Nd2Nz",
    "Nz2Nd",
    "Slice",
]

_ROUTES = {
    "Copy": "UB>UB",
    "DataCopy": "GM>L1 GM>UB L1>GM UB>GM UB>UB UB>L1 L1>BT L1>FB",
    "DataCopyPad": "GM>UB UB>GM",
    "DataCopySlices": "GM>UB UB>GM",
    "Nd2Nz": "GM>L1 GM>UB UB>L1",
    "Nz2Nd": "UB>GM",
    "LoadData2D": "L1>L0A L1>L0B GM>L1 GM>L0A GM>L0B",
    "LoadData3D": "L1>L0A L1>L0B",
    "Fixpipe": "L0C>GM L0C>L1",
}
_MAX_DIMENSIONS = 8


V = TypeVar("V", bound=Value)


class Slice(NamedTuple, Generic[V]):
    """One dimension, innermost first. `end` is included; `stride` is a gap in elements."""

    start: V
    end: V
    stride: V
    #: In 32 B blocks, and 1 in all but the first dimension.
    burstLen: V
    #: 0 in the source's first dimension takes both shapes from the tensors.
    shapeValue: V


def Copy(
    dst: View,
    src: View,
    count: "Value | None" = None,
    *,
    mask: "Value | tuple[int, int] | None" = None,
    counter: bool = False,
    repeatTimes: Value = 1,
    dstStride: Value = 1,
    srcStride: Value = 1,
    dstRepeatSize: Value = 8,
    srcRepeatSize: Value = 8,
) -> None:
    """UB to UB: `count` elements, or by `mask`, a length or (low, high) words. Strides are 32 B blocks.

    With `counter`, the mask is the number of elements in all.
    """
    width = REPEAT_BYTES // _element_bytes("Copy", dst, src)
    if (count is None) == (mask is None) or (counter and isinstance(mask, tuple | None)):
        raise misuse("Copy takes a count or a mask, and in counter mode the mask is a number")
    params = {"repeatTimes": repeatTimes, "dstStride": dstStride, "srcStride": srcStride}
    params |= {"dstRepeatSize": dstRepeatSize, "srcRepeatSize": srcRepeatSize}
    bits, repeats = None, repeatTimes
    if count is not None:
        params, repeats = {"count": count}, ceil_div(count, width)
    elif isinstance(mask, tuple):
        if len(mask) != 2 or not all(isinstance(word, int) and 0 <= word < 2**64 for word in mask):
            raise misuse("a bit mask is two unsigned 64-bit integers, the low word first")
        bits = mask[0] | mask[1] << 64
    elif mask is not None:
        params["mask"], repeats = mask, ceil_div(mask, width) if counter else repeatTimes
    _emit("Copy", _bursts(dst, repeats, width), src, params, bits=bits, counter=counter)


def DataCopy(
    dst: View,
    src: View,
    count: "Value | None" = None,
    *,
    blockCount: Value = 1,
    blockLen: "Value | None" = None,
    srcStride: Value = 0,
    dstStride: Value = 0,
) -> None:
    """`count` elements, or bursts with gaps between them, in 32 B (into BT 64 B, into FB 128 B)."""
    require_views("DataCopy", dst=dst, src=src)
    widens = (dst.space, src.dtype, dst.dtype) == ("BT", "fp16", "fp32")
    size = src.storage.element_bytes if widens else _element_bytes("DataCopy", dst, src)
    if count is not None and blockLen is None:
        _emit("DataCopy", _bursts(dst, 1, count), _bursts(src, 1, count), {"count": count})
    elif blockLen is not None and count is None:
        params = {
            "blockCount": blockCount,
            "blockLen": blockLen,
            "srcStride": srcStride,
            "dstStride": dstStride,
        }
        length, block = blockLen * (burst_unit(dst.space) // size), BLOCK_BYTES // size
        sides = (
            _bursts(v, blockCount, length, length + gap * block)
            for v, gap in ((dst, dstStride), (src, srcStride))
        )
        _emit("DataCopy", next(sides), next(sides), params)
    else:
        raise misuse("DataCopy takes a count or a blockLen")


def DataCopyPad(
    dst: View,
    src: View,
    *,
    blockCount: Value = 1,
    blockLen: Value,
    srcStride: Value = 0,
    dstStride: Value = 0,
    leftPadding: Value = 0,
    rightPadding: Value = 0,
    paddingValue: float = 0,
) -> None:
    """Bursts of `blockLen` bytes. Gaps are bytes in GM and 32 B blocks in UB; padding is elements."""
    size = _element_bytes("DataCopyPad", dst, src)
    params = {"blockCount": blockCount, "blockLen": blockLen, "srcStride": srcStride, "dstStride": dstStride}
    params |= {"leftPadding": leftPadding, "rightPadding": rightPadding}
    length, gap = blockLen // size, (srcStride if src.space == "GM" else dstStride) // size
    dst, src = (_bursts(view, blockCount, length, length + gap) for view in (dst, src))
    _emit("DataCopyPad", dst, src, params, value=paddingValue)


def DataCopySlices(
    dst: View, src: View, dstSlices: Sequence[Slice[Value]], srcSlices: Sequence[Slice[Value]]
) -> None:
    """DataCopy with a `Slice` for each dimension of each side."""
    block = BLOCK_BYTES // _element_bytes("DataCopySlices", dst, src)
    if not 1 <= len(srcSlices) == len(dstSlices) <= _MAX_DIMENSIONS:
        raise misuse(f"DataCopySlices takes as many slices on each side, from 1 to {_MAX_DIMENSIONS}")
    if not all(isinstance(dimension, Slice) for dimension in (*dstSlices, *srcSlices)):
        raise misuse("each dimension of DataCopySlices is a Slice(start, end, stride, burstLen, shapeValue)")
    given, params, views = srcSlices[0].shapeValue != 0, {}, []
    for role, view, slices in (("dst", dst, dstSlices), ("src", src, srcSlices)):
        own = [view.storage.pitch, view.stored_rows, *[1] * _MAX_DIMENSIONS]
        shaped = [s._replace(shapeValue=select(given, s.shapeValue, own[d])) for d, s in enumerate(slices)]
        pitches = [math.prod(s.shapeValue for s in shaped[:d]) for d in range(len(shaped) + 1)]
        offset = params[f"{role}Offset"] = sum(
            s.start * pitch for s, pitch in zip(shaped, pitches, strict=False)
        )
        params |= {
            f"{role}Slices[{d}].{name}": v for d, s in enumerate(shaped) for name, v in s._asdict().items()
        }
        views.append(_sliced(view, shaped, offset, block))
    _emit("DataCopySlices", views[0], views[1], params, dimensions=len(srcSlices))


def Nd2Nz(
    dst: View,
    src: View,
    *,
    ndNum: Value = 1,
    nValue: Value,
    dValue: Value,
    srcNdMatrixStride: Value = 0,
    srcDValue: Value,
    dstNzC0Stride: Value,
    dstNzNStride: Value = 1,
    dstNzMatrixStride: Value = 0,
) -> None:
    """DataCopy from ND to NZ: `ndNum` matrices of `nValue` rows by `dValue`, each row padded to 32 B."""
    _element_bytes("Nd2Nz", dst, src)
    params = {"ndNum": ndNum, "nValue": nValue, "dValue": dValue, "srcNdMatrixStride": srcNdMatrixStride}
    params |= {"srcDValue": srcDValue, "dstNzC0Stride": dstNzC0Stride, "dstNzNStride": dstNzNStride}
    params["dstNzMatrixStride"] = dstNzMatrixStride
    dst, src = (_bursts(view, ndNum * nValue, dValue, srcDValue) for view in (dst, src))
    _emit("Nd2Nz", dst, src, params, changes_layout=True)


def Nz2Nd(
    dst: View,
    src: View,
    *,
    ndNum: Value = 1,
    nValue: Value,
    dValue: Value,
    srcNdMatrixStride: Value = 1,
    srcNStride: Value,
    dstDStride: Value,
    dstNdMatrixStride: Value = 1,
) -> None:
    """DataCopy from NZ, in columns of 16 elements, to ND."""
    _element_bytes("Nz2Nd", dst, src)
    params = {"ndNum": ndNum, "nValue": nValue, "dValue": dValue, "srcNdMatrixStride": srcNdMatrixStride}
    params |= {"srcNStride": srcNStride, "dstDStride": dstDStride, "dstNdMatrixStride": dstNdMatrixStride}
    _emit("Nz2Nd", _bursts(dst, ndNum * nValue, dValue, dstDStride), src, params, changes_layout=True)


def LoadData2D(
    dst: View,
    src: View,
    *,
    startIndex: Value = 0,
    repeatTimes: Value,
    srcStride: Value = 1,
    dstGap: Value = 0,
    ifTranspose: bool = False,
) -> None:
    """Move fractals of 512 B. As on the device, those of L0A count along its rows."""
    size = _element_bytes("LoadData2D", dst, src)
    if ifTranspose and (src.space != "L1" or size != 2):
        raise misuse(f"LoadData2D transposes only 16-bit data from L1, not {src.dtype} from {src.space}")
    params = {"startIndex": startIndex, "repeatTimes": repeatTimes, "srcStride": srcStride, "dstGap": dstGap}
    fractal = FRACTAL_BYTES // size
    dst = replace(dst, stored_rows=repeatTimes * FRACTAL_ROWS, stored_cols=BLOCK_BYTES // size)
    src = _bursts(src, repeatTimes, fractal, srcStride * fractal)
    _emit("LoadData2D", dst, src, params, transposes=ifTranspose)


def LoadData3D(
    dst: View, src: View, *, mExtension: Value, kExtension: Value, mStartPt: Value = 0, kStartPt: Value = 0
) -> None:
    """Version 2 as a matmul uses it, with m along the stored rows in L1. It transposes as `copy` does."""
    _element_bytes("LoadData3D", dst, src)
    if src.space == "L1" and src.storage.layout != "NZ":
        raise misuse(f"LoadData3D reads NZ, and {src.storage.name} is ND")
    part = replace(src, transposed=False).at(mStartPt, kStartPt, mExtension, kExtension)
    part = replace(part, transposed=src.transposed)
    params = {"mExtension": mExtension, "kExtension": kExtension, "mStartPt": mStartPt, "kStartPt": kStartPt}
    _emit("LoadData3D", dst.cut(part.rows, part.cols), part, params)


def Fixpipe(
    dst: View,
    src: View,
    *,
    nSize: Value,
    mSize: Value,
    srcStride: Value,
    dstStride: Value,
    ndNum: Value = 1,
    srcNdStride: Value = 0,
    dstNdStride: Value = 0,
    isChannelSplit: bool = False,
    deqScalar: float = 1.0,
    unit_flag: bool = False,
) -> None:
    """L0C out, in the layout and type of `dst`. `dstStride` is in elements for ND, and in 32 B for NZ."""
    require_fixpipe_types("Fixpipe", dst, src, scaled=True)
    if isChannelSplit and (src.dtype, dst.dtype, dst.storage.layout, dst.space) != (
        "fp32",
        "fp32",
        "NZ",
        "GM",
    ):
        raise misuse("a channel split takes fp32 to fp32, into an NZ tensor in GM")
    params = {"nSize": nSize, "mSize": mSize, "srcStride": srcStride, "dstStride": dstStride, "ndNum": ndNum}
    params |= {"srcNdStride": srcNdStride, "dstNdStride": dstNdStride}
    dst = replace(dst, stored_rows=ndNum * mSize, stored_cols=nSize, stride=dstStride)
    _emit("Fixpipe", dst, src, params, splits=isChannelSplit, scale=deqScalar, unit_flag=unit_flag)


def _emit(name: str, dst: View, src: View, params: Mapping[str, Value], **static: Any) -> None:
    routes = [tuple(route.split(">")) for route in _ROUTES[name].split()]
    emit_transfer(name, dst, src, params, routes, **{"changes_layout": False} | static)


def _element_bytes(name: str, dst: View, src: View) -> int:
    require_views(name, dst=dst, src=src)
    if dst.dtype != src.dtype:
        raise misuse(f"{name} cannot turn {src.dtype} into {dst.dtype}")
    return src.storage.element_bytes


def _bursts(view: View, count: Value, length: Value, pitch: Value = 0) -> View:
    """The same position, with the extents by which the engine times `count` runs of `length` elements."""
    require_values(count, length, pitch)
    storage = view.storage
    if storage.space != "GM":
        return replace(view, stored_rows=count, stored_cols=length)
    if storage.layout == "NZ":
        rows = ceil_div(length, storage.c0)
        return replace(view, stored_rows=rows, stored_cols=count * storage.c0, stride=pitch // storage.c0)
    # L2 is tracked by rows and columns, so a flat offset is put in those terms.
    row, col = view.first_row + view.first_col // storage.pitch, view.first_col % storage.pitch
    return replace(view, first_row=row, first_col=col, stored_rows=count, stored_cols=length, stride=pitch)


def _sliced(view: View, slices: list[Slice[Value]], offset: Value, block: int) -> View:
    inner, length = slices[0], slices[0].burstLen * block
    across = (inner.end - inner.start + 1 + inner.stride) // (length + inner.stride)
    bursts, row_pitch = across, inner.shapeValue * (1 + slices[-1 if len(slices) == 1 else 1].stride)
    for outer in slices[1:]:
        bursts *= (outer.end - outer.start + 1 + outer.stride) // (1 + outer.stride)
    return _bursts(
        view.flat(offset, 1), bursts, length, select(across == 1, row_pitch, length + inner.stride)
    )
