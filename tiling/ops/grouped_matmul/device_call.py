"""GroupedMatmul from torch_npu. A kit copies this file."""

from __future__ import annotations

import functools
import itertools
from typing import Any


def prepare(bench: Any, problem: dict[str, Any], tiling: dict[str, Any] | None) -> tuple[Any, Any]:
    """Neighbouring experts differ in weight, bias and scale, so a row that gets the wrong one is seen."""
    inputs, out_dtype = bench.inputs(problem), problem["out_dtype"]
    expected, arguments = inputs.products, _list_and_hint(bench.torch, problem["group_sizes"], tiling or {})
    if problem["bias"]:
        biases = [inputs.bias(inputs.typical) for _ in expected]
        arguments["bias"] = [inputs.for_each_weight(biases).npu()]
        expected = [expected[i] + bias.float() for i, bias in enumerate(biases)]
    if problem["dtype"] == "int8":
        arguments["output_dtype"] = bench.dtype(out_dtype)
    if problem["dtype"] == "int8" and out_dtype != "int32":
        scales = [inputs.scales(problem["n"], 1 / inputs.typical) for _ in expected]
        scale_dtype = bench.dtype("bf16" if out_dtype == "bf16" else "fp32")
        arguments["scale"] = [inputs.for_each_weight(scales).to(scale_dtype).npu()]
        expected = [expected[i] * scale for i, scale in enumerate(scales)]
    if problem["per_token"]:
        row_scales = inputs.scales(len(inputs.rows))
        arguments["per_token_scale"] = [row_scales[inputs.picks].npu()]
        expected = [each * row_scales.reshape(-1, 1) for each in expected]
    product = functools.partial(bench.torch_npu.npu_grouped_matmul, split_item=2, group_type=0, **arguments)
    calls = (functools.partial(product, [a], [b]) for a, b in inputs.copies(stacked=True))
    return calls, lambda outputs: inputs.count_wrong(outputs[0], expected)


def _list_and_hint(torch: Any, sizes: list[int], tiling: dict[str, Any]) -> dict[str, Any]:
    list_type = tiling.get("group_list_type", 1)
    # Pairs of expert and rows list the empty groups last.
    pairs = sorted(enumerate(sizes), key=lambda pair: pair[1] == 0)
    group_list = (list(itertools.accumulate(sizes)), sizes, pairs)[list_type]
    arguments = {
        "group_list": torch.tensor(group_list, dtype=torch.int64).npu(),
        "group_list_type": list_type,
    }
    if tiling.get("workspace_hint"):
        arguments["tuning_config"] = [tiling["tokens_hint"], 0, tiling["workspace_hint"]]
    elif tiling.get("tokens_hint"):
        arguments["tuning_config"] = [tiling["tokens_hint"]]
    return arguments
