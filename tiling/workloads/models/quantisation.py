"""Which layers of a checkpoint are quantised, and how: ModelSlim, compressed-tensors and MindIE."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import SchemaError, SchemaValidator, core_schema

from tiling.errors import InputError
from tiling.workloads.cells import printable, quoted
from tiling.workloads.models.families import LayerFormulas

DESCRIPTION_FILE = "quant_model_description.json"

_LAYER = re.compile(r"(?:^|\.)(?:layers|layer|blocks|h)\.(\d{1,9})\.(.+)")
_MAX_PATTERNS = 200


class Scheme(NamedTuple):
    """How a layer is quantised, under ModelSlim's name for it."""

    name: str
    #: ModelSlim's static layers have an int32 bias, even where the model has none.
    adds_bias: bool = False
    #: A layer that compressed-tensors ignores is passed over by the server's NZ switch.
    stays_nd: bool = False


FLOAT, STATIC, DYNAMIC = Scheme("FLOAT"), Scheme("W8A8", adds_bias=True), Scheme("W8A8_DYNAMIC")


class Place(NamedTuple):
    in_vision: bool
    #: None outside the numbered layers.
    number: int | None


def locate(name: str) -> tuple[Place, str]:
    """Where a module of a checkpoint is, and its name there. Prefixes differ between exporters."""
    found = _LAYER.search(name)
    in_vision = "visual" in name or "vision" in name
    return Place(in_vision, int(found[1]) if found else None), found[2] if found else name


def _named(text: str) -> Scheme:
    name = text.strip().upper().replace("-", "_")
    # A mixed layer is static only on the decode instance of a split deployment.
    known = {"FLOAT": FLOAT, "W8A8": STATIC, "W8A8_MIX": DYNAMIC, "W8A8_PDMIX": DYNAMIC}
    return known.get(name, Scheme(printable(name)[:40]))


class _Modules:
    """Values by module name, to be found again from a layer's parts."""

    def __init__(self, values: Iterable[tuple[str, Scheme]]) -> None:
        self._at: dict[Place, dict[str, Scheme]] = defaultdict(dict)
        for name, value in values:
            place, rest = locate(name)
            # Layers that predict further tokens are numbered from 0 again.
            if not name.startswith("mtp."):
                self._at[place][rest] = value

    def of(self, layer: LayerFormulas, place: Place) -> set[Scheme]:
        inside, outside = self._at.get(place, {}), self._at.get(Place(place.in_vision, None), {})
        endings = tuple(f".{part}" for part in layer.parts)
        return {inside[part] for part in layer.parts if part in inside} or {
            value for name, value in outside.items() if f".{name}".endswith(endings)
        }


@dataclass
class Quantisation:
    """One scheme for the language model's attention and MLPs. Subclasses know each layer's own."""

    #: Says where it comes from.
    note: str
    usual: Scheme = FLOAT

    def scheme(self, layer: LayerFormulas, place: Place) -> Scheme | None:
        """None where a description omits the layer."""
        if place.in_vision or layer.role not in ("attention", "mlp", "expert", "shared_expert"):
            return FLOAT
        # Experts have no static scheme.
        return DYNAMIC if self.usual == STATIC and layer.role.endswith("expert") else self.usual


class _Described(Quantisation):
    def __init__(self, description: Mapping[str, Any], source: str) -> None:
        weights = {
            name.removesuffix(".weight"): _named(value)
            for name, value in description.items()
            if isinstance(value, str) and name.endswith((".weight", "_proj"))
        }
        if not weights:
            raise InputError(f"{source} gives no scheme, such as W8A8, for any <layer>.weight")
        super().__init__(f"each layer is quantised as {source} says")
        self._modules, self._source = _Modules(weights.items()), source

    def scheme(self, layer: LayerFormulas, place: Place) -> Scheme | None:
        found = self._modules.of(layer, place)
        if len(found) > 1:
            raise InputError(
                f"{self._source} gives the parts of {layer.name} in layer {place.number} different schemes "
                f"({', '.join(sorted(scheme.name for scheme in found))}), and the server fuses them"
            )
        return found.pop() if found else None


class _Format(BaseModel):
    num_bits: int = 8
    type: str = "int"
    strategy: str | None = None
    dynamic: bool | str = False
    symmetric: bool = True


class _Group(BaseModel):
    targets: list[str]
    weights: _Format
    input_activations: _Format | None = None

    def scheme(self) -> Scheme | None:
        weights, inputs = self.weights, self.input_activations
        if inputs is None:
            is_known = (weights.type, weights.num_bits, weights.strategy) == ("int", 4, "group")
            return Scheme("W4A16") if is_known else None
        if not (weights.symmetric and inputs.symmetric) or {weights.type, inputs.type} != {"int"}:
            return None
        match weights.num_bits, weights.strategy, inputs.num_bits, inputs.strategy, inputs.dynamic:
            case 8, "channel", 8, "tensor", False:
                return Scheme(STATIC.name)
            case 8, "channel", 8, "token", True:
                return DYNAMIC
            case 4, "channel" | "group", 8, "token", True:
                return Scheme("W4A8_DYNAMIC")
        return None


class _CompressedConfig(BaseModel):
    config_groups: dict[str, _Group] = Field(min_length=1, max_length=32)
    ignore: list[str] | None = None


class _Selection:
    """A compressed-tensors list of modules: names, and patterns after `re:`."""

    def __init__(self, entries: list[str]) -> None:
        self.takes_all = "Linear" in entries
        self._names = _Modules((entry, FLOAT) for entry in entries if not entry.startswith("re:"))
        patterns = [f"(?:{entry[3:]})" for entry in entries if entry.startswith("re:")]
        if len(patterns) > _MAX_PATTERNS:
            raise InputError(f"quantization_config is limited to {_MAX_PATTERNS} patterns in a list")
        try:
            # Pydantic's engine takes linear time, so no pattern can hang a server.
            schema = core_schema.str_schema(pattern=f"^(?:{'|'.join(patterns)})")
            self._patterns = SchemaValidator(schema) if patterns else None
        except SchemaError:
            raise InputError(
                "a pattern in quantization_config is malformed or uses look-around: list the layers by name"
            ) from None

    def holds(self, layer: LayerFormulas, place: Place) -> bool:
        if self._names.of(layer, place):
            return True
        patterns = self._patterns
        return patterns is not None and any(map(patterns.isinstance_python, _spellings(layer, place)))


def _spellings(layer: LayerFormulas, place: Place) -> Iterator[str]:
    """The full names that checkpoints give to a layer's parts."""
    if layer.role == "head":
        yield from ("lm_head", "language_model.lm_head")
        return
    stacks = ["model.layers", "model.language_model.layers", "language_model.model.layers"]
    if place.in_vision:
        towers = ("visual.blocks", "vision_tower.vision_model.encoder.layers")
        stacks = [prefix + tower for tower in towers for prefix in ("", "model.")]
    yield from (f"{stack}.{place.number}.{part}" for stack in stacks for part in layer.parts)


class _CompressedTensors(Quantisation):
    def __init__(self, settings: Mapping[str, Any]) -> None:
        super().__init__("each layer is quantised as the config's compressed-tensors section says")
        try:
            config = _CompressedConfig.model_validate(settings)
        except ValidationError as error:
            first = error.errors()[0]
            where = printable(".".join(map(str, first["loc"])))[:200]
            raise InputError(f"quantization_config.{where}: {first['msg'].lower()}") from None
        self._ignored, self._groups = _Selection(config.ignore or []), []
        for name, group in config.config_groups.items():
            if not (scheme := group.scheme()):
                raise InputError(
                    f"vllm-ascend has no scheme on these chips for the compressed-tensors group "
                    f"{quoted(name)}: it takes symmetric integer W8A8 and W4A8, and W4A16"
                )
            self._groups.append((_Selection(group.targets), scheme))

    def scheme(self, layer: LayerFormulas, place: Place) -> Scheme:
        if self._ignored.holds(layer, place):
            return Scheme(FLOAT.name, stays_nd=layer.role != "expert")
        named = (scheme for targets, scheme in self._groups if targets.holds(layer, place))
        # The server's head is no Linear.
        general = (scheme for targets, scheme in self._groups if targets.takes_all and layer.role != "head")
        return next(named, None) or next(general, FLOAT)


def asked_for(name: str) -> Quantisation | None:
    """The answer to --quantize."""
    if name == "none":
        return None
    return Quantisation(
        f"attention, MLPs and experts are taken as {name.upper()}. That needs a quantised checkpoint and "
        "changes the model's outputs; the time to quantise activations is not counted",
        _named(name),
    )


def of_checkpoint(keys: Mapping[str, Any], description: Mapping[str, Any] | None) -> Quantisation | None:
    """From a config's keys, and from the description file beside it, if there is one."""
    if description is not None:
        return _Described(description, DESCRIPTION_FILE)
    settings = keys.get("quantization_config")
    if isinstance(settings, dict) and any(key.endswith(".weight") for key in settings):
        return _Described(settings, "the config's quantization_config")
    if isinstance(settings, dict) and settings.get("quant_method") == "compressed-tensors":
        return _CompressedTensors(settings)
    if (stated := keys.get("quantize")) and (scheme := _named(str(stated))) != FLOAT:
        return Quantisation(
            f"the config says that the model is quantised as {scheme.name}, and no {DESCRIPTION_FILE} "
            "says which layers are: attention, MLPs and experts are all taken so",
            scheme,
        )
    return None
