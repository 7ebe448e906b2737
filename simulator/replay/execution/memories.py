"""Global memory and each core's on-chip memories as bytes, so that a wrong address gives a wrong result."""

from typing import Any

import ml_dtypes
import numpy as np

from simulator.ir.program import SPACES
from simulator.ir.views import Buffer, Tensor
from simulator.replay.execution.regions import Matrix, StridedRegion, first_element
from simulator.replay.log import Log, LoggedOperand

NUMPY_TYPES: dict[str, Any] = {
    "fp16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "fp32": np.float32,
    "int8": np.int8,
    "int32": np.int32,
    # Any 8 bytes would do. This way a scale is given and read as a plain number.
    "scale64": np.float64,
}
#: In every float type these bytes are a NaN, which spreads from whatever reads unwritten data.
_UNWRITTEN = 0xFF


class Memories:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._bytes: dict[object, Matrix] = {}

    def read(self, core: int, operand: LoggedOperand) -> Matrix:
        """The operand as the kernel sees it: transposed if its view is."""
        window = self._window(core, operand)
        if operand.storage.layout == "NZ":
            skip = operand.col % operand.storage.c0
            window = window.reshape(len(window), -1)[:, skip : skip + operand.cols]
        return window.T if operand.transposed else window

    def write(self, core: int, operand: LoggedOperand, values: Matrix) -> None:
        window, values = self._window(core, operand), values.T if operand.transposed else values
        if operand.storage.layout == "ND":
            window[...] = values
            return
        skip = operand.col % operand.storage.c0
        rows = window.reshape(len(window), -1)
        rows[:, skip : skip + operand.cols] = values
        window[...] = rows.reshape(window.shape)

    def whole(self, tensor: Tensor) -> LoggedOperand:
        rows, cols, pitch = map(self._log.value, (tensor.rows, tensor.cols, tensor.pitch))
        return LoggedOperand(tensor, False, 0, 0, 0, rows, cols, pitch)

    def elements(self, core: int, region: StridedRegion) -> Matrix:
        return region.within(self._memory(core, region.storage), NUMPY_TYPES[region.storage.dtype])

    def _window(self, core: int, operand: LoggedOperand) -> Matrix:
        """View an operand in place: ND as (rows, columns), and NZ as (rows, fractal columns, c0)."""
        storage, address, first = (
            operand.storage,
            self._log.address(operand),
            first_element(operand, self._log),
        )
        if storage.layout == "ND":
            region = StridedRegion(storage, address, first, (operand.rows, operand.cols), (operand.stride, 1))
        else:
            c0, skip = storage.c0, operand.col % storage.c0
            shape = operand.rows, -(-(skip + operand.cols) // c0), c0
            region = StridedRegion(storage, address, first - skip, shape, (c0, operand.stride * c0, 1))
        return self.elements(core, region)

    def _memory(self, core: int, storage: Tensor | Buffer) -> Matrix:
        key = storage if isinstance(storage, Tensor) else (core, storage.space)
        if key not in self._bytes:
            size = (
                self._log.value(storage.bytes)
                if key is storage
                else getattr(self._log.chip, SPACES[storage.space])
            )
            self._bytes[key] = np.full(size, _UNWRITTEN, np.uint8)
        return self._bytes[key]
