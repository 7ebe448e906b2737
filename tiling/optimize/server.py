"""The server's own settings: how it is started, the sizes that it captures, and its parallel degree."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from pydantic import BaseModel

from tiling.advice.timer import Timer
from tiling.errors import InputError
from tiling.optimize.ledger import Ledger
from tiling.optimize.report import Action
from tiling.workloads.models import serving
from tiling.workloads.models.model import Model
from tiling.workloads.workload import WARNING, Shape

_CONFIG = "--additional-config"
#: Doubling the chips is worth a word only if it saves this share of the matmul time.
_WORTH_MORE_CHIPS = 0.25
_WORTH_MORE_REPLICAS = 0.05
#: The usual gap between two capture sizes.
_FEW_ROWS = 8
#: The sizes of device memory in CANN's platform files.
_SMALL_MEMORY_GIB, _LARGE_MEMORY_GIB = 32, 64
_NO_COMMUNICATION = "communication between chips is not counted"


class Server(BaseModel):
    """One model under vllm-ascend, as it was simulated."""

    group: str
    capture_sizes: list[int]
    #: The layers whose rows are not padded to a capture size.
    unpadded: list[str]
    environment: list[str]
    arguments: list[str]


def server_of(model: Model) -> Server | None:
    options = model.options
    if options.training or model.config.family.diffusion:
        return None
    environment, arguments = list[str](), ["--tensor-parallel-size", str(options.tp)]
    if model.replicas > 1:
        arguments += ["--data-parallel-size", str(model.replicas)]
    if options.ep > 1:
        arguments.append("--enable-expert-parallel")
    arguments += ["--max-num-seqs", str(options.max_num_seqs)]
    arguments += ["--max-num-batched-tokens", str(options.max_num_batched_tokens)]
    if model.config.description is not None and not options.quantize:
        # Older releases do not notice a ModelSlim checkpoint by themselves.
        arguments += ["--quantization", "ascend"]
    if options.format_b == "NZ":
        switch = serving.nz_switches(options.cann)[0]
        environment += switch.environment
        arguments += switch.arguments
    if options.sequence_parallel and options.cann >= "9.0":
        arguments += [_CONFIG, '{"enable_flashcomm1": true}']
    elif options.sequence_parallel:
        environment.append("VLLM_ASCEND_ENABLE_FLASHCOMM1=1")
    return Server(
        group=model.group,
        capture_sizes=list(serving.capture_sizes(options)),
        unpadded=[layer.name for layer in model.layers if layer.role == "head"],
        environment=environment,
        arguments=arguments,
    )


def memory_notes(server: Server, shapes: Iterable[Shape]) -> Iterator[str]:
    """Whether the weights fit. A chip's name does not always tell how much memory it has."""
    layers = {s.name: s for s in shapes if s.group == server.group and not s.name.endswith("ranks)")}
    gib = sum(s.problem.operands["B"].bytes * s.count for s in layers.values()) / 2**30
    weights = f"the matmul weights take about {gib:,.0f} GiB on each chip"
    if gib > _LARGE_MEMORY_GIB:
        yield f"{WARNING}{weights}, and no chip has over {_LARGE_MEMORY_GIB}: raise --tp, or quantise."
    elif gib > _SMALL_MEMORY_GIB:
        yield f"{weights}, so a chip with {_LARGE_MEMORY_GIB} GiB was assumed, not {_SMALL_MEMORY_GIB}"


def merged(arguments: Iterable[str]) -> list[str]:
    """The server reads only its last --additional-config, so all of them become one."""
    plain, config, words = [], dict[str, object](), iter(arguments)
    for word in words:
        if word == _CONFIG:
            config |= json.loads(next(words))
        else:
            plain.append(word)
    return [*plain, _CONFIG, json.dumps(config)] if config else plain


def slower_than_the_next(server: Server, padded_us: Mapping[int, float], margin: float) -> dict[int, int]:
    """The capture sizes to drop, each with the size that it then runs as. `padded_us` is by tokens."""
    runs_as, larger = dict[int, int](), 0
    for size in reversed(server.capture_sizes):
        # Added rows also cost norms and communication, which are not counted. So few may be added.
        is_near = larger in padded_us and larger - size <= max(_FEW_ROWS, size // 8)
        if is_near and size in padded_us and padded_us[size] >= padded_us[larger] * (1 + margin):
            runs_as[size] = larger
        else:
            larger = size
    return dict(sorted(runs_as.items()))


def capture_action(
    server: Server, runs_as: Mapping[int, int], padded_us: Mapping[int, float], ledger: Ledger
) -> Action:
    switch = serving.capture_switch(tuple(size for size in server.capture_sizes if size not in runs_as))
    savings = (((server.group, size), padded_us[size] - padded_us[to]) for size, to in runs_as.items())
    sizes, dropped = ", ".join(map(str, runs_as)), (f"{size} runs as {to}" for size, to in runs_as.items())
    return Action(
        kind="token_sizes",
        title="Skip the batch sizes that are slower than the next one up",
        evidence="simulated; what the added rows cost outside matmuls is not counted",
        saved=ledger.by_step(savings),
        how=f"Leave {sizes} out of vllm-ascend's `--cudagraph-capture-sizes`",
        details=[
            "The server records a graph for each capture size, and pads a step to the next one. "
            f"With these left out, {'; '.join(dropped)}.",
            "The larger size is faster because CANN picks a better tiling for it. Tuned tilings can close "
            "that gap, so plan again once a bank is confirmed.",
            "It does nothing under `--enforce-eager`.",
        ],
        lines=" ".join(switch.arguments),
        arguments=list(switch.arguments),
    )


def other_degrees(model: Model, ledger: Ledger, timer: Timer) -> Iterator[Action]:
    """Twice the degree on twice the chips, and half of it as two replicas on the same chips."""
    tp, tokens = model.options.tp, model.tokens
    if model.config.family.diffusion:
        return
    doubled = _step_times(model, 2 * tp, {size: size for size in tokens}, timer)
    title = f"Spread the model over twice the chips (TP {2 * tp})"
    yield from _degree(model, ledger, doubled, title, f"--tp {2 * tp}", _WORTH_MORE_CHIPS)
    if tp % 2 == 0 and model.options.ep == 1:
        halved = _step_times(model, tp // 2, {size: -(-size // 2) for size in tokens}, timer)
        title = f"Run two copies at TP {tp // 2} on the same chips, with half the tokens each"
        yield from _degree(model, ledger, halved, title, f"--tp {tp // 2}", _WORTH_MORE_REPLICAS)


def _step_times(model: Model, tp: int, runs_as: Mapping[int, int], timer: Timer) -> dict[int, float]:
    """By the tokens of today's step. It is empty if the degree is impossible or a layer has no time."""
    other = model.under(tp=tp, tokens=tuple(dict.fromkeys(runs_as.values())))
    try:
        calls = [shape for shape in other.workload().calls if shape.group == other.group]
    except InputError:
        return {}
    spent: dict[int | None, float] = defaultdict(float)
    for shape in calls:
        if not (run := timer.attempt(shape)):
            return {}
        spent[shape.tokens] += run.time_us * shape.count
    return {size: spent[own] for size, own in runs_as.items() if (own in spent)}


def _degree(
    model: Model, ledger: Ledger, times: Mapping[int, float], title: str, option: str, least_share: float
) -> Iterator[Action]:
    steps = {(model.group, size): us for size, us in times.items() if (model.group, size) in ledger.before_us}
    saved = ledger.by_step((step, ledger.before_us[step] - us) for step, us in steps.items())
    if (
        saved
        and sum(step.us for step in saved) > 0
        and sum(s.share for s in saved) / len(saved) >= least_share
    ):
        yield Action(
            kind="parallel_degree",
            title=title,
            evidence=f"simulated with no other action; {_NO_COMMUNICATION}",
            saved=saved,
            how=f"Change `--tensor-parallel-size`, and run `tilewright optimize` again with {option}",
            left_out=_NO_COMMUNICATION,
            details=[
                "Communication grows with the degree and can outweigh the saving. A lower degree needs room "
                "for more weights on each chip. Every shape changes, so plan again."
            ],
        )
