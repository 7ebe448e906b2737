"""QuantBatchMatmulV3 from torch_npu, with the types of scale that vLLM passes. A kit copies this file."""

from __future__ import annotations

import functools
from typing import Any

#: Outputs are scaled to about this size, which an int8 output can still tell apart.
_OUTPUT_SIZE = 16


def prepare(bench: Any, problem: dict[str, Any], tiling: dict[str, Any] | None) -> tuple[Any, Any]:
    """An int32 bias is added before the scales, and a floating-point one after them."""
    inputs, out_dtype = bench.inputs(problem), problem["out_dtype"]
    arguments = {"output_dtype": bench.dtype(out_dtype)}
    before = after = 0
    factor = scale = inputs.scales(
        1 if problem["per_tensor"] else problem["n"], _OUTPUT_SIZE / inputs.typical
    )
    if problem["bias"]:
        whole = problem["bias_dtype"] == "int32"
        bias = inputs.bias(inputs.typical if whole else _OUTPUT_SIZE)
        arguments["bias"] = bias.npu()
        before, after = (bias.float(), 0) if whole else (0, bias.float())
    if problem["per_token"]:
        row_scales = inputs.scales(len(inputs.rows))
        arguments["pertoken_scale"] = row_scales[inputs.picks].npu()
        factor = scale * row_scales.reshape(-1, 1)
    expected = [(each + before) * (1 if out_dtype == "int32" else factor) + after for each in inputs.products]
    if out_dtype == "int8":
        expected = [each.clip(-128, 127) for each in expected]
    passed = _as_passed(bench, scale.npu(), problem)
    calls = (
        functools.partial(bench.torch_npu.npu_quant_matmul, a, b, passed, **arguments)
        for a, b in inputs.copies(stacked=problem["batch"] > 1)
    )
    return calls, lambda output: inputs.count_wrong(output, expected)


def _as_passed(bench: Any, scale: Any, problem: dict[str, Any]) -> Any:
    if problem["per_token"]:
        return scale.to(bench.dtype("bf16")) if problem["out_dtype"] == "bf16" else scale
    # Fixpipe scales these outputs, and takes its scales packed into 64 bits.
    return bench.torch_npu.npu_trans_quant_param(scale) if problem["out_dtype"] in ("fp16", "int8") else scale
