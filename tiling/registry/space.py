"""How an op type describes the tilings that a search may try."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from tiling.problem import Problem, Target

T = TypeVar("T")

#: A value for each knob. It also holds the fields that the user has fixed.
Point = Mapping[str, Any]
#: The values of one knob, or a function of the knobs before it that gives them.
Values = Sequence[Any] | Callable[[Point], Sequence[Any]]


@dataclass(frozen=True)
class Family(Generic[T]):
    """Tilings of one kind, such as those of one kernel variant.

    A knob that is named after a field of the tiling follows `--fix` and `--range`. Tilings that break
    a rule of the op type are dropped unsimulated, so the values need not all be legal together.
    """

    #: The tiling at a point, or None if there is none.
    build: Callable[[Point], T | None]
    #: The few knobs that matter most, such as the tile. Optuna chooses these.
    structure: Mapping[str, Sequence[Any]]
    #: Knobs that local search refines for a good structure, each starting from its first value.
    details: Mapping[str, Values] = field(default_factory=dict)
    #: A simulated time that no tiling with this structure can beat.
    least_us: Callable[[Point, Problem, Target], float] | None = None
    #: Why this family is not searched for this problem, as a note for the report.
    closed: str | None = None
    #: What a kept Optuna study calls it.
    name: str = ""


def family_of_choices(
    choices: Mapping[str, Sequence[Any]], default: T, build: Callable[[Point], T]
) -> Family[T]:
    """The first two fields are the structure. The others are details that start from the default's values."""
    names = list(choices)
    details = {
        name: sorted(choices[name], key=lambda value: value != getattr(default, name)) for name in names[2:]
    }
    return Family(build, {name: choices[name] for name in names[:2]}, details)
