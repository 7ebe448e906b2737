"""What can be changed where only calls are known: in a profile or a shape list."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from typing import Any

from tiling.advice.advisor import Advisor
from tiling.advice.timer import Timer
from tiling.optimize.ledger import Account
from tiling.optimize.proposals import (
    MLP_PADDING_IS_EXACT,
    NZ_LINES,
    NZ_MEANS,
    Lever,
    Proposal,
    nz_switch,
    wider,
)
from tiling.optimize.report import Action, ActionKind
from tiling.problem import Problem
from tiling.workloads.workload import Shape

#: Only the weights that take most time get advice of their own.
_MOST_WEIGHTS = 16
#: A model calls each of its other layers at least this many times for each call of lm_head.
_LEAST_LAYERS = 4
#: In hidden sizes. Anything wider is a vocabulary, whose gradient looks like an MLP's way back.
_WIDEST_MLP = 8
_ONE_LAYER_ONLY = "it needs an edit of the model's code, whose other costs a profile does not show"
_VOCABULARY = (
    "Under vLLM, pass a padding_size to ParallelLMHead that gives each chip {n:,} rows. Elsewhere, add zero "
    "rows to the head's weight and take logits[..., :vocab_size]. Never raise vocab_size itself"
)


@dataclass(frozen=True)
class _Weight:
    """The calls that may share one weight: they differ only in their rows. Most time first."""

    accounts: list[Account]

    @property
    def shape(self) -> Shape:
        return self.accounts[0].shape

    @property
    def problem(self) -> Problem:
        return self.shape.problem

    @property
    def calls(self) -> int:
        return sum(account.shape.count for account in self.accounts)

    @property
    def is_stored(self) -> bool:
        """In a gradient or a batched product, B is made anew for each call."""
        return not self.problem.trans_a and self.problem.batch == 1

    @property
    def name(self) -> str:
        return self.shape.name or f"the weight with N {self.problem.n}, K {self.problem.k}"

    def changed(self, shapes: Sequence[Shape], **update: Any) -> dict[int, Problem]:
        places = (place for account in self.accounts for place in account.places)
        return {place: shapes[place].problem.changed(**update) for place in places}


def call_levers(accounts: Sequence[Account], timer: Timer) -> tuple[list[Lever], list[Lever]]:
    """The levers that act on a whole model, and those for single weights, which are tried after them."""
    weights = _weights(accounts)
    head, heaviest = _head(weights), weights[:_MOST_WEIGHTS]
    whole: list[Lever] = []
    # Weight gradients mark a training run, and NZ weights are for inference.
    trains = any(account.shape.ran_as and account.shape.problem.trans_a for account in accounts)
    if not trains:
        whole.append(partial(_nz, [weight for weight in weights if weight is not head], head))
    paired: set[int] = set()
    # The narrowest first: the gradient of a fused gate and up looks like a down of twice the width.
    for down in sorted(heaviest, key=lambda weight: weight.problem.k):
        if id(down) not in paired and any(_feeds(up, down) for up in weights):
            members = [weight for weight in weights if _width_in(weight, down)]
            whole.append(partial(_mlp_padding, members, down))
            paired |= set(map(id, members))
    advisor = Advisor([], timer)
    single = [partial(_advice, advisor, w, w is head, id(w) in paired, trains) for w in heaviest]
    return whole, list(single)


def _weights(accounts: Sequence[Account]) -> list[_Weight]:
    sharing: dict[Hashable, list[Account]] = defaultdict(list)
    for account in sorted(accounts, key=lambda account: -account.spent_us):
        p, alone = account.shape.problem, not _Weight([account]).is_stored
        key = p.n, p.k, p.dtype, p.trans_b, p.format_b, p.groups, account.shape.target
        sharing[account if alone else key].append(account)
    weights = map(_Weight, sharing.values())
    return sorted(weights, key=lambda weight: -sum(account.spent_us for account in weight.accounts))


def _head(weights: Sequence[_Weight]) -> _Weight | None:
    """A profile names no layer. lm_head is the widest, and runs once in a step."""
    plain = [weight for weight in weights if weight.is_stored and not weight.problem.groups]
    widest = max(plain, key=lambda weight: weight.problem.n, default=None)
    if widest and widest.calls * _LEAST_LAYERS <= max(weight.calls for weight in weights):
        return widest if widest.problem.n > widest.problem.k else None
    return None


def _feeds(up: _Weight, down: _Weight) -> bool:
    """Whether the two look like an MLP: hidden to a width (or twice it, gated), and back."""
    first, second = up.problem, down.problem
    alike = up.is_stored and down.is_stored and first.groups == second.groups
    mirrored = first.k == second.n and first.n in (second.k, 2 * second.k)
    # The hidden size cannot be padded, so of two plain layers the wider side is taken as the MLP's.
    widens = first.n == 2 * second.k or second.k > second.n
    return alike and mirrored and widens and second.n != second.k <= _WIDEST_MLP * second.n


def _width_in(weight: _Weight, down: _Weight) -> str | None:
    """The size of a call that follows the width of this MLP, if one does. Gradients have one too."""
    problem, hidden, width = weight.problem, down.problem.n, down.problem.k
    if problem.groups != down.problem.groups or problem.batch > 1:
        return None
    for name, other in permutations("mn" if problem.trans_a else "nk"):
        if getattr(problem, name) in (width, 2 * width) and getattr(problem, other) == hidden:
            return name
    return None


def _nz(weights: Sequence[_Weight], head: _Weight | None, shapes: Sequence[Shape]) -> Iterator[Proposal]:
    converted = [weight for weight in weights if _converted_by_the_switch(weight, shapes)]
    if converted:
        details = ["In your own PyTorch code, cast each Linear layer's weight instead, with the lines given."]
        if head:
            details.append(f"We take {head.name} to be lm_head, which the switch leaves alone.")
        action = nz_switch(converted[0].shape.target.cann, *details)
        action.lines = NZ_LINES
        changes = (weight.changed(shapes, format_b="NZ") for weight in converted)
        yield Proposal(action, {place: problem for change in changes for place, problem in change.items()})


def _converted_by_the_switch(weight: _Weight, shapes: Sequence[Shape]) -> bool:
    problem, layouts = weight.problem, weight.accounts[0].places
    is_layer = bool(problem.groups) or any(shapes[place].problem.trans_b for place in layouts)
    return weight.is_stored and is_layer and problem.element_bytes == 2 and problem.format_b == "ND"


def _mlp_padding(members: Sequence[_Weight], down: _Weight, shapes: Sequence[Shape]) -> Iterator[Proposal]:
    width = down.problem.k
    names = " and ".join(dict.fromkeys(weight.name for weight in members if weight.is_stored))
    for size in wider(width):
        problems: dict[int, Problem] = {}
        for weight in members:
            if name := _width_in(weight, down):
                problems |= weight.changed(shapes, **{name: getattr(weight.problem, name) // width * size})
        action = Action(
            kind="padding",
            title=f"Pad the MLP from {width:,} to {size:,} channels on each chip",
            evidence="",
            how=f"Add {size - width} zero rows to each shard of gate and up, and as many zero columns to "
            "down. `tilewright pad` does that to a checkpoint",
            details=[
                f"We take {names} to be one MLP. They change together, and the saving is net of all.",
                MLP_PADDING_IS_EXACT,
            ],
        )
        yield Proposal(action, problems)


def _advice(
    advisor: Advisor, weight: _Weight, is_head: bool, in_an_mlp: bool, trains: bool, shapes: Sequence[Shape]
) -> Iterator[Proposal]:
    account = weight.accounts[0]
    shape = shapes[account.places[0]]
    for found in () if account.doubt else advisor.alternatives(shape):
        update = {name: to for name, to in found.problem if getattr(shape.problem, name) != to}
        # A square weight hides its transpose, and an NZ weight is not transposed in place.
        settled = len(account.places) > 1 or shape.problem.format_b == "NZ"
        if not found.worthwhile or ("trans_b" in update and settled):
            continue
        if (update.keys() & {"n", "k"} and in_an_mlp) or (trains and "format_b" in update):
            continue
        # A weight that the switch has converted stays so.
        if update.get("format_b") == weight.problem.format_b:
            continue
        pads_vocabulary = is_head and update.keys() == {"n"}
        kind, how, lines = _instructions(update)
        action = Action(
            kind=kind,
            title=f"For {weight.name}: {found.change}",
            evidence="",
            how=_VOCABULARY.format(**update) if pads_vocabulary else how,
            left_out=_ONE_LAYER_ONLY if weight.shape.ran_as and not pads_vocabulary else None,
            details=[found.cause, *found.notes, *([NZ_MEANS] if "format_b" in update else [])],
            lines=lines,
        )
        problems = weight.changed(shapes, **{name: to for name, to in update.items() if name != "m"})
        yield Proposal(action, problems | _Weight([account]).changed(shapes, **update))


def _instructions(update: dict[str, Any]) -> tuple[ActionKind, str, str]:
    if update.get("format_b") == "NZ":
        how = "Cast it with torch_npu.npu_format_cast(weight, 29). vllm-ascend has no switch for one layer"
        return "weight_layout", how, NZ_LINES
    if "format_b" in update:
        line = "layer.weight.data = torch_npu.npu_format_cast(layer.weight.data, 2)"
        return "weight_layout", "Cast it back with torch_npu.npu_format_cast(weight, 2)", line
    if "trans_b" in update:
        line = "layer.weight.data = layer.weight.data.t().contiguous().t()"
        return "weight_layout", f"Once, after loading: `{line}`", line
    steps = {
        "m": "make the input with more rows, and drop them from the output",
        "n": "add zero outputs to the weight once, and drop them from the result",
        "k": "add zero inputs to the weight once, and have the layer before make its output that wide",
    }
    how = "; ".join(text for name, text in steps.items() if name in update)
    kind: ActionKind = "token_sizes" if update.keys() == {"m"} else "padding"
    return kind, f"{how.capitalize()}. A copy in each call would cost more than is counted here", ""
