"""The time of copies between a core and global memory."""

from simulator.engine.jit import inlined
from simulator.engine.l2 import touch
from simulator.engine.layout import (
    EVICTED,
    FIXP,
    GM_IS_NZ,
    MISSED,
    MTE2,
    READ,
    UB,
    UNIT_FLAG,
    WRITTEN,
    Array,
    Record,
)
from simulator.engine.requests import LINE_BYTES, count_requests

#: Rows this far apart, or any multiple of it, fall on few of the memory channels.
_CONFLICT_FREE_PITCH = 8192


@inlined
def _conflict_level(instruction: Record, rows: int, stride: int) -> float:
    """How many factors of two the row pitch has beyond the largest harmless one."""
    if instruction.traits & GM_IS_NZ or rows < 2:
        return 0.0
    pitch, level = stride * int(instruction.element_bytes), 0
    while level < 4 and pitch & ((2 * _CONFLICT_FREE_PITCH << level) - 1) == 0:
        level += 1
    return float(level)


@inlined
def load(
    machine: Record,
    chip: Record,
    core: Record,
    instruction: Record,
    r: Array,
    dst: Record,
    tensor: Record,
    cells: Array,
    start: float,
) -> None:
    top, left, stride = r[instruction.row], r[instruction.col], r[instruction.stride]
    rows, cols = max(r[instruction.rows], 0), max(r[instruction.cols], 0)
    size = float(rows * cols * int(instruction.element_bytes))
    requests = count_requests(instruction, top, left, rows, cols, stride)
    conflicts = _conflict_level(instruction, rows, stride)
    efficiency = chip.memory_efficiency if instruction.space == UB else chip.memory_l1_efficiency
    memory_cycles = (1.0 + chip.pitch_memory_penalty * conflicts) / (chip.memory_rate * efficiency)
    memory_start = max(machine.memory_free, start)
    missing, machine.arrives = size, 0.0
    if not r[instruction.a]:
        missing = touch(
            machine, chip, tensor, cells, top, left, rows, cols, memory_start + size * memory_cycles
        )
    slowdown = 1.0 + chip.pitch_l2_penalty * conflicts
    machine.l2_free = max(machine.l2_free, start) + size * slowdown / (chip.l2_rate * chip.l2_efficiency)
    own = chip.load_cycles + requests * chip.request_cycles + missing * (chip.miss_cycles / LINE_BYTES)
    end = max(start + own, machine.l2_free, machine.arrives)
    if missing > 0.0:
        machine.memory_free = memory_start + missing * memory_cycles
        end = max(end, machine.memory_free)
    machine.now = max(machine.now, start)
    dst.ready, dst.free = end + chip.load_latency, end
    core.started, core.ended, core.free[MTE2] = start, end, end
    core.counters[MTE2] += end - start
    core.counters[READ] += size
    core.counters[MISSED] += missing


@inlined
def store(
    machine: Record,
    chip: Record,
    core: Record,
    instruction: Record,
    r: Array,
    src: Record,
    tensor: Record,
    cells: Array,
) -> None:
    top, left, stride = r[instruction.row], r[instruction.col], r[instruction.stride]
    rows, cols = max(r[instruction.rows], 0), max(r[instruction.cols], 0)
    size = float(rows * cols * int(instruction.element_bytes))
    pipe, atomic = instruction.pipe, r[instruction.a] != 0
    issued = max(core.scalar, core.free[pipe])
    unit_flag = instruction.traits & UNIT_FLAG
    start = max(issued, src.begun if unit_flag else src.ready)
    streaming = size / (chip.fixpipe_bytes_per_cycle if pipe == FIXP else chip.store_bytes_per_cycle)
    requests = count_requests(instruction, top, left, rows, cols, stride)
    end = max(start + chip.store_cycles + max(streaming, requests * chip.store_request_cycles), src.ready)
    # A line that is new to L2 pushes out a dirty one. An atomic add must first fetch its own.
    evicted = touch(machine, chip, tensor, cells, top, left, rows, cols, 0.0) * (2.0 if atomic else 1.0)
    if evicted > 0.0:
        machine.memory_free = max(machine.memory_free, machine.now)
        machine.memory_free += evicted / (chip.memory_rate * chip.memory_efficiency)
        end = max(end, machine.memory_free)
    if unit_flag:
        src.drained = end
    else:
        src.free = max(src.free, end)
    core.started, core.ended, core.free[pipe] = start, end, end
    # Under the unit flag the profiler counts the wait for the cube as fixpipe time.
    core.counters[pipe] += end - (issued if unit_flag else start)
    core.counters[WRITTEN] += size
    core.tiles += pipe == FIXP
    core.counters[EVICTED] += evicted
