"""A model on one rank, as a workload."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count as numbers
from typing import Any, NamedTuple

from tiling.arithmetic import round_up
from tiling.errors import InputError
from tiling.problem import DType
from tiling.workloads.cells import parse_dtype, quoted
from tiling.workloads.limits import check_problem_count
from tiling.workloads.models import quantisation, serving
from tiling.workloads.models.config import ModelConfig
from tiling.workloads.models.formulas import Formulas
from tiling.workloads.models.layers import Layer, layers_of, quantised
from tiling.workloads.models.quantisation import STATIC, Quantisation
from tiling.workloads.models.step import MODELLED_SCHEMES, Step
from tiling.workloads.options import DEFAULT_DTYPE, WorkloadOptions
from tiling.workloads.routing import AUTO
from tiling.workloads.workload import WARNING, Shape, Skipped, Workload

DEFAULT_TOKENS = (1, 32, 4096)
#: Ends the group of a model's vision layers, which are totalled apart.
VISION_TOWER = ", vision tower"


class MlpWidth(NamedTuple):
    """A member of the config that sizes MLPs. Padding it changes all its layers together."""

    #: As in `Model.padded`. One of the vision tower's starts with `vision.`.
    key: str
    size: int
    #: The parts that it is cut into. A padded size must be a multiple of this.
    shards: int
    layers: tuple[Layer, ...]


@dataclass(frozen=True)
class Model:
    """A config with the options that it was read under.

    With the op `auto` its calls are those that vllm-ascend makes. With one op type, each linear layer has
    one row for each token, and experts are skipped.
    """

    config: ModelConfig
    options: WorkloadOptions
    #: Values that replace the config's, or the server's `vocabulary_padding`.
    padding: Mapping[str, int] = field(default_factory=dict)

    def under(self, **options: Any) -> "Model":
        """The same model under other options. As in the server, `ep` follows `tp`."""
        now = self.options
        if "tp" in options and self.served and now.ep > 1 and now.ep == self.replicas * now.tp:
            options = {"ep": self.replicas * options["tp"], "dp": self.replicas} | options
        return replace(self, options=replace(now, **options))

    def padded(self, key: str, size: int) -> "Model":
        """With one of `mlp_widths` at a larger size."""
        return replace(self, padding={**self.padding, key: size})

    def with_vocabulary_shards_of(self, unit: int) -> "Model":
        """With each rank's share of the vocabulary padded to a multiple of `unit`."""
        return self.padded("vocabulary_padding", unit * self.options.tp)

    def at_server_tokens(self) -> "Model":
        """At the token counts that a server runs, unless some were given."""
        if self.options.tokens or self.options.training or self.config.family.diffusion:
            return self
        return self.under(tokens=serving.server_tokens(self.options))

    @property
    def served(self) -> bool:
        return self.config.family.diffusion or (self.options.op == AUTO and not self.options.training)

    @property
    def replicas(self) -> int:
        """The data-parallel degree. The server's expert-parallel degree is dp x tp, and so implies it."""
        options = self.options
        return max(options.dp, options.ep // options.tp if self.served else 1)

    @property
    def group(self) -> str:
        options = self.options
        words = {
            self.config.model_type: True,
            f"TP {options.tp}": not self.config.family.diffusion,
            f"DP {self.replicas}": self.replicas > 1,
            f"EP {options.ep}": options.ep > 1,
            "training": options.training,
        }
        return ", ".join(word for word, applies in words.items() if applies)

    @cached_property
    def tokens(self) -> tuple[int, ...]:
        if self.options.tokens or not self.config.family.diffusion:
            return self.options.tokens or DEFAULT_TOKENS
        return (self._sizes("usual_tokens * images"),)

    @cached_property
    def dtype(self) -> DType:
        """Of the activations, and of the layers that are not quantised."""
        if self.options.dtype and not self._asks_for_int8:
            return self.options.dtype
        if not (stated := self._stated_dtype):
            return self.config.family.dtype or ("bf16" if self.served else DEFAULT_DTYPE)
        try:
            return parse_dtype(str(stated))
        except InputError:
            raise InputError(
                f"the config's dtype {quoted(str(stated))} is not modelled: give --dtype"
            ) from None

    @property
    def further_members(self) -> set[str]:
        """The further members of the options that its calls take."""
        if self.config.family.diffusion:
            return {"batch"}
        return {"group_sizes", "skew"} if self._has_experts and self.options.op == AUTO else set()

    @property
    def layers(self) -> list[Layer]:
        return self._layers_and_notes[0]

    def layer_of(self, name: str) -> Layer:
        """The layer behind the name of one of this model's shapes or results."""
        own = (layer for layer in self.layers if f"{name} (".startswith(f"{layer.name} ("))
        return max(own, key=lambda layer: len(layer.name))

    def mlp_widths(self) -> list[MlpWidth]:
        by_key: dict[str, list[Layer]] = {}
        for layer in self.layers:
            if layer.formulas.width:
                by_key.setdefault(self._sizes.config_key(layer.formulas.width), []).append(layer)
        shards = {"expert": self._sizes("expert_tp")}
        return [
            MlpWidth(
                key,
                self._sizes(layers[0].formulas.width or key),
                max(shards.get(layer.role, self.options.tp) for layer in layers),
                tuple(layers),
            )
            for key, layers in by_key.items()
        ]

    def workload(self) -> Workload:
        self._check_degrees()
        check_problem_count(len({(layer.n, layer.k) for layer in self.layers}) * len(self.tokens))
        listed = [layer for layer in self.layers if not self._why_skipped(layer)]
        pairs = numbers()
        shapes = [shape for tokens in self.tokens for shape in self._shapes(listed, tokens, pairs)]
        return Workload([*shapes, *self._skipped()], list(self._notes()))

    @cached_property
    def _sizes(self) -> Formulas:
        config, options = self.config, self.options
        given = {
            "tp": options.tp,
            "shared_tp": options.tp,
            "expert_tp": 1 if options.ep > 1 else options.tp * options.dp,
            "vocabulary_padding": self.padding.get("vocabulary_padding", serving.VOCABULARY_PADDING),
            "from_cann_9": options.cann >= "9.0",
            "images": options.further.get("batch", 1),
        }
        defaults = config.catalogue.defaults | config.family.defaults
        sizes = Formulas({**config.keys, **self.padding}, config.family.fixed, defaults, given)
        if config.family.diffusion:
            return sizes.given(text_tokens=options.text_tokens or sizes("usual_text_tokens * images"))
        return sizes.given(shared_tp=1) if options.sequence_parallel else sizes

    @property
    def _stated_dtype(self) -> Any:
        return self.config.keys.get("dtype") or self.config.keys.get("torch_dtype")

    @property
    def _asks_for_int8(self) -> bool:
        """A server runs int8 only as W8A8."""
        return self.options.dtype == "int8" and self.served and not self.config.family.diffusion

    @cached_property
    def _layers_and_notes(self) -> tuple[list[Layer], list[str]]:
        layers, notes = layers_of(self.config, self._sizes), list[str]()
        if not (found := self._quantisation(notes)):
            return layers, notes
        layers, omitted = quantised(layers, self._sizes, found)
        notes.append(found.note)
        if omitted:
            notes.append(
                f"{WARNING}the quantisation description omits some or all of {', '.join(omitted)}, "
                f"which are taken as {self.dtype}"
            )
        return layers, notes

    def _quantisation(self, notes: list[str]) -> Quantisation | None:
        options, keys = self.options, self.config.keys
        if options.training or self.config.family.diffusion:
            if options.quantize not in (None, "none"):
                raise InputError("--quantize applies to a language model that is served")
            return None
        if options.quantize or self._asks_for_int8:
            return quantisation.asked_for(options.quantize or "w8a8-dynamic")
        if options.dtype == "int8":
            return None
        try:
            found = quantisation.of_checkpoint(keys, self.config.description)
        except InputError as error:
            if self.served or self.config.description is not None:
                raise InputError(f"{error}. --quantize none reads it as {self.dtype}") from None
            found = None
        if not found and "quantization_config" in keys:
            notes.append(
                f"the config is of a model quantised in a way that these chips do not run, so its layers are "
                f"taken as {self.dtype}: give the folder of the converted copy, or see --quantize"
            )
        return found

    def _check_degrees(self) -> None:
        options, name = self.options, self.config.model_type
        if self.config.family.diffusion and (options.tp > 1 or options.dp > 1):
            raise InputError(f"a {name} is read as diffusers runs it, unsharded: leave out --tp and --dp")
        if options.sequence_parallel and options.tp == 1:
            raise InputError("--sequence-parallel shares tokens among the ranks, so it needs --tp above 1")
        if options.ep > 1 and not self._has_experts:
            raise InputError(f"--ep {options.ep} is impossible: this {name} model has no experts")
        if options.ep > 1 and (experts := self._sizes("num_experts")) % options.ep:
            raise InputError(f"--ep {options.ep} is impossible: it does not divide the {experts} experts")
        if options.dp > 1 and options.ep not in (1, options.dp * options.tp):
            raise InputError(
                f"--ep {options.ep} is impossible: the server spreads experts over all "
                f"{options.dp * options.tp} ranks (--dp x --tp), or slices each of them"
            )

    @property
    def _has_experts(self) -> bool:
        return any(layer.role == "expert" for layer in self.layers)

    def _step(self, tokens: int) -> Step:
        options = self.options
        shared = options.sequence_parallel and (
            self._has_experts or tokens > serving.DENSE_SEQUENCE_PARALLEL_ABOVE
        )
        rows, most = round_up(tokens, options.tp) if shared else tokens, serving.largest_decode(options)
        first = (layer for layer in self.layers if layer.role == "attention")
        sizes = self._sizes.given(
            tokens=rows,
            decode=self.served and tokens <= most,
            requests=min(tokens, most),
            static_attention=any(layer.scheme.name == STATIC.name for layer in list(first)[:1]),
        )
        return Step(sizes, options, self.dtype, rows, self.served, shared, self.replicas)

    def _shapes(self, layers: list[Layer], tokens: int, pairs: Iterator[int]) -> Iterator[Shape]:
        step, options = self._step(tokens), self.options
        for layer in layers:
            calls = list(step.calls(layer))
            # The ranks run side by side, so a step's total counts one of their two calls.
            pair = next(pairs) if calls[1:] and not options.training else None
            for call in calls:
                yield Shape(
                    call.problem,
                    options.target(),
                    options.op,
                    name=layer.name + call.suffix,
                    count=call.count,
                    tokens=tokens,
                    # A step without images does not run the vision tower.
                    group=self.group + VISION_TOWER if layer.in_vision else self.group,
                    alternatives=pair,
                    called_as=call.called_as,
                    notes=() if self.served else _notes_without_a_server(layer),
                )

    def _why_skipped(self, layer: Layer) -> str | None:
        if layer.scheme.name not in MODELLED_SCHEMES:
            return f"it is quantised as {layer.scheme.name}, whose op is not modelled"
        if layer.role == "expert" and self.options.op != AUTO:
            return f"experts run as GroupedMatmul, not {self.options.op} (--op auto lists them)"
        return None

    def _skipped(self) -> Iterator[Skipped]:
        skipped = [(layer, reason) for layer in self.layers if (reason := self._why_skipped(layer))]
        work = self._whole_work() if skipped else {}
        for layer, reason in skipped:
            experts = ""
            if layer.role == "expert":
                experts = f" x {self._sizes('num_experts') // self.options.ep} experts"
            share = work.get(layer.formulas.name, 0) * layer.count / work[""]
            yield Skipped(
                what=f"{layer.name} (N {layer.n}, K {layer.k}; {layer.count} layers{experts})",
                reason=f"{reason}; {share:.1%} of the FLOPs in the model's linear layers",
                flops_share=round(share, 4),
            )

    def _whole_work(self) -> dict[str, int]:
        """For one token on one rank of one: by layer for one call, and under "" for the language model."""
        sizes, work = self._sizes.given(tp=1, shared_tp=1, expert_tp=1), {"": 0}
        for layer in layers_of(self.config, sizes):
            if not layer.in_vision and layer.formulas.batch == "1":
                chosen = sizes("num_experts_per_tok") if layer.role == "expert" else 1
                work[layer.name] = layer.n * layer.k * chosen
                work[""] += work[layer.name] * layer.count
        return work | {"": max(work[""], 1)}

    def _notes(self) -> Iterator[str]:
        options, family = self.options, self.config.family
        yield from self._layers_and_notes[1]
        if not options.tokens:
            yield f"no --tokens given: using {','.join(map(str, self.tokens))}"
        if not (options.dtype or self._stated_dtype):
            yield f"the config names no type, so {self.dtype} was assumed: see --dtype"
        if self.config.has_vision and not family.vision_blocks:
            yield "the vision tower's layers are not known, and are left out"
        if options.training and options.op == AUTO and self._has_experts:
            yield "the experts' weight gradients are not modelled, and are left out"
        if family.diffusion:
            yield (
                f"one forward pass, where --tokens counts image tokens, with {self._sizes('text_tokens'):,} "
                "text tokens (--text-tokens). The text encoder and the VAE are left out"
            )
        elif self.served:
            yield from self._notes_on_serving()
        if options.format_b == "NZ" and not options.training and not family.diffusion:
            yield f"NZ is applied as vllm-ascend's switch does: to {serving.NZ_CONVERTS}"
        if options.format_b == "NZ" and (thin := [each.name for each in self.layers if not each.can_be_nz]):
            yield (
                f"{WARNING}CANN refuses {', '.join(thin)} as NZ, since its N or K is 1. It is listed as ND; "
                "a server that converts it will fail"
            )

    def _notes_on_serving(self) -> Iterator[str]:
        options, most = self.options, serving.largest_decode(self.options)
        if max(self.tokens) > most:
            yield (
                f"a step of over {most:,} tokens is taken as prefill, in which at most {most:,} rows "
                "reach lm_head: see --max-num-seqs"
            )
        if options.ep > 1 and options.ep != options.dp * options.tp:
            yield (
                f"vllm-ascend spreads experts over all --dp x --tp ranks, so --ep {options.ep} is taken with "
                f"{self.replicas} x {options.tp}; --tokens counts one replica's"
            )


def _notes_without_a_server(layer: Layer) -> tuple[str, ...]:
    if layer.role == "head":
        return ("every token is taken as sampled, as in decode and training; prefill samples far fewer",)
    return (layer.formulas.note,) if layer.formulas.note else ()


def models_of(workload: Workload) -> list[Model]:
    return [source for source in workload.models if isinstance(source, Model)]
