"""The tiler's model of one transfer: the requests that its rows are cut into, and the rates that follow."""

from functools import lru_cache
from math import exp, gcd
from typing import NamedTuple

from tiling.arithmetic import ceil_div, round_up
from tiling.ops.common.gemm_tiler.basic_blocks.setting import LINE_BYTES, MemorySystem

#: The smallest request that the bus carries. A line holds four.
_SECTOR = 128
_HALF_LINE = 2 * _SECTOR

# Bytes a cycle: of one core's port, and of L2 for all cores.
_PORT_RATE = 128
_L2_RATE = 2550


class Transfer(NamedTuple):
    """Rows of `width` bytes that start `pitch` bytes apart."""

    rows: int
    width: int
    pitch: int
    #: The cores that move the same bytes, and those of them that do so at the same moment.
    sharers: int = 1
    rivals: int = 1


class ReadRates(NamedTuple):
    """Bytes a cycle for one core."""

    from_l2: float
    from_memory: float


class _Requests(NamedTuple):
    number: int
    bytes: int
    #: With each request rounded up to whole sectors.
    padded_bytes: int


def read_rates(transfer: Transfer, cores: int, system: MemorySystem) -> ReadRates:
    requests = _requests(transfer, read=True)
    limit = _bus_rate(transfer, requests, _read_clashes(transfer), cores, system)
    from_memory = min(
        limit,
        system.memory_rate / cores,
        system.memory_rate_per_core,
        _port_rate(transfer, requests, in_flight=64, latency=347),
        2048 * requests.bytes / (cores * system.clock_ghz * requests.padded_bytes),
    )
    return ReadRates(min(limit, _port_rate(transfer, requests, in_flight=64, latency=236)), from_memory)


def write_rate(transfer: Transfer, cores: int, system: MemorySystem) -> float:
    requests = _requests(transfer, read=False)
    limit = _bus_rate(transfer, requests, _write_clashes(transfer), cores, system)
    return min(limit, _port_rate(transfer, requests, in_flight=48, latency=96))


def _port_rate(transfer: Transfer, requests: _Requests, in_flight: int, latency: int) -> float:
    """What a core's requests in flight can carry, less the time that it takes to fill the pipe."""
    peak = in_flight * requests.bytes / (latency * requests.number)
    duration = transfer.sharers * requests.bytes / peak
    return 0.75 * peak * duration / (duration + latency / 2)


def _bus_rate(
    transfer: Transfer, requests: _Requests, clashes: int, cores: int, system: MemorySystem
) -> float:
    """L2 serves four requests a nanosecond, and requests to one line wait for each other."""
    volume = transfer.rivals * transfer.rows * max(transfer.width, _SECTOR) / 1e6
    waiting = 0.03 * transfer.rivals * (clashes - 1) / (1 - 0.91 * exp(-0.053 * volume))
    cycles_per_request = cores / (4 * system.clock_ghz) + waiting
    return min(_PORT_RATE, _L2_RATE / cores, requests.bytes / (requests.number * cycles_per_request))


def _requests(transfer: Transfer, read: bool) -> _Requests:
    rows, width, pitch = transfer[:3]
    if width == pitch and width <= _HALF_LINE and (not read or (width % 32 == 0 and width != 96)):
        rows, width = 1, rows * width
    return _requests_of_rows(rows, width, pitch % LINE_BYTES, read)


@lru_cache(maxsize=4096)
def _requests_of_rows(rows: int, width: int, pitch: int, read: bool) -> _Requests:
    period = LINE_BYTES // gcd(pitch, LINE_BYTES)  # Rows this far apart start at the same place in a line.
    number = padded = 0
    for row in range(min(rows, period)):
        start, repeats = row * pitch % LINE_BYTES, ceil_div(rows - row, period)
        number += repeats * (_reads_of_row(start, width) if read else _writes_of_row(start, width))
        padded += repeats * round_up(start % _SECTOR + width, _SECTOR)
    return _Requests(number, rows * width, padded)


def _reads_of_row(start: int, width: int) -> int:
    first = min(width, -start % LINE_BYTES)
    lines, last = divmod(width - first, LINE_BYTES)
    return _requests_in_line(start, first) + lines + _requests_in_line(0, last)


def _writes_of_row(start: int, width: int) -> int:
    halves, rest = divmod(width, _HALF_LINE)
    if start % _HALF_LINE == 0:
        return halves + ceil_div(rest, _SECTOR)
    if start % _SECTOR == 0:
        return ceil_div(width, _SECTOR)
    return 3 * halves + (ceil_div(start % _SECTOR + rest, _SECTOR) if rest else 0)


def _requests_in_line(start: int, length: int) -> int:
    """A read takes a whole line or an aligned half if it can, and else runs to the end of a sector."""
    if length == LINE_BYTES:
        return 1
    end, number = start + length, 0
    while start < end:
        takes_half = start % _HALF_LINE == 0 and end - start >= _HALF_LINE
        start += _HALF_LINE if takes_half else _SECTOR - start % _SECTOR
        number += 1
    return number


def _read_clashes(transfer: Transfer) -> int:
    """The most requests that one row sends to one line."""
    whole_sectors = transfer.pitch % _SECTOR == 0
    most = 0
    for start in range(0, LINE_BYTES, gcd(transfer.pitch, LINE_BYTES) if whole_sectors else _SECTOR):
        first = min(transfer.width, LINE_BYTES - start)
        second = min(transfer.width - first, LINE_BYTES) if start else 0
        most = max(most, _requests_in_line(start, first), _requests_in_line(0, second))
    return most if whole_sectors else most + 1


def _write_clashes(transfer: Transfer) -> int:
    width = transfer.width
    if transfer.pitch % _SECTOR:
        return (2, 3, 5, 6)[min(ceil_div(width, _SECTOR), 4) - 1]
    if width <= _SECTOR or width == _HALF_LINE:
        return 1
    return 3 if 3 * _SECTOR < width < LINE_BYTES else 2
