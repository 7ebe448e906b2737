"""A recorded program as text, and the paths through its loop bodies."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice

from simulator.errors import LimitError
from simulator.ir.expressions import Expressions
from simulator.ir.program import (
    Activity,
    Branch,
    Compute,
    Instruction,
    Loop,
    Program,
    RecurringTask,
    Section,
    Statement,
    walk,
)
from simulator.ir.views import Buffer, Tensor

MAX_PATHS = 4096
#: A branch names the paths that take it, if its loop has no more than these.
_MOST_PATHS_NAMED = 8
_INDENT = "    "

Path = tuple[tuple[Branch, bool], ...]


def paths(program: Program) -> dict[str, list[tuple[str, bool]]]:
    text, found = Expressions(program), {}
    for name, body in _bodies(program).values():
        ways = list(islice(_paths(body, text), MAX_PATHS + 1))
        if len(ways) > MAX_PATHS:
            raise LimitError(f"{name} has more than {MAX_PATHS:,} paths; print the program instead")
        for number, way in enumerate(ways):
            choices = {text.identity(b): (text.of(b.condition), answer) for b, answer in way}
            found[f"{name}_PATH{number}"] = list(choices.values())
    return found


def listing(program: Program) -> str:
    return "\n".join(_Lister(program).lines())


def _bodies(program: Program) -> dict[Loop | None, tuple[str, list[Statement]]]:
    """The kernel's own body, then each loop's, under the names that PyPTO gives them."""
    bodies: dict[Loop | None, tuple[str, list[Statement]]] = {None: (f"TENSOR_{program.name}", program.body)}
    seen: Counter[tuple[str, int]] = Counter()
    for loop in walk(program.body):
        if isinstance(loop, Loop):
            seen[loop.name, loop.unroll] += 1
            repeat = seen[loop.name, loop.unroll]
            name = loop.name.replace(" ", "_") + f"_{repeat}" * (repeat > 1)
            bodies[loop] = f"TENSOR_{name}_Unroll{loop.unroll}", loop.body
    return bodies


def _branches(statements: list[Statement]) -> Iterator[Branch]:
    """Those of this block itself. A loop inside it has paths of its own."""
    for statement in statements:
        if isinstance(statement, Branch):
            yield statement
        elif isinstance(statement, Section | RecurringTask):
            yield from _branches(statement.body)


def _paths(body: list[Statement], text: Expressions) -> Iterator[Path]:
    """Depth first, false first. A condition that a path has met already keeps its answer."""
    pending: list[tuple[Path, list[Branch]]] = [((), list(_branches(body)))]
    while pending:
        way, ahead = pending.pop()
        if not ahead:
            yield way
            continue
        branch, *rest = ahead
        kept = [answer for met, answer in way if text.identity(met) == text.identity(branch)]
        for answer in kept[:1] or (True, False):
            inner = _branches(branch.body if answer else branch.otherwise)
            pending.append(((*way, (branch, answer)), [*inner, *rest]))


class _Lister:
    def __init__(self, program: Program) -> None:
        self._program, self._text, self._bodies = program, Expressions(program), _bodies(program)

    def lines(self) -> Iterator[str]:
        program = self._program
        ways, title = self._ways(None)
        yield f"kernel {program.name}({', '.join(program.symbols)}):  # {title}"
        yield from self._block(program.setup, 1, [])
        yield from (_INDENT + self._tensor(tensor) for tensor in program.tensors)
        yield from (_INDENT + self._buffer(buffer) for buffer in program.buffers)
        yield from self._block(program.body, 1, ways)

    def _ways(self, loop: Loop | None) -> tuple[list[Path], str]:
        name, body = self._bodies[loop]
        ways = list(islice(_paths(body, self._text), _MOST_PATHS_NAMED + 1))
        if len(ways) > _MOST_PATHS_NAMED:
            return [], f"{name}, more than {_MOST_PATHS_NAMED} paths"
        return ways, name + f", {len(ways)} paths" * (len(ways) > 1)

    def _tensor(self, tensor: Tensor) -> str:
        paired = f", in place as {tensor.output_name}" if tensor.output_name else ""
        return f"{tensor.role} {tensor.name}: {self._shape(tensor)}{paired}"

    def _buffer(self, buffer: Buffer) -> str:
        slots = f"{self._text.operand(buffer.count)} x " * (
            not isinstance(buffer.count, int) or buffer.count > 1
        )
        return f"buffer {buffer.name} in {buffer.space}: {slots}{self._shape(buffer)}"

    def _shape(self, storage: Tensor | Buffer) -> str:
        return (
            f"{storage.dtype} {storage.layout} [{self._text.of(storage.rows)}, {self._text.of(storage.cols)}]"
        )

    def _block(self, statements: list[Statement], depth: int, ways: list[Path]) -> list[str]:
        lines, previous = [], None
        for statement in map(_unwrapped, statements):
            if isinstance(statement, Instruction) and statement.activity is Activity.MARK:
                if statement is not previous:
                    opens = statement.name == "begin"
                    lines += [f"{_INDENT * depth}stage {statement.stage[-1]!r}:"] * opens
                    depth += 1 if opens else -1
            else:
                lines += self._statement(statement, depth, ways)
            previous = statement
        return lines

    def _statement(self, statement: Statement, depth: int, ways: list[Path]) -> Iterator[str]:
        indent, of = _INDENT * depth, self._text.of
        match statement:
            case Compute():
                yield from (indent + line for line in self._text.assignment(statement))
                return
            case Instruction():
                yield indent + self._text.call(statement)
                return
            case Loop():
                ways, title = self._ways(statement)
                bounds = ", ".join(map(of, (statement.begin, statement.end, statement.step)))
                yield f"{indent}for {of(statement.index)} in LoopRange({bounds}):  # {title}"
            case Branch():
                yield f"{indent}if {of(statement.condition)}:{_taking(ways, statement, True)}"
            case Section():
                yield f"{indent}on {statement.kind} cores:"
            case RecurringTask():
                yield f"{indent}task({', '.join(map(of, statement.sizes))}):"
        yield from self._block(statement.body, depth + 1, ways) or [f"{indent}{_INDENT}pass"]
        if isinstance(statement, Branch) and statement.otherwise:
            yield f"{indent}else:{_taking(ways, statement, False)}"
            yield from self._block(statement.otherwise, depth + 1, ways)


def _unwrapped(statement: Statement) -> Statement:
    """The vector cores' copy of a stage's beginning or end has a section to itself."""
    inner = statement.body[0] if isinstance(statement, Section) and len(statement.body) == 1 else statement
    return inner if isinstance(inner, Instruction) and inner.activity is Activity.MARK else statement


def _taking(ways: list[Path], branch: Branch, answer: bool) -> str:
    names = [f"PATH{number}" for number, way in enumerate(ways) if (branch, answer) in way]
    return f"  # {', '.join(names)}" if names else ""
