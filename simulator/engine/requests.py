"""How the hardware cuts a transfer into bus requests of 512, 256 and 128 bytes."""

from simulator.engine.jit import compiled, inlined
from simulator.engine.layout import CHANGES_LAYOUT, GM_IS_NZ, Record

LINE_BYTES = 512
SECTOR_BYTES = 128
BLOCK_BYTES = 32
_LONGEST_PACKED_ROW = 256


@inlined
def count_requests(instruction: Record, top: int, left: int, rows: int, cols: int, stride: int) -> float:
    """For rows that lie apart, this also sets the instruction's `memo_overfetch`."""
    size = int(instruction.element_bytes)
    if instruction.traits & GM_IS_NZ:
        # Each column of fractals is one burst.
        offset, length, pitch = top * BLOCK_BYTES, rows * BLOCK_BYTES, stride * BLOCK_BYTES
        rows = -(-cols * size // BLOCK_BYTES)
    else:
        offset, length, pitch = (top * stride + left) * size, cols * size, stride * size
        packs = length <= _LONGEST_PACKED_ROW or not instruction.traits & CHANGES_LAYOUT
        if length == pitch and length % BLOCK_BYTES == 0 and packs:
            return float(-(-rows * length // LINE_BYTES))
    alignment = (pitch | LINE_BYTES) & -(pitch | LINE_BYTES) if rows > 1 else LINE_BYTES
    offset &= alignment - 1
    key = (length * 2 * LINE_BYTES + alignment) * LINE_BYTES + offset
    if key != instruction.memo_key:
        instruction.memo_key = key
        instruction.memo_requests = _mean_requests(offset, length, alignment)
        instruction.memo_overfetch = _mean_overfetch(offset, length, alignment)
    requests: float = rows * instruction.memo_requests
    return requests


@compiled
def _mean_requests(offset: int, length: int, alignment: int) -> float:
    """Requests for one row, averaged over the places in a line where the rows start."""
    total = 0
    for start in range(offset, LINE_BYTES, alignment):
        address, end = start, start + length
        while address < end:
            if address % LINE_BYTES == 0 and end - address >= LINE_BYTES:
                lines = (end - address) // LINE_BYTES
                total += lines - 1
                address += lines * LINE_BYTES
            elif address % (2 * SECTOR_BYTES) == 0 and end - address >= 2 * SECTOR_BYTES:
                address += 2 * SECTOR_BYTES
            else:
                address += SECTOR_BYTES - address % SECTOR_BYTES
            total += 1
    return total * alignment / LINE_BYTES


@compiled
def _mean_overfetch(offset: int, length: int, alignment: int) -> float:
    """How much more than its own bytes a row touches in whole lines, as a share of them.

    A row shorter than a line counts as a line, since the next load usually takes the rest of it.
    """
    lines = 0
    for start in range(offset, LINE_BYTES, alignment):
        lines += (start + length - 1) // LINE_BYTES + 1
    return lines * alignment / max(length, LINE_BYTES) - 1.0
