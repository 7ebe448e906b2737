"""The options that fill in what a workload leaves unsaid."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from itertools import dropwhile
from typing import Any, Literal, get_args

from simulator.chips import Chip, list_chips
from simulator.errors import LimitError
from simulator.timing import CacheState
from tiling.errors import InputError
from tiling.problem import DEFAULT_CANN, CannRelease, DType, Problem, Target, WeightFormat
from tiling.workloads.cells import parse_size, quoted
from tiling.workloads.limits import MAX_PROBLEMS
from tiling.workloads.members import make_problem
from tiling.workloads.routing import DEFAULT_OP

DEFAULT_DTYPE: DType = "fp16"
#: vllm-ascend's defaults as a server.
MAX_NUM_SEQS, MAX_NUM_BATCHED_TOKENS = 256, 2048

Quantize = Literal["none", "w8a8", "w8a8-dynamic"]

_RANGE = re.compile(r"(\d+)(?::|-|\.\.)(\d+)(?::([x*]?)(\d+))?")


class MissingChipError(InputError):
    """Neither the options nor the file name a chip. Its arguments are hints at which one it is."""

    def __str__(self) -> str:
        return "; ".join(["name the chip, as in --chip 910B3 (`tilewright chips` lists them)", *self.args])


@dataclass(frozen=True)
class WorkloadOptions:
    """A file's own columns win over these. Those from `tp` on apply to model configs alone."""

    chip: Chip | None = None
    #: False where shapes are only listed: any chip then stands in for one that is not named.
    chip_needed: bool = True
    #: An op type, or `auto`.
    op: str = DEFAULT_OP
    #: None means a model's own type, and otherwise fp16.
    dtype: DType | None = None
    trans_a: bool = False
    trans_b: bool = False
    format_b: WeightFormat = "ND"
    bias: bool = False
    #: A problem's other members, such as `batch`, where they are given.
    further: Mapping[str, Any] = field(default_factory=dict, hash=False)
    cache: CacheState = "cold"
    cann: CannRelease = DEFAULT_CANN
    #: As the user wrote it, if they did. `cann` is then the nearest modelled release.
    cann_as_given: str = ""
    tp: int = 1
    ep: int = 1
    tokens: tuple[int, ...] = ()
    training: bool = False
    dp: int = 1
    sequence_parallel: bool = False
    #: None means as the checkpoint says.
    quantize: Quantize | None = None
    max_num_seqs: int = MAX_NUM_SEQS
    max_num_batched_tokens: int = MAX_NUM_BATCHED_TOKENS
    speculative_tokens: int = 0
    #: Of a diffusion transformer. None means its family's usual number.
    text_tokens: int | None = None
    #: The text of a user's family file.
    family: str = ""

    @property
    def given_for_a_model(self) -> list[str]:
        """The names of the options for model configs that are not at their defaults."""
        return [each.name for each in MODEL_OPTIONS if getattr(self, each.name) != each.default]

    @property
    def lacks_chip(self) -> bool:
        return self.chip is None and self.chip_needed

    @property
    def names_cann(self) -> bool:
        return bool(self.cann_as_given) or self.cann != DEFAULT_CANN

    def assumptions(self, own: Mapping[str, Any]) -> list[str]:
        """The defaults that a problem takes because neither its `own` members nor the options say."""
        given = {"dtype": self.dtype, **self.further, **own}
        notes = []
        if not given["dtype"]:
            notes.append(f"no column or option gives the type, so {DEFAULT_DTYPE} was assumed: see --dtype")
        if not (self.trans_a or self.trans_b or {"trans_a", "trans_b"} & own.keys()):
            notes.append(
                "no column or option gives the layout, so NN was assumed: "
                "an unquantised PyTorch Linear is NT (--trans-b)"
            )
        if given["dtype"] == "int8" and given.get("out_dtype") != "int32":
            unsaid = {"per_token": "a scale for each token", "out_dtype": "an fp16 output"}
            if assumed := [text for name, text in unsaid.items() if name not in given]:
                notes.append(f"int8 was assumed to have {' and '.join(assumed)}")
        return notes

    def target(self) -> Target:
        if self.lacks_chip:
            raise MissingChipError
        return Target(self.chip or list_chips()[0], self.cann, self.cache)

    def problem(self, m: int, n: int, k: int, **own: Any) -> Problem:
        """A problem's `own` members win over the options."""
        members = {
            "dtype": self.dtype or DEFAULT_DTYPE,
            "trans_a": self.trans_a,
            "trans_b": self.trans_b,
            "format_b": self.format_b,
            "bias": self.bias,
            **self.further,
        }
        if own.get("dtype", "int8") != "int8":
            # The options' scales are meant for the int8 rows of a mixed list.
            members |= {"per_token": None, "per_tensor": False}
        return make_problem({"m": m, "n": n, "k": k, **members, **own})


MODEL_OPTIONS = tuple(dropwhile(lambda each: each.name != "tp", fields(WorkloadOptions)))


def parse_quantize(text: str) -> Quantize:
    name = text.strip().lower().replace("_", "-").removesuffix("-static")
    choices: tuple[Quantize, ...] = get_args(Quantize)
    if not (found := [choice for choice in choices if choice == name]):
        raise InputError(f"{quoted(text)} is none of {', '.join(choices)}")
    return found[0]


def parse_tokens(text: str) -> tuple[int, ...]:
    """Sizes from a list of numbers and inclusive ranges: `1,8,96`, `1:8`, `16:256:16` or `1:4096:x2`."""
    sizes: dict[int, None] = {}
    for item in filter(None, re.split(r"[,;\s]+", text.lower())):
        sizes |= dict.fromkeys(_expand(item))
        if len(sizes) > MAX_PROBLEMS:
            raise LimitError(f"{quoted(text)} holds more than the limit of {MAX_PROBLEMS:,} sizes")
    if not sizes:
        raise InputError("give at least one size, as in 1,32,4096 or 16:256:16")
    return tuple(sizes)


def _expand(item: str) -> list[int]:
    found = _RANGE.fullmatch(item)
    if not found:
        if not item.isdecimal():
            raise InputError(f"{quoted(item)} is neither a number nor a range such as 16:256:16 or 1:4096:x2")
        if len(item) == 3 and item.startswith("0"):
            raise InputError("commas separate the sizes, so write 4096 and not 4,096")
        return [parse_size(item, "a size")]
    low, high = parse_size(found[1], "a range's start"), parse_size(found[2], "a range's end")
    step = parse_size(found[4] or "1", "a range's step")
    if high < low or (found[3] and step < 2):
        raise InputError(f"the range {quoted(item)} must go upwards")
    if found[3]:
        return [size for power in range(31) if (size := low * step**power) <= high]
    return list(range(low, high + 1, step)[: MAX_PROBLEMS + 1])
