"""Symbolic integers. Arithmetic on them is recorded; on plain integers it happens at once."""

import math
import operator
from collections.abc import Callable
from typing import NoReturn, TypeAlias

from simulator.ir.program import Compute
from simulator.ir.recorder import Scope, active, misuse

Value: TypeAlias = "int | Scalar"

#: Division rounds down, as in Python. By zero it gives 0, so that it may be computed ahead of its guard.
_OPERATORS: dict[str, Callable[..., int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": lambda a, b: a // b if b else 0,
    "%": lambda a, b: a % b if b else 0,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    "&": lambda a, b: bool(a and b),
    "|": lambda a, b: bool(a or b),
    "min": min,
    "max": max,
    "gcd": math.gcd,
    "ceil_div": lambda a, b: -(-a // b) if b else 0,
    "select": lambda condition, a, b: a if condition else b,
    "piece": lambda start, size, end: min(size, end - start),
}
_RIGHT_IDENTITY = {"+": 0, "-": 0, "*": 1, "//": 1, "ceil_div": 1}


def _binary(name: str, *, swap: bool = False) -> Callable[["Scalar", Value], Value]:
    def method(self: "Scalar", other: Value) -> Value:
        return compute(name, other, self) if swap else compute(name, self, other)

    return method


class Scalar:
    """An integer that is known only when the kernel runs. `&`, `|` and `~` are and, or and not."""

    def __init__(self, name: str, scope: Scope) -> None:
        self.name = name
        self.scope = scope

    __add__, __radd__ = _binary("+"), _binary("+", swap=True)
    __sub__, __rsub__ = _binary("-"), _binary("-", swap=True)
    __mul__, __rmul__ = _binary("*"), _binary("*", swap=True)
    __floordiv__, __rfloordiv__ = _binary("//"), _binary("//", swap=True)
    __mod__, __rmod__ = _binary("%"), _binary("%", swap=True)
    __and__, __rand__ = _binary("&"), _binary("&", swap=True)
    __or__, __ror__ = _binary("|"), _binary("|", swap=True)
    __lt__, __gt__ = _binary("<"), _binary("<", swap=True)
    __le__, __ge__ = _binary("<="), _binary("<=", swap=True)

    def __eq__(self, other: Value) -> Value:  # type: ignore[override]
        return compute("==", self, other)

    def __ne__(self, other: Value) -> Value:  # type: ignore[override]
        return compute("!=", self, other)

    __hash__ = object.__hash__

    def __neg__(self) -> Value:
        return compute("-", 0, self)

    def __invert__(self) -> Value:
        return compute("==", self, 0)

    def __truediv__(self, other: Value) -> NoReturn:
        raise misuse("symbolic values are integers: divide with // or ceil_div()")

    __rtruediv__ = __truediv__

    def __bool__(self) -> NoReturn:
        raise misuse(
            "a symbolic value is neither true nor false while recording: use when() for if, "
            "& | ~ for and, or, not, and minimum() or maximum() for min or max"
        )

    def __index__(self) -> NoReturn:
        raise misuse("a symbolic value cannot index a list or bound range(): use loop()")

    def __repr__(self) -> str:
        return self.name


class Variable(Scalar):
    """A register that each core can change, to carry a value across iterations or out of a branch."""

    def set(self, value: Value) -> None:
        require_values(self, value)
        active().scope.statements.append(Compute(self, "set", (value,)))


class IntegerArray:
    """A symbol whose value is a sequence of integers, such as the rows of each group."""

    def __init__(self, symbol: Scalar) -> None:
        self._symbol = symbol

    @property
    def length(self) -> Value:
        return compute("length", self._symbol)

    def __getitem__(self, index: Value) -> Value:
        """Outside the array this gives 0, so that it may be computed ahead of its guard."""
        return compute("element", self._symbol, index)

    def __iter__(self) -> NoReturn:
        raise misuse(f"{self._symbol.name} has no values while recording: index it in a loop() to its length")


def variable(initial: Value = 0, name: str | None = None) -> Variable:
    """A mutable register. An expression takes the value that it has where the expression is written."""
    recorder = active()
    register = Variable(name or recorder.new_name("v"), recorder.scope)
    register.set(initial)
    return register


def require_values(*values: object) -> None:
    """Refuse what is not an integer, and a symbolic value from a block that has ended."""
    for value in values:
        if isinstance(value, Scalar):
            if not active().is_open(value.scope):
                raise misuse(
                    f"a value is used outside the block that made it (at {value.scope.line}); "
                    "carry it out in a variable()"
                )
        elif not isinstance(value, int):
            raise misuse(f"expected an integer or a symbolic value, not {type(value).__name__}")
        elif not -(2**63) <= value < 2**63:
            raise misuse(f"{value} does not fit a 64-bit register")


def compute(name: str, *arguments: Value) -> Value:
    require_values(*arguments)
    symbolic = [argument for argument in arguments if isinstance(argument, Scalar)]
    if not symbolic:
        return int(_OPERATORS[name](*arguments))
    recorder = active()
    mutable = any(isinstance(argument, Variable) for argument in symbolic)
    if not mutable and (simpler := _simplify(name, arguments)) is not None:
        return simpler
    key = (name, *((id(a),) if isinstance(a, Scalar) else a for a in arguments))
    for scope in recorder.scopes:
        if key in scope.known:
            return scope.known[key]
    home = recorder.scope if mutable else _outermost_home(max(a.scope.depth for a in symbolic))
    result = Scalar(recorder.new_name("t"), home)
    home.statements.append(Compute(result, name, arguments))
    if not mutable:
        home.known[key] = result
    return result


def _simplify(name: str, arguments: tuple[Value, ...]) -> "Value | None":
    first, last = arguments[0], arguments[-1]
    if name == "select":
        return (arguments[1] if first else last) if isinstance(first, int) else None
    if isinstance(last, int) and _RIGHT_IDENTITY.get(name) == last:
        return first
    if isinstance(first, int) and name in ("+", "*") and _RIGHT_IDENTITY[name] == first:
        return last
    if name in ("*", "&") and any(isinstance(argument, int) and argument == 0 for argument in arguments):
        return 0
    return None


def _outermost_home(depth: int) -> Scope:
    """Where to compute an expression: outside every loop that it does not depend on."""
    scopes = active().scopes
    if depth == 0:
        return scopes[0]
    return next((scopes[s.depth - 1] for s in scopes[depth + 1 :] if s.kind == "loop"), scopes[-1])


def minimum(a: Value, b: Value) -> Value:
    return compute("min", a, b)


def maximum(a: Value, b: Value) -> Value:
    return compute("max", a, b)


def gcd(a: Value, b: Value) -> Value:
    return compute("gcd", a, b)


def ceil_div(value: Value, divisor: Value) -> Value:
    return compute("ceil_div", value, divisor)


def round_up(value: Value, unit: Value) -> Value:
    return ceil_div(value, unit) * unit


def select(condition: Value, if_true: Value, if_false: Value) -> Value:
    return compute("select", condition, if_true, if_false)


def piece(start: Value, size: Value, end: Value) -> Value:
    """The length of the piece that begins at `start`: `size`, or less if it meets `end`."""
    return compute("piece", start, size, end)
