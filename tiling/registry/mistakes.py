"""Turning the mistakes in a user's own op type into messages that name the method and the line."""

import functools
import inspect
import traceback
from collections.abc import Callable
from typing import Any

from simulator import Launch, TilewrightError
from tiling.errors import RegistryError
from tiling.registry.op_type import Default, OpType, Violation


def checked_instance(cls: type[OpType[Any]], tiling: type) -> OpType[Any]:
    """An instance whose main methods check what they return."""
    if missing := sorted(cls.__abstractmethods__):
        raise RegistryError(f"{cls.__name__} must define {', '.join(missing)}")
    if not {"as_default", "**"} & set(map(_keyword, inspect.signature(cls.launch).parameters.values())):
        raise RegistryError(
            f"{cls.__name__}.launch must take (self, tiling, problem, target, *, as_default=False)"
        )
    expected: dict[str, tuple[str, Callable[[Any], bool]]] = {
        "default": (
            f"Default({tiling.__name__}(...))",
            lambda found: isinstance(found, Default) and isinstance(found.tiling, tiling),
        ),
        "check": (
            "a list of Violation(rule, message), empty for a legal tiling",
            lambda found: isinstance(found, list | tuple) and all(isinstance(v, Violation) for v in found),
        ),
        "complete": (f"a {tiling.__name__}", lambda found: isinstance(found, tiling)),
        "launch": ("a kernel's program.bind(cores, ...)", lambda found: isinstance(found, Launch)),
    }
    op = cls()
    for name, (wanted, is_right) in expected.items():
        setattr(op, name, _checked(getattr(op, name), f"{cls.__name__}.{name}", wanted, is_right))
    return op


def _keyword(parameter: inspect.Parameter) -> str:
    return "**" if parameter.kind is parameter.VAR_KEYWORD else parameter.name


def _checked(
    method: Callable[..., Any], name: str, wanted: str, is_right: Callable[[Any], bool]
) -> Callable[..., Any]:
    @functools.wraps(method)
    def call(*arguments: Any, **keywords: Any) -> Any:
        try:
            found = method(*arguments, **keywords)
            found = list(found) if inspect.isgenerator(found) else found
        except TilewrightError:
            raise
        except Exception as error:
            file = method.__code__.co_filename
            lines = [at.lineno for at in traceback.extract_tb(error.__traceback__) if at.filename == file]
            where = f"{file}, line {lines[-1]}" if lines else file
            raise RegistryError(f"{name} failed ({where}): {type(error).__name__}: {error}") from error
        if not is_right(found):
            raise RegistryError(f"{name} must return {wanted}, not {found!r:.80}")
        return found

    return call
