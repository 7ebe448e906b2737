"""Python values with symbolic parts, which a log entry fills in."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from simulator.ir.values import Scalar, Value
from simulator.ir.views import View


@dataclass(frozen=True)
class _Hole:
    name: str


class Logged:
    """Symbolic values and views may lie anywhere in tuples, lists and dictionaries."""

    def __init__(self, content: object) -> None:
        self.views: dict[str, View] = {}
        self.values: dict[str, Value] = {}
        self._template = _mapped(content, self._take)

    def filled(self, parts: Mapping[str, object]) -> Any:
        """The content, with `parts[name]` for each of `views` and `values`."""
        return _mapped(self._template, lambda item: parts[item.name] if isinstance(item, _Hole) else item)

    def _take(self, item: object) -> object:
        name = f"argument {len(self.views) + len(self.values)}"
        if isinstance(item, View):
            self.views[name] = item
        elif isinstance(item, Scalar):
            self.values[name] = item
        else:
            return item
        return _Hole(name)


def _mapped(content: Any, change: Callable[[object], object]) -> object:
    if isinstance(content, dict):
        return {key: _mapped(item, change) for key, item in content.items()}
    if isinstance(content, tuple | list):
        items = [_mapped(item, change) for item in content]
        # A named tuple is made from its items by `_make`.
        return getattr(content, "_make", type(content))(items)
    return change(content)
