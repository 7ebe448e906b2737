"""Numerical execution: the instruction log, replayed in NumPy."""

from collections.abc import Mapping

import numpy as np

from simulator.chips import Chip
from simulator.errors import KernelError, LimitError
from simulator.execution.effects import apply
from simulator.execution.memories import NUMPY_TYPES, Matrix, Memories
from simulator.log import Log, record_log
from simulator.program import Launch, Watch

MAX_TENSOR_BYTES = 1 << 30

__all__ = ["NUMPY_TYPES", "Matrix", "log_for_execution", "replay"]


def log_for_execution(launch: Launch, chip: Chip) -> Log:
    log = record_log(launch, chip, "cold", Watch())
    needed = sum(log.value(tensor.bytes) for tensor in launch.program.tensors)
    if needed > MAX_TENSOR_BYTES:
        raise LimitError(f"execution needs {needed:,} bytes of tensors; the limit is {MAX_TENSOR_BYTES:,}")
    return log


def replay(log: Log, inputs: Mapping[str, Matrix]) -> dict[str, Matrix]:
    memories, tensors = Memories(log), log.launch.program.tensors
    for tensor in tensors:
        if tensor.role == "input":
            whole = memories.whole(tensor)
            if tensor.name not in inputs or np.shape(inputs[tensor.name]) != (whole.rows, whole.cols):
                raise KernelError(
                    f"input {tensor.name} must be given as a {whole.rows} x {whole.cols} matrix"
                )
            memories.write(0, whole, np.asarray(inputs[tensor.name]))
    with np.errstate(all="ignore"):
        for entry in log:
            try:
                apply(entry, memories)
            except (KernelError, ValueError) as error:
                where = f"{entry.instruction.line}: {entry.instruction.name} on {log.core_name(entry.core)}"
                raise KernelError(f"{where}: {error}") from None
    return {
        tensor.output_name or tensor.name: memories.read(0, memories.whole(tensor)).copy()
        for tensor in tensors
        if tensor.role == "output" or tensor.output_name
    }
