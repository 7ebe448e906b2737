"""A GroupedMatmul row of a profile."""

from dataclasses import replace
from typing import Any

from tiling.errors import InputError, UnsupportedError
from tiling.ops.grouped_matmul.rules import SPLIT_K
from tiling.ops.grouped_matmul.tiling import OP
from tiling.problem import MAX_GROUPS, Problem
from tiling.registry.calls import ProfiledCall, matmuls_of

#: Positions among the inputs. An absent one has a type but no shape.
_WEIGHT, _BIAS, _TOKEN_SCALE = 1, 2, 8
_MOST_INPUTS = 9
_TYPES = ("fp16", "bf16", "fp32", "int8", "int32")


def read_call(call: ProfiledCall) -> list[Problem]:
    if not call.has_input(_WEIGHT):
        raise InputError(f"{OP} takes rows and weights, but the row has no second input")
    if len(call.inputs) > _MOST_INPUTS:
        raise UnsupportedError(f"{OP} with a list of tensors, one for each expert, is not modelled")
    weight = call.inputs[_WEIGHT]
    if len(call.output.shape) == 3 and len(weight.shape) == 2:
        raise UnsupportedError(SPLIT_K)
    if weight.matrices > MAX_GROUPS:
        raise InputError(f"{OP} takes up to {MAX_GROUPS:,} experts, not {weight.matrices:,}")
    members: dict[str, Any] = {"groups": weight.matrices, "out_dtype": _known(call.output.dtype)}
    if call.has_input(_BIAS):
        members["bias_dtype"] = _known(call.inputs[_BIAS].dtype)
    if call.inputs[0].dtype == "int8":
        members["per_token"] = call.has_input(_TOKEN_SCALE)
    one_expert = replace(weight, shape=weight.matrix)
    inputs = (call.inputs[0], one_expert, *call.inputs[_BIAS:])
    layouts = [each for each in matmuls_of(replace(call, inputs=inputs), **members) if not each.trans_a]
    if not layouts:
        raise UnsupportedError(SPLIT_K)
    # A square weight fits both ways. Only the measured time is used, so the usual layout stands for both.
    return layouts[:1]


def _known(dtype: str) -> str:
    if dtype not in _TYPES:
        raise UnsupportedError(f"{OP} with an output or bias of type {dtype} is not modelled")
    return dtype
