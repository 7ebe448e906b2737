"""A model's linear layers on one rank, as a workload."""

from collections.abc import Iterator
from dataclasses import dataclass

from tiling.errors import InputError
from tiling.problem import DType, Problem
from tiling.workloads.cells import parse_dtype, parse_size, quoted
from tiling.workloads.limits import check_problem_count
from tiling.workloads.models.config import ModelConfig
from tiling.workloads.models.families import LayerFormulas, Sizes, catalogue
from tiling.workloads.options import DEFAULT_DTYPE, WorkloadOptions
from tiling.workloads.workload import Shape, Skipped, Workload

DEFAULT_TOKENS = (1, 32, 4096)

_VISION = "vision"


@dataclass(frozen=True)
class _Layer:
    formulas: LayerFormulas
    n: int
    k: int
    count: int
    bias: bool
    in_vision: bool


@dataclass(frozen=True)
class Model:
    """A config with the options that it was read under."""

    config: ModelConfig
    options: WorkloadOptions

    @property
    def group(self) -> str:
        degrees = f"TP {self.options.tp}" + f", EP {self.options.ep}" * (self.options.ep > 1)
        return f"{self.config.model_type}, {degrees}" + ", training" * self.options.training

    def workload(self) -> Workload:
        layers, tokens = self._layers(self.options.tp, self.options.ep), self.options.tokens or DEFAULT_TOKENS
        dense = [layer for layer in layers if not layer.formulas.routed]
        check_problem_count(len({(layer.n, layer.k) for layer in dense}) * len(tokens))
        dtype, experts = self._dtype(), self._experts([layer for layer in layers if layer.formulas.routed])
        shapes = (shape for count in tokens for layer in dense for shape in self._shapes(layer, count, dtype))
        return Workload([*shapes, *experts], self._notes(dtype))

    def _layers(self, tp: int, ep: int) -> list[_Layer]:
        sizes = Sizes(self.config.family, self.config.keys, tp, ep)
        parse_size(str(sizes("num_hidden_layers")), "num_hidden_layers")
        return [
            _Layer(
                layer,
                n=parse_size(str(sizes(layer.n)), f"N of {layer.name}"),
                k=parse_size(str(sizes(layer.k)), f"K of {layer.name}"),
                count=count,
                bias=bool(sizes(layer.bias)),
                in_vision=block == _VISION,
            )
            for block in self.config.family.blocks
            if block != _VISION or self.config.has_vision
            for layer in catalogue().blocks[block]
            if (count := sizes(layer.count)) > 0
        ]

    def _shapes(self, layer: _Layer, tokens: int, dtype: DType) -> Iterator[Shape]:
        n, k, storage = layer.n, layer.k, self.options.format_b
        products = {
            "": Problem(m=tokens, n=n, k=k, dtype=dtype, trans_b=True, format_b=storage, bias=layer.bias)
        }
        if self.options.training:
            products[" (input gradient)"] = Problem(m=tokens, n=k, k=n, dtype=dtype, format_b=storage)
            products[" (weight gradient)"] = Problem(m=n, n=k, k=tokens, dtype=dtype, trans_a=True)
        for suffix, problem in products.items():
            yield Shape(
                problem,
                self.options.target(),
                self.options.op,
                name=layer.formulas.name + suffix,
                count=layer.count,
                tokens=tokens,
                # A step without images does not run the vision tower.
                group=self.group + ", vision tower" * layer.in_vision,
                notes=(layer.formulas.note,) if layer.formulas.note else (),
            )

    def _experts(self, routed: list[_Layer]) -> list[Skipped]:
        ep, sizes = self.options.ep, Sizes(self.config.family, self.config.keys)
        if not routed:
            if ep > 1:
                raise InputError(
                    f"--ep {ep} is impossible: this {self.config.model_type} model has no experts"
                )
            return []
        experts, chosen = sizes("num_experts"), sizes("num_experts_per_tok")
        if experts % ep:
            raise InputError(f"--ep {ep} is impossible: it does not divide the {experts} experts")
        work = {
            layer.formulas.name: layer.n * layer.k * layer.count * (chosen if layer.formulas.routed else 1)
            for layer in self._layers(tp=1, ep=1)
            if not layer.in_vision
        }
        return [
            Skipped(
                what=f"{layer.formulas.name} (N {layer.n}, K {layer.k}; "
                f"{layer.count} layers x {experts // ep} experts)",
                reason=f"experts run as GroupedMatmul, not {self.options.op}; "
                f"{share:.1%} of the FLOPs in the model's linear layers",
                flops_share=round(share, 4),
            )
            for layer in routed
            for share in [work[layer.formulas.name] / sum(work.values())]
        ]

    def _dtype(self) -> DType:
        stated = self.config.keys.get("dtype") or self.config.keys.get("torch_dtype")
        try:
            return self.options.dtype or (parse_dtype(str(stated)) if stated else DEFAULT_DTYPE)
        except InputError:
            raise InputError(
                f"the config's dtype {quoted(str(stated))} is not modelled: give --dtype"
            ) from None

    def _notes(self, dtype: DType) -> list[str]:
        notes = []
        if not self.options.tokens:
            notes.append(f"no --tokens given: using {','.join(map(str, DEFAULT_TOKENS))}")
        if "quantization_config" in self.config.keys and not self.options.dtype:
            notes.append(
                f"the config is of a quantised model, but its layers are taken as {dtype}: see --dtype"
            )
        return notes
