"""Values as people type them and spreadsheets save them. Each parser's error names the value."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar, get_args

from simulator.timing import CacheState
from tiling.errors import InputError
from tiling.problem import MAX_DIMENSION, CannRelease, DType, ResultType, WeightFormat

T = TypeVar("T")

_DTYPE_SPELLINGS: dict[DType, str] = {
    "fp16": "fp16 float16 half f16",
    "bf16": "bf16 bfloat16",
    "fp32": "fp32 float32 float f32 single",
    "int8": "int8 i8 s8",
}
_DTYPES = {word: dtype for dtype, words in _DTYPE_SPELLINGS.items() for word in words.split()}
_FLAGS = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y", "on"), True) | dict.fromkeys(
    ("0", "0.0", "false", "f", "no", "n", "off"), False
)
_FORMATS: dict[str, WeightFormat] = {"nd": "ND", "nz": "NZ", "fractal_nz": "NZ"}
_CACHE_STATES: dict[str, CacheState] = {"cold": "cold", "warm": "warm", "model": "model"}
_RELEASES: tuple[CannRelease, ...] = get_args(CannRelease)
#: The other releases that have run on these chips.
_OTHER_RELEASES = ("6.3", "7.0", "8.0", "8.2", "8.3")

#: Unicode's own normal form would also turn a superscript into one more digit.
_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | dict.fromkeys((0xA0, 0x3000), 0x20)
_GROUPED = r"[1-9]\d{0,2}(?:[,_'\u2019\s]\d{3})+"
_WHOLE = re.compile(rf"\+?({_GROUPED}|\d+)(?:[.,]0{{1,2}}|\.0{{4,}})?")
_SCIENTIFIC = re.compile(r"(\d)(?:[.,](\d+))?e\+?(\d\d?)", re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"(?:\d{1,3}(?:[.\s]\d{3})+|\d+),\d+")
_GROUPED_DECIMAL = re.compile(rf"{_GROUPED}(?:\.\d+)?")
_TIMES = r"\s*[x\u00d7*]\s*"
_SHAPE = re.compile(_TIMES.join([r"([-+]?\d[\d,._]*)"] * 3), re.IGNORECASE)


def quoted(text: str) -> str:
    """A user's text for a message: short, and with no control characters."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def printable(text: str) -> str:
    """A user's label on one line, with nothing that could drive a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


def plain_text(text: str) -> str:
    """A value without the full-width forms of a Chinese keyboard, or a web page's no-break spaces."""
    return (text if text.isascii() else text.translate(_TO_ASCII)).strip()


def parse_size(text: str, what: str) -> int:
    """A whole number from 1 to 2^31 - 1, with or without thousands separators."""
    found = _WHOLE.fullmatch(text) or _WHOLE.fullmatch(_without_exponent(text, what))
    if not found:
        if re.fullmatch(r"\d{1,3}(\.\d{3})+", text):
            raise InputError(f"{what} is {quoted(text)}, which could be a fraction: write it without the dot")
        raise InputError(f"{what} must be a positive whole number, not {quoted(text)}")
    digits = re.sub(r"\D", "", found[1])
    if len(digits) == 3 and digits[0] == "0":
        raise InputError(f"{what} is {quoted(text)}, like the end of a number split at its thousands comma")
    if len(digits) > 20 or int(digits) > MAX_DIMENSION:
        raise InputError(f"{what} is {quoted(text)}, above the limit of {MAX_DIMENSION:,} (2^31 - 1)")
    if int(digits) == 0:
        raise InputError(f"{what} must be at least 1, not 0")
    return int(digits)


def _without_exponent(text: str, what: str) -> str:
    """NumPy writes 4096 as 4.096000e+03, which is exact. A spreadsheet writes 151936 as 1.52E+05."""
    if not (found := _SCIENTIFIC.fullmatch(text)):
        return text
    decimals, exponent = found[2] or "", int(found[3])
    if len(decimals) < exponent:
        raise InputError(f"{what} is {quoted(text)}, which may have been rounded: write all its digits")
    return text if decimals[exponent:].strip("0") else found[1] + decimals[:exponent]


def split_shape(text: str) -> tuple[str, list[str]]:
    """The `MxNxK` that starts a line, or nothing, and the words after it."""
    found = _SHAPE.match(text := plain_text(text))
    rest = text[found.end() :] if found else ""
    if not found or not (found[0].endswith(",") or re.match(r"$|[\s;]", rest)):
        return "", []
    # A comma before a digit belongs to a list of group sizes.
    return found[0].rstrip(","), list(filter(None, re.split(r"[\s;]+|,(?!\d)", rest)))


def is_typed_shape(text: str) -> bool:
    return bool(split_shape(text)[0])


def parse_shape(text: str) -> tuple[int, int, int] | None:
    """The sizes of `MxNxK`, or None if the text has another form."""
    found = _SHAPE.fullmatch(text.strip())
    if not found:
        return None
    _refuse_a_list(found.groups())
    return parse_size(found[1], "M"), parse_size(found[2], "N"), parse_size(found[3], "K")


def _refuse_a_list(sizes: Sequence[str]) -> None:
    """128,256 may be two sizes. A group that starts with 0, or a second size with commas, shows one."""
    grouped = [size for size in sizes if re.fullmatch(r"\d+(,\d+)+", size)]
    if len(grouped) == 1 and ",0" not in grouped[0]:
        raise InputError(
            f"{quoted(grouped[0])} is ambiguous: it could be one size or a list of sizes. "
            "Write one size without commas, and several as one shape each"
        )


def parse_time(text: str, what: str, *, comma_groups: bool) -> float:
    """A positive number. `comma_groups` settles that 1,234 is above a thousand."""
    grouped, decimal_comma = _GROUPED_DECIMAL.fullmatch(text), _DECIMAL_COMMA.fullmatch(text)
    if grouped and decimal_comma and not comma_groups:
        raise InputError(f"{what} is {quoted(text)}, whose comma could mark decimals or thousands: use a dot")
    plain = text
    if grouped:
        plain = re.sub(r"[^\d.]", "", text)
    elif decimal_comma:
        plain = re.sub(r"[^\d,]", "", text).replace(",", ".")
    try:
        value = float(plain)
    except ValueError:
        value = math.nan
    if not 0 < value < math.inf:
        raise InputError(f"{what} must be a positive number of microseconds, not {quoted(text)}")
    return value


def profiled_number(cell: str) -> float:
    """NaN if none. The profiler groups no digits, so a lone comma is a spreadsheet's decimal mark."""
    if _DECIMAL_COMMA.fullmatch(cell := plain_text(cell)):
        cell = re.sub(r"[.\s]", "", cell).replace(",", ".")
    try:
        value = float(cell.replace(",", "" if "." in cell else "."))
    except ValueError:
        return math.nan
    return value if math.isfinite(value) else math.nan


def parse_flag(text: str, what: str) -> bool:
    return _choose(text.lower(), _FLAGS, what, text, "true or false (also 1, yes, T and 0, no, F)")


def parse_dtype(text: str) -> DType:
    word = text.lower().removeprefix("torch.").removeprefix("dt_")
    if re.match(r"(hi)?(fp?|float)[48](?!\d)|e[45]m[23]|int4|w[48]a(4|8|16)", word):
        raise InputError(f"the type {quoted(text)} is not modelled: only fp16, bf16, fp32 and int8 are")
    return _choose(word, _DTYPES, "dtype", text, "fp16, bf16, fp32 or int8")


def parse_result_type(text: str, what: str) -> ResultType:
    word = text.lower().removeprefix("torch.").removeprefix("dt_")
    types: dict[str, ResultType] = {**_DTYPES, "int32": "int32", "i32": "int32", "s32": "int32"}
    return _choose(word, types, what, text, "fp16, bf16, fp32, int8 or int32")


def parse_group_sizes(text: str) -> tuple[int, ...]:
    sizes = re.split(r"[\s,;]+", text.strip("[]() "))
    if not all(re.fullmatch(r"0|[1-9][0-9]{0,9}", size) for size in sizes):
        raise InputError(f"group_sizes must be whole numbers such as 12 0 36, not {quoted(text)}")
    return tuple(map(int, sizes))


def parse_number(text: str, what: str) -> float:
    if math.isnan(value := profiled_number(text)):
        raise InputError(f"{what} must be a number, not {quoted(text)}")
    return value


def parse_format(text: str) -> WeightFormat:
    return _choose(text.lower().removeprefix("format_"), _FORMATS, "the format", text, "ND or NZ")


def parse_cache(text: str) -> CacheState:
    return _choose(text.lower(), _CACHE_STATES, "cache", text, "cold, warm or model")


def parse_cann(text: str) -> CannRelease:
    """Also takes `8.1.RC1` and `9.0.0`, and maps a real release that is not modelled to the nearest."""
    if _release_number(text) not in (*_RELEASES, *_OTHER_RELEASES):
        raise InputError(f"cann must be a release such as {', '.join(_RELEASES)}, not {quoted(text)}")
    return nearest_release(text)


def nearest_release(text: str) -> CannRelease:
    """Of two that are as near, the later: 8.5 followed 8.3 directly."""
    number = _release_number(text)
    return min(reversed(_RELEASES), key=lambda release: round(abs(float(release) - float(number or 0)), 3))


def release_note(text: str) -> list[str]:
    """Nothing if the release is modelled."""
    if not text or _release_number(text) in _RELEASES:
        return []
    return [
        f"CANN {printable(text)[:40]} is not modelled: using the nearest release, {nearest_release(text)}"
    ]


def _release_number(text: str) -> str:
    """A spreadsheet makes `9` of 9.0, and `9,1` of 9.1."""
    found = re.fullmatch(r"(?:cann)?[ _-]?v?([0-9]{1,2})(?:[.,]([0-9])([.,_ -].*)?)?", text.strip().lower())
    return f"{found[1]}.{found[2] or 0}" if found else ""


def parse_tiling(text: str) -> dict[str, Any] | None:
    try:
        tiling = json.loads(text)
    except (ValueError, RecursionError):
        tiling = None
    if not isinstance(tiling, dict):
        raise InputError(f'tiling must be a JSON object such as {{"baseM": 128}}, not {quoted(text)}')
    return tiling or None


def _choose(word: str, choices: Mapping[str, T], what: str, text: str, expected: str) -> T:
    if word not in choices:
        raise InputError(f"{what} must be {expected}, not {quoted(text)}")
    return choices[word]
