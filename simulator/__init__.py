"""A cycle-approximate simulator of Ascend AI cores. It knows no op type."""

from simulator.chips import Chip, get_chip, list_chips, load_chip
from simulator.errors import TilewrightError
from simulator.timing import Timing

__all__ = ["Chip", "TilewrightError", "Timing", "get_chip", "list_chips", "load_chip"]
