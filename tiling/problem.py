"""A matmul problem, and the target that runs it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from simulator.chips import Chip
from simulator.dtypes import ELEMENT_BYTES
from simulator.timing import CacheState

MAX_DIMENSION = 2**31 - 1

Dimension = Annotated[int, Field(ge=1, le=MAX_DIMENSION)]
DType = Literal["fp16", "bf16", "fp32", "int8"]
WeightFormat = Literal["ND", "NZ"]
CannRelease = Literal["8.1", "8.5", "9.0", "9.1", "9.2"]

DEFAULT_CANN: CannRelease = "9.1"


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

    @property
    def element_bytes(self) -> int:
        return ELEMENT_BYTES[self.dtype]

    @property
    def layout(self) -> str:
        """NN, NT, TN or TT: A, then B."""
        return "NT"[self.trans_a] + "NT"[self.trans_b]

    @property
    def flops(self) -> int:
        return 2 * self.m * self.n * self.k

    def __str__(self) -> str:
        extras = " NZ" * (self.format_b == "NZ") + " bias" * self.bias
        return f"{self.m}x{self.n}x{self.k} {self.dtype} {self.layout}{extras}"


@dataclass(frozen=True)
class Target:
    """Where a problem runs. Releases compare in order as plain strings."""

    chip: Chip
    cann: CannRelease = DEFAULT_CANN
    cache: CacheState = "cold"
