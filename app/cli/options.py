"""The arguments and options that several commands share."""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from simulator.chips import load_chip
from simulator.errors import TilewrightError
from tiling.problem import DEFAULT_CANN, MAX_DIMENSION, Problem
from tiling.workloads import WorkloadOptions, parse_tokens, read_workload
from tiling.workloads.cells import parse_cache, parse_cann, parse_dtype, parse_format, release_note
from tiling.workloads.members import FURTHER_MEMBERS, PARSERS
from tiling.workloads.models.families import read_family_file
from tiling.workloads.options import MAX_NUM_BATCHED_TOKENS, MAX_NUM_SEQS, parse_quantize
from tiling.workloads.routing import DEFAULT_OP, op_or_auto
from tiling.workloads.workload import Workload

_TARGET, _PROBLEM, _MODEL = "Target", "Problem (a file's own columns win)", "Model configs"
_FURTHER = "Batched, quantised and grouped problems"


def option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass of options as one parameter. Typer sees the fields in its place."""
    own = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in own.items() if dataclasses.is_dataclass(p.annotation)}
    flat = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in _flat(command)]

    @functools.wraps(command)
    def run(**values: Any) -> None:
        built = {name: _build(group, values) for name, group in groups.items()}
        command(**values, **built)

    vars(run)["__signature__"] = inspect.Signature(flat)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def _flat(group: Any) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(group).parameters.values():
        if dataclasses.is_dataclass(parameter.annotation):
            yield from _flat(parameter.annotation)
        else:
            yield parameter


def _build(group: Any, values: dict[str, Any]) -> Any:
    return group(
        **{
            name: _build(p.annotation, values) if dataclasses.is_dataclass(p.annotation) else values.pop(name)
            for name, p in inspect.signature(group).parameters.items()
        }
    )


def checked(parse: Callable[[str], object]) -> Callable[[str | None], str | None]:
    """An option's callback that makes a bad value wrong usage. It passes on the value's standard spelling."""

    def check(text: str | None) -> str | None:
        try:
            value = text if text is None else parse(text.strip())
        except TilewrightError as error:
            raise typer.BadParameter(str(error)) from None
        return value if isinstance(value, str) else text

    return check


def _modelled(cann: str | None) -> str | None:
    release = checked(parse_cann)(cann)
    for note in release_note(cann or ""):
        print(f"Note: {note}", file=sys.stderr)
    return release


def picture_file(path: Path | None) -> Path | None:
    """An option's callback that refuses a format that cannot be drawn."""
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise typer.BadParameter("the name must end in .png, .svg or .pdf")
    return path


def _option(name: str, panel: str, text: str, **settings: Any) -> Any:
    return typer.Option(name, help=text, rich_help_panel=panel, **settings)


Workloads = Annotated[
    list[str],
    typer.Argument(
        metavar="WORKLOAD",
        help="A shape (MxNxK, or '4096x64x7168 bf16 NT'), a shape list, a profile, a model's config.json, "
        "a results.json, or a folder.",
        show_default=False,
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
BaselineBank = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The installed vendor bank. Its records are left alone.")
]
ChipOption = Annotated[
    str | None, _option("--chip", _TARGET, "A chip such as 910B3, or a chip file.", metavar="NAME|FILE")
]
OpOption = Annotated[
    str,
    _option(
        "--op", _TARGET, "An op type, or auto: each call goes to the op that runs it.", metavar="NAME|auto"
    ),
]
CacheOption = Annotated[
    str,
    _option(
        "--cache",
        _TARGET,
        "Operands come from memory (cold); from L2, as in a benchmark loop (warm); or the weights from "
        "memory and the activations from L2 (model).",
        metavar="cold|warm|model",
        callback=checked(parse_cache),
    ),
]
_CANN_HELP = "8.1, 8.5, 9.0, 9.1 or 9.2. Another release maps to the nearest."
CannOption = Annotated[
    str | None,
    _option("--cann", _TARGET, _CANN_HELP, metavar="RELEASE", callback=_modelled, show_default=DEFAULT_CANN),
]
_WorkloadCann = Annotated[
    str | None,
    _option(
        "--cann",
        _TARGET,
        _CANN_HELP,
        metavar="RELEASE",
        callback=checked(lambda text: parse_cann(text) and text),
        show_default=f"a profile's own, else {DEFAULT_CANN}",
    ),
]
_DType = Annotated[
    str | None,
    _option(
        "--dtype",
        _PROBLEM,
        "fp16, bf16, fp32 or int8. Unless given: a model's own, else fp16.",
        metavar="TYPE",
        callback=checked(parse_dtype),
    ),
]
_Format = Annotated[
    str, _option("--format-b", _PROBLEM, "How B is stored.", metavar="ND|NZ", callback=checked(parse_format))
]
_Tokens = Annotated[
    str | None,
    _option(
        "--tokens",
        _MODEL,
        "Tokens per step: a list (1,32,4096, the default) or a range (1:8, 16:256:16, 1:4096:x2).",
        metavar="LIST",
        callback=checked(parse_tokens),
    ),
]


def _member_option(name: str) -> Any:
    """The option for a further member of a problem, from what `Problem` says of it."""
    field, flag = Problem.model_fields[name], "--" + name.replace("_", "-")
    text = field.description or ""
    if bool in (field.annotation, *get_args(field.annotation)):
        both = flag if field.annotation is bool else f"{flag}/--no-{flag[2:]}"
        return Annotated[bool | None, _option(both, _FURTHER, text, show_default=False)]
    metavar = "TYPE" if name.endswith("dtype") else "LIST" if name.endswith("sizes") else "N"
    return Annotated[
        str | None, _option(flag, _FURTHER, text, metavar=metavar, callback=checked(PARSERS[name]))
    ]


_FurtherOptions: Any = dataclasses.make_dataclass(
    "_FurtherOptions", [(name, _member_option(name), None) for name in FURTHER_MEMBERS], frozen=True
)


def _count(name: str, text: str, least: int = 1) -> Any:
    return _option(name, _MODEL, text, min=least, max=MAX_DIMENSION, metavar="N")


_Quantize = Annotated[
    str | None,
    _option(
        "--quantize",
        _MODEL,
        "What if it were quantised so? w8a8 has static scales. Unless given: as the checkpoint says.",
        metavar="w8a8|w8a8-dynamic|none",
        callback=checked(parse_quantize),
    ),
]
FamilyFile = Annotated[
    Path | None,
    _option(
        "--family",
        _MODEL,
        "A TOML file with the layers of a family that is not built in.",
        metavar="FILE",
        exists=True,
        dir_okay=False,
    ),
]


@dataclass(frozen=True)
class ServingOptions:
    dp: Annotated[int, _count("--dp", "Data-parallel degree. --tokens counts one replica's.")] = 1
    sequence_parallel: Annotated[
        bool, _option("--sequence-parallel", _MODEL, "The ranks share out the tokens (FlashComm1).")
    ] = False
    quantize: _Quantize = None
    max_num_seqs: Annotated[int, _count("--max-num-seqs", "The server's most requests in a step.")] = (
        MAX_NUM_SEQS
    )
    max_num_batched_tokens: Annotated[
        int, _count("--max-num-batched-tokens", "The server's most tokens in a step.")
    ] = MAX_NUM_BATCHED_TOKENS
    speculative_tokens: Annotated[
        int, _count("--speculative-tokens", "Draft tokens for each request.", least=0)
    ] = 0
    text_tokens: Annotated[int | None, _count("--text-tokens", "A diffusion model's prompt length.")] = None
    family: FamilyFile = None

    def members(self) -> dict[str, Any]:
        return vars(self) | {
            "quantize": parse_quantize(self.quantize) if self.quantize else None,
            "family": read_family_file(self.family) if self.family else "",
        }


@dataclass(frozen=True)
class TargetOptions:
    chip: ChipOption = None
    op: OpOption = DEFAULT_OP
    cache: CacheOption = "cold"
    #: None unless the user names a release. A profile's folder may then name it.
    cann: _WorkloadCann = None

    def resolve(self) -> WorkloadOptions:
        return WorkloadOptions(
            chip=None if self.chip is None else load_chip(self.chip),
            op=op_or_auto(self.op),
            cache=parse_cache(self.cache),
            cann=parse_cann(self.cann or DEFAULT_CANN),
            cann_as_given=self.cann or "",
        )


@dataclass(frozen=True)
class ProblemOptions(TargetOptions):
    dtype: _DType = None
    trans_a: Annotated[bool, _option("--trans-a", _PROBLEM, "A is stored K by M.")] = False
    trans_b: Annotated[bool, _option("--trans-b", _PROBLEM, "B is stored N by K, as a weight is.")] = False
    format_b: _Format = "ND"
    bias: Annotated[bool, _option("--bias", _PROBLEM, "Add a bias of length N.")] = False
    further: _FurtherOptions = dataclasses.field(default_factory=_FurtherOptions)
    tp: Annotated[int, _option("--tp", _MODEL, "Tensor-parallel degree.", min=1, metavar="N")] = 1
    ep: Annotated[int, _option("--ep", _MODEL, "Expert-parallel degree.", min=1, metavar="N")] = 1
    tokens: _Tokens = None
    training: Annotated[bool, _option("--training", _MODEL, "Add both gradient products of each layer.")] = (
        False
    )
    serving: ServingOptions = dataclasses.field(default_factory=ServingOptions)

    def resolve(self) -> WorkloadOptions:
        return dataclasses.replace(
            super().resolve(),
            dtype=None if self.dtype is None else parse_dtype(self.dtype),
            trans_a=self.trans_a,
            trans_b=self.trans_b,
            format_b=parse_format(self.format_b),
            bias=self.bias,
            further={
                name: PARSERS[name](str(value))
                for name, value in vars(self.further).items()
                if value is not None
            },
            tp=self.tp,
            ep=self.ep,
            tokens=() if self.tokens is None else parse_tokens(self.tokens),
            training=self.training,
            **self.serving.members(),
        )

    def read(self, workloads: Sequence[str], *, allow_empty: bool = False) -> Workload:
        return read_workload(workloads, self.resolve(), allow_empty=allow_empty)
