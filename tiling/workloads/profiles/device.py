"""What a profile, and the folder that it lies in, tell about the chip and the release that it ran on."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from simulator.chips import Chip, list_chips
from tiling.errors import InputError
from tiling.workloads.cells import parse_size, profiled_number
from tiling.workloads.limits import MAX_CONFIG_BYTES

#: torch_npu writes its digest of a run here, beside msprof's raw export (PROF_*).
DIGEST_FOLDER = "ASCEND_PROFILER_OUTPUT"

_CLOCK_TOLERANCE = 0.02
#: Sound counters give a whole number of cores, but for the rounding of their cells.
_CORES_TOLERANCE = 0.05


@dataclass(frozen=True)
class ProfiledChip:
    clock_mhz: float
    cube_cores: int
    #: False where the cores are only the largest block count, so that there may be more.
    cores_known: bool = True

    def fits(self, chip: "Chip | ProfiledChip") -> bool:
        if abs(self.clock_mhz / chip.clock_mhz - 1) > _CLOCK_TOLERANCE:
            return False
        if self.cube_cores < chip.cube_cores:
            return not self.cores_known
        return self.cube_cores == chip.cube_cores or (isinstance(chip, ProfiledChip) and not chip.cores_known)

    def __str__(self) -> str:
        chips = " or ".join(chip.name for chip in list_chips() if self.fits(chip)) or "no modelled chip"
        cores = str(self.cube_cores) if self.cores_known else f"at least {self.cube_cores}"
        return f"the profile ran on {cores} cores at {round(self.clock_mhz, -1):.0f} MHz, like {chips}"


def chips_that_fit(devices: list[ProfiledChip]) -> list[Chip]:
    """The likeliest first: the one with no cores unseen, and the plainest name."""
    fitting = [chip for chip in list_chips() if devices and all(device.fits(chip) for device in devices)]
    return sorted(fitting, key=lambda chip: (chip.cube_cores, len(chip.name)))


def same_numbers(chip: Chip, other: Chip) -> bool:
    return replace(other, name=chip.name) == chip


def chip_from_counters(cells: Mapping[str, str]) -> ProfiledChip | None:
    """From a matmul's row. The profiler divides cycles by the clock and the cores; this undoes that."""

    def cell(*names: str) -> str:
        return next((cells[name].strip() for name in names if name in cells), "")

    def number(*names: str) -> float:
        return profiled_number(cell(*names))

    try:
        cycles = parse_size(cell("aictotalcycles", "totalcycles"), "cycles")
        blocks = round(number("blockdim", "blocknum"))
        clock_mhz = round(cycles / blocks / number("aicoretimeus"), -1)
        if not clock_mhz > 0:
            return None
        busy_us = number("durationus", "taskdurationus") * number("cubeutilization") / 100
        cores = round(exact := cycles / (clock_mhz * busy_us) if busy_us > 0 else 0)
    except (InputError, ValueError, ArithmeticError):
        return None
    if not cores or abs(exact - cores) > _CORES_TOLERANCE:
        return ProfiledChip(clock_mhz, blocks, cores_known=False)
    # With more blocks than cores the mean time is of several blocks, and the clock does not follow.
    return ProfiledChip(clock_mhz, cores) if blocks <= cores else None


def chip_from_folder(profile: Path) -> ProfiledChip | None:
    for facts in _facts_beside(profile):
        try:
            device = facts["DeviceInfo"][0]
            clock_mhz, cores = profiled_number(str(device["aic_frequency"])), int(device["ai_core_num"])
        except (LookupError, TypeError, ValueError, OverflowError):
            continue
        if clock_mhz > 0 and cores > 0:
            return ProfiledChip(clock_mhz, cores)
    return None


def release_from_folder(profile: Path) -> str | None:
    """As it is written there, such as 8.3.RC1."""
    named = (facts.get(key) for facts in _facts_beside(profile) for key in ("cann_version", "cannVersion"))
    return next((release for release in named if isinstance(release, str) and release[:1].isdecimal()), None)


def _facts_beside(profile: Path) -> Iterator[dict[str, Any]]:
    """The files in which the profiler describes this run. One that cannot be read tells nothing."""
    folder = profile.resolve().parent
    raw = next((each for each in (folder, folder.parent) if each.name.startswith("PROF_")), None)
    run = raw.parent if raw else folder.parent if folder.name == DIGEST_FOLDER else folder
    devices = raw.glob("device_*/info.json*") if raw else run.glob("PROF_*/device_*/info.json*")
    for path in [*sorted(run.glob("profiler_info*.json")), *sorted(devices)]:
        try:
            small = path.is_file() and path.stat().st_size <= MAX_CONFIG_BYTES
            facts = json.loads(path.read_bytes()) if small else None
        except (OSError, ValueError, RecursionError):
            continue
        if isinstance(facts, dict):
            yield facts
