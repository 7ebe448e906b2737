"""The order in which cores take turns, and the signals and barriers between them."""

from simulator.engine.compute import finish_time
from simulator.engine.jit import compiled, inlined
from simulator.engine.layout import AT_BARRIER, SIGNAL_RING, WAITING, YIELDED, Array, Record


@inlined
def enqueue(machine: Record, cores: Array, queue: Array, number: int) -> None:
    """Keep the ring of runnable cores in order of time. A core that has just run mostly belongs last."""
    mask, wake = len(queue) - 1, cores[number].wake
    place = machine.queue_head + machine.queue_length
    while place > machine.queue_head and cores[queue[(place - 1) & mask]].wake > wake:
        queue[place & mask] = queue[(place - 1) & mask]
        place -= 1
    queue[place & mask] = number
    machine.queue_length += 1


@compiled
def _resume(machine: Record, cores: Array, queue: Array, number: int) -> None:
    cores[number].stopped, cores[number].wake = YIELDED, cores[number].scalar
    enqueue(machine, cores, queue, number)


@compiled
def _partners(machine: Record, number: int) -> tuple[int, int, int]:
    """The first partner, how many there are, and which of a partner's senders this core is."""
    if number < machine.cube_cores:
        return machine.cube_cores + 2 * number, 2, 0
    return (number - machine.cube_cores) // 2, 1, (number - machine.cube_cores) % 2


@compiled
def signal(
    machine: Record, chip: Record, cores: Array, queue: Array, signals: Array, number: int, flag: int
) -> bool:
    """False if the core must first let a partner catch up."""
    first, count, sender = _partners(machine, number)
    if not machine.vector_cores:
        count = 0
    line, core = 2 * flag + sender, cores[number]
    for partner in range(first, first + count):
        if cores[partner].received[line] - cores[partner].taken[line] >= SIGNAL_RING - 1:
            return False
    core.started = core.ended = finish_time(core)
    for partner in range(first, first + count):
        signals[partner, line, cores[partner].received[line] % SIGNAL_RING] = core.ended + chip.sync_cycles
        cores[partner].received[line] += 1
        if cores[partner].stopped == WAITING:
            _resume(machine, cores, queue, partner)
    return True


@compiled
def wait(machine: Record, cores: Array, queue: Array, signals: Array, number: int, flag: int) -> bool:
    """False if a signal has not been sent yet."""
    first, count, _ = _partners(machine, number)
    core = cores[number]
    for line in range(2 * flag, 2 * flag + count):
        if core.received[line] == core.taken[line]:
            return False
    core.started, done = core.scalar, finish_time(core)
    for line in range(2 * flag, 2 * flag + count):
        core.scalar = max(core.scalar, signals[number, line, core.taken[line] % SIGNAL_RING])
        core.taken[line] += 1
    core.ended = core.scalar
    core.held += max(core.scalar - done, 0.0)
    for partner in range(first, first + count):
        if cores[partner].stopped == WAITING:
            _resume(machine, cores, queue, partner)
    return True


@compiled
def barrier(machine: Record, chip: Record, cores: Array, queue: Array, number: int) -> bool:
    """True for the last core to arrive, which sets the others going again after their barrier."""
    kind = int(number >= machine.cube_cores)
    first, count = kind * machine.cube_cores, machine.vector_cores if kind else machine.cube_cores
    cores[number].started = finish_time(cores[number])
    machine.barrier_time[kind] = max(machine.barrier_time[kind], cores[number].started)
    machine.at_barrier[kind] += 1
    if machine.at_barrier[kind] < count:
        return False
    machine.at_barrier[kind] = 0
    for other in range(first, first + count):
        cores[other].scalar = cores[other].ended = machine.barrier_time[kind] + chip.sync_cycles
        if cores[other].stopped == AT_BARRIER:
            cores[other].pc += 1
            _resume(machine, cores, queue, other)
    return True
