"""The formulas of a model family: whole-number arithmetic over a config's keys. Nothing is ever executed."""

import ast
import operator
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from tiling.arithmetic import round_up
from tiling.errors import InputError
from tiling.problem import MAX_DIMENSION
from tiling.workloads.cells import quoted

MAX_FORMULA_CHARACTERS = 300

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
#: With the number of arguments of each.
_FUNCTIONS = {
    **dict.fromkeys(("split", "split_or_copy", "split_expert", "split_shared", "len", "product"), 1),
    **{"occurrences": 2, "round_up": 2, "layers": 3},
}
_LARGEST_VALUE = 2**63


@lru_cache(maxsize=2048)
def parse_formula(formula: str) -> ast.expr:
    if len(formula) > MAX_FORMULA_CHARACTERS:
        raise InputError(f"a formula is limited to {MAX_FORMULA_CHARACTERS} characters")
    try:
        tree = ast.parse(formula.strip(), mode="eval").body
    except (SyntaxError, ValueError):
        raise InputError(f"{quoted(formula)} is not a formula") from None
    _check(tree)
    return tree


def _check(node: ast.expr) -> None:
    match node:
        case ast.Constant(int() | str()) | ast.List([]) | ast.Name() | ast.Attribute(ast.Name("vision")):
            parts = []
        case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
            parts = [left, right]
        case ast.IfExp(test, body, otherwise):
            parts = [test, body, otherwise]
        case ast.Call(ast.Name(function), arguments, []) if _FUNCTIONS.get(function) == len(arguments):
            parts = arguments
        case _:
            functions = ", ".join(f"{name}({', '.join('xyz'[:count])})" for name, count in _FUNCTIONS.items())
            raise InputError(
                f"{quoted(ast.unparse(node))} is not allowed. A formula has whole numbers, the config's "
                f"keys, + - * //, `x if y else z`, {functions}"
            )
    for part in parts:
        _check(part)


class Formulas:
    """Works formulas out. A name is looked up in `given`, `fixed`, the config and `defaults`, in that order.

    `given` holds what the options say, among them the degrees `tp`, `expert_tp` and `shared_tp`.
    """

    def __init__(
        self,
        config: Mapping[str, Any],
        fixed: Mapping[str, str],
        defaults: Mapping[str, str],
        given: Mapping[str, int],
    ) -> None:
        self._config, self._fixed, self._defaults, self._given = config, fixed, defaults, given
        self._known: dict[str, Any] = dict(given)
        self._open: set[str] = set()

    def given(self, **values: int) -> "Formulas":
        return Formulas(self._config, self._fixed, self._defaults, {**self._given, **values})

    def __call__(self, formula: str) -> int:
        try:
            return self._number(parse_formula(formula))
        except ZeroDivisionError:
            raise InputError(f"a size of 0 in the config leaves {formula} undefined") from None
        except RecursionError:
            raise InputError(f"{formula} depends on too long a chain of other formulas") from None

    def config_key(self, name: str) -> str:
        """The member of the config that a name stands for."""
        formula = self._formula_of(name)
        if formula and isinstance(alias := parse_formula(formula), ast.Name | ast.Attribute):
            self._look_up(name)  # Refuses a name that stands for itself.
            return self.config_key(ast.unparse(alias))
        return name

    def _formula_of(self, name: str) -> str | None:
        return self._fixed.get(name) or (self._defaults.get(name) if self._config.get(name) is None else None)

    def _number(self, node: ast.expr) -> int:
        value = self._evaluate(node)
        if not isinstance(value, int):
            kind = "the text " if isinstance(value, str) else ""
            raise InputError(f"{self._label(node)} must be a whole number, not {kind}{quoted(str(value))}")
        if abs(value) > _LARGEST_VALUE:
            raise InputError(f"{self._label(node)} is too large to be a size")
        return value

    def _list(self, node: ast.expr) -> list[Any]:
        value = self._evaluate(node)
        if not isinstance(value, list):
            raise InputError(f"{self._label(node)} must be a list, not {quoted(str(value))}")
        return value

    def _label(self, node: ast.expr) -> str:
        text = ast.unparse(node)
        return self.config_key(text) if isinstance(node, ast.Name | ast.Attribute) else text

    def _evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.List():
                return []
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](self._number(left), self._number(right))
            case ast.IfExp(test, body, otherwise):
                return self._evaluate(body if self._evaluate(test) else otherwise)
            case ast.Call(ast.Name(function), arguments):
                return self._call(function, *arguments)
            case ast.Name(name):
                return self._look_up(name)
        return self._look_up(ast.unparse(node))

    def _call(self, function: str, first: ast.expr, *rest: ast.expr) -> int:
        match function:
            case "len":
                return len(self._list(first))
            case "product":
                total = 1
                for item in self._list(first):
                    total = min(total * _whole(item, self._label(first)), _LARGEST_VALUE + 1)
                return total
            case "occurrences":
                return self._list(first)[: self("num_hidden_layers")].count(self._evaluate(rest[0]))
            case "round_up":
                return round_up(self._number(first), self._number(rest[0]))
            case "layers":
                start, step = max(self._number(first), 0), max(self._number(rest[0]), 1)
                chosen = range(start, min(self("num_hidden_layers"), MAX_DIMENSION), step)
                but = {layer for layer in self._list(rest[1]) if isinstance(layer, int) and layer in chosen}
                return len(chosen) - len(but)
        size = self._number(first)
        ranks = self._given[{"split_expert": "expert_tp", "split_shared": "shared_tp"}.get(function, "tp")]
        if function == "split_or_copy" and size and ranks % size == 0:
            return 1
        if size % ranks:
            tp = self._given["tp"]
            degree = f"--tp {tp}" if ranks == tp else f"--tp {tp} with --dp {ranks // tp}"
            either = ", nor the other way round" if function == "split_or_copy" else ""
            raise InputError(
                f"{degree} is impossible: it does not divide {self._label(first)} = {size}{either}"
            )
        return size // ranks

    def _look_up(self, name: str) -> Any:
        if name in self._known:
            return self._known[name]
        value = self._config.get(name)
        if formula := self._formula_of(name):
            if name in self._open:
                raise InputError(f"the formula for {name} depends on itself")
            self._open.add(name)
            value = self._evaluate(parse_formula(formula))
            self._open.remove(name)
        elif value is None:
            raise InputError(f"the config has no {name.replace('vision.', 'vision_config.')}")
        elif not isinstance(value, list):
            value = _whole(value, name)
        self._known[name] = value
        return value


def _whole(value: Any, name: str) -> int:
    if isinstance(value, str):
        raise InputError(f"{name} must be a whole number, not the text {quoted(value)}")
    if not isinstance(value, int | float) or not 0 <= value <= MAX_DIMENSION or value % 1:
        raise InputError(f"{name} must be a whole number up to {MAX_DIMENSION:,}, not {quoted(str(value))}")
    return int(value)
