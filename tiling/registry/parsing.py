"""Tilings and limits on their fields, as users type them."""

import json
import re
from collections.abc import Iterable, Iterator
from os.path import isfile
from pathlib import Path
from typing import Any

from tiling.errors import InputError
from tiling.registry import tiling_class, tunable_ops
from tiling.registry.fields import field_list, partial_from_json, value_from_text

MAX_TILING_BYTES = 1 << 20


def read_tiling(text: str, op: str) -> dict[str, Any]:
    """Some or all fields, from JSON, a bank's line, `name=value,...` or a file that holds one of these."""
    if isfile(text):  # noqa: PTH113 - Path.is_file raises on text that is too long for a file name
        text = _read_file(Path(text))
    elif "=" not in text and not text.lstrip().startswith("{"):
        raise InputError(f"the tiling {text[:80]!r} is not a file, a JSON object or a list of name=value")
    if not text.lstrip().startswith(("{", "[")):
        return read_assignments([text], op)
    try:
        members = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the tiling is not valid JSON: {error}") from None
    if isinstance(members, dict) and "info_dict" in members:
        members = members.get("knowledge")
    partial_from_json(tiling_class(op), members)
    return dict(members)


def read_assignments(texts: Iterable[str], op: str) -> dict[str, Any]:
    """The values of `name=value,...`."""
    return {
        name: value_from_text(tiling_class(op), name, value) for name, value in _pairs(texts, "name=value")
    }


def read_fixed(texts: Iterable[str], op: str | None) -> dict[str, Any]:
    """`name=value,...` for a workload that may mix op types. A field is read as `op`'s, if it has it."""
    ops = [*filter(None, [op]), *(each.name for each in tunable_ops())]
    fixed = {}
    for name, value in _pairs(texts, "name=value"):
        owners = (each for each in ops if any(name == field for _, field in field_list(tiling_class(each))))
        if not (owner := next(owners, op)):
            raise InputError(f"no op type has a field {name[:80]!r}: `tilewright ops` lists their fields")
        fixed[name] = value_from_text(tiling_class(owner), name, value)
    return fixed


def read_ranges(texts: Iterable[str]) -> dict[str, tuple[int, int]]:
    """The bounds of `name=low:high,...`, both included."""
    ranges = {}
    for name, value in _pairs(texts, "name=low:high"):
        bounds = re.fullmatch(r"(\d{1,18})\s*:\s*(\d{1,18})", value)
        if not bounds or int(bounds[1]) > int(bounds[2]):
            raise InputError(f"the range of {name} must be low:high, as in {name}=64:256, not {value[:80]!r}")
        ranges[name] = int(bounds[1]), int(bounds[2])
    return ranges


def _pairs(texts: Iterable[str], form: str) -> Iterator[tuple[str, str]]:
    seen: dict[str, str] = {}
    for text in texts:
        for item in filter(str.strip, re.split(r"[,;\n]", text)):
            name, equals, value = (part.strip() for part in item.partition("="))
            if not (name and equals and value):
                raise InputError(f"expected {form}, not {item.strip()[:80]!r}")
            if seen.setdefault(name, value) != value:
                raise InputError(f"{name} is given twice, as {seen[name]} and as {value}")
            yield name, value


def _read_file(path: Path) -> str:
    if path.stat().st_size > MAX_TILING_BYTES:
        raise InputError(f"{path}: the limit for a tiling file is {MAX_TILING_BYTES:,} bytes")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    if not text.strip():
        raise InputError(f"{path} is empty")
    return text
