"""The shared L2 cache: least recently used, tracked in rectangles of each tensor.

Whether a rectangle is still cached follows from its reuse distance: the bytes of distinct data touched since
it last was. Time is cut into epochs so that the distance is a table look-up.
"""

from simulator.engine.jit import compiled, inlined
from simulator.engine.layout import CELLS_PER_TENSOR, EPOCH_RING, FETCHED_CELLS, Array, Record

_EPOCHS_PER_CAPACITY = 32
_SMALLEST_CELL_BYTES = 8192
_UNTOUCHED = -1
_NEARLY_ALL = 0.9


@inlined
def touch(
    machine: Record,
    chip: Record,
    tensor: Record,
    cells: Array,
    top: int,
    left: int,
    rows: int,
    cols: int,
    writing: bool,
) -> float:
    """Use a rectangle, and return the bytes that miss. `set_arrival` then says when they come.

    `machine.arrives` becomes the time by which other cores' misses will have brought in the rest.
    """
    scale = 1.0
    if left + cols > tensor.cols > 0:
        # A flat run of elements, which wraps round the rows.
        top, elements = top + left // tensor.cols, rows * cols
        left, cols, rows = 0, tensor.cols, -(-elements // tensor.cols)
        scale = elements / (rows * cols)
    bottom, right = min(top + rows, tensor.rows), min(left + cols, tensor.cols)
    machine.arrives, machine.fetching = 0.0, 0
    if top < 0 or left < 0 or bottom <= top or right <= left:
        return 0.0
    if tensor.cell_rows == 0:
        _lay_out_cells(machine, tensor, cells, bottom - top, right - left)
        machine.footprint += tensor.bypassed
        tensor.is_input = not writing
        tensor.crowding = 1.0 if writing else _crowding(chip, tensor)
        machine.unread += tensor.is_input * float(tensor.rows) * tensor.cols * tensor.element_bytes
    height, width = tensor.cell_rows, tensor.cell_cols
    missing = 0.0
    down, first_across = top // height, left // width
    while down * height < bottom:
        y, across = down * height, first_across
        while across * width < right:
            x = across * width
            number = tensor.first_cell + down * tensor.cells_across + across
            cell = cells[number]
            if cell.epoch != machine.epoch:
                area = min(height, tensor.rows - y) * min(width, tensor.cols - x)
                if cell.epoch == _UNTOUCHED:
                    machine.unread -= tensor.is_input * area * tensor.element_bytes
                _promote(machine, chip, tensor, cell, float(area * tensor.element_bytes), writing)
            if cell.absent > 0.0:
                overlap = (min(bottom, y + height) - max(top, y)) * (min(right, x + width) - max(left, x))
                taken = min(cell.absent, overlap * tensor.element_bytes * scale)
                cell.absent -= taken
                machine.fetched_cells[machine.fetching % FETCHED_CELLS] = number
                machine.fetching += 1
                missing += taken
            else:
                machine.arrives = max(machine.arrives, cell.arrives)
            across += 1
        down += 1
    return missing


@inlined
def bypass(machine: Record, tensor: Record) -> None:
    """A tensor that is only read past L2 pushes nothing out of it."""
    machine.arrives, machine.fetching = 0.0, 0
    if tensor.cell_rows == 0 and tensor.bypassed == 0.0:
        tensor.bypassed = float(tensor.rows) * tensor.cols * tensor.element_bytes
        machine.footprint -= tensor.bypassed


@inlined
def _crowding(chip: Record, tensor: Record) -> float:
    """Rows a large power of two apart fall on only some of L2's sets, and push data out of those sooner."""
    pitch = tensor.cols * tensor.element_bytes
    crowding: float = min(pitch & -pitch, chip.worst_pitch) / chip.l2_set_span
    return max(1.0, crowding)


@compiled
def _lay_out_cells(machine: Record, tensor: Record, cells: Array, height: int, width: int) -> None:
    """Cells take the shape of the tensor's first access, so that most accesses touch just one."""
    while height < tensor.rows or width < tensor.cols:
        count = -(-tensor.rows // height) * -(-tensor.cols // width)
        if count <= CELLS_PER_TENSOR and height * width * tensor.element_bytes >= _SMALLEST_CELL_BYTES:
            break
        if width >= tensor.cols or (height < tensor.rows and height < width):
            height *= 2
        else:
            width *= 2
    tensor.cell_rows, tensor.cell_cols = height, width
    tensor.cells_across = -(-tensor.cols // width)
    tensor.first_cell = machine.cells
    machine.cells += -(-tensor.rows // height) * tensor.cells_across
    for number in range(tensor.first_cell, machine.cells):
        cell = cells[number]
        cell.epoch, cell.absent, cell.arrives = _UNTOUCHED, 0.0, 0.0


@inlined
def _promote(machine: Record, chip: Record, tensor: Record, cell: Record, size: float, writing: bool) -> None:
    if cell.epoch == _UNTOUCHED:
        machine.allocated += size
        if machine.warm or writing:
            # A benchmark loop has touched all of the kernel's data since it last used this cell.
            # A write fares the same in any state, since outputs reuse their addresses from call to call.
            lost = _evicted_share(chip, machine.footprint)
        elif tensor.just_written:
            # The kernels that made it moved several times its size through L2.
            written = float(tensor.rows) * tensor.cols * tensor.element_bytes
            lost = _evicted_share(chip, written * chip.activation_traffic + machine.allocated)
        else:
            lost = 1.0
    else:
        bucket = max(cell.epoch, machine.epoch - EPOCH_RING + 1) & (EPOCH_RING - 1)
        lost = _evicted_share(chip, min(machine.epoch_depth[bucket] + machine.promoted, machine.footprint))
        machine.epoch_bytes[bucket] -= size * tensor.crowding
    cell.absent = max(cell.absent, lost * size)
    cell.epoch = machine.epoch
    machine.epoch_bytes[machine.epoch & (EPOCH_RING - 1)] += size * tensor.crowding
    machine.promoted += size * tensor.crowding
    if machine.promoted * _EPOCHS_PER_CAPACITY >= chip.l2_bytes:
        _next_epoch(machine)


@inlined
def holds_everything(machine: Record, chip: Record) -> bool:
    return _evicted_share(chip, machine.footprint) == 0.0


@inlined
def has_turned_over(machine: Record, chip: Record) -> bool:
    """Whether enough new data has come in for evictions to have reached their usual rate."""
    return bool(machine.allocated >= min(chip.l2_bytes, _NEARLY_ALL * machine.footprint))


@inlined
def _evicted_share(chip: Record, distance: float) -> float:
    """Sets fill unevenly, so eviction sets in over a range of distances and not at one."""
    share: float = 0.5 + (distance / chip.l2_bytes - chip.l2_usable_share) / chip.l2_eviction_spread
    return min(1.0, max(0.0, share))


@compiled
def _next_epoch(machine: Record) -> None:
    machine.epoch += 1
    machine.promoted = 0.0
    newest = machine.epoch & (EPOCH_RING - 1)
    machine.epoch_bytes[(newest + 1) & (EPOCH_RING - 1)] += machine.epoch_bytes[newest]
    machine.epoch_bytes[newest] = 0.0
    depth = 0.0
    for age in range(1, min(machine.epoch + 1, EPOCH_RING)):
        bucket = (newest - age) & (EPOCH_RING - 1)
        machine.epoch_depth[bucket] = depth + 0.5 * machine.epoch_bytes[bucket]
        depth += machine.epoch_bytes[bucket]


@inlined
def set_arrival(machine: Record, cells: Array, time: float) -> None:
    """Say when what the last `touch` missed will be in L2."""
    for place in range(min(machine.fetching, FETCHED_CELLS)):
        cells[machine.fetched_cells[place]].arrives = time
