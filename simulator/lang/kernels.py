"""Marking a function as a kernel, and recording it."""

import inspect
from collections.abc import Callable, Hashable
from functools import update_wrapper
from typing import Any

from simulator.ir.program import Program
from simulator.ir.recorder import active, misuse, recording
from simulator.ir.values import IntegerArray, Scalar

_CORE_ID, _CORE_COUNT = "core_id()", "core_count()"


class Symbols:
    """A kernel's first argument. Each attribute is a symbol, which `Program.bind` gives a value."""

    def __getattr__(self, name: str) -> Scalar:
        if name.startswith("__"):
            raise AttributeError(name)
        return _symbol(name, is_array=False)


def array_symbol(name: str) -> IntegerArray:
    """A symbol that `Program.bind` gives a sequence of integers. Read it by `[index]` and `.length`."""
    return IntegerArray(_symbol(name, is_array=True))


def _symbol(name: str, *, is_array: bool) -> Scalar:
    recorder = active()
    if name in recorder.symbols and (name in recorder.arrays) != is_array:
        raise misuse(f"the symbol {name} is used both as an integer and as an array")
    if is_array:
        recorder.arrays.add(name)
    return recorder.symbols.setdefault(name, Scalar(name, recorder.scopes[0]))


class Kernel:
    """A function in the kernel language. Calling it with its static arguments gives the `Program`."""

    def __init__(self, function: Callable[..., None]) -> None:
        if inspect.isgeneratorfunction(function):
            raise misuse("a kernel cannot be a generator")
        update_wrapper(self, function)
        self._function = function
        self._programs: dict[Any, Program] = {}

    def __call__(self, *static: Hashable, **named: Hashable) -> Program:
        key = (static, tuple(named.items()))
        try:
            recorded = key in self._programs
        except TypeError:
            raise misuse("a kernel's static arguments must be hashable, as numbers and tuples are") from None
        if not recorded:
            self._programs[key] = self._record(static, named)
        return self._programs[key]

    def _record(self, static: tuple[Hashable, ...], named: dict[str, Hashable]) -> Program:
        with recording() as recorder:
            setup, top = recorder.scopes
            own = [Scalar(_CORE_ID, top), Scalar(_CORE_COUNT, top)]
            top.known.update({scalar.name: scalar for scalar in own})
            self._function(Symbols(), *static, **named)
            recorder.close(top)
        return Program(
            name=self._function.__name__,
            symbols=recorder.symbols,
            arrays=frozenset(recorder.arrays),
            core_id=own[0],
            core_count=own[1],
            tensors=recorder.tensors,
            buffers=recorder.buffers,
            setup=setup.statements,
            body=top.statements,
        )


def kernel(function: Callable[..., None]) -> Kernel:
    """Mark `function(symbols, *static)` as a kernel. It is recorded once for each set of static arguments."""
    return Kernel(function)


def core_id() -> Scalar:
    """This core's index among those of its kind. Vector cores 2c and 2c + 1 go with cube core c."""
    return active().scopes[1].known[_CORE_ID]


def core_count() -> Scalar:
    """How many cores of this core's kind were launched."""
    return active().scopes[1].known[_CORE_COUNT]
