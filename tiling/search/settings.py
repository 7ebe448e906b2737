"""What a user can ask of a search."""

import dataclasses
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

from tiling.registry.fields import to_json

DEFAULT_BUDGET = 600
DEFAULT_MARGIN = 0.05
MAX_BUDGET = 1_000_000
MAX_TOP = 64

#: Ours, which knows the lower bounds, or one of Optuna's.
SamplerName = Literal["bound", "tpe", "random", "nsga2"]

_Word = Annotated[str, StringConstraints(max_length=64)]


class Settings(BaseModel):
    """The same settings and problems always give the same results."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    seed: int = Field(0, ge=0, lt=2**32)
    budget: int = Field(DEFAULT_BUDGET, ge=1, le=MAX_BUDGET, description="Most tilings simulated per shape.")
    margin: float = Field(DEFAULT_MARGIN, ge=0, le=10, description="Least gain that counts: 0.05 is 1.05x.")
    split_k: bool = Field(True, description="Allow tilings that change the order of summation.")
    top: int = Field(1, ge=1, le=MAX_TOP, description="Distinct candidates to find per shape.")
    fix: dict[_Word, int | bool | _Word] = Field({}, max_length=64, description="Fields held to one value.")
    ranges: dict[_Word, tuple[int, int]] = Field(
        {}, max_length=64, description="Fields held from a lowest to a highest value."
    )
    # The settings from here on are left out of the JSON at their defaults, so that stored digests hold.
    experimental: bool = Field(
        False,
        description="Also deliver gains that no device has confirmed. It changes no search.",
        exclude_if=lambda given: not given,
    )
    sampler: SamplerName = Field(
        "bound",
        description="What proposes the structures to try: ours, or one of Optuna's.",
        exclude_if=lambda name: name == "bound",
    )
    tiling: dict[_Word, int | bool | _Word] = Field(
        {},
        max_length=64,
        description="Your own tiling, whole or partial, as the one to beat in place of the default.",
        exclude_if=lambda given: not given,
    )
    share_work: bool = Field(
        False,
        description="Start each size of a layer from what its neighbour found, and search it only briefly.",
        exclude_if=lambda given: not given,
    )

    @field_validator("fix", "ranges", "tiling")
    @classmethod
    def _in_order(cls, limits: dict[str, Any]) -> dict[str, Any]:
        """The order in which limits were typed must not make a new task."""
        return dict(sorted(limits.items()))

    @field_validator("ranges")
    @classmethod
    def _not_empty(cls, ranges: dict[str, tuple[int, int]]) -> dict[str, tuple[int, int]]:
        for name, (low, high) in ranges.items():
            if low > high:
                raise ValueError(f"the range of {name} is empty: {low} is above {high}")
        return ranges

    def allows(self, tiling: Any) -> bool:
        """Whether a tiling keeps to `fix` and `ranges`."""
        fields: dict[str, Any] = {
            field.name: field.default for field in dataclasses.fields(tiling)
        } | to_json(tiling)
        return all(fields[name] == value for name, value in self.fix.items()) and all(
            low <= fields[name] <= high for name, (low, high) in self.ranges.items()
        )
