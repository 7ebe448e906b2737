"""A chip: its hardware figures and timing constants."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import NamedTuple

from simulator.chips.constants import PERTURBATIONS, Constant, declared_constants

SOC_PREFIX = "Ascend"


class SustainedRates(NamedTuple):
    """What all cores together can move, in GB/s."""

    #: Reads from memory that spread evenly over its channels, as those of an NZ matrix mostly do.
    memory: float
    #: Reads from memory in the short rows of an ND matrix whose pitch is no power of two.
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
    #: Op types' constants, where this chip's differ from those that they declare.
    overrides: tuple[Constant, ...] = field(default=(), repr=False)

    @property
    def soc(self) -> str:
        """The name that CANN uses, such as Ascend910B3."""
        return SOC_PREFIX + self.name

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever a hardware figure or a constant of the core does."""
        numbers = [getattr(self, name) for name in HARDWARE], [(c.name, c.value) for c in self.constants]
        return hashlib.sha256(repr((self.name, numbers)).encode()).hexdigest()[:16]

    def fingerprint_for(self, constants: Iterable[Constant]) -> str:
        """Also covers this chip's values of an op type's constants, and so of no other op type's."""
        own = sorted({(c.name, self.constant(c.name)) for c in constants})
        return (
            hashlib.sha256(repr((self.fingerprint, own)).encode()).hexdigest()[:16]
            if own
            else self.fingerprint
        )

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    @cached_property
    def _values(self) -> dict[str, float]:
        return {c.name: c.value for c in self.constants + self.overrides}

    def constant(self, name: str) -> float:
        """The value of one of the core's constants, or of an op type's."""
        return self._values[name] if name in self._values else float(declared_constants()[name].value)

    def op_constants(self) -> list[Constant]:
        """Every constant that an op type declares, as it is on this chip."""
        return list({**declared_constants(), **{c.name: c for c in self.overrides}}.values())

    @cached_property
    def sustained_rates(self) -> SustainedRates:
        memory = self.memory_gb_per_s * min(self.constant("memory_efficiency"), 1.0)
        core_cycles = self.cube_cores * self.clock_mhz / 1e3
        return SustainedRates(
            memory,
            memory / (1 + self.constant("uneven_pitch_penalty")),
            min(self.l2_gb_per_s, core_cycles * self.constant("l2_bytes_per_cycle")),
        )

    def perturbed(self) -> list["Chip"]:
        """This chip with every fitted constant moved by its uncertainty, in eight fixed ways."""
        fitted = [c for c in (*self.constants, *self.op_constants()) if c.fitted]
        return [
            self.with_constants({c.name: c.perturbed(way) for c in fitted}) for way in range(PERTURBATIONS)
        ]

    def with_constants(self, values: Mapping[str, float]) -> "Chip":
        known = (*self.constants, *self.op_constants())
        return self.refined(replace(c, value=float(values[c.name])) for c in known if c.name in values)

    def refined(self, constants: Iterable[Constant]) -> "Chip":
        """This chip with these in place of the constants of the same names."""
        changed = {c.name: c for c in (*self.overrides, *constants)}
        core = tuple(changed.pop(c.name, c) for c in self.constants)
        return replace(self, constants=core, overrides=tuple(changed[name] for name in sorted(changed)))

    def peak_flops(self, dtype: str) -> float:
        """Operations a second with every cube core busy."""
        macs_per_cycle = {"int8": 8192, "fp32": 1024}.get(dtype, 4096)
        return 2.0 * macs_per_cycle * self.cube_cores * self.clock_mhz * 1e6


HARDWARE = [f.name for f in fields(Chip) if f.name not in ("name", "constants", "overrides")]
