"""Chips, and the TOML files that describe them."""

from simulator.chips.chip import Chip
from simulator.chips.constants import (
    Constant,
    constant_names,
    declare_constants,
    declared_constants,
    declarers,
    published_constants,
)
from simulator.chips.files import chip_file_text, get_chip, list_chips, load_chip

__all__ = [
    "Chip",
    "Constant",
    "chip_file_text",
    "constant_names",
    "declare_constants",
    "declared_constants",
    "declarers",
    "get_chip",
    "list_chips",
    "load_chip",
    "published_constants",
]
