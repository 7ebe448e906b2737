"""A cycle-approximate simulator of Ascend AI cores. It knows no op type."""

from simulator.chips import Chip, Constant, get_chip, load_chip
from simulator.errors import CheckError, DeadlockError, KernelError, KernelWarning, TilewrightError
from simulator.ir.program import Launch, Program
from simulator.run import VERSION, execute, prepare, simulate
from simulator.timing import Timing

__all__ = [
    "VERSION",
    "CheckError",
    "Chip",
    "Constant",
    "DeadlockError",
    "KernelError",
    "KernelWarning",
    "Launch",
    "Program",
    "TilewrightError",
    "Timing",
    "execute",
    "get_chip",
    "load_chip",
    "prepare",
    "simulate",
]
