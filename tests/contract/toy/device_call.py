"""The toy's call on a device."""

import functools


def prepare(bench, problem, tiling):
    inputs = bench.inputs(problem)
    calls = (functools.partial(bench.torch.matmul, a, b) for a, b in inputs.copies(stacked=True))
    return calls, lambda output: inputs.count_wrong(output, inputs.products)
