"""A problem's members as text. Columns, options, requests and typed shapes all read them through here."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pydantic import ValidationError

from tiling.errors import InputError
from tiling.problem import PLAIN_MEMBERS, Problem
from tiling.workloads import cells
from tiling.workloads.table import column_key

#: Every member but the sizes, with its parser. A new member of `Problem` needs only a line here.
PARSERS: dict[str, Callable[[str], Any]] = {
    "dtype": cells.parse_dtype,
    "trans_a": partial(cells.parse_flag, what="trans_a"),
    "trans_b": partial(cells.parse_flag, what="trans_b"),
    "format_b": cells.parse_format,
    "bias": partial(cells.parse_flag, what="bias"),
    "batch": partial(cells.parse_size, what="batch"),
    "out_dtype": partial(cells.parse_result_type, what="out_dtype"),
    "per_token": partial(cells.parse_flag, what="per_token"),
    "per_tensor": partial(cells.parse_flag, what="per_tensor"),
    "bias_dtype": partial(cells.parse_result_type, what="bias_dtype"),
    "groups": partial(cells.parse_size, what="groups"),
    "group_sizes": cells.parse_group_sizes,
    "skew": partial(cells.parse_number, what="skew"),
}
FURTHER_MEMBERS = tuple(name for name in Problem.model_fields if name not in PLAIN_MEMBERS)

_WORDS: dict[str, dict[str, Any]] = {
    **{a + b: {"trans_a": a == "t", "trans_b": b == "t"} for a in "nt" for b in "nt"},
    "nd": {"format_b": "ND"},
    "nz": {"format_b": "NZ"},
    "bias": {"bias": True},
    "w8a8": {"dtype": "int8"},
    "static": {"per_token": False},
    "pertoken": {"per_token": True},
    "pertensor": {"per_tensor": True},
}
_NAMES = {column_key(name): name for name in PARSERS} | {"out": "out_dtype"}


def make_problem(members: Mapping[str, Any]) -> Problem:
    """A problem, or a plain sentence on why these members make none."""
    try:
        return Problem(**members)
    except ValidationError as error:
        fault = error.errors()[0]
        message = fault["msg"].removeprefix("Value error, ")
        raise InputError(f"{fault['loc'][0]}: {message}" if fault["loc"] else message) from None


def parse_problem(text: str) -> dict[str, Any] | None:
    """The members in a line as we print it, such as `4096x64x7168 bf16 NT`. None if it has another form."""
    sizes, words = cells.split_shape(text)
    if not (parsed := cells.parse_shape(sizes)):
        return None
    members: dict[str, Any] = dict(zip("mnk", parsed, strict=True))
    for word in words:
        for name, value in parse_word(word).items():
            if members.setdefault(name, value) != value:
                raise InputError(f"{cells.quoted(text)} gives {name} twice")
    return members


def is_word(text: str) -> bool:
    """Whether it can follow `MxNxK`."""
    try:
        return bool(parse_word(text))
    except InputError:
        return False


def parse_word(word: str) -> dict[str, Any]:
    name, equals, value = word.partition("=")
    key = column_key(name)
    if equals and key in _NAMES:
        return {_NAMES[key]: PARSERS[_NAMES[key]](value)}
    if not equals and key in _WORDS:
        return _WORDS[key]
    if not equals and re.search(r"\d|half|float|single", key):
        return {"dtype": cells.parse_dtype(word)}
    raise InputError(
        f"{cells.quoted(word)} does not describe a matmul: after MxNxK may come a type (bf16), "
        "a layout (NT), NZ, bias, and members such as batch=8"
    )
