"""Named stages: they label the instructions inside them, and hooks are called around them."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from types import CodeType, TracebackType
from typing import Any, ParamSpec, Self, TypeVar

from simulator.ir.program import Activity, Instruction, Section, Statement, walk
from simulator.ir.recorder import active, kernel_frame, misuse
from simulator.lang.emit import instruction
from simulator.lang.logged import Logged

P = ParamSpec("P")
R = TypeVar("R")


class stage:
    """Name a block, or a function as a decorator. Only hooks read the arguments, so they cost nothing.

    In a block, set `result` for the hooks. A decorated function gives them its own arguments and result.
    """

    def __init__(self, name: str, /, **arguments: object) -> None:
        if not isinstance(name, str):
            raise misuse('a stage needs a name, as in @stage("load A")')
        self.result: object = None
        self._name, self._arguments = name, arguments
        self._module = _module_of(kernel_frame().f_code)

    def __call__(self, function: Callable[P, R]) -> Callable[P, R]:
        if inspect.isgeneratorfunction(function):
            raise misuse("a generator cannot be a stage; put `with stage(...)` inside it")

        @functools.wraps(function)
        def staged(*args: P.args, **kwargs: P.kwargs) -> R:
            given = inspect.signature(function).bind(*args, **kwargs)
            given.apply_defaults()
            call = stage(self._name, **self._arguments, **given.arguments)
            call._module = _module_of(function.__code__)
            with call:
                result = call.result = function(*args, **kwargs)
            return result

        return staged

    def __enter__(self) -> Self:
        recorder = active()
        recorder.stages.append(self._name)
        self._scope, self._start = recorder.scope, len(recorder.scope.statements)
        self._begin = self._mark("begin", self._arguments)
        return self

    def __exit__(self, failure: type | None, _: object, __: TracebackType | None) -> None:
        if failure:
            return
        recorder, statements = active(), self._scope.statements
        recorder.require_innermost(self._scope)
        body, end = statements[self._start :], self._mark("end", self.result)
        statements[self._start :] = [*_for_cores_of(body, self._begin), *body, *_for_cores_of(body, end)]
        recorder.stages.pop()

    def _mark(self, name: str, content: Any) -> Instruction:
        logged, key = Logged(content), (self._module, self._name)
        number = active().stage_ids.setdefault(key, len(active().stage_ids))
        static = {"content": logged, "module": self._module, "id": number}
        return instruction(name, Activity.MARK, "SCALAR", logged.views, logged.values, static)


def _module_of(code: CodeType) -> str:
    """A method's class, and otherwise the file."""
    *owners, _ = code.co_qualname.split(".")
    return owners[-1] if owners and owners[-1] != "<locals>" else Path(code.co_filename).stem


def _for_cores_of(body: list[Statement], mark: Instruction) -> list[Statement]:
    """A stage around a `vector_cores()` section is theirs too, or theirs alone."""
    sections = [s for s in walk(body) if isinstance(s, Section) and s.kind == "vector"]
    if not sections:
        return [mark]
    theirs = {s for section in sections for s in walk(section.body)}
    shared = any(isinstance(s, Instruction) and s not in theirs for s in walk(body))
    return [Section("vector", [mark]), *[mark] * shared]
