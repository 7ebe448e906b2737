"""The time of work that stays on a core: moves between buffers, vector arithmetic and MMAD."""

import numpy as np

from simulator.engine.jit import inlined
from simulator.engine.layout import (
    CHANGES_LAYOUT,
    CUBE,
    L0A,
    L0B,
    L1,
    MACS,
    MMAD_RING,
    MTE2,
    NO_BUFFER,
    SLOT_MASK,
    UB,
    UNIT_FLAG,
    Array,
    Record,
)
from simulator.ir.program import PIPES

# Bus widths in bytes a cycle, from the Ascend C manual.
_INTO_L0A, _INTO_L0B, _INTO_L1, _INTO_TABLES, _VECTOR_WIDTH = 256, 128, 128, 32, 256
#: MMADs on fewer fractals of output than this need a pipe barrier between them.
_PIPELINED_FRACTALS = 10
_PIPE_COUNT = len(PIPES)


@inlined
def slot_of(slots: Array, r: Array, buffer: int, register: int) -> Record:
    # An unsigned index spares Numba's test for a negative one.
    return slots[np.uint64(buffer + (r[register] & SLOT_MASK))]


@inlined
def table_ready(slots: Array, r: Array, instruction: Record) -> float:
    """When the instruction's bias or scale is there, if it has one."""
    if instruction.table == NO_BUFFER:
        return 0.0
    ready: float = slot_of(slots, r, instruction.table, instruction.table_slot).ready
    return ready


@inlined
def release_table(slots: Array, r: Array, instruction: Record, time: float) -> None:
    if instruction.table != NO_BUFFER:
        table = slot_of(slots, r, instruction.table, instruction.table_slot)
        table.free = max(table.free, time)


@inlined
def finish_time(core: Record) -> float:
    """When all that the core has issued is done."""
    done: float = core.scalar
    for pipe in range(_PIPE_COUNT):
        done = max(done, core.free[pipe])
    return done


@inlined
def move(chip: Record, core: Record, instruction: Record, r: Array, slots: Array) -> None:
    dst = slot_of(slots, r, instruction.dst, instruction.dst_slot)
    src = slot_of(slots, r, instruction.src, instruction.src_slot)
    rows, row_bytes = r[instruction.rows], r[instruction.cols] * int(instruction.element_bytes)
    space, pipe = instruction.space, instruction.pipe
    start = max(max(core.scalar, core.free[pipe]), max(src.ready, dst.free))
    if space == L0A or space == L0B:  # noqa: SIM109  (Numba would loop over a tuple)
        size = ((rows + 15) & -16) * ((row_bytes + 31) & -32)
        per_byte = 1 / _INTO_L0A if space == L0A else 1 / _INTO_L0B
        cycles = size * per_byte
        # Reads of L1 are slower only while a load from global memory is writing to it.
        contended = min(cycles, max(0.0, core.free[MTE2] - start) / chip.l0_load_slowdown)
        cycles += contended * (chip.l0_load_slowdown - 1.0) + chip.l0_load_cycles
    elif space == UB:
        src2 = slot_of(slots, r, instruction.src2, instruction.src2_slot)
        start = max(start, src2.ready)
        cycles = chip.vector_cycles + int(instruction.passes) * rows * row_bytes / _VECTOR_WIDTH
        if instruction.traits & CHANGES_LAYOUT:
            cycles += rows * (chip.relayout_row_cycles + row_bytes / chip.relayout_bytes_per_cycle)
        src2.free = max(src2.free, start + cycles)
    else:
        cycles = chip.l0_load_cycles + rows * row_bytes / (_INTO_L1 if space == L1 else _INTO_TABLES)
        start = max(start, table_ready(slots, r, instruction))
        release_table(slots, r, instruction, start + cycles)
    end = start + cycles
    src.free = max(src.free, end)
    dst.ready = dst.free = end
    core.started, core.ended, core.free[pipe] = start, end, end
    core.counters[pipe] += cycles


@inlined
def mmad(chip: Record, core: Record, instruction: Record, r: Array, slots: Array) -> None:
    dst = slot_of(slots, r, instruction.dst, instruction.dst_slot)
    a = slot_of(slots, r, instruction.src, instruction.src_slot)
    b = slot_of(slots, r, instruction.src2, instruction.src2_slot)
    size = int(instruction.element_bytes)
    fractals = ((r[instruction.rows] + 15) >> 4) * ((r[instruction.cols] + 15) >> 4)
    depth = (r[instruction.depth] * size + 31) >> 5
    cycles = fractals * depth * (2 if size == 4 else 1) + chip.mmad_cycles
    if fractals < _PIPELINED_FRACTALS:
        cycles += chip.mmad_latency
    start = max(max(core.scalar, core.free[CUBE]), max(a.ready, b.ready), dst.free)
    start = max(start, table_ready(slots, r, instruction))
    end = start + cycles
    if instruction.traits & UNIT_FLAG:
        end = max(end, dst.drained)
    release_table(slots, r, instruction, end)
    dst.begun, dst.ready = start + chip.mmad_latency, end + chip.mmad_latency
    a.free = b.free = end + chip.l0_release_cycles
    core.started, core.ended, core.free[CUBE] = start, end, end
    core.counters[CUBE] += cycles
    core.counters[MACS] += fractals * depth * (8192 if size == 1 else 4096 if size == 2 else 2048)
    # The instruction queues are finite, so the scalar unit gets only so many MMADs ahead of the cube.
    core.mmad_starts[core.mmads & (MMAD_RING - 1)] = start
    ahead = min(int(chip.queued_mmads), MMAD_RING - 1)
    core.scalar = max(core.scalar, core.mmad_starts[(core.mmads - ahead) & (MMAD_RING - 1)])
    core.mmads += 1
