"""Chips, and the TOML files that describe them."""

from simulator.chips.chip import Chip, Constant
from simulator.chips.files import (
    chip_file_text,
    constant_names,
    get_chip,
    list_chips,
    load_chip,
    published_constants,
)

__all__ = [
    "Chip",
    "Constant",
    "chip_file_text",
    "constant_names",
    "get_chip",
    "list_chips",
    "load_chip",
    "published_constants",
]
