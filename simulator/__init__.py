"""A cycle-approximate simulator of Ascend AI cores. It knows no op type."""

from simulator.chips import Chip, get_chip, list_chips, load_chip
from simulator.errors import TilewrightError
from simulator.program import Launch, Program
from simulator.run import MAX_INSTRUCTIONS, VERSION, execute, prepare, simulate
from simulator.timing import Timing

__all__ = [
    "MAX_INSTRUCTIONS",
    "VERSION",
    "Chip",
    "Launch",
    "Program",
    "TilewrightError",
    "Timing",
    "execute",
    "get_chip",
    "list_chips",
    "load_chip",
    "prepare",
    "simulate",
]
