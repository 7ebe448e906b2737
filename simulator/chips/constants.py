"""Timing constants: those of the core, which the engine reads, and those that op types declare."""

import hashlib
import math
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations
from pathlib import Path

from simulator.errors import ChipError

CHIP_FILES = Path(__file__).parents[1] / "chip_files"
PERTURBATIONS = 8
_HALVES = list(combinations(range(PERTURBATIONS), PERTURBATIONS // 2))


@dataclass(frozen=True)
class Constant:
    """A timing constant. A fitted one has an `uncertainty`: one standard deviation of its logarithm."""

    name: str
    value: float
    unit: str
    source: str
    uncertainty: float = 0.0
    #: The value and the uncertainty that a fit starts from, where they are not the ones above.
    prior: tuple[float, float] | None = field(default=None, compare=False)

    @property
    def fitted(self) -> bool:
        return self.uncertainty > 0

    def before_fit(self) -> "Constant":
        return replace(self, value=self.prior[0], uncertainty=self.prior[1]) if self.prior else self

    def perturbed(self, way: int) -> float:
        """The value moved by its uncertainty: up in half of the ways, which the name alone picks."""
        digest = int.from_bytes(hashlib.sha256(self.name.encode()).digest())
        goes_up = way in _HALVES[digest % len(_HALVES)]
        return self.value * math.exp(self.uncertainty if goes_up else -self.uncertainty)


_declared: dict[str, Constant] = {}
#: Functions that import the code that declares constants. They run before a user's chip file is read.
declarers: list[Callable[[], None]] = []


def declare_constants(constants: Iterable[Constant]) -> None:
    """Make an op type's constants known to `scalar_work`, `Chip.constant` and chip files, by their names."""
    for constant in constants:
        if not isinstance(constant, Constant):
            raise ChipError(f"an op type's constants must each be a Constant, not {constant!r}")
        if constant.name in constant_names() or _declared.get(constant.name, constant) != constant:
            raise ChipError(f"there is already another constant named {constant.name}")
        if not (0 < constant.value < math.inf and constant.uncertainty >= 0):
            raise ChipError(
                f"the constant {constant.name} needs a positive value and no negative uncertainty"
            )
        _declared[constant.name] = constant


def declared_constants() -> Mapping[str, Constant]:
    return _declared


@cache
def published_constants() -> tuple[Constant, ...]:
    """The core's constants before any fit, with the wide uncertainties that a fit starts from."""
    entries = tomllib.loads((CHIP_FILES / "core.toml").read_text(encoding="utf-8"))["constants"]
    return tuple(Constant(name, **entry) for name, entry in entries.items())


def constant_names() -> list[str]:
    """Those of the core's constants."""
    return [constant.name for constant in published_constants()]
