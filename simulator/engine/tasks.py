"""The quick mode's one shortcut: a recurring task that runs steadily is replaced by its mean time.

A skipped task leaves L2 and memory alone, so a task that depends much on either needs a far longer sample.
"""

from simulator.engine.jit import compiled
from simulator.engine.l2 import has_turned_over, holds_everything
from simulator.engine.layout import (
    COUNTERS,
    CUBE,
    DELAYED,
    EVICTED,
    MISSED,
    MMAD_RING,
    READ,
    TASK_KINDS,
    WRITTEN,
    Array,
    Record,
)
from simulator.ir.program import PIPES

#: Runs of a task that each core adds to its sample. A core's first is left out, as it fills the pipes.
_SAMPLED_WAVES = 2
_MOST_CONTENTION = 0.035
_MOST_WRITTEN = 0.125
#: A long sample has so many waves and has replaced all of L2 so often. It holds the task's usual waits.
_LONG_WAVES, _TURNOVERS = 8, 3
_PIPE_COUNT = len(PIPES)
_UNTRACKED = -1


@compiled
def begin_task(
    machine: Record, core: Record, slots: Array, kinds: Array, pc: int, sizes: tuple[int, int, int, int]
) -> bool:
    """True if the task was skipped, with the core moved on by its mean time."""
    core.task = _find_kind(machine, kinds, pc, sizes) if core.mmads else _UNTRACKED
    if core.task == _UNTRACKED:
        return False
    kind = kinds[core.task]
    if kind.settled:
        _advance(core, slots, kind.cycles / kind.runs)
        for counter in range(COUNTERS):
            core.counters[counter] += kind.counters[counter] / kind.runs
        return True
    core.task_began = max(core.free[CUBE], core.scalar)
    for counter in range(COUNTERS):
        core.task_counters[counter] = core.counters[counter]
    return False


@compiled
def end_task(machine: Record, chip: Record, core: Record, kinds: Array) -> None:
    if core.task == _UNTRACKED or kinds[core.task].settled:
        return
    kind = kinds[core.task]
    kind.runs += 1
    kind.cycles += max(core.free[CUBE], core.scalar) - core.task_began
    for counter in range(COUNTERS):
        kind.counters[counter] += core.counters[counter] - core.task_counters[counter]
    if kind.runs < _SAMPLED_WAVES * machine.cube_cores:
        return
    replaced = kind.counters[MISSED] + kind.counters[EVICTED]
    if kind.runs >= _LONG_WAVES * machine.cube_cores and replaced >= _TURNOVERS * chip.l2_bytes:
        kind.settled = True
        return
    if kind.counters[WRITTEN] > _MOST_WRITTEN * kind.counters[READ]:
        # Its write-out overlaps the next task, and its write-backs come later still.
        return
    if not holds_everything(machine, chip):
        kind.settled = has_turned_over(machine, chip) and _runs_freely(kind)
    elif kind.counters[MISSED] == 0 and (machine.warm or machine.unread <= 0):
        kind.settled = _runs_freely(kind)
    else:
        # The misses will stop, so this sample says little about later runs.
        _forget_sample(kind)


@compiled
def _forget_sample(kind: Record) -> None:
    kind.runs, kind.cycles = 0, 0.0
    for counter in range(COUNTERS):
        kind.counters[counter] = 0.0


@compiled
def _runs_freely(kind: Record) -> bool:
    """Whether other cores hardly slow the task: the cube hides what they cost, or they cost little."""
    slack: float = min(kind.cycles - kind.counters[CUBE], kind.counters[DELAYED])
    return bool(slack <= _MOST_CONTENTION * kind.cycles)


@compiled
def _find_kind(machine: Record, kinds: Array, pc: int, sizes: tuple[int, int, int, int]) -> int:
    for number in range(machine.task_kinds):
        known = kinds[number].sizes
        if kinds[number].pc == pc and (known[0], known[1], known[2], known[3]) == sizes:
            return number
    fresh: int = machine.task_kinds
    if fresh == TASK_KINDS:
        return _UNTRACKED
    machine.task_kinds += 1
    kinds[fresh].pc, kinds[fresh].settled = pc, False
    _forget_sample(kinds[fresh])
    for place in range(len(sizes)):
        kinds[fresh].sizes[place] = sizes[place]
    return fresh


@compiled
def _advance(core: Record, slots: Array, cycles: float) -> None:
    lead = max(core.scalar - core.free[CUBE], 0.0)
    core.scalar += cycles
    for pipe in range(_PIPE_COUNT):
        core.free[pipe] += cycles + lead
    for place in range(MMAD_RING):
        core.mmad_starts[place] += cycles
    for number in range(len(slots)):
        slot = slots[number]
        slot.ready, slot.free, slot.drained = slot.ready + cycles, slot.free + cycles, slot.drained + cycles
