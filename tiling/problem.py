"""A matmul problem, and the target that runs it."""

import hashlib
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from simulator.chips import Chip
from simulator.ir.dtypes import ELEMENT_BYTES
from simulator.timing import CacheState

MAX_DIMENSION = 2**31 - 1
MAX_GROUPS = 1024
MAX_SKEW = 10

Dimension = Annotated[int, Field(ge=1, le=MAX_DIMENSION)]
GroupSize = Annotated[int, Field(ge=0, le=MAX_DIMENSION)]
DType = Literal["fp16", "bf16", "fp32", "int8"]
#: Of an output or a bias.
ResultType = Literal["fp16", "bf16", "fp32", "int8", "int32"]
WeightFormat = Literal["ND", "NZ"]
CannRelease = Literal["8.1", "8.5", "9.0", "9.1", "9.2"]

DEFAULT_CANN: CannRelease = "9.1"

#: These are always written out. Any other member is left out at its default, so stored keys survive new ones.
PLAIN_MEMBERS = ("m", "n", "k", "dtype", "trans_a", "trans_b", "format_b", "bias")


class Operand(NamedTuple):
    """A tensor as it is stored. The matrices of a batch, or of the groups, lie one below the other."""

    rows: int
    cols: int
    dtype: str

    @property
    def bytes(self) -> int:
        return self.rows * self.cols * ELEMENT_BYTES[self.dtype]


def _further(default: Any, description: str, **limits: Any) -> Any:
    return Field(default, description=description, exclude_if=lambda value: value == default, **limits)


class Problem(BaseModel):
    """C[m, n] = A[m, k] B[k, n]. `trans_a` stores A as [k, m]; `trans_b` stores B as [n, k]."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    m: Dimension
    n: Dimension
    k: Dimension
    dtype: DType = "fp16"
    trans_a: bool = False
    trans_b: bool = False
    format_b: WeightFormat = "ND"
    bias: bool = False
    batch: Dimension = _further(1, "Independent products, each with its own A and B.")
    out_dtype: ResultType | None = _further(None, "Unless given: the input's type, and fp16 for int8.")
    per_token: bool | None = _further(None, "For int8: a scale for each row. Unless given, there is one.")
    per_tensor: bool = _further(False, "For int8: one scale for all of B, and not one for each column.")
    bias_dtype: ResultType | None = _further(None, "Unless given: the input's type, and int32 for int8.")
    groups: int | None = _further(
        None, "Experts that share A's rows, each with its own B.", ge=1, le=MAX_GROUPS
    )
    group_sizes: tuple[GroupSize, ...] | None = _further(
        None, "The rows of each group. Unless given, they are drawn.", min_length=1, max_length=MAX_GROUPS
    )
    skew: float = _further(
        0.0,
        "How unevenly rows are drawn: the standard deviation of the logarithm of a group's popularity. "
        "At 0 all are as likely; at 1 the busiest of 64 gets about 6 times the mean.",
        ge=0,
        le=MAX_SKEW,
    )

    @model_validator(mode="after")
    def _one_spelling(self) -> Self:
        """Equal problems must compare equal, so a member that says nothing new takes its default."""
        if self.model_fields_set.issubset(PLAIN_MEMBERS):
            return self
        members, quantised = vars(self), self.dtype == "int8"
        if self.out_dtype == ("fp16" if quantised else self.dtype):
            members["out_dtype"] = None
        if not self.bias or self.bias_dtype == ("int32" if quantised else self.dtype):
            members["bias_dtype"] = None
        if not quantised and (self.per_token or self.per_tensor):
            raise ValueError(f"per_token and per_tensor describe the scales of int8, and not of {self.dtype}")
        if self.per_token or not quantised or self.out_dtype == "int32":
            members["per_token"] = None
        if self.group_sizes:
            self._check_group_sizes(self.group_sizes)
            members.update(groups=len(self.group_sizes), skew=0.0)
        if self.skew and not self.groups:
            raise ValueError("skew says how rows are shared among groups, and there are none")
        return self

    def _check_group_sizes(self, sizes: tuple[int, ...]) -> None:
        if self.groups not in (None, len(sizes)):
            raise ValueError(f"there are {self.groups} groups but {len(sizes)} group sizes")
        if not 0 < sum(sizes) <= self.m:
            raise ValueError(
                f"the group sizes add up to {sum(sizes):,} rows, and must to 1 to M = {self.m:,}"
            )

    def changed(self, **members: Any) -> "Problem":
        """Another problem, checked as a new one is."""
        return Problem(**self.model_dump(include=set(Problem.model_fields)) | members)

    @property
    def further_members(self) -> dict[str, Any]:
        """The members beyond a plain matmul's that are not at their defaults."""
        given = ((name, getattr(self, name)) for name in _FURTHER_DEFAULTS)
        return {name: value for name, value in given if value != _FURTHER_DEFAULTS[name]}

    @property
    def identity(self) -> str:
        """Its key in the store, so a problem's identity never changes."""
        plain = f"{self.m} {self.n} {self.k} {self.dtype} {self.layout} {self.format_b} {self.bias:d}"
        further = self.further_members
        if self.group_sizes:
            # A thousand sizes would pass the length that a database can index.
            further["group_sizes"] = hashlib.sha256(repr(self.group_sizes).encode()).hexdigest()[:32]
        return " ".join([plain, *(f"{name}={value}" for name, value in sorted(further.items()))])

    @property
    def output_type(self) -> ResultType:
        return self.out_dtype or ("fp16" if self.dtype == "int8" else self.dtype)

    @property
    def bias_type(self) -> ResultType:
        return self.bias_dtype or ("int32" if self.dtype == "int8" else self.dtype)

    @property
    def scales_rows(self) -> bool:
        """Whether there is a scale for each token. An int32 output is the raw sum, with no scale at all."""
        return self.dtype == "int8" and self.per_token is not False and self.out_dtype != "int32"

    @property
    def element_bytes(self) -> int:
        return ELEMENT_BYTES[self.dtype]

    @property
    def layout(self) -> str:
        """NN, NT, TN or TT: A, then B."""
        return "NT"[self.trans_a] + "NT"[self.trans_b]

    @property
    def rows_in_use(self) -> int:
        """With groups, M is only the room that A has."""
        return sum(self.group_sizes) if self.group_sizes else self.m

    @property
    def operands(self) -> dict[str, Operand]:
        """A, B, C and any bias, under the names that kernels give them."""
        m, n, k, batch, groups = self.m, self.n, self.k, self.batch, self.groups or 1
        a, b = (k, m) if self.trans_a else (m, k), (n, k) if self.trans_b else (k, n)
        operands = {
            "A": Operand(batch * a[0], a[1], self.dtype),
            "B": Operand(batch * groups * b[0], b[1], self.dtype),
            "C": Operand(batch * m, n, self.output_type),
        }
        return operands | ({"bias": Operand(groups, n, self.bias_type)} if self.bias else {})

    @property
    def input_bytes(self) -> int:
        """One pass over A and B. A group with no rows never reads its weight."""
        weights = sum(map(bool, self.group_sizes)) if self.group_sizes else min(self.groups or 1, self.m)
        return self.batch * (self.rows_in_use + weights * self.n) * self.k * self.element_bytes

    @property
    def output_bytes(self) -> int:
        return self.batch * self.rows_in_use * self.n * ELEMENT_BYTES[self.output_type]

    @property
    def flops(self) -> int:
        return 2 * self.batch * self.rows_in_use * self.n * self.k

    def __str__(self) -> str:
        words = {
            f"{self.m}x{self.n}x{self.k} {self.dtype} {self.layout}": True,
            "NZ": self.format_b == "NZ",
            "bias": self.bias,
            f"bias_dtype={self.bias_dtype}": self.bias_dtype,
            f"out={self.out_dtype}": self.out_dtype,
            "static": self.per_token is False,
            "per_tensor": self.per_tensor,
            f"batch={self.batch}": self.batch > 1,
            f"groups={self.groups}": self.groups,
            f"skew={self.skew:g}": self.skew,
        }
        return " ".join(word for word, applies in words.items() if applies)


_FURTHER_DEFAULTS = {
    name: field.default for name, field in Problem.model_fields.items() if name not in PLAIN_MEMBERS
}


@dataclass(frozen=True)
class Target:
    """Where a problem runs. Releases compare in order as plain strings."""

    chip: Chip
    cann: CannRelease = DEFAULT_CANN
    cache: CacheState = "cold"
