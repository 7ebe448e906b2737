"""A config's layers on one rank: their sizes, and how many of each are quantised in which way."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from simulator.errors import LimitError
from tiling.errors import InputError
from tiling.workloads.cells import parse_size
from tiling.workloads.models.config import ModelConfig
from tiling.workloads.models.families import LayerFormulas, Role
from tiling.workloads.models.formulas import Formulas
from tiling.workloads.models.quantisation import FLOAT, Place, Quantisation, Scheme

MAX_KINDS_OF_LAYER = 200
MAX_QUANTISED_LAYERS = 1000


@dataclass(frozen=True)
class Layer:
    """The layers of one kind that have one scheme."""

    name: str
    formulas: LayerFormulas
    n: int
    k: int
    count: int
    bias: bool
    in_vision: bool
    scheme: Scheme = FLOAT

    @property
    def role(self) -> Role:
        return self.formulas.role

    @property
    def can_be_nz(self) -> bool:
        """CANN refuses an NZ weight of one row or one column."""
        return 1 not in (self.n, self.k)


def layers_of(config: ModelConfig, sizes: Formulas) -> list[Layer]:
    """Before quantisation."""
    family = config.family
    if not family.diffusion:
        parse_size(str(sizes("num_hidden_layers")), "num_hidden_layers")
    blocks = [(block, False) for block in family.blocks]
    blocks += [(block, True) for block in family.vision_blocks if config.has_vision]
    kinds = [(layer, in_vision) for block, in_vision in blocks for layer in config.catalogue.blocks[block]]
    if len(kinds) > MAX_KINDS_OF_LAYER:
        raise LimitError(f"a family is limited to {MAX_KINDS_OF_LAYER} kinds of layer")
    layers = [
        Layer(
            layer.name,
            layer,
            n=parse_size(str(sizes(layer.n)), f"N of {layer.name}"),
            k=parse_size(str(sizes(layer.k)), f"K of {layer.name}"),
            count=count,
            bias=bool(sizes(layer.bias)),
            in_vision=in_vision,
        )
        for layer, in_vision in kinds
        if (count := sizes(layer.count)) > 0
    ]
    if not layers:
        raise InputError("the config's sizes leave the model with no layer")
    return layers


def quantised(
    layers: Sequence[Layer], sizes: Formulas, quantisation: Quantisation
) -> tuple[list[Layer], list[str]]:
    """The layers by scheme, and the names of those that a description omits, which stay 16-bit."""
    if max(sizes("num_hidden_layers"), *(layer.count for layer in layers)) > MAX_QUANTISED_LAYERS:
        raise LimitError(f"a quantised model is limited to {MAX_QUANTISED_LAYERS:,} layers")
    found, omitted = [], []
    for layer in layers:
        if not layer.formulas.parts:
            found.append(layer)
            continue
        schemes = [quantisation.scheme(layer.formulas, place) for place in _places(layer, sizes)]
        if None in schemes and layer.role != "head":
            omitted.append(layer.name)
        counts = Counter(scheme or FLOAT for scheme in schemes)
        for scheme, count in counts.items():
            name = f"{layer.name} ({scheme.name})" if len(counts) > 1 else layer.name
            found.append(replace(layer, name=name, count=count, scheme=scheme))
    return found, omitted


def _places(layer: Layer, sizes: Formulas) -> Iterator[Place]:
    """The model has this kind of layer at each depth at which its count grows."""
    if layer.in_vision or layer.role == "head":
        yield from (Place(layer.in_vision, number) for number in range(layer.count))
        return
    placed = 0
    for number in range(sizes("num_hidden_layers")):
        count = min(sizes.given(num_hidden_layers=number + 1)(layer.formulas.count), layer.count)
        yield from [Place(False, number)] * (count - placed)
        placed = max(placed, count)
