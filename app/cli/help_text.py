"""Keeping Python's type names out of `--help`."""

from typing import Any

from typer.core import TyperArgument, TyperOption


def _value_to_type(parameter: Any, ctx: Any) -> str | None:
    if isinstance(parameter, TyperArgument) or parameter.is_flag:
        return None
    return str(parameter.metavar or parameter.display_type(ctx))


def hide_python_types() -> None:
    """Typer has no setting against `<bool>` after a flag and `<list[Path]>` after an argument."""
    kinds: list[Any] = [TyperArgument, TyperOption]
    for kind in kinds:
        kind.display_type_rich = _value_to_type
