"""Keeping large plans from the cycle collector, which stops every thread while it walks them."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_MANY_SHAPES = 10_000


@contextmanager
def uncollected(shapes: int) -> Iterator[None]:
    """For a large job, hide all that exists by the end of the block. Reference counts still free it."""
    if shapes < _MANY_SHAPES:
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def collect_again() -> None:
    """Call it when no plan is left, so that garbage hidden along with one is not kept for good."""
    gc.unfreeze()
