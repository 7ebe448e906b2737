"""This op's rows in a profile."""

from math import prod

from tiling.errors import InputError, UnsupportedError
from tiling.problem import Problem
from tiling.registry.calls import ProfiledCall, ProfiledTensor, matmuls_of

#: A, B, the scale, an offset, a bias and the per-token scale.
_ALL_INPUTS = 6


def problems_of(call: ProfiledCall) -> list[Problem]:
    if not call.has_input(2):
        raise InputError("QuantBatchMatmulV3 has a scale as its third input, but the row has none")
    if call.inputs[0].format == "NZ":
        raise UnsupportedError("an A that is stored as NZ is not modelled")
    if call.inputs[0].dtype != "int8" or call.output.dtype not in ("fp16", "bf16", "int8", "int32"):
        raise UnsupportedError(
            f"{call.inputs[0].dtype} inputs with a {call.output.dtype} output are not modelled"
        )
    bias, tokens = _bias_and_tokens(call)
    if bias and bias.dtype not in ("int32", "fp16", "bf16", "fp32"):
        raise UnsupportedError(f"a bias of type {bias.dtype} is not modelled")
    return matmuls_of(
        call,
        batched=True,
        out_dtype=call.output.dtype,
        per_token=tokens is not None,
        per_tensor=prod(call.inputs[2].shape) == 1,
        bias=bias is not None,
        bias_dtype=bias.dtype if bias else None,
    )


def _bias_and_tokens(call: ProfiledCall) -> tuple[ProfiledTensor | None, ProfiledTensor | None]:
    """Most profiles close up the inputs that are absent, so type and length must tell the rest apart."""
    if len(call.inputs) == _ALL_INPUTS:
        bias, tokens = (call.inputs[place] if call.has_input(place) else None for place in (4, 5))
        return bias, tokens
    given = [tensor for tensor in call.inputs[3:] if tensor.shape]
    if call.output.dtype == "int8":
        # Only this output takes an offset, and it has no floating-point bias.
        return next((tensor for tensor in given if tensor.dtype == "int32"), None), None
    rows = call.output.matrix[0]
    has_tokens = (
        given and given[-1].dtype == "fp32" and prod(given[-1].shape) in (rows, rows * call.output.matrices)
    )
    tokens = given.pop() if has_tokens else None
    return (given[-1] if given else None), tokens
