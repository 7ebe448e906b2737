"""One line of a bank."""

import json
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError

from tiling.banks.keys import GemmKey, sizes_under_key
from tiling.errors import InputError
from tiling.problem import Problem
from tiling.registry import op_names, tiling_class, tunable_ops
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
    #: None for an op type that is not registered: such a record is only carried along.
    key: GemmKey | None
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
        key = GemmKey.from_json(members.info_dict) if members.op in op_names() else None
        identity = members.op, key or json.dumps(members.info_dict, sort_keys=True)
        return cls(members.op, key, members.knowledge, members.id, text, identity, line)

    @classmethod
    def build(cls, op: str, key: GemmKey, knowledge: Mapping[str, Any]) -> "Record":
        """Laid out as the vendor's own lines are."""
        ordered = {name: knowledge[name] for _, name in field_list(tiling_class(op))}
        members = {"id": key.id, "info_dict": key.to_json(), "knowledge": ordered, "op": op, "version": 0}
        return cls(op, key, ordered, key.id, json.dumps(members, separators=(",", ":")), (op, key))

    @property
    def slot(self) -> Hashable:
        """CANN keeps one record for each hash, whether or not the keys are equal."""
        return self.identity if self.key is None else (self.op, self.key.id)

    @property
    def op_type(self) -> OpType[Any] | None:
        return next((op for op in tunable_ops() if op.name == self.op), None)

    def problem(self) -> Problem | None:
        """The largest problem that the record serves, if its op type is tunable. fp16 stands for bf16 too."""
        return self.key.problem() if self.key and self.op_type else None

    def tiling(self) -> Any:
        """Of a registered op type. Members that CANN ignores are ignored here too."""
        cls = tiling_class(self.op)
        return from_json(
            cls, {name: self.knowledge[name] for _, name in field_list(cls) if name in self.knowledge}
        )

    def __str__(self) -> str:
        if self.key is None:
            return f"{self.op[:40]!r} record with id {self.stored_id}"
        problem = self.problem()
        if problem is None:
            return f"{self.op} {self.key.m}x{self.key.n}x{self.key.k} (key hash {self.key.id})"
        return describe_key(problem)


def bank_text(records: Iterable[Record]) -> str:
    return "".join(f"{record.text}\n" for record in records)


def describe_key(problem: Problem) -> str:
    """Such as `(1..15)x4096x4096 fp16/bf16 NT`."""
    extents = (
        f"({axis[0]}..{axis[-1]})" if len(axis) > 1 else str(axis[0]) for axis in sizes_under_key(problem)
    )
    rest = str(problem).split(" ", 2)[2]
    return f"{'x'.join(extents)} {'fp32' if problem.dtype == 'fp32' else 'fp16/bf16'} {rest}"


def _explain(error: ValidationError) -> str:
    faults = error.errors()
    if not faults[0]["loc"]:
        return "not a whole JSON object: a bank has one record on each line, and no comments"
    if missing := [str(fault["loc"][0]) for fault in faults if fault["type"] == "missing"]:
        return f"the record lacks {', '.join(missing)}"
    return f"{faults[0]['loc'][0]} {faults[0]['msg'].removeprefix('Input ')}"
