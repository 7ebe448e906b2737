"""Setting up one run of the engine, and turning its faults into errors."""

import threading
from functools import lru_cache
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from simulator.chips import Chip
from simulator.engine import interpreter, layout
from simulator.engine.assemble import Bytecode, assemble
from simulator.engine.layout import Array, State
from simulator.errors import DeadlockError, KernelError, LimitError
from simulator.ir.program import MAX_SLOTS, SIGNAL_FLAGS, SPACES, Instruction, Launch, Loop, Program
from simulator.ir.views import Buffer
from simulator.timing import CacheState

_bytecodes: WeakKeyDictionary[Program, dict[bool, Bytecode]] = WeakKeyDictionary()
_scratch = threading.local()
#: Two moves into L0, and the MMAD.
_INSTRUCTIONS_AN_MMAD = 3
#: A run is sampled first if this many times its lower bound would pass the limit.
_WORTH_A_FORECAST = 30
#: Under this limit a run ends soon anyway, and a sample would be too short to trust.
_LEAST_LIMIT_TO_FORECAST = 50_000_000
_FORECAST_SLACK = 1.02
_NO_LOG = np.empty(0, layout.LOG_ENTRY), np.empty(0, np.int64)
_CORES_NAMED = 6


def bytecode_of(program: Program, *, logging: bool = False) -> Bytecode:
    known = _bytecodes.get(program) or _bytecodes.setdefault(program, {})
    if logging not in known:
        known[logging] = assemble(program, logging=logging)
    return known[logging]


def run(
    launch: Launch,
    chip: Chip,
    cache: CacheState,
    *,
    max_instructions: int,
    quick: bool = False,
    logging: bool = False,
    log: tuple[Array, Array] = _NO_LOG,
) -> State:
    """Run to the end and return the final state, which is valid until this thread's next run."""
    if not 1 <= launch.cores <= chip.cube_cores:
        raise KernelError(f"a launch needs 1 to {chip.cube_cores} cores on {chip.name}, not {launch.cores}")
    if (least := launch.least_mmads * _INSTRUCTIONS_AN_MMAD) > max_instructions:
        raise _too_long(f"at least {least:,}", max_instructions)
    bytecode = bytecode_of(launch.program, logging=logging)
    if not (quick or logging) and least * _WORTH_A_FORECAST > max_instructions >= _LEAST_LIMIT_TO_FORECAST:
        forecast = _forecast(bytecode, launch, chip, max_instructions // 1000)
        if forecast > max_instructions * _FORECAST_SLACK:
            raise _too_long(f"about {float(f'{forecast:.3g}'):,.0f}", max_instructions)
    stopped, state = _run_up_to(max_instructions, bytecode, launch, chip, cache, quick, log)
    if stopped != layout.FINISHED:
        raise _fault(stopped, state, bytecode, chip)
    return state


def _forecast(bytecode: Bytecode, launch: Launch, chip: Chip, sample: int) -> float:
    """Instructions in all, from the progress between two early points. 0 if they show none.

    Progress is MMADs or, in a pre-pass that comes before any, the bytes of the inputs that it has begun.
    """
    points = []
    for limit in (sample, 2 * sample):
        stopped, state = _run_up_to(limit, bytecode, launch, chip, "cold", False, _NO_LOG)
        if stopped != layout.TOO_LONG:
            return 0
        machine, mmads = state.machine[0], int(state.cores["mmads"].sum())
        left = launch.least_mmads - mmads if mmads else float(machine.unread)
        points.append((int(machine.instructions), left, mmads > 0))
    (early, left_early, multiplied_early), (late, left_late, multiplied_late) = points
    if multiplied_early != multiplied_late or left_late >= left_early:
        return 0
    return late + left_late * (late - early) / (left_early - left_late)


def _run_up_to(
    max_instructions: int,
    bytecode: Bytecode,
    launch: Launch,
    chip: Chip,
    cache: CacheState,
    quick: bool,
    log: tuple[Array, Array],
) -> tuple[int, State]:
    vector_cores = 2 * launch.cores * bytecode.uses_vector_cores
    state = _fresh_state(bytecode, launch, chip, launch.cores + vector_cores, log)
    if cache == "model":
        state.tensors["just_written"] = [
            tensor.name in launch.activations for tensor in launch.program.tensors
        ]
    machine = state.machine
    machine["cube_cores"], machine["vector_cores"] = launch.cores, vector_cores
    machine["warm"], machine["quick"], machine["max_instructions"] = cache == "warm", quick, max_instructions
    return interpreter.run(state), state


def core_name(number: int, cube_cores: int) -> str:
    return f"cube core {number}" if number < cube_cores else f"vector core {number - cube_cores}"


def _fresh_state(
    bytecode: Bytecode, launch: Launch, chip: Chip, cores: int, log: tuple[Array, Array]
) -> State:
    program = launch.program
    registers = np.empty((cores, len(bytecode.registers)), np.int64)
    registers[0] = bytecode.registers
    try:
        values, arrays = _symbol_values(launch)
        registers[0, layout.FIRST_SYMBOL : layout.FIRST_SYMBOL + len(values)] = values
    except KeyError as missing:
        raise KernelError(f"kernel {program.name} needs a value for its symbol {missing}") from None
    except (OverflowError, TypeError, ValueError):
        raise KernelError(f"the symbols of kernel {program.name} must be 64-bit integers") from None
    return State(
        # The engine keeps memos in the code, and threads must not share them.
        code=bytecode.code.view(np.uint8).copy().view(layout.INSTRUCTION),
        entries=bytecode.entries,
        logged_registers=bytecode.logged_registers,
        chip=_chip_record(chip),
        constants=np.array([chip.constant(name) for name in bytecode.constants], np.float64),
        arrays=arrays,
        machine=np.zeros(1, layout.MACHINE),
        cores=np.zeros(cores, layout.CORE),
        registers=registers,
        slots=np.zeros((cores, bytecode.slots), layout.SLOT),
        tensors=np.zeros(len(program.tensors), layout.TENSOR_STATE),
        cells=_cells(len(program.tensors) * layout.CELLS_PER_TENSOR),
        queue=np.empty(1 << cores.bit_length(), np.int64),
        signals=np.empty((cores * bytecode.uses_vector_cores, 2 * SIGNAL_FLAGS, layout.SIGNAL_RING)),
        tasks=np.empty(layout.TASK_KINDS, layout.TASK_KIND),
        log=log[0],
        log_values=log[1],
    )


def _symbol_values(launch: Launch) -> tuple[list[Any], Array]:
    """What each symbol's register holds, and the arrays that some of them point into."""
    values: list[Any] = [launch.values[name] for name in launch.program.symbols]
    arrays: list[int] = []
    if launch.program.arrays:
        for place, name in enumerate(launch.program.symbols):
            if name in launch.program.arrays:
                elements, values[place] = values[place], len(arrays)
                arrays += [len(elements), *elements]
    return values, np.array(arrays, np.int64)


def _cells(count: int) -> Array:
    """Kept between runs, as fresh pages would cost more than a small simulation."""
    if len(getattr(_scratch, "cells", ())) <= count:
        _scratch.cells = np.empty(count + 1, layout.CELL)
    return _scratch.cells


@lru_cache(maxsize=256)
def _chip_record(chip: Chip) -> Array:
    constants = [constant.value for constant in chip.constants]
    rates = [
        gb_per_s * 1e3 / chip.clock_mhz for gb_per_s in (chip.sustained_rates.memory, chip.sustained_rates.l2)
    ]
    room = [getattr(chip, size) for size in SPACES.values()]
    return np.array([(*constants, *rates, chip.l2_bytes, room)], layout.CHIP)


def _too_long(needed: str, limit: int) -> LimitError:
    return LimitError(f"the simulation needs {needed} instructions; the limit is {limit:,}")


def _fault(stopped: int, state: State, bytecode: Bytecode, chip: Chip) -> Exception:
    machine = state.machine[0]
    if stopped == layout.DEADLOCK:
        return DeadlockError(f"deadlock: {_waiting_cores(state, bytecode)}")
    if stopped == layout.TOO_LONG:
        return _too_long("more", int(machine.max_instructions))
    origin, value = bytecode.origins[machine.fault_pc], int(machine.fault_value)
    if stopped == layout.BAD_OPCODE:
        return KernelError(
            f"the engine has no case for opcode {value}, at line {machine.fault_pc} of its code"
        )
    assert isinstance(origin, Buffer | Loop | Instruction)
    if isinstance(origin, Buffer):
        count = int(state.registers[0, bytecode.code[machine.fault_pc].slots])
        problem = (
            f"{origin.space} needs {value:,} bytes with buffer {origin.name}, "
            f"has {getattr(chip, SPACES[origin.space]):,}"
            if 1 <= count <= MAX_SLOTS
            else f"buffer {origin.name} must have 1 to {MAX_SLOTS} slots, not {count}"
        )
    elif isinstance(origin, Loop):
        problem = f"the step of loop {origin.name} must be positive, not {value}"
    else:
        problem = f"flags run from 0 to {SIGNAL_FLAGS - 1}, not {value}"
    return KernelError(f"{origin.line}: {problem}")


def _waiting_cores(state: State, bytecode: Bytecode) -> str:
    stuck: dict[str, list[str]] = {}
    for number, core in enumerate(state.cores):
        origin = bytecode.origins[core.pc]
        if core.stopped != layout.FINISHED and isinstance(origin, Instruction):
            flag = "" if origin.name == "barrier" else state.registers[number, bytecode.code[core.pc].flag]
            place = f"{origin.name}({flag}) at {origin.line}"
            stuck.setdefault(place, []).append(core_name(number, state.machine[0].cube_cores))
    return "; ".join(f"{_some_of(names)} stuck in {place}" for place, names in stuck.items())


def _some_of(names: list[str]) -> str:
    rest = len(names) - _CORES_NAMED
    return ", ".join(names[:_CORES_NAMED]) + (f" and {rest} more" if rest > 0 else "")
