"""The banks that were in force for the second profile, and the chip and release that they ran on."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from simulator.chips import Chip, get_chip
from tiling.banks import Bank, bank_files, read_bank
from tiling.banks.bank import NAME_FORM
from tiling.banks.reading import loaded_files
from tiling.deliver.outputs import RESULTS_FILE
from tiling.errors import InputError
from tiling.measure.tuned import read_results
from tiling.search.results import TuneResult
from tiling.workloads.profiles.device import ProfiledChip, same_numbers


@dataclass(frozen=True)
class Deployment:
    banks: Sequence[Bank]
    #: Of the run that wrote the banks, if they lie in its folder.
    results: Sequence[TuneResult] = field(default=())

    def chips(self, named: Chip | None, devices: Sequence[ProfiledChip]) -> list[Chip]:
        """The one to judge for, and then those that a profile cannot tell from it."""
        for bank in self.banks:
            if not (bank.soc or named):
                raise InputError(f"{bank.source} is not named {NAME_FORM}, so name its chip with --chip")
        if named:
            return [named]
        tuned = {result.chip for result in self.results}
        chips = [get_chip(soc) for soc in dict.fromkeys(bank.soc for bank in self.banks)]
        chips = [chip for chip in chips if all(device.fits(chip) for device in devices)] or chips[:1]
        chips.sort(key=lambda chip: (chip.name not in tuned, len(chip.name)))
        if not all(same_numbers(chips[0], other) for other in chips):
            names = ", ".join(chip.name for chip in chips)
            raise InputError(
                f"there are banks for {names}, and the profile fits each: name yours with --chip"
            )
        return chips


def read_deployment(path: Path) -> Deployment:
    """A bank file, or a folder of banks such as `tune` and `optimize` write."""
    if not path.is_dir():
        return Deployment([read_bank(path)])
    loaded = loaded_files(path)
    if (path / RESULTS_FILE).is_file():
        return Deployment(list(map(read_bank, loaded)), read_results(path).results)
    return Deployment(list(map(read_bank, loaded or bank_files([path]))))
