"""What a profile's counters tell about the chip that it was recorded on."""

from collections.abc import Mapping
from dataclasses import dataclass

from simulator.chips import Chip, list_chips
from tiling.errors import InputError
from tiling.workloads.cells import parse_size, profiled_number

_CLOCK_TOLERANCE = 0.02


@dataclass(frozen=True)
class Device:
    clock_mhz: float
    cube_cores: int

    def fits(self, chip: "Chip | Device") -> bool:
        same_clock = abs(self.clock_mhz / chip.clock_mhz - 1) <= _CLOCK_TOLERANCE
        return same_clock and self.cube_cores == chip.cube_cores

    def __str__(self) -> str:
        chips = " or ".join(chip.name for chip in list_chips() if self.fits(chip)) or "no modelled chip"
        return (
            f"the profile ran on {self.cube_cores} cores at {round(self.clock_mhz, -1):.0f} MHz, like {chips}"
        )


def read_device(cells: Mapping[str, str]) -> Device | None:
    """From a matmul's row. The profiler divides cycles by the clock and the cores; this undoes that."""

    def cell(*names: str) -> str:
        return next((cells[name].strip() for name in names if name in cells), "")

    def number(*names: str) -> float:
        return profiled_number(cell(*names))

    try:
        cycles = parse_size(cell("aictotalcycles", "totalcycles"), "cycles")
        blocks = number("blockdim", "blocknum")
        clock_mhz = cycles / blocks / number("aicoretimeus")
        busy_cycles = clock_mhz * number("durationus", "taskdurationus") * number("cubeutilization") / 100
        cores = round(cycles / busy_cycles)
    except (InputError, ValueError, ArithmeticError):
        return None
    # With more blocks than cores the mean time is of several blocks, and the clock does not follow.
    return Device(clock_mhz, cores) if blocks <= cores else None
