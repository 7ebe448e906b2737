"""How a call turns its int32 sums into the output. The key of a bank records only part of this."""

from typing import NamedTuple

from simulator.ir.dtypes import ELEMENT_BYTES
from tiling.problem import Problem


class Mode(NamedTuple):
    out_dtype: str
    per_token: bool
    per_tensor: bool
    #: None without a bias.
    bias_dtype: str | None

    @classmethod
    def of(cls, problem: Problem) -> "Mode":
        bias = problem.bias_type if problem.bias else None
        return cls(problem.output_type, problem.scales_rows, problem.per_tensor, bias)

    @property
    def on_vector_cores(self) -> bool:
        """Whether vector cores dequantise, since fixpipe cannot write bf16 from int32 or scale a row."""
        return self.out_dtype == "bf16" or self.per_token

    @property
    def scales_in_fixpipe(self) -> bool:
        return not self.on_vector_cores and self.out_dtype != "int32"

    @property
    def int_bias(self) -> bool:
        """The cube adds this bias, before any scale."""
        return self.bias_dtype == "int32"

    @property
    def float_bias(self) -> str | None:
        """The type of a bias that the vector cores add, after the scales."""
        return None if self.int_bias else self.bias_dtype

    @property
    def scale_dtype(self) -> str:
        """As vLLM passes it: a dynamic bf16 layer keeps the model's type, and the others use fp32."""
        return "bf16" if self.per_token and self.out_dtype == "bf16" else "fp32"

    @property
    def out_bytes(self) -> int:
        return ELEMENT_BYTES[self.out_dtype]
