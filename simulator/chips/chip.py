"""A chip: its hardware figures and timing constants."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

SOC_PREFIX = "Ascend"
_PERTURBATIONS = 8


@dataclass(frozen=True)
class Constant:
    """A timing constant. A fitted one has an `uncertainty`: one standard deviation of its logarithm."""

    name: str
    value: float
    unit: str
    source: str
    uncertainty: float = 0.0

    @property
    def fitted(self) -> bool:
        return self.uncertainty > 0


class SustainedRates(NamedTuple):
    """What all cores together can read, in GB/s."""

    memory: float
    #: From memory into L1, changing from rows to fractals on the way.
    nd_to_nz: float
    l2: float


@dataclass(frozen=True)
class Chip:
    """One device. Buffer sizes are per core; each cube core has two vector cores."""

    name: str
    cube_cores: int
    clock_mhz: int
    memory_gb_per_s: int
    l2_gb_per_s: int
    l2_bytes: int
    l1_bytes: int
    l0a_bytes: int
    l0b_bytes: int
    l0c_bytes: int
    bias_bytes: int
    fixpipe_bytes: int
    ub_bytes: int
    constants: tuple[Constant, ...] = field(repr=False)

    @property
    def soc(self) -> str:
        """The name that CANN uses, such as Ascend910B3."""
        return SOC_PREFIX + self.name

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever a number that the simulator reads does."""
        numbers = [getattr(self, name) for name in HARDWARE], [(c.name, c.value) for c in self.constants]
        return hashlib.sha256(repr((self.name, numbers)).encode()).hexdigest()[:16]

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    @cached_property
    def _values(self) -> dict[str, float]:
        return {c.name: c.value for c in self.constants}

    def constant(self, name: str) -> float:
        return self._values[name]

    @cached_property
    def sustained_rates(self) -> SustainedRates:
        memory = self.memory_gb_per_s * min(self.constant("memory_efficiency"), 1.0)
        core_cycles = self.cube_cores * self.clock_mhz / 1e3
        return SustainedRates(
            memory,
            min(memory, core_cycles * self.constant("nd_to_nz_miss_bytes_per_cycle")),
            min(self.l2_gb_per_s, core_cycles * self.constant("l2_bytes_per_cycle")),
        )

    def perturbed(self) -> list["Chip"]:
        """This chip with its fitted constants moved by their uncertainty, in eight fixed ways.

        Each constant goes up in four and down in the other four, and no two go together in all.
        """
        fitted = [c for c in self.constants if c.fitted]
        halves = list(combinations(range(_PERTURBATIONS), _PERTURBATIONS // 2))
        # Taking every other one never takes a half and its complement, which would move two as one.
        ups = (halves[::2] * len(fitted))[: len(fitted)]
        return [
            self.with_constants(
                {
                    c.name: c.value * math.exp(c.uncertainty if way in up else -c.uncertainty)
                    for c, up in zip(fitted, ups, strict=True)
                }
            )
            for way in range(_PERTURBATIONS)
        ]

    def with_constants(self, values: Mapping[str, float]) -> "Chip":
        changed = (replace(c, value=float(values.get(c.name, c.value))) for c in self.constants)
        return replace(self, constants=tuple(changed))

    def peak_flops(self, dtype: str) -> float:
        """Operations a second with every cube core busy."""
        macs_per_cycle = {"int8": 8192, "fp32": 1024}.get(dtype, 4096)
        return 2.0 * macs_per_cycle * self.cube_cores * self.clock_mhz * 1e6


HARDWARE = [f.name for f in fields(Chip) if f.name not in ("name", "constants")]
