"""How the engine's functions are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])

# The engine allocates nothing, so reference counting would only cost time.
OPTIONS = {"_nrt": False, "nogil": True, "error_model": "numpy", "fastmath": {"nnan"}}


def compiled(function: F) -> F:
    return cast(F, numba.njit(function, no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS))


def inlined(function: F) -> F:
    """For the functions that every simulated instruction runs."""
    return cast(
        F, numba.njit(function, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **OPTIONS)
    )
