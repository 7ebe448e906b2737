"""The quick mode's one shortcut: a recurring task is no longer simulated once its mean time has settled."""

from simulator.engine.jit import compiled
from simulator.engine.layout import COUNTERS, CUBE, MMAD_RING, PIPES, TASK_KINDS, Array, Record

#: Runs a core before the first review. The first is left out of the mean, as it fills the pipes.
_FIRST_REVIEW = 3
_SETTLED_WITHIN = 0.004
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
def end_task(core: Record, kinds: Array) -> None:
    if core.task == _UNTRACKED or kinds[core.task].settled:
        return
    kind = kinds[core.task]
    kind.runs += 1
    kind.cycles += max(core.free[CUBE], core.scalar) - core.task_began
    for counter in range(COUNTERS):
        kind.counters[counter] += core.counters[counter] - core.task_counters[counter]
    if kind.runs >= kind.next_review:
        period = kind.cycles / kind.runs
        kind.settled = abs(period - kind.last_period) <= _SETTLED_WITHIN * period
        kind.last_period, kind.next_review = period, 2 * kind.runs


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
    kinds[fresh].pc, kinds[fresh].next_review = pc, _FIRST_REVIEW * machine.cube_cores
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
