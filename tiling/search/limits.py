"""`--fix`, `--range` and `--tiling` in a mixed workload: each applies to the op types with its fields."""

from collections.abc import Collection

from tiling.errors import InputError
from tiling.registry import tiling_class
from tiling.registry.fields import field_list, partial_from_json
from tiling.search.settings import Settings


def settings_by_op(settings: Settings, ops: Collection[str]) -> dict[str, Settings]:
    """What decides each op type's searches. A limit that suits none of them is an error."""
    for name, value in settings.fix.items() if ops else ():
        partial_from_json(tiling_class(_owner(name, ops)), {name: value})
    by_op = {op: _narrowed(settings, op) for op in ops}
    if ops and settings.tiling and not any(own.tiling for own in by_op.values()):
        closest = max(ops, key=lambda op: len(settings.tiling.keys() & _fields(op)))
        partial_from_json(tiling_class(closest), settings.tiling)
    if ops and (unused := settings.ranges.keys() - {name for own in by_op.values() for name in own.ranges}):
        offered = " or ".join(f"{op} ({', '.join(_whole_numbers(op))})" for op in ops)
        raise InputError(f"a range needs a whole-number field of {offered}, not {min(unused)!r}")
    return by_op


def _narrowed(settings: Settings, op: str) -> Settings:
    fix = {name: value for name, value in settings.fix.items() if name in _fields(op)}
    partial_from_json(tiling_class(op), fix)
    ranges = {name: bounds for name, bounds in settings.ranges.items() if name in _whole_numbers(op)}
    tiling = settings.tiling if settings.tiling.keys() <= set(_fields(op)) else {}
    partial_from_json(tiling_class(op), tiling)
    of_the_plan = {"experimental": False, "share_work": False}
    return settings.model_copy(update={"fix": fix, "ranges": ranges, "tiling": tiling} | of_the_plan)


def _owner(name: str, ops: Collection[str]) -> str:
    """With no owner, the op type that can best say what was meant."""
    return max(ops, key=lambda op: (name in _fields(op), name.lower() in map(str.lower, _fields(op))))


def _fields(op: str) -> list[str]:
    return [name for _, name in field_list(tiling_class(op))]


def _whole_numbers(op: str) -> list[str]:
    return [name for c_type, name in field_list(tiling_class(op)) if "int" in c_type]
