"""What follows from a tiling dataclass alone: its field list, its JSON form and its JSON Schema."""

import dataclasses
import difflib
import reprlib
from collections.abc import Mapping
from enum import Enum
from functools import cache
from typing import Annotated, Any, Literal, NotRequired, TypeVar, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from tiling.errors import InputError, RegistryError

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class _CType:
    name: str


uint8 = Annotated[int, _CType("uint8_t"), Field(ge=0, le=2**8 - 1)]
int32 = Annotated[int, _CType("int32_t"), Field(ge=-(2**31), le=2**31 - 1)]
uint32 = Annotated[int, _CType("uint32_t"), Field(ge=0, le=2**32 - 1)]
uint64 = Annotated[int, _CType("uint64_t"), Field(ge=0, le=2**64 - 1)]

_PLAIN_C_TYPES = {bool: "bool", int: "int64_t", float: "double", str: "std::string"}


def field_list(cls: type) -> list[tuple[str, str]]:
    """(C type, name) of each field, in declaration order."""
    return [(_c_type(cls, name, hint), name) for name, hint in _hints(cls).items()]


def to_json(tiling: Any) -> dict[str, Any]:
    """Every field, but for those with `metadata={"optional": True}` that are at their defaults."""
    members = {}
    for field in dataclasses.fields(tiling):
        value = getattr(tiling, field.name)
        if not (field.metadata.get("optional") and value == field.default):
            members[field.name] = value.value if isinstance(value, Enum) else value
    return members


def from_json(cls: type[T], members: Mapping[str, Any]) -> T:
    """A whole tiling. A missing, unknown, mistyped or out-of-range field is an error that names it."""
    return cls(**_validate(cls, members, whole=True))


def partial_from_json(cls: type, members: Mapping[str, Any]) -> dict[str, Any]:
    """Some of a tiling's fields, checked as strictly as `from_json` does."""
    return _validate(cls, members, whole=False)


def value_from_text(cls: type, name: str, text: str) -> Any:
    """The JSON value of one field, as typed in `name=value`."""
    try:
        value = _adapter(cls, False).validate_python({name: text.strip()}, strict=False)[name]
    except ValidationError:
        # Choices among numbers do not convert from text by themselves.
        typed = int(text) if text.strip().isdecimal() and len(text) < 20 else text.strip()
        value = partial_from_json(cls, {name: typed})[name]
    return value.value if isinstance(value, Enum) else value


def json_schema(cls: type) -> dict[str, Any]:
    schema = _adapter(cls, True).json_schema()
    for c_type, name in field_list(cls):
        schema["properties"][name] |= {"title": name, "x-c-type": c_type}
    return schema


@cache
def _hints(cls: type) -> dict[str, Any]:
    hints = get_type_hints(cls, include_extras=True)
    return {field.name: hints[field.name] for field in dataclasses.fields(cls)}


def _is_enum(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Enum)


def _c_type(cls: type, name: str, hint: Any) -> str:
    if get_origin(hint) is Annotated:
        inner, *marks = get_args(hint)
        return next((mark.name for mark in marks if isinstance(mark, _CType)), "") or _c_type(
            cls, name, inner
        )
    if get_origin(hint) is Literal:
        hint = type(get_args(hint)[0])
    elif _is_enum(hint):
        hint = type(next(iter(hint)).value)
    if hint not in _PLAIN_C_TYPES:
        raise RegistryError(
            f"{cls.__name__}.{name} has the type {hint!r}; a tiling field is a number, a bool, a string, "
            "a Literal or an Enum"
        )
    return _PLAIN_C_TYPES[hint]


@cache
def _adapter(cls: type, whole: bool) -> TypeAdapter[dict[str, Any]]:
    optional = {f.name for f in dataclasses.fields(cls) if not whole or f.default is not dataclasses.MISSING}
    members = {}
    for name, hint in _hints(cls).items():
        # JSON holds an enum's value, which strict mode would not take for the member.
        member: Any = Annotated[hint, Field(strict=False)] if _is_enum(hint) else hint
        members[name] = NotRequired[member] if name in optional else member
    shape: Any = TypedDict(cls.__name__, members)  # type: ignore[misc]
    strict: Any = with_config(ConfigDict(strict=True, extra="forbid"))(shape)
    return TypeAdapter(strict)


def _validate(cls: type, members: Mapping[str, Any], *, whole: bool) -> dict[str, Any]:
    if not isinstance(members, Mapping):
        raise InputError(f"a tiling is a JSON object, not {reprlib.repr(members)}")
    try:
        return _adapter(cls, whole).validate_python(dict(members))
    except ValidationError as error:
        faults = error.errors()
    missing = [str(fault["loc"][0]) for fault in faults if fault["type"] == "missing"]
    messages = [_describe(cls, fault) for fault in faults if fault["type"] != "missing"][:10]
    if missing:
        messages.append(f"missing {', '.join(missing)}")
    raise InputError(f"{cls.__name__}: {'; '.join(messages)}")


def _describe(cls: type, fault: Mapping[str, Any]) -> str:
    name = str(fault["loc"][0])[:80]
    if fault["type"] != "extra_forbidden":
        return f"{name} {fault['msg'].removeprefix('Input ')}, not {reprlib.repr(fault['input'])}"
    names = {known.lower(): known for known in _hints(cls)}
    close = difflib.get_close_matches(name.lower(), names, n=1)
    return f"no field is named {name!r}" + (f" (did you mean {names[close[0]]}?)" if close else "")
