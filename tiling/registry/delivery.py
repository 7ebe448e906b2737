"""How an op type's tilings reach a device."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Literal, Protocol, TypeVar

from tiling.problem import Problem

DeliveryKind = Literal["bank", "call_argument", "paste", "none"]


class BankKey(Protocol):
    """What CANN looks a call up by. Keys of one op type can be sorted."""

    def __hash__(self) -> int: ...

    def __lt__(self, other: Any, /) -> bool: ...

    @property
    def id(self) -> int:
        """The hash that CANN files the record under."""

    def to_json(self) -> dict[str, Any]:
        """A record's `info_dict`."""


K = TypeVar("K", bound=BankKey)


class KeyCodec(ABC, Generic[K]):
    """Between problems and the keys of one op type's bank."""

    @abstractmethod
    def key(self, problem: Problem) -> K:
        """Problems with equal keys share one tiling. Those that share any form must have equal keys."""

    @abstractmethod
    def parse(self, info_dict: Mapping[str, Any]) -> K:
        """Raises InputError for what CANN's loader would refuse."""

    @abstractmethod
    def problem(self, key: K) -> Problem | None:
        """The largest problem that a record with this key serves, or None if we can describe none."""

    def forms(self, problem: Problem) -> dict[str, K]:
        """By a short name, each key that the runtime may ask for. Where that is in doubt, all are written."""
        return {"usual": self.key(problem)}

    def judged_as(self, key: K) -> Problem | None:
        """A problem with the same legality rules as this key, even where none describes the key itself."""
        return self.problem(key)

    def filed_under(self, key: K) -> Problem | None:
        """The problem that the registry lists an imported record under. With none, it is not imported."""
        return self.problem(key)

    def sizes(self, problem: Problem) -> list[range]:
        """The values of M, of N and of K that share this problem's key."""
        return [range(size, size + 1) for size in (problem.m, problem.n, problem.k)]

    def describe(self, problem: Problem) -> str:
        """All the problems under this one's key, in a few words."""
        return str(problem)

    def faults(self, key: K) -> list[str]:
        """Why the runtime could never ask for this key."""
        return []


@dataclass(frozen=True)
class Delivery:
    """`OpType.paste` gives the lines for the kinds `paste` and `call_argument`."""

    kind: DeliveryKind
    #: False until public device timings show such a tiling taking effect. It is experimental until then.
    established: bool = False
    #: For a bank, whose file is named after the op type.
    codec: KeyCodec[Any] | None = None
    #: What CANN's log says when it finds a record, if it is known to say anything.
    logs_hit: str | None = None

    @property
    def experimental(self) -> bool:
        return self.kind != "none" and not self.established
