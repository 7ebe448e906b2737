"""A program's values and instructions as text. Short expressions are written where they are used."""

from collections import Counter
from collections.abc import Hashable, Iterator

from simulator.ir.program import Activity, Branch, Compute, Instruction, Loop, Program, RecurringTask, walk
from simulator.ir.values import Scalar, Value, Variable
from simulator.ir.views import Buffer, View

#: For an expression that is used once, and for one that is used again.
_LONGEST_INLINE, _LONGEST_REPEATED = 48, 16
_ATOM = 9
_PRECEDENCE = {"|": 1, "&": 2, "<": 3, "<=": 3, "==": 3, "!=": 3, "+": 4, "-": 4, "*": 5, "//": 5, "%": 5}
_WORDS = {"|": "or", "&": "and"}


class Expressions:
    def __init__(self, program: Program) -> None:
        self._inline: dict[Scalar, tuple[str, int]] = {}
        #: The same number for expressions that always have the same value.
        self._numbers: dict[Hashable, int] = {}
        self._number_of: dict[Scalar, int] = {}
        self._used = _used(program)
        for statement in walk(program.setup + program.body):
            # What reads a variable must stay where it is computed.
            if isinstance(statement, Compute) and not _touches_variable(statement):
                parts = (statement.operator, *map(self._key, statement.arguments))
                self._number_of[statement.target] = self._numbers.setdefault(parts, len(self._numbers))
                text, precedence = self._expression(statement)
                if len(text) <= (_LONGEST_INLINE if self._used[statement.target] < 2 else _LONGEST_REPEATED):
                    self._inline[statement.target] = text, precedence

    def of(self, value: Value) -> str:
        return self.operand(value, 0)

    def operand(self, value: Value, least: int = _ATOM) -> str:
        """In brackets, if it binds less tightly than `least`."""
        if not isinstance(value, Scalar):
            return str(int(value))
        text, precedence = self._inline.get(value, (value.name.replace(" ", "_"), _ATOM))
        return text if precedence >= least else f"({text})"

    def identity(self, branch: Branch) -> Hashable:
        """Equal for branches that must go the same way."""
        return branch if isinstance(branch.condition, Variable) else self._key(branch.condition)

    def assignment(self, statement: Compute) -> Iterator[str]:
        target, first = statement.target, statement.arguments[0]
        if statement.operator == "advance":
            slot = f"{self.of(target)} = " * (target in self._used)
            yield f"{slot}{self.of(first).removesuffix('.slot')}.next()"
        elif target in self._used and target not in self._inline:
            yield f"{self.of(target)} = {self._expression(statement)[0]}"

    def call(self, instruction: Instruction) -> str:
        static = instruction.static
        views = {role: self._view(view) for role, view in instruction.operands.items()}
        if instruction.name == "printf":
            parts = views | {name: self.of(value) for name, value in instruction.params.items()}
            content = static["content"].filled({name: _Bare(text) for name, text in parts.items()})
            return f"printf({', '.join(map(repr, [static['form'], *content]))})"
        given = {name: self.of(value) for name, value in instruction.params.items()}
        named = [f"{name}={text}" for name, text in given.items() if text != "0" or name == "flag"]
        named += [f"{name}={value!r}" for name, value in static.items() if value]
        return f"{instruction.name}({', '.join([*views.values(), *named])})"

    def _key(self, value: Value) -> Hashable:
        return ("value", self._number_of.get(value, id(value))) if isinstance(value, Scalar) else value

    def _expression(self, statement: Compute) -> tuple[str, int]:
        operator, arguments = statement.operator, statement.arguments
        if operator == "set" or (operator == "+" and self.of(arguments[1]) == "0"):
            return self.of(arguments[0]), 0
        if operator == "element":
            return f"{self.of(arguments[0])}[{self.of(arguments[1])}]", _ATOM
        if operator not in _PRECEDENCE:
            return f"{operator}({', '.join(map(self.of, arguments))})", _ATOM
        precedence = _PRECEDENCE[operator]
        # Comparisons do not chain, so both of their sides need brackets.
        left = self.operand(arguments[0], precedence + (precedence == _PRECEDENCE["<"]))
        right = self.operand(arguments[1], precedence + 1)
        return f"{left} {_WORDS.get(operator, operator)} {right}", precedence

    def _view(self, view: View) -> str:
        """As stored: `A[row:+rows, col:+cols]`."""
        storage = view.storage
        single = not isinstance(storage, Buffer) or (isinstance(storage.count, int) and storage.count == 1)
        ranges = ", ".join(
            f"{self.of(start)}:+{self.operand(length)}" if self.of(start) != "0" else f":{self.of(length)}"
            for start, length in ((view.first_row, view.stored_rows), (view.first_col, view.stored_cols))
        )
        return (
            f"{storage.name}{'' if single else f'[{self.of(view.slot)}]'}[{ranges}]{'.T' * view.transposed}"
        )


class _Bare(str):
    def __repr__(self) -> str:
        return str(self)


def _touches_variable(statement: Compute) -> bool:
    return any(isinstance(value, Variable) for value in (statement.target, *statement.arguments))


def _used(program: Program) -> Counter[Scalar]:
    """How often the text uses each value."""
    sources: dict[Scalar, list[Value]] = {}
    pending: list[Value] = [
        v for storage in (*program.tensors, *program.buffers) for v in (storage.rows, storage.cols)
    ]
    pending += [buffer.count for buffer in program.buffers]
    for statement in walk(program.setup + program.body):
        match statement:
            case Compute(target, operator, arguments) if operator != "advance":
                sources.setdefault(target, []).extend(arguments)
            case Instruction() if statement.activity is not Activity.MARK:
                pending += [v for view in statement.operands.values() for v in view.values()[:-1]]
                pending += statement.params.values()
            case Loop():
                pending += statement.begin, statement.end, statement.step
            case Branch():
                pending.append(statement.condition)
            case RecurringTask():
                pending += statement.sizes
    used: Counter[Scalar] = Counter()
    while pending:
        if isinstance(value := pending.pop(), Scalar):
            used[value] += 1
            pending += sources.pop(value, [])
    return used
