"""What an op type provides so that every command, route and page can tune it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from tiling.problem import Problem, Target
from tiling.space import Family, family_of_choices
from tiling.workload import Reach

if TYPE_CHECKING:
    from simulator import Launch
    from simulator.execution import Matrix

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

    def finish_product(self, product: "Matrix", inputs: Mapping[str, "Matrix"]) -> "Matrix":
        """What C should hold, given A x B and the kernel's other inputs. `--verify` compares with it."""
        return product + inputs["bias"] if "bias" in inputs else product

    def caveats(self, tiling: T, problem: Problem, target: Target) -> list[str]:
        """Reasons to trust the simulated time less, such as a kernel with no device timings."""
        return []

    def choices(self, problem: Problem, target: Target) -> Mapping[str, Sequence[Any]]:
        """The values to search for some fields, the two that matter most first. `complete` gives the rest."""
        return {}

    def space(self, problem: Problem, target: Target) -> list[Family[T]]:
        """The tilings to search. Override this where `choices` cannot describe them."""
        default, choices = self.default(problem, target).tiling, self.choices(problem, target)
        return [family_of_choices(choices, default, lambda point: self.complete(point, problem, target))]

    def splits_k(self, tiling: T) -> bool:
        """Whether the order of summation depends on the tiling, so that `--no-split-k` rules it out."""
        return False

    def paste(self, tiling: T, problem: Problem, target: Target) -> str:
        """The lines that put this tiling into a user's own source, if it is applied that way."""
        return ""

    def row_translator(
        self, columns: Sequence[str]
    ) -> Callable[[Mapping[str, str]], Mapping[str, str]] | None:
        """If these are the columns of this op type's own tools, what turns such a row into one of ours.

        Names hold only lower-case letters and digits, as in `timeus`. An InputError skips the row.
        """
        return None

    def variant(self, tiling: T) -> str:
        """The kernel that the tiling selects, in a few words."""
        return self.name

    def bypass(self, problem: Problem, target: Target) -> str | None:
        """Why a framework's call for this problem runs something else, if a published rule says so."""
        return None

    def reach(self, problem: Problem, target: Target) -> Reach:
        """Whether a framework's call runs this op type, as far as published routing rules settle it."""
        return "no" if self.bypass(problem, target) else "unknown"

    def bank_key(self, problem: Problem) -> Hashable | None:
        """The key of the problem in a CANN bank, or None. Problems with equal keys share one tiling."""
        return None

    def check_record(self, tiling: T, problem: Problem, target: Target) -> list[Violation]:
        """Every rule that the tiling breaks as a bank record, for any size under the problem's key."""
        return self.check(tiling, problem, target)

    def slow_tilings(self, tiling: T, problem: Problem, target: Target) -> list[T]:
        """Ever slower relatives of a tiling. A kit runs one to learn whether a bank has any effect."""
        return []

    def export_refusal(self, tiling: T, problem: Problem, target: Target) -> str | None:
        """Why we must not write this tiling into a bank, or None. Here the prudent rules bind too."""
        return "; ".join(v.message for v in self.check_record(tiling, problem, target)) or None
