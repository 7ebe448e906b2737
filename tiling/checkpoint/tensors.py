"""Safetensors files, copied as a stream with some tensors widened."""

import json
import os
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from tiling.errors import InputError

#: In each of these, zero is all zero bits.
FLOAT_TYPES = ("F16", "BF16", "F32", "F64")

_CHUNK_BYTES = 16 << 20
_LENGTH_BYTES = 8


class StoredTensor(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    #: Its place in the file, in bytes.
    start: int
    size: int


class Widening(NamedTuple):
    """An axis is cut into equal blocks, and each gets zeros at its end."""

    axis: int
    blocks: int
    extent: int


class Shard(NamedTuple):
    path: Path
    metadata: dict[str, str] | None
    #: In the file's order.
    tensors: dict[str, StoredTensor]


def read_shard(path: Path) -> Shard:
    try:
        from safetensors import SafetensorError, safe_open
    except ImportError:
        raise InputError("padding a checkpoint needs an extra: pip install 'tilewright[pad]'") from None
    try:
        # The library checks the header against the file. It cannot write as a stream, so we do.
        with safe_open(path, "numpy") as file:
            metadata = file.metadata()
    except SafetensorError as error:
        raise InputError(f"{path} is not a whole safetensors file ({error})") from None
    with path.open("rb") as stream:
        length = int.from_bytes(stream.read(_LENGTH_BYTES), "little")
        header = json.loads(stream.read(length))
    header.pop("__metadata__", None)
    tensors = {
        name: StoredTensor(entry["dtype"], tuple(entry["shape"]), _LENGTH_BYTES + length + start, end - start)
        for name, entry in sorted(header.items(), key=lambda item: item[1]["data_offsets"])
        for start, end in [entry["data_offsets"]]
    }
    return Shard(path, metadata, tensors)


def widened(tensor: StoredTensor, widening: Widening | None) -> StoredTensor:
    if widening is None:
        return tensor
    shape = list(tensor.shape)
    shape[widening.axis] = widening.extent
    return tensor._replace(shape=tuple(shape), size=tensor.size // prod(tensor.shape) * prod(shape))


def write_shard(shard: Shard, widenings: Mapping[str, Widening], path: Path) -> None:
    header: dict[str, object] = {"__metadata__": shard.metadata} if shard.metadata else {}
    offset = 0
    for name, tensor in shard.tensors.items():
        new = widened(tensor, widenings.get(name))
        header[name] = {"dtype": new.dtype, "shape": new.shape, "data_offsets": [offset, offset + new.size]}
        offset += new.size
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % _LENGTH_BYTES)
    with shard.path.open("rb") as source, path.open("xb") as out:
        out.write(len(text).to_bytes(_LENGTH_BYTES, "little") + text)
        for name, tensor in shard.tensors.items():
            source.seek(tensor.start)
            if widening := widenings.get(name):
                runs = prod(tensor.shape[: widening.axis]) * widening.blocks
                _copy(source, out, runs, tensor.size // runs, widened(tensor, widening).size // runs)
            else:
                _copy(source, out, 1, tensor.size, tensor.size)
        out.flush()
        os.fsync(out.fileno())


def _copy(source: BinaryIO, out: BinaryIO, runs: int, length: int, padded: int) -> None:
    """Copy runs of `length` bytes, each followed by zeros up to `padded`, a chunk at a time."""
    if 0 < padded <= _CHUNK_BYTES:
        together = _CHUNK_BYTES // padded
        for first in range(0, runs, together):
            count = min(together, runs - first)
            block = np.frombuffer(_read(source, count * length), np.uint8).reshape(count, length)
            out.write(np.pad(block, ((0, 0), (0, padded - length))).data)
        return
    for _ in range(runs):
        for start in range(0, length, _CHUNK_BYTES):
            out.write(_read(source, min(_CHUNK_BYTES, length - start)))
        for start in range(length, padded, _CHUNK_BYTES):
            out.write(bytes(min(_CHUNK_BYTES, padded - start)))


def _read(source: BinaryIO, size: int) -> bytes:
    data = source.read(size)
    if len(data) < size:
        raise InputError(f"{source.name} became shorter while it was read")
    return data
