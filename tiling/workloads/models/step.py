"""The matmul calls that a model's layers make in one step."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tiling.arithmetic import ceil_div
from tiling.problem import DType, Problem
from tiling.workloads.members import make_problem
from tiling.workloads.models.formulas import Formulas
from tiling.workloads.models.layers import Layer
from tiling.workloads.models.quantisation import DYNAMIC, FLOAT, STATIC
from tiling.workloads.options import WorkloadOptions

#: The schemes whose op types are modelled.
MODELLED_SCHEMES = (FLOAT.name, STATIC.name, DYNAMIC.name)

_MOST_RANKS_FUSED_WITH_SCATTER = 8


@dataclass(frozen=True)
class LayerCall:
    #: Follows the layer's name.
    suffix: str
    problem: Problem
    count: int
    called_as: str | None = None


@dataclass(frozen=True)
class Step:
    """One forward pass on one rank. Unless it is `served`, every layer has one row for each token."""

    sizes: Formulas
    options: WorkloadOptions
    dtype: DType
    tokens: int
    served: bool
    sequence_parallel: bool
    #: The data-parallel replicas, which all send their tokens to the experts.
    replicas: int

    def calls(self, layer: Layer) -> Iterator[LayerCall]:
        count = layer.count * self.sizes(layer.formulas.runs)
        if count <= 0:
            return
        problem = make_problem(self._operands(layer) | self._types(layer))
        called_as = self._called_as(layer) if self.served else None
        yield LayerCall("", problem, count, called_as)
        if self.options.training:
            yield from _gradients(problem, count)
        elif self.served and problem.bias and self._splits_k(layer):
            yield LayerCall(" (other ranks)", problem.changed(bias=False), count, called_as)

    def _operands(self, layer: Layer) -> dict[str, Any]:
        formulas, options = layer.formulas, self.options
        rows = self.sizes(formulas.rows) if self.served else self.tokens
        if self.sequence_parallel and formulas.splits_tokens:
            rows = ceil_div(rows, options.tp)
        members = {"m": rows, "n": layer.n, "k": layer.k, "batch": self.sizes(formulas.batch)}
        if layer.role != "expert":
            return members
        members["groups"] = groups = self.sizes("num_experts") // options.ep
        if given := options.further.get("group_sizes"):
            return members | {"m": sum(given), "group_sizes": given}
        routed = ceil_div(self.replicas * rows * self.sizes("num_experts_per_tok"), options.ep)
        return members | {"m": routed, "groups": groups, "skew": options.further.get("skew", 0.0)}

    def _types(self, layer: Layer) -> dict[str, Any]:
        formulas, scheme, options = layer.formulas, layer.scheme, self.options
        if scheme.name == FLOAT.name:
            dtype = "fp32" if self.sizes(formulas.fp32) and not options.training else self.dtype
            converts = dtype != "fp32" and self.sizes(formulas.nz) and not scheme.stays_nd
            storage = options.format_b if converts or options.training else "ND"
            return {
                "dtype": dtype,
                "trans_b": not formulas.stored_k_by_n,
                "format_b": storage if layer.can_be_nz else "ND",
                "bias": layer.bias,
            }
        members = {"dtype": "int8", "format_b": "NZ", "out_dtype": self.dtype}
        if scheme.name == STATIC.name and layer.role != "expert":
            return members | {"per_token": False, "bias": scheme.adds_bias or layer.bias}
        # SwiGLU dequantises the sums of an expert's first matmul. Profiles from CANN 8.5 show a shared
        # expert dequantising its own.
        feeds_swiglu = formulas.width and not formulas.row_parallel and not layer.bias
        shared = layer.role == "shared_expert" and self.sizes("from_cann_9")
        if feeds_swiglu and (layer.role == "expert" or shared):
            return members | {"out_dtype": "int32"}
        return members | {"bias": layer.bias, "bias_dtype": self.dtype}

    def _splits_k(self, layer: Layer) -> bool:
        """Experts keep their bias on every rank, where it is zero but for the first."""
        whole = layer.role == "expert" or (layer.role == "shared_expert" and self.sequence_parallel)
        return layer.formulas.row_parallel and self.options.tp > 1 and not whole

    def _called_as(self, layer: Layer) -> str | None:
        if layer.formulas.calls:
            sizes = self.sizes.given(quantised=layer.scheme.name != FLOAT.name)
            return next((op for op, when in layer.formulas.calls.items() if sizes(when)), None)
        scatters = self.sequence_parallel and self._splits_k(layer) and not layer.in_vision
        fuses = self.options.tp <= _MOST_RANKS_FUSED_WITH_SCATTER and layer.scheme.name != DYNAMIC.name
        return "MatmulReduceScatter" if scatters and fuses and not self.sizes("moe_layers") else None


def _gradients(forward: Problem, count: int) -> Iterator[LayerCall]:
    m, n, k = forward.m, forward.n, forward.k
    plain = forward.changed(bias=False)
    yield LayerCall(" (input gradient)", plain.changed(n=k, k=n, trans_b=not forward.trans_b), count)
    if not forward.groups:
        rows, columns = (n, k) if forward.trans_b else (k, n)
        weight = plain.changed(m=rows, n=columns, k=m, trans_a=True, trans_b=False, format_b="ND")
        yield LayerCall(" (weight gradient)", weight, count)
