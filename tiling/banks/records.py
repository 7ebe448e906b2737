"""One line of a bank."""

import json
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError

from tiling.errors import InputError, RegistryError
from tiling.problem import Problem
from tiling.registry import get_op, tiling_class
from tiling.registry.delivery import BankKey, KeyCodec
from tiling.registry.fields import field_list, from_json
from tiling.registry.op_type import OpType


class _Line(BaseModel):
    model_config = ConfigDict(strict=True, defer_build=True)

    id: NonNegativeInt
    info_dict: dict[str, Any]
    knowledge: dict[str, Any]
    op: str
    version: int


@dataclass(frozen=True)
class Record:
    """A key and a tiling. `text` is the line as it was read, so that rewriting it loses nothing."""

    op: str
    #: None for an op type whose keys we cannot read: such a record is only carried along.
    key: BankKey | None
    knowledge: dict[str, Any]
    stored_id: int
    text: str
    #: Equal for records that answer the same query.
    identity: Hashable = field(repr=False)
    line: int = 0

    @classmethod
    def parse(cls, text: str, line: int = 0) -> "Record":
        try:
            members = _Line.model_validate_json(text)
        except ValidationError as error:
            raise InputError(_explain(error)) from None
        codec = codec_of(members.op)
        key = codec.parse(members.info_dict) if codec else None
        identity = members.op, key or json.dumps(members.info_dict, sort_keys=True)
        return cls(members.op, key, members.knowledge, members.id, text, identity, line)

    @classmethod
    def build(cls, op: str, key: BankKey, knowledge: Mapping[str, Any]) -> "Record":
        """Laid out as the vendor's own lines are."""
        ordered = _in_order(tiling_class(op), knowledge)
        members: dict[str, Any] = {
            "id": key.id,
            "info_dict": key.to_json(),
            "knowledge": ordered,
            "op": op,
            "version": 0,
        }
        return cls(op, key, ordered, members["id"], json.dumps(members, separators=(",", ":")), (op, key))

    @cached_property
    def slot(self) -> Hashable:
        """CANN keeps one record for each hash, whether or not the keys are equal."""
        return self.identity if self.key is None else (self.op, self.key.id)

    @property
    def op_type(self) -> OpType[Any] | None:
        """None unless its keys can be read."""
        return None if self.key is None else get_op(self.op)

    def problem(self) -> Problem | None:
        """The largest problem that the record serves, if we can describe one."""
        codec = codec_of(self.op)
        return codec.problem(self.key) if codec else None

    def tiling(self) -> Any:
        """Of a registered op type. Members that CANN ignores are ignored here too."""
        cls = tiling_class(self.op)
        return from_json(cls, _in_order(cls, self.knowledge))

    def __str__(self) -> str:
        codec, problem = codec_of(self.op), self.problem()
        if self.key is None or codec is None:
            return f"{self.op[:40]!r} record with id {self.stored_id}"
        return codec.describe(problem) if problem else f"{self.op} {self.key} (key hash {self.key.id})"


def tunable(op: str) -> OpType[Any] | None:
    """By the exact name in a record or an entry, which may be of an op type that is not installed."""
    try:
        found = get_op(op)
    except RegistryError:
        return None
    return found if found.name == op else None


def codec_of(op: str) -> KeyCodec[Any] | None:
    op_type = tunable(op)
    return op_type.delivery.codec if op_type else None


def form_names(op: str, problem: Problem) -> tuple[str, ...]:
    """Problems with the same forms of the key have the same doubt, so one probe answers for them all."""
    codec = codec_of(op)
    return tuple(codec.forms(problem)) if codec else ()


def shared_key(op: str, problem: Problem, info_dict: Mapping[str, Any] | None = None) -> BankKey | Problem:
    """Equal for all that one tiling serves. A record's own key, if given, outranks the problem."""
    codec = codec_of(op)
    if codec is None:
        return problem
    key: BankKey = codec.key(problem) if info_dict is None else codec.parse(info_dict)
    if info_dict is not None and (served := codec.problem(key)):
        key = codec.key(served)
    return key


def bank_text(records: Iterable[Record]) -> str:
    return "".join(f"{record.text}\n" for record in records)


def _in_order(cls: type, knowledge: Mapping[str, Any]) -> dict[str, Any]:
    return {name: knowledge[name] for name in _field_names(cls) if name in knowledge}


@cache
def _field_names(cls: type) -> list[str]:
    return [name for _, name in field_list(cls)]


def _explain(error: ValidationError) -> str:
    faults = error.errors()
    if not faults[0]["loc"]:
        return "not a whole JSON object: a bank has one record on each line, and no comments"
    if missing := [str(fault["loc"][0]) for fault in faults if fault["type"] == "missing"]:
        return f"the record lacks {', '.join(missing)}"
    return f"{faults[0]['loc'][0]} {faults[0]['msg'].removeprefix('Input ')}"
