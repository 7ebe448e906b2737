"""What can be changed in a model whose config we have: its weights' layout, its MLPs and its vocabulary."""

import shlex
from collections.abc import Iterator, Sequence
from functools import partial

from tiling.errors import InputError
from tiling.optimize.proposals import (
    MLP_PADDING_IS_EXACT,
    NZ_LINES,
    NZ_MEANS,
    Lever,
    Proposal,
    nz_switch,
    wider,
)
from tiling.optimize.report import Action
from tiling.wording import byte_size
from tiling.workloads.models import serving
from tiling.workloads.models.model import MlpWidth, Model
from tiling.workloads.models.quantisation import FLOAT
from tiling.workloads.workload import Shape

_VOCABULARY_UNITS = 16, 128, 256


def model_levers(model: Model) -> list[Lever]:
    levers: list[Lever] = [partial(_mlp_padding, model, width) for width in model.mlp_widths()]
    if not model.options.training:
        levers += [partial(_nz, model), partial(_vocabulary, model)]
    return levers


def _nz(model: Model, shapes: Sequence[Shape]) -> Iterator[Proposal]:
    action = nz_switch(model.options.cann)
    if model.config.family.diffusion:
        own = {"how": "Cast the weight of each Linear layer with torch_npu.npu_format_cast(weight, 29)"}
        action = Action(kind=action.kind, title=action.title, evidence="", **own, details=[NZ_MEANS])
        action.lines = NZ_LINES
    yield _relaid(action, model, model.under(format_b="NZ"), shapes)


def _mlp_padding(model: Model, width: MlpWidth, shapes: Sequence[Shape]) -> Iterator[Proposal]:
    shard = width.size // width.shards
    what = "the vision tower's MLP" if width.layers[0].in_vision else "the MLP"
    if any(layer.role == "expert" for layer in width.layers):
        what = "each expert"
    for size in wider(shard):
        total, key = size * width.shards, width.key.replace("vision.", "vision_config.")
        words = ["tilewright", "pad", "MODEL", "--out", "PADDED", "--width", f"{key}={total}"]
        words += [
            "--tp",
            str(model.options.tp),
            *(["--ep", str(model.options.ep)] if model.options.ep > 1 else []),
        ]
        command = shlex.join(words)
        quantised = any(layer.scheme.name != FLOAT.name for layer in width.layers)
        how = "Pad the float checkpoint, then quantise it" if quantised else "Serve a padded copy"
        if len(model.mlp_widths()) > 1:
            how += " (to pad other widths too, give every --width to one command)"
        action = Action(
            kind="padding",
            title=f"Pad {what} from {shard:,} to {size:,} channels on each chip",
            evidence="",
            how=f"{how}: `{command}`",
            details=[
                f"{key} goes from {width.size:,} to {total:,}. It changes "
                f"{', '.join(layer.name for layer in width.layers)} together, and the saving is net of all.",
                MLP_PADDING_IS_EXACT + " LoRA adapters need the same padding.",
            ],
            lines=command,
        )
        try:
            proposal = _relaid(action, model, model.padded(width.key, total), shapes)
        except InputError:
            continue
        action.details.append(f"The weights grow by {_growth(proposal, shapes)} on each chip.")
        yield proposal


def _vocabulary(model: Model, shapes: Sequence[Shape]) -> Iterator[Proposal]:
    tied = bool(model.config.keys.get("tie_word_embeddings"))
    for unit in _VOCABULARY_UNITS:
        padding = unit * model.options.tp
        if padding % serving.VOCABULARY_PADDING:
            continue
        action = Action(
            kind="padding",
            title=f"Pad each chip's share of the vocabulary to a multiple of {unit}",
            evidence="",
            how=serving.vocabulary_edit(padding, tied),
            lines=f"ParallelLMHead(..., padding_size={padding})",
        )
        if tied:
            action.lines += f"\nVocabParallelEmbedding(..., padding_size={padding})"
        yield _relaid(action, model, model.with_vocabulary_shards_of(unit), shapes)


def _relaid(action: Action, model: Model, other: Model, shapes: Sequence[Shape]) -> Proposal:
    """Only the members that differ are carried over, so that earlier changes to the shapes stay."""
    updates = {
        (old.group, old.tokens, old.name): {
            name: to for name, to in new.problem if getattr(old.problem, name) != to
        }
        for old, new in zip(model.workload().shapes, other.workload().shapes, strict=True)
        if old.problem != new.problem
    }
    problems = {
        place: shape.problem.changed(**update)
        for place, shape in enumerate(shapes)
        if (update := updates.get((shape.group, shape.tokens, shape.name)))
    }
    return Proposal(action, problems)


def _growth(proposal: Proposal, shapes: Sequence[Shape]) -> str:
    """Each layer counts once, whatever the token counts, ranks and gradients that use its weight."""
    by_layer = {}
    for place, new in proposal.problems.items():
        shape, old = shapes[place], shapes[place].problem
        if not shape.name.endswith(("gradient)", "ranks)")):
            elements = (new.n * new.k - old.n * old.k) * (old.groups or 1)
            by_layer[shape.name] = elements * old.element_bytes * shape.count
    return byte_size(sum(by_layer.values()))
