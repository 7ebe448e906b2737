"""Errors about tilings, problems and users' files."""

from simulator.errors import TilewrightError


class InputError(TilewrightError):
    """A file, shape, option or tiling cannot be used. The message names the cause."""


class RegistryError(TilewrightError):
    """An op type is unknown, or is registered twice."""


class UnsupportedError(TilewrightError):
    """The op type cannot run this problem."""


class WrongResultError(TilewrightError):
    """A kernel, run on data, does not give NumPy's result."""
