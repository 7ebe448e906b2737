"""Which statements one kind of core needs."""

from collections.abc import Callable
from dataclasses import replace

from simulator.ir.program import Branch, Compute, Instruction, Loop, RecurringTask, Section, Statement
from simulator.ir.values import Scalar, Value

#: The values that an instruction reads, or None if it is to be left out.
Reads = Callable[[Instruction], list[Value] | None]


def needed(statements: list[Statement], kind: str, reads: Reads) -> list[Statement]:
    """The instructions of this kind of core, and the arithmetic and control flow that they depend on."""
    live: set[Scalar] = set()

    def use(*values: Value) -> None:
        live.update(value for value in values if isinstance(value, Scalar))

    def keep(block: list[Statement], owner: str) -> list[Statement]:
        kept: list[Statement] = []
        for statement in reversed(block):
            match statement:
                case Instruction() if owner == kind and (values := reads(statement)) is not None:
                    use(*values)
                    kept.append(statement)
                case Compute(target, operator, arguments):
                    if target in live or (operator == "advance" and arguments[0] in live):
                        use(*arguments)
                        kept.append(statement)
                case Section() if statement.kind == kind:
                    kept += reversed(keep(statement.body, kind))
                case Loop() if body := keep(statement.body, owner):
                    use(statement.begin, statement.end, statement.step)
                    kept.append(replace(statement, body=body))
                case RecurringTask() if body := keep(statement.body, owner):
                    use(*statement.sizes)
                    kept.append(replace(statement, body=body))
                case Branch():
                    body, otherwise = keep(statement.body, owner), keep(statement.otherwise, owner)
                    if body or otherwise:
                        use(statement.condition)
                        kept.append(replace(statement, body=body, otherwise=otherwise))
        return kept[::-1]

    # A variable can carry a value backwards round a loop, so repeat until nothing more is needed.
    while True:
        known = len(live)
        kept = keep(statements, "cube")
        if len(live) == known:
            return kept
