"""Facts about vllm-ascend (v0.23.0, unless they name a version): the steps that it runs, and its switches."""

from typing import NamedTuple

from tiling.arithmetic import round_up
from tiling.problem import CannRelease
from tiling.workloads.options import WorkloadOptions

#: The server pads the vocabulary to a multiple of this, and cuts the logits back.
VOCABULARY_PADDING = 64
#: In a dense model, sequence parallelism acts only on larger steps.
DENSE_SEQUENCE_PARALLEL_ABOVE = 1000

_CAPTURED = (1, 2, 4, *range(8, 256, 8), *range(256, 513, 16))

NZ_CONVERTS = (
    "every 16-bit linear layer and the experts, but not lm_head or fp32 weights. Quantised weights are "
    "NZ already. There is no switch for one layer, and waking from sleep mode fails with it"
)


class Switch(NamedTuple):
    """One way to start the server with a setting."""

    versions: str
    environment: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()


def largest_decode(options: WorkloadOptions) -> int:
    """A step of more tokens than this must hold a prompt."""
    return options.max_num_seqs * (1 + options.speculative_tokens)


def capture_sizes(options: WorkloadOptions) -> tuple[int, ...]:
    """The token counts that the server records graphs for. A smaller step is padded to the next one."""
    limit = min(largest_decode(options), options.max_num_batched_tokens)
    largest = max(size for size in _CAPTURED if size <= limit)
    rounded = {round_up(size, 1 + options.speculative_tokens) for size in _CAPTURED if size <= limit}
    sizes = sorted(size for size in rounded if size <= limit) or [largest]
    return tuple(size for size in sizes if not options.sequence_parallel or size % options.tp == 0)


def server_tokens(options: WorkloadOptions) -> tuple[int, ...]:
    """The capture sizes and the prefill budget: the only token counts that a server runs again and again."""
    return tuple(dict.fromkeys([*capture_sizes(options), options.max_num_batched_tokens]))


def nz_switches(cann: CannRelease) -> list[Switch]:
    """The ways to get 16-bit NZ weights, the one that goes with this CANN release first."""
    key = Switch("from v0.20.2rc1", arguments=("--additional-config", '{"weight_nz_mode": 2}'))
    variable = Switch("from v0.13.0, before v0.20.2rc1", environment=("VLLM_ASCEND_ENABLE_NZ=2",))
    return [key, variable] if cann >= "9.0" else [variable, key]


def capture_switch(sizes: tuple[int, ...]) -> Switch:
    """Each size costs memory and start-up time."""
    return Switch("as of v0.23.0", arguments=("--cudagraph-capture-sizes", *map(str, sizes)))


def vocabulary_edit(padding: int, tied: bool) -> str:
    """The only exact way to pad a vocabulary under vLLM."""
    classes = "ParallelLMHead and VocabParallelEmbedding" if tied else "ParallelLMHead"
    return (
        f"In vLLM's Python file for the model, pass padding_size={padding} to {classes}. Leave the "
        "checkpoint and vocab_size alone: a zero row has logit 0, so new ids could be sampled."
    )
