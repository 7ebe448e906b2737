"""The time of copies between a core and global memory."""

import math

from simulator.engine.compute import release_table, slot_of, table_ready
from simulator.engine.jit import inlined
from simulator.engine.l2 import bypass, set_arrival, touch
from simulator.engine.layout import (
    CHANGES_LAYOUT,
    DELAYED,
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
from simulator.engine.requests import BLOCK_BYTES, LINE_BYTES, SECTOR_BYTES, count_requests


@inlined
def _pitch_alignment(instruction: Record, rows: int, stride: int) -> int:
    """The largest power of two that divides the distance between rows."""
    pitch = stride * int(instruction.element_bytes)
    return 0 if instruction.traits & GM_IS_NZ or rows < 2 else pitch & -pitch


@inlined
def _conflict_level(chip: Record, alignment: int, row_bytes: int) -> float:
    """Rows a large power of two apart crowd onto few of L2's banks: how often that number is halved."""
    if alignment <= chip.conflict_free_pitch:
        return 0.0
    halvings = math.log2(min(alignment, chip.worst_pitch) / chip.conflict_free_pitch)
    relief: float = chip.long_row_relief * math.log2(max(row_bytes / LINE_BYTES, 1.0))
    return max(0.0, halvings - relief)


@inlined
def _unevenness(chip: Record, instruction: Record, rows: int, cols: int, stride: int) -> float:
    """From 0 to 1: how unevenly a load falls on memory's channels.

    Long runs of addresses spread evenly, and so do short ones that lie a power of two apart.
    """
    if instruction.traits & GM_IS_NZ:
        run, pitch = rows * BLOCK_BYTES, stride * BLOCK_BYTES
    else:
        run, pitch = cols * int(instruction.element_bytes), stride * int(instruction.element_bytes)
    if run == pitch or pitch & (pitch - 1) == 0:
        return 0.0
    share: float = chip.longest_uneven_run / max(run, chip.longest_uneven_run)
    return share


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
    """A load ends when the core's own requests, L2, memory and other cores' misses of its data all have."""
    top, left, stride = r[instruction.row], r[instruction.col], r[instruction.stride]
    rows, cols = max(r[instruction.rows], 0), max(r[instruction.cols], 0)
    row_bytes, alignment = cols * int(instruction.element_bytes), _pitch_alignment(instruction, rows, stride)
    size, conflicts = float(rows * row_bytes), _conflict_level(chip, alignment, row_bytes)
    converts = instruction.traits & CHANGES_LAYOUT and instruction.space != UB
    request_cycles = chip.request_cycles * (1.0 + chip.pitch_request_penalty * conflicts)
    if converts and 0 < alignment < SECTOR_BYTES:
        request_cycles *= chip.shifted_row_slowdown if alignment < BLOCK_BYTES else chip.split_sector_slowdown
    requests = count_requests(instruction, top, left, rows, cols, stride)
    alone = start + chip.load_cycles + requests * request_cycles
    if r[instruction.bypass_l2]:
        missing = size
        bypass(machine, tensor)
    else:
        missing = touch(machine, chip, tensor, cells, top, left, rows, cols, False)
    l2_cycles = size * (1.0 + chip.pitch_l2_penalty * conflicts) / chip.l2_rate
    machine.l2_free = max(machine.l2_free, start) + l2_cycles
    end = max(alone, machine.l2_free, machine.arrives)
    if missing > 0.0:
        # A row that straddles lines waits for the whole of each. Rows that lie end to end share theirs.
        overfetch = instruction.memo_overfetch if converts and cols != stride else 0.0
        if converts and 0 < alignment < SECTOR_BYTES:
            # A row that starts inside a sector is cut into more requests, and each of them misses by itself.
            overfetch = max(overfetch, requests / (rows * -(-row_bytes // LINE_BYTES)) - 1.0)
        miss_cycles = chip.vector_miss_cycles if instruction.space == UB else chip.miss_cycles
        uneven = _unevenness(chip, instruction, rows, cols, stride)
        # The rest of a straddled line stays in L2 for the next load, so it costs memory nothing.
        waste = chip.uneven_pitch_penalty * uneven + chip.pitch_memory_penalty * conflicts
        machine.memory_free = max(machine.memory_free, start) + missing * (1.0 + waste) / chip.memory_rate
        end = max(end, alone + missing * (1.0 + overfetch) / LINE_BYTES * miss_cycles, machine.memory_free)
        set_arrival(machine, cells, end)
    machine.now = max(machine.now, start)
    from_memory = missing > 0.0 or machine.arrives > start
    dst.ready, dst.free = end + chip.load_latency + (chip.miss_latency if from_memory else 0.0), end
    core.started, core.ended, core.free[MTE2] = start, end, end
    core.counters[MTE2] += end - start
    core.counters[DELAYED] += end - alone
    core.counters[READ] += size
    core.counters[MISSED] += missing


@inlined
def store(
    machine: Record,
    chip: Record,
    core: Record,
    instruction: Record,
    r: Array,
    slots: Array,
    tensor: Record,
    cells: Array,
) -> None:
    src = slot_of(slots, r, instruction.src, instruction.src_slot)
    top, left, stride = r[instruction.row], r[instruction.col], r[instruction.stride]
    rows, cols = max(r[instruction.rows], 0), max(r[instruction.cols], 0)
    row_bytes = cols * int(instruction.element_bytes)
    size = float(rows * row_bytes)
    pipe, atomic = instruction.pipe, r[instruction.atomic] != 0
    issued = max(core.scalar, core.free[pipe])
    unit_flag = instruction.traits & UNIT_FLAG
    start = max(issued, src.begun if unit_flag else src.ready, table_ready(slots, r, instruction))
    streaming = size / (chip.fixpipe_bytes_per_cycle if pipe == FIXP else chip.store_bytes_per_cycle)
    requests = count_requests(instruction, top, left, rows, cols, stride)
    cycles = chip.store_cycles + max(streaming, requests * chip.store_request_cycles)
    if not instruction.traits & GM_IS_NZ:
        splits = max(0.0, requests - rows * -(-row_bytes // LINE_BYTES))
        if pipe == FIXP and 0 < _pitch_alignment(instruction, rows, stride) < BLOCK_BYTES:
            splits *= chip.shifted_row_slowdown
        cycles += splits * chip.split_store_cycles
    end = alone = max(start + cycles, src.ready)
    # A line that is new to L2 pushes out a dirty one. An atomic add must first fetch its own.
    evicted = touch(machine, chip, tensor, cells, top, left, rows, cols, True) * (2.0 if atomic else 1.0)
    if evicted > 0.0:
        machine.memory_free = max(machine.memory_free, machine.now) + evicted / chip.memory_rate
        end = max(end, machine.memory_free)
    release_table(slots, r, instruction, end)
    if unit_flag:
        src.drained = end
        core.fixpipe_waits += alone - cycles - issued
    else:
        src.free = max(src.free, end)
    core.started, core.ended, core.free[pipe] = start, end, end
    # Under the unit flag the profiler counts the wait for the cube as fixpipe time.
    core.counters[pipe] += end - (issued if unit_flag else start)
    core.counters[DELAYED] += end - alone
    core.counters[WRITTEN] += size
    core.counters[EVICTED] += evicted
    core.tiles += pipe == FIXP
