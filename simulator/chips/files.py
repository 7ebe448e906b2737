"""Reading and writing chip files: the shipped ones, and a user's that refines one of them."""

import math
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import tomli_w

from simulator.chips.chip import HARDWARE, SOC_PREFIX, Chip
from simulator.chips.constants import CHIP_FILES, Constant, declarers, published_constants
from simulator.errors import ChipError

_FAMILIES = {"910b": "910b", "a2": "910b", "910_93": "910_93", "910c": "910_93", "a3": "910_93"}
_MAX_FILE_BYTES = 1 << 20
_ENTRY_KEYS = ("value", "uncertainty", "unit", "source")
#: A figure this many times off its base chip's is in the wrong unit.
_HARDWARE_RANGE = 64
#: Earlier releases wrote these among the core's constants, so a file may hold them whatever is declared.
_RELEASED_NAMES = (
    "library_mmad_cycles",
    "library_load_cycles",
    "library_call_cycles",
    "reduction_step_cycles",
    # Their mechanisms are gone, so these two have no effect.
    "nd_to_nz_miss_bytes_per_cycle",
    "worst_pitch_slowdown",
)


def list_chips() -> list[Chip]:
    return [get_chip(name) for name in _names().values()]


def get_chip(name: str) -> Chip:
    """A shipped chip, by `910B3` or `Ascend910B3` in any case. Never opens a user's file."""
    typed = name.strip().lower().removeprefix(SOC_PREFIX.lower())
    if typed in _names():
        return _shipped(_names()[typed])
    if family := _FAMILIES.get(typed.removeprefix("atlas").strip()):
        members = ", ".join(chip for key, chip in _names().items() if key.startswith(family))
        raise ChipError(f"chip {name!r} is a family whose members differ: name one of {members}")
    raise ChipError(
        f"chip {name!r} is not modelled: Tilewright covers the 910B and 910_93 families "
        f"({', '.join(_names().values())})"
    )


def load_chip(name_or_file: str | Path) -> Chip:
    """A shipped chip by name, or the chip that a file describes."""
    path = Path(name_or_file)
    if path.suffix.lower() != ".toml" and not path.is_file():
        return get_chip(str(name_or_file))
    for declare in declarers:
        declare()
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise ChipError(f"the limit for a chip file is {_MAX_FILE_BYTES:,} bytes")
        document = _read(path)
        if "base" not in document:
            raise ChipError('it must name the chip that it refines, as in base = "910B3"')
        if stray := [key for key in document if key not in ("base", "hardware", "constants")]:
            raise ChipError(
                f"{stray[0]} is not base, hardware or constants; "
                "set a number as in hardware.memory_gb_per_s = 1250 or constants.launch_us = 4.0"
            )
        return _refine(get_chip(str(document["base"])), document)
    except (OSError, ValueError, RecursionError, ChipError) as error:
        raise ChipError(f"chip file {path}: {error}") from None


def chip_file_text(chip: Chip) -> str:
    """A file that `load_chip` reads back as this chip."""
    shipped, published = get_chip(chip.name), {c.name: c for c in published_constants()}
    hardware = [name for name in HARDWARE if getattr(chip, name) != getattr(shipped, name)]
    lines = [f'base = "{chip.name}"', *(f"hardware.{name} = {getattr(chip, name)}" for name in hardware)]
    lines += ["", "# An uncertainty is one standard deviation of the value's logarithm.", "[constants]"]
    for c in chip.constants + chip.overrides:
        if c != published.get(c.name):
            entry = {"value": c.value, "uncertainty": c.uncertainty, "unit": c.unit, "source": c.source}
            pairs = (tomli_w.dumps({key: item}).strip() for key, item in entry.items())
            lines.append(f"{c.name} = {{ {', '.join(pairs)} }}")
    return "\n".join(lines) + "\n"


@cache
def _names() -> dict[str, str]:
    return {path.stem.lower(): path.stem for path in sorted(CHIP_FILES.glob("910*.toml"))}


@cache
def _shipped(name: str) -> Chip:
    core, own = _read(CHIP_FILES / "core.toml"), _read(CHIP_FILES / f"{name}.toml")
    hardware = {key: entry["value"] for key, entry in (core["hardware"] | own["hardware"]).items()}
    chip = Chip(name=name, constants=published_constants(), **hardware)
    return _refine(chip, _read(CHIP_FILES / "fitted.toml"))


def _read(path: Path) -> dict[str, Any]:
    return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def _refine(chip: Chip, document: Mapping[str, Any]) -> Chip:
    """Apply a file's `hardware` and `constants` tables."""
    hardware: dict[str, Any] = {
        name: max(1, round(entry["value"]))
        for name, entry in _entries(document, "hardware", HARDWARE).items()
    }
    for name, value in hardware.items():
        if not 1 / _HARDWARE_RANGE <= value / getattr(chip, name) <= _HARDWARE_RANGE:
            raise ChipError(
                f"hardware.{name} is {value:,}, over {_HARDWARE_RANGE} times off "
                f"the {getattr(chip, name):,} of the {chip.name}"
            )
    known = {c.name: c for c in (*chip.constants, *chip.op_constants())}
    unlisted = {name: Constant(name, 0.0, "", "") for name in _RELEASED_NAMES if name not in known}
    constants = []
    for name, entry in _entries(document, "constants", list(known), also=unlisted).items():
        before = known.get(name) or unlisted[name]
        source, uncertainty = entry.get("source", "chip file"), entry.get("uncertainty", before.uncertainty)
        constants.append(Constant(name, float(entry["value"]), before.unit, str(source), float(uncertainty)))
    return replace(chip, **hardware).refined(constants)


def _entries(
    document: Mapping[str, Any], table: str, known: list[str], also: Collection[str] = ()
) -> dict[str, dict[str, Any]]:
    written = document.get(table, {})
    if not isinstance(written, dict):
        raise ChipError(f"{table} must be a table")
    entries = {
        name: entry if isinstance(entry, dict) else {"value": entry} for name, entry in written.items()
    }
    for name, entry in entries.items():
        if name not in known and name not in also:
            raise ChipError(f"{table}.{name} is unknown; the names are {', '.join(known)}")
        if stray := [key for key in entry if key not in _ENTRY_KEYS]:
            raise ChipError(f"{table}.{name} has the key {stray[0]}; the keys are {', '.join(_ENTRY_KEYS)}")
        value, uncertainty = entry.get("value"), entry.get("uncertainty", 0)
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
            raise ChipError(f"{table}.{name} needs a positive number as its value, not {value!r}")
        if not isinstance(uncertainty, int | float) or not 0 <= uncertainty <= 3:
            raise ChipError(f"{table}.{name} needs an uncertainty from 0 to 3, not {uncertainty!r}")
    return entries
