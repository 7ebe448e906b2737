"""Running a launch on data."""

from collections.abc import Callable, Mapping

import numpy as np
from threadpoolctl import threadpool_limits

from simulator.chips import Chip
from simulator.errors import KernelError, LimitError
from simulator.ir.program import Launch, Watch
from simulator.replay.checks.operations import checked_entries
from simulator.replay.checks.shared_data import SharedData
from simulator.replay.checks.unwritten import OnChipData
from simulator.replay.execution.effects import apply
from simulator.replay.execution.memories import Memories
from simulator.replay.execution.regions import Matrix, MemoryAccess
from simulator.replay.log import Log, LogEntry, record_log

#: Execution and its checks need up to four times this.
MAX_TENSOR_BYTES = 1 << 29


def log_for_execution(launch: Launch, chip: Chip) -> Log:
    log = record_log(launch, chip, "cold", Watch())
    for tensor in launch.program.tensors:
        if min(shape := (log.value(tensor.rows), log.value(tensor.cols))) < 1:
            raise KernelError(
                f"{tensor.line}: tensor {tensor.name} is {shape[0]} x {shape[1]}, and so is empty"
            )
    require_room(sum(log.value(tensor.bytes) for tensor in launch.program.tensors))
    return log


def require_room(tensor_bytes: int) -> None:
    if tensor_bytes > MAX_TENSOR_BYTES:
        raise LimitError(
            f"execution needs {tensor_bytes:,} bytes of tensors, and the limit is {MAX_TENSOR_BYTES:,}: "
            "try a smaller problem"
        )


def execute_log(log: Log, inputs: Mapping[str, Matrix]) -> dict[str, Matrix]:
    """Execute a log with every check on, and return the outputs by name."""
    on_chip, shared = OnChipData(log), SharedData(log)

    def check(entry: LogEntry, access: MemoryAccess, _: Memories) -> None:
        on_chip.see(entry, access)
        shared.see(entry, access)

    memories = replay(log, inputs, check)
    shared.require_whole_outputs()
    return {
        tensor.output_name or tensor.name: memories.read(0, memories.whole(tensor))
        for tensor in log.launch.program.tensors
        if tensor.role == "output" or tensor.output_name
    }


def replay(
    log: Log, inputs: Mapping[str, Matrix], before: Callable[[LogEntry, MemoryAccess, Memories], None]
) -> Memories:
    """Check each entry against its operation's rules, call `before`, and then execute it."""
    memories = Memories(log)
    for tensor in log.launch.program.tensors:
        if tensor.role == "input":
            whole = memories.whole(tensor)
            if tensor.name not in inputs or np.shape(inputs[tensor.name]) != (whole.rows, whole.cols):
                raise KernelError(
                    f"input {tensor.name} must be given as a {whole.rows} x {whole.cols} matrix"
                )
            memories.write(0, whole, np.asarray(inputs[tensor.name]))
    # On a busy machine, BLAS threads spend far longer waiting for each other than a tile takes.
    with np.errstate(all="ignore"), threadpool_limits(1):
        for entry, access in checked_entries(log):
            before(entry, access, memories)
            apply(entry, access, memories)
    return memories
