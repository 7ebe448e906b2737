"""The factory: tiling classes and tunable op types, by op type name."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel

from simulator.chips import declare_constants, declarers
from tiling.errors import RegistryError, UnsupportedError
from tiling.problem import Problem, Target
from tiling.registry.fields import field_list, from_json, json_schema, partial_from_json
from tiling.registry.mistakes import checked_instance
from tiling.registry.op_type import OpType
from tiling.registry.plugins import load_built_in, load_op_types

T = TypeVar("T")
OpClass = TypeVar("OpClass", bound=type[OpType[Any]])

_tiling_classes: dict[str, type] = {}
_ops: dict[str, OpType[Any]] = {}
# A user's chip file may set any op type's constants.
declarers.append(load_op_types)


class FieldInfo(BaseModel):
    c_type: str
    name: str


class OpInfo(BaseModel):
    """A registered op type. One that is not tunable can still be read from a bank, checked and rewritten."""

    op: str
    class_name: str
    tunable: bool
    fields: list[FieldInfo]
    json_schema: dict[str, Any]


def register_tiling(op: str) -> Callable[[type[T]], type[T]]:
    """Decorate a frozen dataclass as the tiling of an op type. One class may serve several."""

    def register(cls: type[T]) -> type[T]:
        own = vars(cls).get("__dataclass_params__")  # A subclass that only inherits it has no new fields.
        if not (own and own.frozen):
            raise RegistryError(f"the tiling of {op!r} must be a frozen dataclass, and {cls!r} is not")
        field_list(cls)  # Refuses a field that has no C type.
        if not _is_shipped(cls):
            load_built_in()  # So that a clash is reported at the newcomer.
        if taken := _find(op):
            raise RegistryError(
                f"op type {op!r} is already registered, with the class {_tiling_classes[taken].__name__}"
            )
        _tiling_classes[op] = cls
        return cls

    return register


def register_op(cls: OpClass) -> OpClass:
    """Decorate an `OpType` subclass, whose tiling class is registered already, to make it tunable."""
    if not hasattr(cls, "name"):
        raise RegistryError(f"{cls.__name__} needs a `name`: the one given to @register_tiling")
    if cls.name not in _tiling_classes:
        raise RegistryError(f"op type {cls.name!r} has no tiling class: use @register_tiling on it first")
    if cls.name in _ops:
        raise RegistryError(f"op type {cls.name!r} is already registered, as {type(_ops[cls.name]).__name__}")
    declare_constants(cls.constants)
    _ops[cls.name] = cls() if _is_shipped(cls) else checked_instance(cls, _tiling_classes[cls.name])
    return cls


def op_names() -> list[str]:
    """Every op type that has a tiling class, sorted."""
    load_op_types()
    return sorted(_tiling_classes)


def tunable_ops() -> list[OpType[Any]]:
    return [_ops[name] for name in op_names() if name in _ops]


def get_op(op: str) -> OpType[Any]:
    """A tunable op type, by its name in any letter case."""
    name = canonical_name(op)
    if name not in _ops:
        tunable = ", ".join(other.name for other in tunable_ops())
        raise RegistryError(
            f"op type {name} can be read, checked and rewritten, but not tuned; try {tunable}"
        )
    return _ops[name]


def tiling_class(op: str) -> type:
    return _tiling_classes[canonical_name(op)]


def create_tiling(op: str, members: Mapping[str, Any]) -> Any:
    """A whole tiling of an op type, from its JSON form."""
    return from_json(tiling_class(op), members)


def describe_op(op: str) -> OpInfo:
    name = canonical_name(op)
    cls = _tiling_classes[name]
    return OpInfo(
        op=name,
        class_name=cls.__name__,
        tunable=name in _ops,
        fields=[FieldInfo(c_type=c_type, name=field) for c_type, field in field_list(cls)],
        json_schema=json_schema(cls),
    )


def resolve_tiling(op: OpType[T], given: Mapping[str, Any] | None, problem: Problem, target: Target) -> T:
    """The tiling that a user means: the default if no field is given, else these fields, completed."""
    if reason := op.cannot_run(problem, target):
        raise UnsupportedError(reason)
    if not given:
        return op.default(problem, target).tiling
    cls = tiling_class(op.name)
    members = partial_from_json(cls, given)
    whole = len(members) == len(dataclasses.fields(cls))
    tiling: T = cls(**members) if whole else op.complete(members, problem, target)
    return tiling


def _is_shipped(cls: type) -> bool:
    return cls.__module__.startswith("tiling.ops.")


def _find(op: str) -> str | None:
    return next((name for name in _tiling_classes if name.lower() == op.strip().lower()), None)


def canonical_name(op: str) -> str:
    load_op_types()
    if name := op if op in _tiling_classes else _find(op):
        return name
    raise RegistryError(f"unknown op type {op!r}; the registered ones are {', '.join(op_names())}")
