"""Carrying a tiling over to a problem of other sizes, with no search."""

from collections.abc import Iterator
from typing import Any, TypeVar

from simulator.errors import TilewrightError
from tiling.problem import Problem, Target
from tiling.registry.fields import field_list
from tiling.registry.op_type import OpType

T = TypeVar("T")


def refits(op: OpType[T], tiling: T, tuned_for: Problem, problem: Problem, target: Target) -> Iterator[T]:
    """Distinct tilings for `problem` that break no rule, those most like the given one first.

    The fields that `op.complete` would derive anyway follow from the sizes, so they are derived afresh.
    The others are the tuner's choices: all are kept, and then all but one.
    """
    chosen = _choices(op, tiling, tuned_for, target)
    seen: list[T] = []
    for kept in [chosen, *(_without(chosen, name) for name in chosen)]:
        refit = _completed(op, kept, problem, target) if kept else None
        if refit is not None and refit not in seen and not op.check(refit, problem, target):
            seen.append(refit)
            yield refit


def _choices(op: OpType[T], tiling: T, problem: Problem, target: Target) -> dict[str, Any]:
    chosen = {name: getattr(tiling, name) for _, name in field_list(type(tiling))}
    for name in list(chosen):
        if _completed(op, _without(chosen, name), problem, target) == tiling:
            del chosen[name]
    return chosen


def _without(fields: dict[str, Any], name: str) -> dict[str, Any]:
    return {other: value for other, value in fields.items() if other != name}


def _completed(op: OpType[T], given: dict[str, Any], problem: Problem, target: Target) -> T | None:
    try:
        return op.complete(given, problem, target)
    except TilewrightError:
        return None
