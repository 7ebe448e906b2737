"""Loops over symbolic ranges."""

from collections.abc import Iterable, Iterator

from simulator.ir.program import Compute, Loop
from simulator.ir.recorder import active, misuse
from simulator.ir.values import Scalar, Value, ceil_div, maximum, require_values
from simulator.lang.kernels import core_count, core_id
from simulator.lang.sync import barrier


class Index(Scalar):
    """A loop's index. It stands for `covers` iterations, and knows the range that the user wrote."""

    begin: Value
    end: Value
    step: Value
    covers: int = 1
    may_be_first: bool = True
    may_be_last: bool = True


def loop(
    *bounds: Value,
    name: str | None = None,
    unroll: Iterable[int] = (),
    parallel: bool = False,
    submit_before_loop: bool = False,
) -> Iterator[Index]:
    """Like `range`, with a positive step: `loop(end)`, `loop(begin, end)` or `loop(begin, end, step)`.

    `unroll` records the body several times over for each factor, largest first; factor 1 takes what remains.
    `parallel` deals the iterations to the cores in turn. `submit_before_loop` is a barrier ahead of the loop.
    """
    for index, factor, stride in _loops(bounds, name, unroll, parallel, submit_before_loop):
        for copy in range(factor):
            position = _offset(index, copy, stride) if copy else index
            position.may_be_first, position.may_be_last = copy == 0, copy == factor - 1
            yield position


def unrolled(*bounds: Value, factors: Iterable[int], name: str | None = None) -> Iterator[tuple[Index, int]]:
    """A body for each factor: it is given (index, factor) and does `factor` iterations' work from `index`."""
    for index, factor, _ in _loops(bounds, name, factors, parallel=False, submit_before_loop=False):
        index.covers = factor
        yield index, factor


def is_first(index: Value) -> Value:
    """Whether this is the first iteration of the index's whole range."""
    known = _as_index(index)
    return known == known.begin if known.may_be_first else 0


def is_last(index: Value) -> Value:
    """Whether this is, or includes, the last iteration of the index's whole range."""
    known = _as_index(index)
    return known + known.covers * known.step >= known.end if known.may_be_last else 0


def _as_index(index: Value) -> Index:
    if not isinstance(index, Index):
        raise misuse("is_first() and is_last() take a loop's index itself")
    return index


def _loops(
    bounds: tuple[Value, ...],
    name: str | None,
    unroll: Iterable[int],
    parallel: bool,
    submit_before_loop: bool,
) -> Iterator[tuple[Index, int, Value]]:
    """Open one loop for each unroll factor, and give its index, the factor and this core's step."""
    recorder = active()
    begin, end, step = _range(bounds)
    factors = list(unroll)
    if not all(isinstance(factor, int) and factor >= 1 for factor in factors):
        raise misuse(f"unroll factors are positive integers, not {factors}")
    name = name or recorder.new_name("loop")
    if any(scope.loop_name == name for scope in recorder.scopes):
        raise misuse(f"an enclosing loop is already named {name!r}")
    if parallel and any(scope.parallel for scope in recorder.scopes):
        raise misuse("a parallel loop cannot be inside another")
    if submit_before_loop:
        barrier()
    start, stride = (begin + core_id() * step, step * core_count()) if parallel else (begin, step)
    for factor in sorted({1, *factors}, reverse=True):
        leap = stride * factor
        stop = end if factor == 1 else start + maximum(ceil_div(end - start, stride), 0) // factor * leap
        scope = recorder.open("loop")
        scope.loop_name, scope.parallel = name, parallel
        index = Index(name, scope)
        index.begin, index.end, index.step = begin, end, step
        yield index, factor, stride
        recorder.close(scope)
        recorder.scope.statements.append(
            Loop(name, index, start, stop, leap, factor, scope.line, scope.statements)
        )
        start = stop


def _range(bounds: tuple[Value, ...]) -> tuple[Value, Value, Value]:
    if not 1 <= len(bounds) <= 3:
        raise misuse("a loop takes (end), (begin, end) or (begin, end, step)")
    require_values(*bounds)
    # Adding 0 copies a variable, so that setting it in the body does not move the bounds.
    fixed = [bound + 0 for bound in bounds]
    begin, end, step = (0, fixed[0], 1) if len(fixed) == 1 else (*fixed, 1)[:3]
    if isinstance(step, int) and step < 1:
        raise misuse(f"a loop's step must be positive, not {step}")
    return begin, end, step


def _offset(index: Index, copy: int, stride: Value) -> Index:
    recorder = active()
    position = Index(recorder.new_name("t"), index.scope)
    position.begin, position.end, position.step = index.begin, index.end, index.step
    distance = stride * copy
    recorder.scope.statements.append(Compute(position, "+", (index, distance)))
    return position
