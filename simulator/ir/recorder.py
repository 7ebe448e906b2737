"""The state of the recording under way."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

from simulator.errors import KernelError
from simulator.ir.program import CoreKind, SourceLine, Statement

if TYPE_CHECKING:
    from simulator.ir.values import Scalar, Value
    from simulator.ir.views import Buffer, Tensor

_OWN_FOLDER = f"{Path(__file__).parents[1]}{os.sep}"


@dataclass(eq=False)
class Scope:
    """A block being recorded. `kind` is setup, kernel, loop, branch, section or task."""

    kind: str
    depth: int
    line: SourceLine
    statements: list[Statement] = field(default_factory=list)
    #: Expressions already computed here, so that none is computed twice.
    known: dict[Any, "Scalar"] = field(default_factory=dict)
    loop_name: str = ""
    parallel: bool = False
    #: After a `when` block: where it ended, and the list that takes its `otherwise` block.
    open_branch: tuple[int, list[Statement]] | None = None


class Recorder:
    def __init__(self) -> None:
        line = kernel_line()
        self.scopes = [Scope("setup", 0, line), Scope("kernel", 1, line)]
        self.symbols: dict[str, Scalar] = {}
        self.arrays: set[str] = set()
        self.tensors: list[Tensor] = []
        self.buffers: list[Buffer] = []
        self.next_address: dict[str, Value] = {}
        self.section: CoreKind | None = None
        self.stages: list[str] = []
        self.stage_ids: dict[tuple[str, str], int] = {}
        self.names: dict[str, int] = {}

    @property
    def scope(self) -> Scope:
        return self.scopes[-1]

    def is_open(self, scope: Scope) -> bool:
        return scope.depth < len(self.scopes) and self.scopes[scope.depth] is scope

    def inside(self, kind: str) -> bool:
        return any(scope.kind == kind for scope in self.scopes)

    def new_name(self, prefix: str) -> str:
        self.names[prefix] = self.names.get(prefix, -1) + 1
        return f"{prefix}{self.names[prefix]}"

    def open(self, kind: str) -> Scope:
        self.scopes.append(Scope(kind, len(self.scopes), kernel_line()))
        return self.scope

    def close(self, scope: Scope) -> None:
        self.require_innermost(scope)
        self.scopes.pop()

    def require_innermost(self, scope: Scope) -> None:
        if self.scope is not scope:
            raise KernelError(
                f"{self.scope.line}: this loop was left by break or return, which cannot be recorded; "
                "guard the rest of its body with when()"
            )


_active: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


@contextmanager
def recording() -> Iterator[Recorder]:
    if _active.get() is not None:
        raise misuse("a kernel cannot be recorded inside another; share code through a plain function")
    recorder = Recorder()
    token = _active.set(recorder)
    try:
        yield recorder
    finally:
        _active.reset(token)


def active() -> Recorder:
    recorder = _active.get()
    if recorder is None:
        raise misuse("the kernel language works only inside a function marked @kernel")
    return recorder


def kernel_frame() -> FrameType:
    """The innermost frame of the caller's own code."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_OWN_FOLDER) or frame.f_globals.get("__name__") == "contextlib"
    ):
        frame = frame.f_back
    return frame


def kernel_line() -> SourceLine:
    frame = kernel_frame()
    return SourceLine(frame.f_code.co_filename, frame.f_lineno)


def misuse(message: str) -> KernelError:
    return KernelError(f"{kernel_line()}: {message}")
