"""What an op type provides so that every command, route and page can tune it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from tiling.problem import Problem, Target

if TYPE_CHECKING:
    from simulator import Launch

T = TypeVar("T")


@dataclass(frozen=True)
class Violation:
    """A broken rule. A hard one gives wrong numbers, a fault or a hang; the others are only imprudent."""

    rule: str
    message: str
    hard: bool = True


@dataclass(frozen=True)
class Default(Generic[T]):
    """The tiling that runs when nobody has tuned. `approximate` says why it may not be the real one."""

    tiling: T
    approximate: str | None = None


class OpType(ABC, Generic[T]):
    """The rules, default, kernels and search space of one tunable op type. Instances hold no state."""

    name: ClassVar[str]

    def refusal(self, problem: Problem, target: Target) -> str | None:
        """Why this op type cannot run the problem at all, or None."""
        return None

    @abstractmethod
    def default(self, problem: Problem, target: Target) -> Default[T]: ...

    @abstractmethod
    def check(self, tiling: T, problem: Problem, target: Target) -> list[Violation]:
        """Every rule that the tiling breaks."""

    @abstractmethod
    def complete(self, given: Mapping[str, Any], problem: Problem, target: Target) -> T:
        """A whole tiling from some of its fields."""

    @abstractmethod
    def launch(self, tiling: T, problem: Problem, target: Target, *, as_default: bool = False) -> "Launch":
        """The recorded kernel, bound to these sizes. Its tensors are named A, B, bias and C.

        `as_default` says that the runtime chose the tiling itself, which can change what runs.
        """

    def caveats(self, tiling: T, problem: Problem, target: Target) -> list[str]:
        """Reasons to trust the simulated time less, such as a kernel with no device timings."""
        return []
