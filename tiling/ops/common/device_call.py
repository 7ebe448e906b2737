"""A float matmul or batch of them from PyTorch, for which CANN chooses the op. A kit copies this file."""

from __future__ import annotations

import functools
from typing import Any


def prepare(bench: Any, problem: dict[str, Any], tiling: dict[str, Any] | None) -> tuple[Any, Any]:
    """The tiling is in the bank, so the call is the same with and without it."""
    torch, inputs, batched = bench.torch, bench.inputs(problem), problem["batch"] > 1
    product, expected = torch.matmul, inputs.products
    if problem["bias"]:
        bias = inputs.bias(inputs.typical)
        product = functools.partial(torch.baddbmm if batched else torch.addmm, bias.npu())
        expected = [each + bias.float() for each in expected]
    calls = (functools.partial(product, a, b) for a, b in inputs.copies(stacked=batched))
    return calls, lambda output: inputs.count_wrong(output, expected)
