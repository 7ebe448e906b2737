"""What an op type provides so that every command, route and page can tune it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, final

from simulator.chips import Constant
from tiling.problem import Problem, Target
from tiling.registry.calls import Claim, ProfiledCall, matmuls_of
from tiling.registry.delivery import BankKey, Delivery
from tiling.registry.space import Family, family_of_choices

if TYPE_CHECKING:
    from simulator import Launch
    from simulator.replay.execution import Matrix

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
    #: The members of a problem, beyond a plain matmul's, that it handles. It refuses the others.
    further_members: ClassVar[frozenset[str]] = frozenset()
    #: What the `Type` column of a profile calls it.
    profiled_as: ClassVar[tuple[str, ...]] = ()
    delivery: ClassVar[Delivery] = Delivery("paste", established=True)
    #: The costs that only its kernels have.
    constants: ClassVar[tuple[Constant, ...]] = ()
    #: Why its times are only estimates, as when another op type's kernel stands in for its own.
    estimate: ClassVar[str | None] = None

    #: The file that a kit copies to call it from PyTorch. It imports nothing of ours, and defines
    #: `prepare(bench, problem, tiling)`, which gives endless fresh calls and a counter of wrong outputs.
    device_call: ClassVar[Path | None] = None

    # Its tilings and kernels

    def refusal(self, problem: Problem, target: Target) -> str | None:
        """Why this op type cannot run the problem at all, or None."""
        return None

    @final
    def cannot_run(self, problem: Problem, target: Target) -> str | None:
        """Its `refusal`, once the members that it does not know have been refused."""
        if unknown := sorted(problem.further_members.keys() - self.further_members):
            return (
                f"{self.name} takes no {' or '.join(unknown)}: --op auto gives a call to the op that runs it"
            )
        return self.refusal(problem, target)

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

    def reference(self, problem: Problem, product: "Matrix", inputs: Mapping[str, "Matrix"]) -> "Matrix":
        """`finish_product`, for an op type whose result depends on more of the problem."""
        return self.finish_product(product, inputs)

    def derived(
        self, tiling: T, problem: Problem, target: Target, *, as_default: bool = False
    ) -> dict[str, Any]:
        """What the host makes of the tiling before the launch, such as `blocks`, under the vendor's names."""
        return {}

    def draws(self, problem: Problem) -> list[Problem]:
        """The calls that a problem with unstated group sizes stands for, a typical one first."""
        return [problem]

    def remarks(self, tiling: T, problem: Problem, target: Target) -> list[str]:
        """What an explanation should say besides its figures, in whole sentences."""
        return []

    def variant(self, tiling: T) -> str:
        """The kernel that the tiling selects, in a few words."""
        return self.name

    def caveats(self, tiling: T, problem: Problem, target: Target) -> list[str]:
        """Reasons to trust the simulated time less, such as a kernel with no device timings."""
        return []

    def beyond_domain(self, tiling: T, problem: Problem, target: Target) -> str | None:
        """Why a simulated gain with this tiling is only `uncertain`. The space should hold no such tiling."""
        return None

    # Its search

    def no_tuning(self, problem: Problem, target: Target) -> str | None:
        """Why nothing that a user can set would change this call's tiling. It is then timed, not searched."""
        return None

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

    # Its calls

    def claim(self, problem: Problem, target: Target) -> Claim | None:
        """Whether a framework's call runs this op type. None for a kernel that users launch themselves."""
        return None

    def read_call(self, call: ProfiledCall) -> list[Problem]:
        """The problems that fit a profile's row. Raises InputError if it is faulty, else UnsupportedError."""
        return matmuls_of(call)

    def hidden_by_profile(self, problem: Problem, target: Target, measured_us: float | None) -> str | None:
        """Where a profile omits what a simulation needs: what the measured time implies, and what to give."""
        return None

    def block_mismatch(self, problem: Problem, target: Target, blocks: int) -> str | None:
        """Why a profile's block count shows that the device does not run the default that we model."""
        return None

    def row_translator(
        self, columns: Sequence[str]
    ) -> Callable[[Mapping[str, str]], Mapping[str, str]] | None:
        """If these are the columns of this op type's own tools, what turns such a row into one of ours.

        Names hold only lower-case letters and digits, as in `timeus`. An InputError skips the row.
        """
        return None

    # Its delivery

    def paste(self, tiling: T, problem: Problem, target: Target) -> str:
        """The lines that put this tiling into a user's own source, if it is applied that way."""
        return ""

    @final
    def bank_key(self, problem: Problem) -> BankKey | None:
        """None without a bank. Problems with equal keys share one tiling."""
        codec = self.delivery.codec
        return codec.key(problem) if codec else None

    def check_record(self, tiling: T, problem: Problem, target: Target) -> list[Violation]:
        """Every rule that the tiling breaks as a bank record, for any size under the problem's key."""
        return self.check(tiling, problem, target)

    def batch_hazard(self, tiling: T) -> str | None:
        """How its record could corrupt a batched call that falls under the same bank key, or None."""
        return None

    def without_hazard(self, tiling: T) -> T:
        """The nearest tiling that has no `batch_hazard`."""
        return tiling

    def slow_tilings(self, tiling: T, problem: Problem, target: Target) -> list[T]:
        """Ever slower relatives of a tiling. A kit runs one to learn whether a bank has any effect."""
        return []

    def export_refusal(self, tiling: T, problem: Problem, target: Target) -> str | None:
        """Why we must not write this tiling into a bank, or None. Here the prudent rules bind too."""
        return "; ".join(v.message for v in self.check_record(tiling, problem, target)) or None
