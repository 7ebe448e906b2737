"""Named stages, which label the instructions inside them."""

from collections.abc import Iterator
from contextlib import contextmanager

from simulator.lang.recorder import active


@contextmanager
def stage(name: str) -> Iterator[None]:
    """Name a block, or a function as a decorator. It costs a simulation nothing."""
    recorder = active()
    recorder.stages.append(name)
    yield
    recorder.stages.pop()
