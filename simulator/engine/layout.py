"""The records that Python and the compiled engine share. Times are in cycles."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from simulator.chips import constant_names
from simulator.engine.opcodes import FIELDS
from simulator.ir.program import MAX_SLOTS, PIPES, SIGNAL_FLAGS, SPACES

#: Numba gives these their real types.
Record: TypeAlias = Any
Array: TypeAlias = Any

(SCALAR, MTE1, MTE2, MTE3, CUBE, FIXP, VECTOR) = map(
    PIPES.index, ("SCALAR", "MTE1", "MTE2", "MTE3", "CUBE", "FIXP", "VECTOR")
)
(L1, L0A, L0B, UB) = map(list(SPACES).index, ("L1", "L0A", "L0B", "UB"))

# Why the engine, or one core's turn, stopped. Those from DEADLOCK on are faults.
(CARRY_ON, FINISHED, YIELDED, WAITING, AT_BARRIER) = range(5)
(DEADLOCK, TOO_LONG, BAD_STEP, BAD_BUFFER, BAD_FLAG, BAD_OPCODE) = range(5, 11)

# Bits of an instruction's `traits`.
UNIT_FLAG, GM_IS_NZ, CHANGES_LAYOUT = 1, 2, 4

#: Registers with a fixed meaning.
CORE_ID, CORE_COUNT, FIRST_SYMBOL = 0, 1, 2
#: Each core's first slots stand in for operands that an instruction lacks.
NO_BUFFER = 0
SLOT_MASK = MAX_SLOTS - 1
#: A flag holds 15 outstanding signals.
SIGNAL_RING = 16
MMAD_RING = 32
EPOCH_RING = 256
CELLS_PER_TENSOR = 1 << 18
FETCHED_CELLS = 16
#: Tasks of any further kind are simulated in full.
TASK_KINDS = 256

#: A core's counters: the busy cycles of each pipe, then these. DELAYED is cycles lost to L2 and memory.
(MACS, READ, MISSED, WRITTEN, EVICTED, DELAYED) = range(len(PIPES), len(PIPES) + 6)
COUNTERS = len(PIPES) + 6


def _record(**fields: object) -> np.dtype[Any]:
    return np.dtype((np.record, np.dtype(list(fields.items()), align=True)))


#: `opcodes` says which fields each instruction has.
INSTRUCTION = _record(
    **dict.fromkeys(("op", *FIELDS), np.uint32),
    # The last request count at this instruction, which is nearly always asked for again.
    memo_key=np.int64,
    memo_requests=np.float64,
    memo_overfetch=np.float64,
)

#: The chip's constants, and its hardware figures in cycles and bytes.
CHIP = _record(
    **dict.fromkeys(constant_names(), np.float64),
    memory_rate=np.float64,
    l2_rate=np.float64,
    l2_bytes=np.float64,
    room=(np.int64, len(SPACES)),
)

#: When a slot's data is there, when it may be overwritten, and the same two under the unit flag.
SLOT = _record(ready=np.float64, free=np.float64, begun=np.float64, drained=np.float64)

CORE = _record(
    pc=np.int64,
    stopped=np.int64,
    wake=np.float64,
    scalar=np.float64,
    started=np.float64,
    ended=np.float64,
    free=(np.float64, len(PIPES)),
    counters=(np.float64, COUNTERS),
    mmads=np.int64,
    # Tiles written out of L0C, and cycles with nothing to do but wait for a partner's signal.
    tiles=np.int64,
    held=np.float64,
    # The part of the fixpipe's busy cycles in which it only waits for the cube.
    fixpipe_waits=np.float64,
    mmad_starts=(np.float64, MMAD_RING),
    task=np.int64,
    task_began=np.float64,
    task_counters=(np.float64, COUNTERS),
    # Signals by flag and by sender: a cube core has two senders.
    received=(np.int32, SIGNAL_FLAGS * 2),
    taken=(np.int32, SIGNAL_FLAGS * 2),
)

TENSOR_STATE = _record(
    rows=np.int64,
    cols=np.int64,
    element_bytes=np.int64,
    cell_rows=np.int64,
    cell_cols=np.int64,
    cells_across=np.int64,
    first_cell=np.int64,
    is_input=np.int64,
    # How many times their size its bytes count in a reuse distance.
    crowding=np.float64,
    # By the kernel before, so that it may still be in L2.
    just_written=np.int64,
    # Its bytes, while every load of it has gone past L2.
    bypassed=np.float64,
)
#: L2 is tracked in rectangles. `absent` is the bytes of one that must still come from memory.
CELL = _record(epoch=np.int64, absent=np.float64, arrives=np.float64)

TASK_KIND = _record(
    pc=np.int64,
    sizes=(np.int64, 4),
    runs=np.int64,
    cycles=np.float64,
    settled=np.int64,
    counters=(np.float64, COUNTERS),
)

#: What is shared by all cores.
MACHINE = _record(
    cube_cores=np.int64,
    vector_cores=np.int64,
    warm=np.int64,
    quick=np.int64,
    instructions=np.int64,
    iterations=np.int64,
    max_instructions=np.int64,
    fault_pc=np.int64,
    fault_value=np.int64,
    now=np.float64,
    memory_free=np.float64,
    l2_free=np.float64,
    footprint=np.float64,
    cells=np.int64,
    epoch=np.int64,
    promoted=np.float64,
    arrives=np.float64,
    # Bytes touched at least once, and bytes of inputs not yet touched.
    allocated=np.float64,
    unread=np.float64,
    # The cells that the last load missed.
    fetching=np.int64,
    fetched_cells=(np.int64, FETCHED_CELLS),
    at_barrier=(np.int64, 2),
    barrier_time=(np.float64, 2),
    reserved=(np.int64, len(SPACES)),
    queue_head=np.int64,
    queue_length=np.int64,
    task_kinds=np.int64,
    log_entries=np.int64,
    log_values=np.int64,
    epoch_bytes=(np.float64, EPOCH_RING),
    epoch_depth=(np.float64, EPOCH_RING),
)

LOG_ENTRY = _record(
    instruction=np.int32,
    core=np.int32,
    values=np.int64,
    issued=np.float64,
    started=np.float64,
    ended=np.float64,
)


class State(NamedTuple):
    """Every array of one run. The engine allocates nothing."""

    code: Array
    #: Where the set-up, the cube cores and the vector cores start in `code`.
    entries: Array
    #: The registers that LOG copies, one run for each instruction.
    logged_registers: Array
    chip: Array
    #: The values of the constants that `scalar_work` names.
    constants: Array
    #: The array symbols, each as its length and then its elements. Its register holds where it starts.
    arrays: Array
    machine: Array
    cores: Array
    registers: Array
    slots: Array
    tensors: Array
    cells: Array
    queue: Array
    signals: Array
    tasks: Array
    log: Array
    log_values: Array
