"""`with` blocks: branches, sections for one kind of core, and recurring tasks."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn

from simulator.ir.program import Branch, RecurringTask, Section, Statement
from simulator.ir.recorder import active, misuse
from simulator.ir.values import Scalar, Value, require_values

MAX_TASK_SIZES = 4


@contextmanager
def _block(kind: str) -> Iterator[list[Statement]]:
    recorder = active()
    scope = recorder.open(kind)
    yield scope.statements
    recorder.close(scope)


class when(AbstractContextManager[None]):
    """Run the block where the condition is not zero."""

    def __init__(self, condition: Value) -> None:
        self._block = _branch(condition)

    def __enter__(self) -> None:
        self._block.__enter__()

    def __exit__(self, *failure: Any) -> None:
        self._block.__exit__(*failure)

    def __bool__(self) -> NoReturn:
        raise misuse("a branch is written `with when(...):`, not `if when(...):`")


@contextmanager
def _branch(condition: Value) -> Iterator[None]:
    require_values(condition)
    outer = active().scope
    with _block("branch") as body:
        line = active().scope.line
        yield
    if isinstance(condition, Scalar):
        branch = Branch(condition, line, body)
        outer.statements.append(branch)
        alternative = branch.otherwise
    elif condition:
        outer.statements.extend(body)
        alternative = []
    else:
        alternative = outer.statements
    outer.open_branch = len(outer.statements), alternative


@contextmanager
def otherwise() -> Iterator[None]:
    """Run the block where the `when` block just above did not run."""
    outer = active().scope
    if outer.open_branch is None or outer.open_branch[0] != len(outer.statements):
        raise misuse("otherwise() must come straight after a when() block")
    position, alternative = outer.open_branch
    outer.open_branch = None
    with _block("branch") as body:
        yield
    if alternative is not outer.statements and len(outer.statements) > position:
        # Expressions that were lifted out of this block must be computed before its branch.
        before = position - 1 if position and isinstance(outer.statements[position - 1], Branch) else position
        outer.statements[before:] = outer.statements[position:] + outer.statements[before:position]
    alternative.extend(body)


@contextmanager
def vector_cores() -> Iterator[None]:
    """A block for the vector cores; the rest is the cube cores'. Its buffers last until it ends."""
    recorder = active()
    if recorder.section is not None:
        raise misuse("vector_cores() cannot be inside another")
    recorder.section, addresses = "vector", dict(recorder.next_address)
    with _block("section") as body:
        yield
    recorder.section, recorder.next_address = None, addresses
    recorder.scope.statements.append(Section("vector", body))


@contextmanager
def task(*sizes: Value) -> Iterator[None]:
    """Mark work that recurs, such as one output tile, with the sizes that decide how long it takes.

    A quick simulation stops simulating a task once its time has settled. It cannot hold signals or barriers,
    and what follows it must not depend on a variable that it sets.
    """
    recorder = active()
    require_values(*sizes)
    if len(sizes) > MAX_TASK_SIZES:
        raise misuse(f"a task takes at most {MAX_TASK_SIZES} sizes, not {len(sizes)}")
    if recorder.inside("task"):
        raise misuse("a task cannot be inside another")
    with _block("task") as body:
        yield
    recorder.scope.statements.append(RecurringTask(sizes, body))
