"""A recorded kernel: the statements that the engine runs and that the debugging tools read."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from simulator.errors import KernelError

if TYPE_CHECKING:
    from simulator.ir.values import Scalar, Value
    from simulator.ir.views import Buffer, Tensor, View

CoreKind = Literal["cube", "vector"]

#: Pipes under the names that the vendor's traces use.
PIPES = ("SCALAR", "MTE1", "MTE2", "MTE3", "CUBE", "FIXP", "VECTOR")
#: On-chip memories, and the attribute of `Chip` that holds the size of each.
SPACES = {
    "L1": "l1_bytes",
    "L0A": "l0a_bytes",
    "L0B": "l0b_bytes",
    "L0C": "l0c_bytes",
    "BT": "bias_bytes",
    "FB": "fixpipe_bytes",
    "UB": "ub_bytes",
}
MAX_SLOTS = 8
SIGNAL_FLAGS = 16


class SourceLine(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Activity(Enum):
    """How the engine times an instruction, whatever its name."""

    LOAD = auto()  # global memory to a buffer
    STORE = auto()  # a buffer to global memory
    MOVE = auto()  # between buffers, or within one
    MMAD = auto()
    SCALAR = auto()
    SIGNAL = auto()
    WAIT = auto()
    BARRIER = auto()
    MARK = auto()  # takes no time and appears only in the log


@dataclass(eq=False)
class Instruction:
    """One operation. Its operands go by role: `dst`, `src`, `src2`, and `bias` or `scale`."""

    name: str
    activity: Activity
    pipe: str
    operands: Mapping[str, "View"]
    params: Mapping[str, "Value"]
    #: What is known when recording, such as a format string.
    static: Mapping[str, Any]
    line: SourceLine
    stage: tuple[str, ...]

    @property
    def label(self) -> str:
        """Such as `copy A -> A1`, for a timeline."""
        if "dst" not in self.operands or "src" not in self.operands or "src2" in self.operands:
            return self.name
        return f"{self.name} {self.operands['src'].storage.name} -> {self.operands['dst'].storage.name}"


@dataclass(eq=False)
class Compute:
    """`target = operator(*arguments)` on a core's scalar registers."""

    target: "Scalar"
    operator: str
    arguments: tuple["Value", ...]


@dataclass(eq=False)
class Loop:
    name: str
    index: "Scalar"
    begin: "Value"
    end: "Value"
    step: "Value"
    unroll: int
    line: SourceLine
    body: list["Statement"]


@dataclass(eq=False)
class Branch:
    condition: "Scalar"
    line: SourceLine
    body: list["Statement"]
    otherwise: list["Statement"] = field(default_factory=list)


@dataclass(eq=False)
class Section:
    """Statements for one kind of core. Instructions outside any section are the cube cores'."""

    kind: CoreKind
    body: list["Statement"]


@dataclass(eq=False)
class RecurringTask:
    """Work that recurs, and takes about the same time whenever `sizes` are the same."""

    sizes: tuple["Value", ...]
    body: list["Statement"]


Statement = Instruction | Compute | Loop | Branch | Section | RecurringTask


@dataclass(frozen=True)
class Watch:
    """What a logging run keeps."""

    #: Cube cores, each with its vector cores. None means all.
    cores: tuple[int, ...] | None = None
    pipes: tuple[str, ...] = PIPES
    #: Without this, an entry has its times only.
    operands: bool = True
    #: Whether to keep where stages begin and end, with their arguments and results.
    marks: bool = False


@dataclass(eq=False)
class Program:
    """A kernel with its static arguments fixed. `str()` gives it as readable text."""

    name: str
    symbols: dict[str, "Scalar"]
    core_id: "Scalar"
    core_count: "Scalar"
    tensors: list["Tensor"]
    buffers: list["Buffer"]
    #: What follows from the symbols alone, and so is computed once for all cores.
    setup: list[Statement]
    body: list[Statement]
    watch: Watch = field(default_factory=Watch)
    #: The symbols that stand for sequences of integers.
    arrays: frozenset[str] = frozenset()

    def bind(self, cores: int, /, **values: int | Sequence[int]) -> "Launch":
        """Give every symbol a value, for a launch on `cores` cube cores. Other names are ignored."""
        for name, value in [("the number of cores", cores), *((s, values.get(s)) for s in self.symbols)]:
            if name in self.arrays:
                if not isinstance(value, Collection) or not all(hasattr(item, "__index__") for item in value):
                    raise KernelError(f"kernel {self.name} needs a sequence of integers for {name}")
            elif not hasattr(value, "__index__"):
                raise KernelError(f"kernel {self.name} needs an integer for {name}, not {value!r}")
        return Launch(self, cores, values)

    def paths(self) -> dict[str, list[tuple[str, bool]]]:
        """Each way through each loop body, by name, as the (condition, answer) pairs that select it."""
        from simulator.ir.listing import paths

        return paths(self)

    def __str__(self) -> str:
        from simulator.ir.listing import listing

        return listing(self)


@dataclass(frozen=True)
class Launch:
    """A program with a value for each symbol. A kernel with vector work gets two vector cores a cube core."""

    program: Program
    cores: int
    values: Mapping[str, int | Sequence[int]]
    #: If known, it lets a hopeless simulation be refused at once.
    least_mmads: int = 0
    #: The inputs that the kernel before has just written. The cache state `model` finds them in L2.
    activations: tuple[str, ...] = ("A",)
    #: The constant that gives the fixed time before the cores start, in microseconds.
    launch_constant: str = "launch_us"


def walk(statements: list[Statement]) -> Iterator[Statement]:
    """Every statement, each before those inside it."""
    for statement in statements:
        yield statement
        if not isinstance(statement, Instruction | Compute):
            yield from walk(statement.body)
        if isinstance(statement, Branch):
            yield from walk(statement.otherwise)
