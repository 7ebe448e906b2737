"""Runs the bytecode on every core, in order of simulated time."""

import hashlib
import math
from collections.abc import Callable
from pathlib import Path

import numba
import numpy as np

from simulator.engine import layout as on
from simulator.engine.compute import finish_time, mmad, move
from simulator.engine.jit import OPTIONS, compiled, inlined
from simulator.engine.layout import Array, Record, State
from simulator.engine.sync import barrier, enqueue, signal, wait
from simulator.engine.tasks import begin_task, end_task
from simulator.engine.transfers import load, store
from simulator.errors import TilewrightError
from simulator.ir.program import MAX_SLOTS, SIGNAL_FLAGS


@inlined
def _slot(slots: Array, r: Array, buffer: int, register: int) -> Record:
    # An unsigned index spares Numba's test for a negative one.
    return slots[np.uint64(buffer + (r[register] & on.SLOT_MASK))]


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
        if op == on.MOVE:
            dst, src = _slot(slots, r, i.dst, i.dst_slot), _slot(slots, r, i.src, i.src_slot)
            move(chip, core, i, r, dst, src, _slot(slots, r, i.src2, i.src2_slot))
            executed += 1
        elif op == on.MMAD:
            dst, src = _slot(slots, r, i.dst, i.dst_slot), _slot(slots, r, i.src, i.src_slot)
            mmad(chip, core, i, r, dst, src, _slot(slots, r, i.src2, i.src2_slot))
            executed += 1
        elif op == on.WORK_CONSTANT or op == on.WORK:
            cycles = state.constants[i.a] if op == on.WORK_CONSTANT else float(max(r[i.a], 0))
            core.started = core.scalar
            core.ended = core.scalar = core.scalar + cycles
            core.counters[on.SCALAR] += cycles
        elif op == on.REPEAT:
            r[i.to] += r[i.c]
            if r[i.to] < r[i.b]:
                pc = int(i.jump)
                iterations += 1
                if iterations > limit or executed > limit:
                    stopped = on.TOO_LONG
                    break
        elif op == on.LOOP:
            r[i.to] = r[i.a]
            if r[i.a] >= r[i.b]:
                pc = int(i.jump)
            elif r[i.c] < 1:
                stopped, machine.fault_value = on.BAD_STEP, r[i.c]
                break
        elif op == on.SKIP_UNLESS:
            if not r[i.a]:
                pc = int(i.jump)
        elif op == on.JUMP:
            pc = int(i.jump)
        elif op == on.ADVANCE:
            r[i.to] = r[i.a] = r[i.a] + 1 if r[i.a] + 1 < r[i.b] else 0
        elif op == on.PIECE:
            r[i.to] = min(r[i.b], r[i.c] - r[i.a])
        elif op == on.ADD:
            r[i.to] = r[i.a] + r[i.b]
        elif op == on.SUB:
            r[i.to] = r[i.a] - r[i.b]
        elif op == on.MUL:
            r[i.to] = r[i.a] * r[i.b]
        elif op == on.DIV:
            r[i.to] = r[i.a] // r[i.b] if r[i.b] else 0
        elif op == on.MOD:
            r[i.to] = r[i.a] % r[i.b] if r[i.b] else 0
        elif op == on.CEIL_DIV:
            r[i.to] = -(-r[i.a] // r[i.b]) if r[i.b] else 0
        elif op == on.LESS:
            r[i.to] = r[i.a] < r[i.b]
        elif op == on.AT_MOST:
            r[i.to] = r[i.a] <= r[i.b]
        elif op == on.EQUAL:
            r[i.to] = r[i.a] == r[i.b]
        elif op == on.UNEQUAL:
            r[i.to] = r[i.a] != r[i.b]
        elif op == on.AND:
            r[i.to] = (r[i.a] != 0) & (r[i.b] != 0)
        elif op == on.OR:
            r[i.to] = (r[i.a] | r[i.b]) != 0
        elif op == on.MIN:
            r[i.to] = min(r[i.a], r[i.b])
        elif op == on.MAX:
            r[i.to] = max(r[i.a], r[i.b])
        elif op == on.GCD:
            r[i.to] = math.gcd(r[i.a], r[i.b])
        elif op == on.SELECT:
            r[i.to] = r[i.b] if r[i.a] else r[i.c]
        elif op == on.SET:
            r[i.to] = r[i.a]
        elif op == on.LOAD:
            dst = _slot(slots, r, i.dst, i.dst_slot)
            start = max(core.scalar, core.free[on.MTE2], dst.free)
            if start > horizon:
                stopped, core.wake = on.YIELDED, start
                break
            load(machine, chip, core, i, r, dst, state.tensors[i.tensor], state.cells, start)
            executed += 1
        elif op == on.STORE:
            src = _slot(slots, r, i.src, i.src_slot)
            store(machine, chip, core, i, r, src, state.tensors[i.tensor], state.cells)
            executed += 1
        elif op == on.TASK:
            sizes = (r[i.a], r[i.b], r[i.c], r[i.d])
            if machine.quick and begin_task(machine, core, slots, state.tasks, pc, sizes):
                pc = int(i.jump)
        elif op == on.TASK_END:
            if machine.quick:
                end_task(machine, chip, core, state.tasks)
        else:
            stopped = _rare(state, number, i)
            if stopped != on.YIELDED:
                break
            horizon = min(horizon, _next_due(state))
    core.pc = machine.fault_pc = pc - 1
    machine.instructions, machine.iterations = executed, iterations
    return stopped


@compiled
def _rare(state: State, number: int, i: Record) -> int:
    """The instructions that are not worth a place in the main loop. YIELDED means carry on."""
    machine, chip, cores, r = state.machine[0], state.chip[0], state.cores, state.registers[number]
    if i.op == on.LOG:
        _log(state, number, i)
    elif i.op == on.MARK:
        cores[number].started, cores[number].ended = cores[number].scalar, finish_time(cores[number])
    elif i.op == on.BARRIER:
        return on.YIELDED if barrier(machine, chip, cores, state.queue, number) else on.AT_BARRIER
    elif i.op in (on.SIGNAL, on.WAIT):
        flag = machine.fault_value = r[i.a]
        if not 0 <= flag < SIGNAL_FLAGS:
            return on.BAD_FLAG
        if i.op == on.WAIT:
            return (
                on.YIELDED if wait(machine, cores, state.queue, state.signals, number, flag) else on.WAITING
            )
        sent = signal(machine, chip, cores, state.queue, state.signals, number, flag)
        return on.YIELDED if sent else on.WAITING
    elif i.op == on.TENSOR:
        tensor = state.tensors[i.tensor]
        tensor.rows, tensor.cols, tensor.element_bytes = r[i.rows], r[i.cols], i.element_bytes
        machine.footprint += float(tensor.rows) * tensor.cols * tensor.element_bytes
    elif i.op == on.BUFFER:
        end = machine.fault_value = r[i.a] + r[i.b] * r[i.c]
        if not 1 <= r[i.b] <= MAX_SLOTS or not 0 <= end <= chip.room[i.space]:
            return on.BAD_BUFFER
        machine.reserved[i.space] = max(machine.reserved[i.space], end)
    else:
        return on.FINISHED
    return on.YIELDED


@inlined
def _log(state: State, number: int, i: Record) -> None:
    """With no room in the log, this only counts what it would need."""
    machine, core = state.machine[0], state.cores[number]
    if machine.log_entries < len(state.log):
        entry = state.log[machine.log_entries]
        entry.instruction, entry.core, entry.values = i.to, number, machine.log_values
        entry.issued, entry.started, entry.ended = min(core.scalar, core.started), core.started, core.ended
        for place in range(int(i.b)):
            register = state.logged_registers[int(i.a) + place]
            state.log_values[machine.log_values + place] = state.registers[number, register]
    machine.log_entries += 1
    machine.log_values += int(i.b)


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
        registers[number, on.CORE_ID] = number - machine.cube_cores if vector else number
        registers[number, on.CORE_COUNT] = machine.vector_cores if vector else machine.cube_cores
        state.cores[number].pc, state.cores[number].stopped = state.entries[2 if vector else 1], on.YIELDED
        enqueue(machine, state.cores, state.queue, number)


@inlined
def _run(state: State) -> int:
    machine, cores = state.machine[0], state.cores
    set_up, number = False, 0
    while True:
        stopped = cores[number].stopped = _take_turn(state, number, _next_due(state))
        if stopped >= on.DEADLOCK:
            return stopped
        if not set_up:
            set_up = True
            _start_cores(state)
        elif stopped == on.YIELDED:
            enqueue(machine, cores, state.queue, number)
        elif stopped == on.FINISHED:
            cores[number].ended = finish_time(cores[number])
        if not machine.queue_length:
            break
        number = state.queue[machine.queue_head & (len(state.queue) - 1)]
        machine.queue_head += 1
        machine.queue_length -= 1
    for number in range(len(cores)):
        if cores[number].stopped != on.FINISHED:
            return on.DEADLOCK
    return on.FINISHED


def _entry_point() -> Callable[..., int]:
    # Numba's disk cache watches one file, but it also keys on what a function closes over.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    digest = hashlib.sha256(sources).hexdigest()

    def run(*arrays: Array) -> int:
        _ = digest
        return _run(State(*arrays))

    try:
        entry: Callable[..., int] = numba.njit(run, cache=True, **OPTIONS)
    except RuntimeError:
        raise TilewrightError("no folder can hold the compiled simulator: set NUMBA_CACHE_DIR") from None
    return entry


#: Takes the arrays of a `State`, and returns why it stopped.
run = _entry_point()
