"""Which tensors of a checkpoint an MLP's width runs through, and along which axis."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from tiling.arithmetic import round_up
from tiling.checkpoint.tensors import FLOAT_TYPES, StoredTensor, Widening
from tiling.errors import InputError
from tiling.problem import MAX_DIMENSION
from tiling.workloads.cells import quoted
from tiling.workloads.models.layers import Layer
from tiling.workloads.models.model import MlpWidth, Model
from tiling.workloads.models.quantisation import locate

FLOAT_ONLY = "only float weights can be padded: pad the 16-bit checkpoint, and quantise the result again"


class _Part(NamedTuple):
    """A module of an MLP, with the whole MLP's width before and after."""

    layer: Layer
    before: int
    after: int
    shards: int


def new_sizes(model: Model, given: Mapping[str, int], multiple: int | None) -> dict[str, int]:
    """By key of the config: those `given`, and the others with each rank's share rounded up to `multiple`."""
    widths = {width.key: width for width in model.mlp_widths()}
    known = ", ".join(f"{key} = {width.size}" for key, width in widths.items()) or "none"
    if not widths or given.keys() - widths.keys():
        unknown = (
            f"{quoted(min(given.keys() - widths.keys()))} is not among them" if given else "give another"
        )
        raise InputError(f"the MLP widths of this model are {known}: {unknown}")
    sizes = {key: round_up(width.size, (multiple or 1) * width.shards) for key, width in widths.items()}
    sizes |= given
    for key, size in sizes.items():
        _check_size(widths[key], size)
    if not (changed := {key: size for key, size in sizes.items() if size != widths[key].size}):
        raise InputError(f"there is nothing to pad: the widths are already {known}")
    return changed


def _check_size(width: MlpWidth, size: int) -> None:
    if not width.size <= size <= MAX_DIMENSION:
        raise InputError(f"{width.key} is {width.size}, and cannot be padded to {size}")
    if size % width.shards:
        raise InputError(f"{width.key} = {size} cannot be cut into {width.shards} equal shards")


def plan_widenings(
    model: Model, sizes: Mapping[str, int], tensors: Mapping[str, StoredTensor]
) -> dict[str, Widening]:
    parts, widenings, weights = _parts(model, sizes), {}, Counter[str]()
    for name, tensor in tensors.items():
        place, rest = locate(re.sub(r"\.experts\.\d+\.", ".experts.0.", name))
        for (in_vision, module), part in parts.items():
            start = "^" if place.number is not None else r"(?:^|\.)"
            found = module in rest and re.search(rf"{start}{re.escape(module)}(?:$|[._](.+))", rest)
            if found and in_vision == place.in_vision:
                member = found[1] or "weight"
                if member not in ("weight", "bias") or tensor.dtype not in FLOAT_TYPES:
                    raise InputError(f"{quoted(name)} ({tensor.dtype}) is no float weight, and {FLOAT_ONLY}")
                if member == "weight" or not part.layer.formulas.row_parallel:
                    widenings[name] = _widening(name, tensor, part, _halves(module, part.layer))
                weights[part.layer.name] += member == "weight"
    for part in parts.values():
        if weights[part.layer.name] < part.layer.count:
            raise InputError(
                f"the checkpoint has {weights[part.layer.name]} weights for the {part.layer.count} layers of "
                f"{part.layer.name}: their names should end in one of {', '.join(part.layer.formulas.parts)}"
            )
    return widenings


def _parts(model: Model, sizes: Mapping[str, int]) -> dict[tuple[bool, str], _Part]:
    parts: dict[tuple[bool, str], _Part] = {}
    options = model.options
    expert_shards = 1 if options.ep > 1 else options.tp
    for width in model.mlp_widths():
        if width.key not in sizes:
            continue
        for layer in width.layers:
            shards = expert_shards if layer.role == "expert" else options.tp
            # Several shared experts are stored as one MLP, so its width is a multiple of the config's.
            down = [each for each in width.layers if each.role == layer.role and each.formulas.row_parallel]
            if not (down and layer.formulas.parts):
                raise InputError(f"the family does not say which weights {layer.name} is padded with")
            if layer.role == "expert" and layer.bias:
                raise InputError("this family interleaves its experts' gate and up, which cannot be padded")
            before = down[0].k * shards
            part = _Part(layer, before, before // width.size * sizes[width.key], shards)
            parts |= {(layer.in_vision, module): part for module in layer.formulas.parts}
    return parts


def _halves(module: str, layer: Layer) -> int:
    """Two if one weight holds both gate and up. ChatGLM's does, under the name of an MLP with no gate."""
    return 2 if "gate_up" in module or ("h_to_4h" in module and "gate_up" in layer.name) else 1


def _widening(name: str, tensor: StoredTensor, part: _Part, halves: int) -> Widening:
    """Most weights are stored [out, in]. GPT-2's and some stacks of experts are the other way round."""
    shape, extent, is_down = tensor.shape, halves * part.before, part.layer.formulas.row_parallel
    hidden = part.layer.n if is_down else part.layer.k
    if shape == (extent,):
        axis = 0
    elif sorted(shape[-2:]) != sorted((extent, hidden)):
        raise InputError(f"{quoted(name)} is {list(shape)}, but the config makes it {extent} by {hidden}")
    elif extent != hidden:
        axis = len(shape) - 2 + shape[-2:].index(extent)
    elif len(shape) == 2 and ".c_" not in name:
        axis = int(is_down)
    else:
        raise InputError(f"{quoted(name)} is square and stored either way round, so its width cannot be told")
    return Widening(axis, halves * part.shards, halves * part.after)
