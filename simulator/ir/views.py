"""Tensors in global memory, buffers on a core, and views of both."""

from dataclasses import dataclass, replace
from typing import Literal, NoReturn

from simulator.ir.dtypes import ELEMENT_BYTES
from simulator.ir.program import MAX_SLOTS, Compute, SourceLine
from simulator.ir.recorder import Scope, active, misuse
from simulator.ir.values import Scalar, Value, Variable, require_values, round_up

Layout = Literal["ND", "NZ"]
Role = Literal["input", "output", "workspace"]

FRACTAL_ROWS = 16
BLOCK_BYTES = 32
FRACTAL_BYTES = 512
#: What the vector unit takes in one repeat.
REPEAT_BYTES = 256


@dataclass(eq=False)
class Storage:
    """A matrix as it is stored. NZ is columns of `c0` elements, each holding all of the padded rows."""

    name: str
    space: str
    dtype: str
    layout: Layout
    rows: Value
    cols: Value
    line: SourceLine

    def __post_init__(self) -> None:
        if self.dtype not in ELEMENT_BYTES:
            raise misuse(f"unknown dtype {self.dtype!r}; the types are {', '.join(ELEMENT_BYTES)}")
        if self.layout not in ("ND", "NZ"):
            raise misuse(f"unknown layout {self.layout!r}; the layouts are ND and NZ")
        require_fixed(self.name, self.rows, self.cols)
        self.element_bytes = ELEMENT_BYTES[self.dtype]
        self.c0 = FRACTAL_ROWS if self.space == "L0C" else BLOCK_BYTES // self.element_bytes
        padded = self.layout == "NZ" or self.space != "GM"
        width = round_up(self.cols, self.c0) if padded else self.cols
        height = round_up(self.rows, FRACTAL_ROWS) if self.layout == "NZ" else self.rows
        #: Elements from one row to the next in ND; rows from one column of fractals to the next in NZ.
        self.pitch = height if self.layout == "NZ" else width
        self.bytes = height * width * self.element_bytes


@dataclass(eq=False)
class Tensor(Storage):
    role: Role = "workspace"
    #: For an input that is overwritten in place: its name as an output.
    output_name: str | None = None


@dataclass(eq=False)
class Buffer(Storage):
    """`count` equal slots on each core. The engine orders the reads and writes of a slot by itself."""

    count: Value = 1
    address: Value = 0
    transposed: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.scope: Scope = active().scope
        self._cursor = Variable(f"{self.name}.slot", self.scope)
        self._cursor.set(self.count - 1)

    def __getitem__(self, slot: Value) -> "View":
        require_values(slot)
        if isinstance(slot, int) and not 0 <= slot < (
            self.count if isinstance(self.count, int) else MAX_SLOTS
        ):
            raise misuse(f"buffer {self.name} has no slot {slot}")
        return View(self, slot, 0, 0, self.rows, self.cols, self.transposed)

    def next(self) -> "View":
        """Move on to the next slot, in a ring that starts at slot 0."""
        recorder = active()
        require_values(self._cursor)
        slot = Scalar(recorder.new_name("slot"), recorder.scope)
        recorder.scope.statements.append(Compute(slot, "advance", (self._cursor, self.count)))
        return self[slot]

    @property
    def current(self) -> "View":
        """Whichever slot `next` gave last, at the time that an instruction uses it."""
        return self[self._cursor]


@dataclass(frozen=True, eq=False)
class View:
    """A rectangle of a tensor or a buffer's slot. The fields are as stored; the methods can transpose."""

    storage: Tensor | Buffer
    slot: Value
    first_row: Value
    first_col: Value
    stored_rows: Value
    stored_cols: Value
    transposed: bool = False
    #: Elements from one row to the next, where that is not the storage's own pitch.
    stride: "Value | None" = None
    #: Its rows may run on past the end of the storage's rows.
    is_flat: bool = False

    @property
    def rows(self) -> Value:
        return self.stored_cols if self.transposed else self.stored_rows

    @property
    def cols(self) -> Value:
        return self.stored_rows if self.transposed else self.stored_cols

    @property
    def dtype(self) -> str:
        return self.storage.dtype

    @property
    def space(self) -> str:
        return self.storage.space

    @property
    def T(self) -> "View":
        return replace(self, transposed=not self.transposed)

    def at(self, row: Value, col: Value, rows: Value, cols: Value) -> "View":
        """The `rows` by `cols` rectangle whose corner is (row, col) of this view."""
        require_values(row, col, rows, cols)
        if self.transposed:
            row, col, rows, cols = col, row, cols, rows
        first_row, first_col = self.first_row + row, self.first_col + col
        return replace(self, first_row=first_row, first_col=first_col, stored_rows=rows, stored_cols=cols)

    def __getitem__(self, _: object) -> NoReturn:
        raise misuse("take part of a view with .at(row, col, rows, cols) or .flat(start, count)")

    def cut(self, rows: Value, cols: Value) -> "View":
        """The first `rows` by `cols` of this view."""
        return self.at(0, 0, rows, cols)

    def flat(self, start: Value, count: Value) -> "View":
        """`count` consecutive elements as one row, from `start` elements after this view's first."""
        if self.storage.layout != "ND":
            raise misuse(f"{self.storage.name} is NZ, and only ND data can be taken flat")
        require_values(start, count)
        return View(self.storage, self.slot, self.first_row, self.first_col + start, 1, count, is_flat=True)

    def values(self) -> tuple[Value, ...]:
        """All that the log needs to place this view."""
        stride = self.storage.pitch if self.stride is None else self.stride
        return self.slot, self.first_row, self.first_col, self.stored_rows, self.stored_cols, stride


def burst_unit(space: str) -> int:
    """The bytes in which a copy into this memory is counted and aligned."""
    return {"BT": 64, "FB": 128}.get(space, BLOCK_BYTES)


def require_fixed(name: str, *sizes: Value) -> None:
    require_values(*sizes)
    if any(isinstance(size, Scalar) and size.scope.depth > 0 for size in sizes):
        raise misuse(
            f"the size of {name} may depend on the kernel's symbols only, not on a loop, variable or core"
        )
