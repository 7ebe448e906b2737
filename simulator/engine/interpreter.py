"""Runs the bytecode on every core, in order of simulated time."""

import hashlib
import math
import pickle
from pathlib import Path
from typing import Any

import numba
import numpy as np

from simulator.engine import layout, opcodes
from simulator.engine.compute import finish_time, mmad, move, slot_of
from simulator.engine.jit import OPTIONS, compiled, inlined
from simulator.engine.layout import Array, Record, State
from simulator.engine.sync import barrier, enqueue, signal, wait
from simulator.engine.tasks import begin_task, end_task
from simulator.engine.transfers import load, store
from simulator.errors import TilewrightError
from simulator.ir.program import MAX_SLOTS, SIGNAL_FLAGS


@inlined
def _take_turn(state: State, number: int, horizon: float) -> int:
    """Run one core until it must wait, or would read memory after `horizon`, when another core is due.

    It is one flat chain of cases so that it compiles to a jump table.
    """
    machine, chip, core = state.machine[0], state.chip[0], state.cores[number]
    code, r, slots = state.code, state.registers[number], state.slots[number]
    pc, executed, iterations = core.pc, machine.instructions, machine.iterations
    limit = machine.max_instructions
    while True:
        i = code[np.uint64(pc)]
        op = i.op
        pc += 1
        if op == opcodes.MOVE:
            move(chip, core, i, r, slots)
            executed += 1
        elif op == opcodes.MMAD:
            mmad(chip, core, i, r, slots)
            executed += 1
        elif op == opcodes.WORK_CONSTANT or op == opcodes.WORK:
            cycles = (
                state.constants[i.constant] if op == opcodes.WORK_CONSTANT else float(max(r[i.cycles], 0))
            )
            core.started = core.scalar
            core.ended = core.scalar = core.scalar + cycles
            core.counters[layout.SCALAR] += cycles
        elif op == opcodes.REPEAT:
            r[i.to] += r[i.c]
            if r[i.to] < r[i.b]:
                pc = int(i.jump)
                iterations += 1
                if iterations > limit or executed > limit:
                    stopped = layout.TOO_LONG
                    break
        elif op == opcodes.LOOP:
            r[i.to] = r[i.a]
            if r[i.a] >= r[i.b]:
                pc = int(i.jump)
            elif r[i.c] < 1:
                stopped, machine.fault_value = layout.BAD_STEP, r[i.c]
                break
        elif op == opcodes.SKIP_UNLESS:
            if not r[i.a]:
                pc = int(i.jump)
        elif op == opcodes.JUMP:
            pc = int(i.jump)
        elif op == opcodes.ADVANCE:
            r[i.to] = r[i.a] = r[i.a] + 1 if r[i.a] + 1 < r[i.b] else 0
        elif op == opcodes.PIECE:
            r[i.to] = min(r[i.b], r[i.c] - r[i.a])
        elif op == opcodes.ADD:
            r[i.to] = r[i.a] + r[i.b]
        elif op == opcodes.SUB:
            r[i.to] = r[i.a] - r[i.b]
        elif op == opcodes.MUL:
            r[i.to] = r[i.a] * r[i.b]
        elif op == opcodes.DIV:
            r[i.to] = r[i.a] // r[i.b] if r[i.b] else 0
        elif op == opcodes.MOD:
            r[i.to] = r[i.a] % r[i.b] if r[i.b] else 0
        elif op == opcodes.CEIL_DIV:
            r[i.to] = -(-r[i.a] // r[i.b]) if r[i.b] else 0
        elif op == opcodes.LESS:
            r[i.to] = r[i.a] < r[i.b]
        elif op == opcodes.AT_MOST:
            r[i.to] = r[i.a] <= r[i.b]
        elif op == opcodes.EQUAL:
            r[i.to] = r[i.a] == r[i.b]
        elif op == opcodes.UNEQUAL:
            r[i.to] = r[i.a] != r[i.b]
        elif op == opcodes.AND:
            r[i.to] = (r[i.a] != 0) & (r[i.b] != 0)
        elif op == opcodes.OR:
            r[i.to] = (r[i.a] | r[i.b]) != 0
        elif op == opcodes.MIN:
            r[i.to] = min(r[i.a], r[i.b])
        elif op == opcodes.MAX:
            r[i.to] = max(r[i.a], r[i.b])
        elif op == opcodes.GCD:
            r[i.to] = math.gcd(r[i.a], r[i.b])
        elif op == opcodes.SELECT:
            r[i.to] = r[i.b] if r[i.a] else r[i.c]
        elif op == opcodes.SET:
            r[i.to] = r[i.a]
        elif op == opcodes.ELEMENT:
            inside = 0 <= r[i.b] < state.arrays[r[i.a]]
            r[i.to] = state.arrays[r[i.a] + 1 + r[i.b]] if inside else 0
        elif op == opcodes.LENGTH:
            r[i.to] = state.arrays[r[i.a]]
        elif op == opcodes.LOAD:
            dst = slot_of(slots, r, i.dst, i.dst_slot)
            start = max(core.scalar, core.free[layout.MTE2], dst.free)
            if start > horizon:
                stopped, core.wake = layout.YIELDED, start
                break
            load(machine, chip, core, i, r, dst, state.tensors[i.tensor], state.cells, start)
            executed += 1
        elif op == opcodes.STORE:
            store(machine, chip, core, i, r, slots, state.tensors[i.tensor], state.cells)
            executed += 1
        elif op == opcodes.TASK:
            sizes = (r[i.a], r[i.b], r[i.c], r[i.d])
            if machine.quick and begin_task(machine, core, slots, state.tasks, pc, sizes):
                pc = int(i.jump)
        elif op == opcodes.TASK_END:
            if machine.quick:
                end_task(machine, chip, core, state.tasks)
        else:
            stopped = _rare(state, number, i)
            if stopped != layout.CARRY_ON:
                break
            horizon = min(horizon, _next_due(state))
    core.pc = machine.fault_pc = pc - 1
    machine.instructions, machine.iterations = executed, iterations
    return stopped


@compiled
def _rare(state: State, number: int, i: Record) -> int:
    """The instructions that are not worth a place in the main loop."""
    machine, chip, cores, r = state.machine[0], state.chip[0], state.cores, state.registers[number]
    if i.op == opcodes.LOG:
        _log(state, number, i)
    elif i.op == opcodes.MARK:
        cores[number].started, cores[number].ended = cores[number].scalar, finish_time(cores[number])
    elif i.op == opcodes.BARRIER:
        return layout.CARRY_ON if barrier(machine, chip, cores, state.queue, number) else layout.AT_BARRIER
    elif i.op in (opcodes.SIGNAL, opcodes.WAIT):
        flag = machine.fault_value = r[i.flag]
        if not 0 <= flag < SIGNAL_FLAGS:
            return layout.BAD_FLAG
        if i.op == opcodes.WAIT:
            return (
                layout.CARRY_ON
                if wait(machine, cores, state.queue, state.signals, number, flag)
                else layout.WAITING
            )
        sent = signal(machine, chip, cores, state.queue, state.signals, number, flag)
        return layout.CARRY_ON if sent else layout.WAITING
    elif i.op == opcodes.TENSOR:
        tensor = state.tensors[i.tensor]
        tensor.rows, tensor.cols, tensor.element_bytes = r[i.rows], r[i.cols], i.element_bytes
        machine.footprint += float(tensor.rows) * tensor.cols * tensor.element_bytes
    elif i.op == opcodes.BUFFER:
        end = machine.fault_value = r[i.address] + r[i.slots] * r[i.slot_bytes]
        if not 1 <= r[i.slots] <= MAX_SLOTS or not 0 <= end <= chip.room[i.space]:
            return layout.BAD_BUFFER
        machine.reserved[i.space] = max(machine.reserved[i.space], end)
    elif i.op == opcodes.END:
        return layout.FINISHED
    else:
        machine.fault_value = i.op
        return layout.BAD_OPCODE
    return layout.CARRY_ON


@inlined
def _log(state: State, number: int, i: Record) -> None:
    """With no room in the log, this only counts what it would need."""
    machine, core = state.machine[0], state.cores[number]
    if machine.log_entries < len(state.log):
        entry = state.log[machine.log_entries]
        entry.instruction, entry.core, entry.values = i.origin, number, machine.log_values
        entry.issued, entry.started, entry.ended = min(core.scalar, core.started), core.started, core.ended
        for place in range(int(i.count)):
            register = state.logged_registers[int(i.first) + place]
            state.log_values[machine.log_values + place] = state.registers[number, register]
    machine.log_entries += 1
    machine.log_values += int(i.count)


@inlined
def _next_due(state: State) -> float:
    machine = state.machine[0]
    if not machine.queue_length:
        return math.inf
    wake: float = state.cores[state.queue[machine.queue_head & (len(state.queue) - 1)]].wake
    return wake


@compiled
def _start_cores(state: State) -> None:
    """Give every core the registers that the set-up left in core 0."""
    machine, registers = state.machine[0], state.registers
    for number in range(len(state.cores)):
        for register in range(registers.shape[1]):
            registers[number, register] = registers[0, register]
        vector = number >= machine.cube_cores
        registers[number, layout.CORE_ID] = number - machine.cube_cores if vector else number
        registers[number, layout.CORE_COUNT] = machine.vector_cores if vector else machine.cube_cores
        state.cores[number].pc, state.cores[number].stopped = (
            state.entries[2 if vector else 1],
            layout.YIELDED,
        )
        enqueue(machine, state.cores, state.queue, number)


@inlined
def _run(state: State) -> int:
    machine, cores = state.machine[0], state.cores
    set_up, number = False, 0
    while True:
        stopped = cores[number].stopped = _take_turn(state, number, _next_due(state))
        if stopped >= layout.DEADLOCK:
            return stopped
        if not set_up:
            set_up = True
            _start_cores(state)
        elif stopped == layout.YIELDED:
            enqueue(machine, cores, state.queue, number)
        elif stopped == layout.FINISHED:
            cores[number].ended = finish_time(cores[number])
        if not machine.queue_length:
            break
        number = state.queue[machine.queue_head & (len(state.queue) - 1)]
        machine.queue_head += 1
        machine.queue_length -= 1
    for number in range(len(cores)):
        if cores[number].stopped != layout.FINISHED:
            return layout.DEADLOCK
    return layout.FINISHED


def _entry_point() -> Any:
    # Numba's disk cache watches one file, but it also keys on what a function closes over.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    digest = hashlib.sha256(sources).hexdigest()

    def run_arrays(*arrays: Array) -> int:
        _ = digest
        return _run(State(*arrays))

    try:
        return numba.njit(run_arrays, cache=True, **OPTIONS)
    except RuntimeError:
        raise TilewrightError("no folder can hold the compiled simulator: set NUMBA_CACHE_DIR") from None


_compiled = _entry_point()


def run(state: State) -> int:
    """Run every core to its end, and return why the engine stopped."""
    try:
        stopped: int = _compiled(*state)
    except (EOFError, pickle.UnpicklingError):
        # A file of Numba's disk cache was cut short. This forgets the cache, so the next call rewrites it.
        _compiled.recompile()
        stopped = _compiled(*state)
    return stopped
