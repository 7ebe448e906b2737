"""What a device's calls look like to an op type: whether they run it, and how a profile records them."""

from dataclasses import dataclass
from math import prod
from typing import Literal

from tiling.arithmetic import round_up
from tiling.errors import InputError, UnsupportedError
from tiling.problem import MAX_DIMENSION, Problem, WeightFormat

Reach = Literal["yes", "no", "unknown"]
#: How a route is known, the surest first: a profile or a kit, a published rule, a pattern in device data.
Basis = Literal["device", "rule", "pattern", "none"]

_FRACTAL = 16


@dataclass(frozen=True)
class Claim:
    """An op type's answer to whether a framework's call for a problem runs it."""

    runs: bool
    basis: Basis
    #: A clause, such as "with K = 1, aclnn runs an element-wise multiply instead".
    reason: str
    #: The problem is so near a bound of the pattern that the opposite is likely too.
    near_bound: bool = False
    #: False if the op runs in another format or layout, so that no tiling of this problem reaches it.
    as_given: bool = True


@dataclass(frozen=True)
class ProfiledTensor:
    #: Empty for an optional input that is absent.
    shape: tuple[int, ...]
    #: One of our names (fp16, bf16, fp32, int8, int32), or else the profiler's in lower case.
    dtype: str
    format: WeightFormat = "ND"

    @property
    def matrix(self) -> tuple[int, int]:
        """Rows and columns of one matrix. NZ is stored as (column blocks, row blocks, rows, columns)."""
        sizes = self.shape
        if len(sizes) < 2:
            raise InputError(f"{','.join(map(str, sizes))!r} is not the shape of a matrix")
        return (sizes[-3] * sizes[-2], sizes[-4] * sizes[-1]) if self._in_fractals else (sizes[-2], sizes[-1])

    @property
    def matrices(self) -> int:
        """The product of the leading dimensions."""
        return prod(self.shape[: -4 if self._in_fractals else -2])

    @property
    def _in_fractals(self) -> bool:
        return self.format == "NZ" and len(self.shape) >= 4


@dataclass(frozen=True)
class ProfiledCall:
    """The operands of one row of a profile."""

    inputs: tuple[ProfiledTensor, ...]
    output: ProfiledTensor

    def has_input(self, position: int) -> bool:
        return position < len(self.inputs) and bool(self.inputs[position].shape)


def matmuls_of(call: ProfiledCall, *, batched: bool = False, **members: object) -> list[Problem]:
    """Each layout in which the first two inputs multiply to the output. A profile records no transposes.

    Unless `batched`, or if B is one matrix, leading dimensions count as rows. `members` replace those read.
    """
    if len(call.inputs) < 2:
        raise InputError(f"a matmul has two inputs, but the row has {len(call.inputs)}")
    left, right, output = call.inputs[0], call.inputs[1], call.output
    if left.dtype != right.dtype or left.dtype not in ("fp16", "bf16", "fp32", "int8"):
        raise UnsupportedError(f"inputs of type {left.dtype} and {right.dtype} are not modelled")
    batch = output.matrices if batched and right.matrices > 1 else 1
    a, b, c = (
        (tensor.matrix[0] * (tensor.matrices if batch == 1 else 1), tensor.matrix[1])
        for tensor in (left, right, output)
    )
    if (largest := max(*a, *b, *c, batch)) > MAX_DIMENSION:
        raise InputError(f"a size of {largest:,} is above the limit of {MAX_DIMENSION:,} (2^31 - 1)")
    # NZ pads each side to whole fractals, which are twice as wide for int8.
    unit = 1 if left.format == right.format == "ND" else _FRACTAL * (2 if left.dtype == "int8" else 1)
    known = {"m": c[0], "n": c[1], "dtype": left.dtype, "format_b": right.format, "bias": call.has_input(2)}
    layouts = [
        Problem.model_validate(
            known | {"k": k, "trans_a": trans_a, "trans_b": trans_b, "batch": batch} | members
        )
        for trans_a, (m, k) in ((False, a), (True, a[::-1]))
        for trans_b, (k_of_b, n) in ((False, b), (True, b[::-1]))
        if m == c[0]
        and round_up(k, unit) == round_up(k_of_b, unit)
        and round_up(n, unit) == round_up(c[1], unit)
    ]
    if not layouts:
        raise InputError(
            f"the shapes disagree: no transpose of {a[0]}x{a[1]} and {b[0]}x{b[1]} multiplies to "
            f"{c[0]}x{c[1]}; export the profile again"
        )
    return layouts
