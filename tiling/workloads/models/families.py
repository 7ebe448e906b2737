"""Model families: the tables of families.toml, and their formulas worked out for one config."""

import ast
import operator
import tomllib
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tiling.arithmetic import round_up
from tiling.errors import InputError
from tiling.problem import MAX_DIMENSION
from tiling.workloads.cells import quoted

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
_LIST_KEYS = ("mlp_only_layers", "layer_types", "vision.deepstack_visual_indexes")


class LayerFormulas(BaseModel):
    name: str
    n: str
    k: str
    count: str
    bias: str = "0"
    #: One weight per expert, each seeing only the tokens routed to it.
    routed: bool = False
    note: str = ""


class Family(BaseModel):
    model_types: list[str]
    blocks: list[str]
    fixed: dict[str, str] = {}
    defaults: dict[str, str] = {}


class Catalogue(BaseModel):
    defaults: dict[str, str]
    blocks: dict[str, list[LayerFormulas]]
    families: list[Family]


@cache
def catalogue() -> Catalogue:
    return Catalogue(**tomllib.loads(Path(__file__).with_name("families.toml").read_text(encoding="utf-8")))


class Sizes:
    """Evaluates formulas. They come from families.toml alone: a config supplies only numbers and lists."""

    def __init__(self, family: Family, config: Mapping[str, Any], tp: int = 1, ep: int = 1) -> None:
        self._fixed, self._defaults = family.fixed, catalogue().defaults | family.defaults
        self._config, self._tp, self._ep = config, tp, ep

    def __call__(self, formula: str) -> Any:
        try:
            return self._evaluate(ast.parse(formula, mode="eval").body)
        except ZeroDivisionError:
            raise InputError(f"a size of 0 in the config leaves {formula} undefined") from None

    def _evaluate(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.List():
                return []
            case ast.BinOp(left, op, right):
                return _OPERATORS[type(op)](self._evaluate(left), self._evaluate(right))
            case ast.IfExp(test, body, otherwise):
                return self._evaluate(body if self._evaluate(test) else otherwise)
            case ast.Call(ast.Name(function), arguments):
                return self._call(function, ast.unparse(arguments[0]), *map(self._evaluate, arguments))
        return self._look_up(ast.unparse(node))

    def _call(self, function: str, label: str, first: Any, *rest: Any) -> int:
        match function:
            case "len":
                return len(first)
            case "occurrences":
                return int(first.count(*rest))
            case "round_up":
                return round_up(first, *rest)
            case "layers":
                step, but = rest
                chosen = range(first, self("num_hidden_layers"), max(step, 1))
                return len(chosen) - len(
                    {layer for layer in but if isinstance(layer, int) and layer in chosen}
                )
            case "split_expert" if self._ep > 1:
                return int(first)
            case "split_or_copy" if first and self._tp % first == 0:
                return 1
        if first % self._tp:
            either = ", nor the other way round" * (function == "split_or_copy")
            raise InputError(f"--tp {self._tp} is impossible: it does not divide {label} = {first}{either}")
        return int(first // self._tp)

    def _look_up(self, key: str) -> Any:
        if key in self._fixed:
            return self(self._fixed[key])
        value = self._config.get(key)
        if value is None:
            if key not in self._defaults:
                raise InputError(f"the config has no {key.replace('vision.', 'vision_config.')}")
            return self(self._defaults[key])
        if key in _LIST_KEYS:
            if not isinstance(value, list):
                raise InputError(f"{key} must be a list, not {quoted(str(value))}")
            return value
        if isinstance(value, str):
            raise InputError(f"{key} must be a whole number, not the text {quoted(value)}")
        if not isinstance(value, int | float) or not 0 <= value <= MAX_DIMENSION or value % 1:
            raise InputError(
                f"{key} must be a whole number up to {MAX_DIMENSION:,}, not {quoted(str(value))}"
            )
        return int(value)
