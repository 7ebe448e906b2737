"""The elements that an operation touches."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulator.ir.views import Buffer, Tensor
from simulator.replay.log import Log, LoggedOperand

Matrix = NDArray[Any]


class StridedRegion(NamedTuple):
    """A strided box. `first` and `steps` count elements of the slot, or tensor, that starts at `address`."""

    storage: Tensor | Buffer
    address: int
    first: int
    shape: tuple[int, ...]
    steps: tuple[int, ...]

    @property
    def end(self) -> int:
        """One past its last element."""
        return self.first + sum((n - 1) * step for n, step in zip(self.shape, self.steps, strict=True)) + 1

    def within(self, memory: Matrix, dtype: Any) -> Matrix:
        """View this region in `memory`, which holds one item of `dtype` for each element."""
        size = np.dtype(dtype).itemsize
        strides = [step * size for step in self.steps]
        return np.ndarray(self.shape, dtype, memory.data, self.address + self.first * size, strides)


class Move(NamedTuple):
    """Part of a copy. Without a source, it pads."""

    dst: StridedRegion
    src: StridedRegion | None
    #: The part of `src` that must have been written, where whole fractals move with their padding.
    needs: StridedRegion | None = None


class MemoryAccess(NamedTuple):
    """All that one log entry does to memory."""

    reads: list[StridedRegion]
    writes: list[StridedRegion]
    #: For the vendor's calls, which are executed from these and not from their views.
    moves: list[Move] | None = None


def first_element(operand: LoggedOperand, log: Log) -> int:
    storage, pitch = operand.storage, log.value(operand.storage.pitch)
    if storage.layout == "ND":
        return operand.row * pitch + operand.col
    return (operand.col // storage.c0 * pitch + operand.row) * storage.c0 + operand.col % storage.c0


def regions_of(operand: LoggedOperand, log: Log) -> list[StridedRegion]:
    """A view's elements. One in NZ may begin and end inside a column of fractals."""
    storage, address, first = operand.storage, log.address(operand), first_element(operand, log)
    rows, cols, c0 = operand.rows, operand.cols, operand.storage.c0
    if storage.layout == "ND":
        return [StridedRegion(storage, address, first, (rows, cols), (operand.stride, 1))]
    column, head = operand.stride * c0, min(cols, -operand.col % c0)
    whole, tail = divmod(cols - head, c0)
    after_head = first - operand.col % c0 + column * (head > 0)
    parts = (first, 1, head), (after_head, whole, c0), (after_head + whole * column, 1, tail)
    return [
        StridedRegion(storage, address, start, (count, rows, width), (column, c0, 1))
        for start, count, width in parts
        if count and width
    ]


def place_of(tensor: Tensor, element: int, log: Log) -> str:
    """Such as `C[3, 17]`, as the tensor is stored."""
    pitch = log.value(tensor.pitch)
    row, col = divmod(element, pitch)
    if tensor.layout == "NZ":
        column, row = divmod(element // tensor.c0, pitch)
        col = column * tensor.c0 + element % tensor.c0
    return f"{tensor.name}[{row}, {col}]"
