"""Global memory and each core's on-chip memories as bytes, so that a wrong address gives a wrong result."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from simulator.errors import KernelError
from simulator.lang.memory import Tensor
from simulator.log import Log, Operand
from simulator.program import SPACES

Matrix = NDArray[Any]

NUMPY_TYPES: dict[str, Any] = {
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp32": np.float32,
    "int8": np.int8,
    "int32": np.int32,
}
#: In every float type these bytes are a NaN, which spreads from whatever reads unwritten data.
_UNWRITTEN = 0xFF


class Memories:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._bytes: dict[object, NDArray[np.uint8]] = {}

    def read(self, core: int, operand: Operand) -> Matrix:
        """The operand as the kernel sees it: transposed if its view is."""
        window = self._window(core, operand)
        if operand.storage.layout == "NZ":
            skip = operand.col % operand.storage.c0
            window = window.reshape(len(window), -1)[:, skip : skip + operand.cols]
        return window.T if operand.transposed else window

    def write(self, core: int, operand: Operand, values: Matrix) -> None:
        window, values = self._window(core, operand), values.T if operand.transposed else values
        if operand.storage.layout == "ND":
            window[...] = values
            return
        skip = operand.col % operand.storage.c0
        rows = window.reshape(len(window), -1)
        rows[:, skip : skip + operand.cols] = values
        window[...] = rows.reshape(window.shape)

    def whole(self, tensor: Tensor) -> Operand:
        rows, cols, pitch = map(self._log.value, (tensor.rows, tensor.cols, tensor.pitch))
        return Operand(tensor, False, 0, 0, 0, rows, cols, pitch)

    def _window(self, core: int, operand: Operand) -> Matrix:
        """ND as (rows, columns), and NZ as (rows, columns of fractals, c0)."""
        storage, size, c0 = operand.storage, operand.storage.element_bytes, operand.storage.c0
        pitch = self._log.value(storage.pitch)
        shape: tuple[int, ...]
        if storage.layout == "NZ":
            first = (operand.col // c0 * pitch + operand.row) * c0
            shape = operand.rows, -(-(operand.col % c0 + operand.cols) // c0), c0
            steps: tuple[int, ...] = c0, operand.stride * c0, 1
        else:
            first, shape, steps = (
                operand.row * pitch + operand.col,
                (operand.rows, operand.cols),
                (operand.stride, 1),
            )
        memory = self._memory(core, operand)
        try:
            offset, strides = self._log.address(operand) + first * size, [step * size for step in steps]
            return np.ndarray(shape, NUMPY_TYPES[storage.dtype], memory.data, offset, strides)
        except (TypeError, ValueError):
            raise KernelError(
                f"{operand.rows} x {operand.cols} elements from ({operand.row}, {operand.col}) of "
                f"{storage.name} lie outside {'it' if storage.space == 'GM' else storage.space}"
            ) from None

    def _memory(self, core: int, operand: Operand) -> NDArray[np.uint8]:
        storage = operand.storage
        key = storage if isinstance(storage, Tensor) else (core, storage.space)
        if key not in self._bytes:
            size = (
                self._log.value(storage.bytes)
                if key is storage
                else getattr(self._log.chip, SPACES[storage.space])
            )
            self._bytes[key] = np.full(size, _UNWRITTEN, np.uint8)
        return self._bytes[key]
