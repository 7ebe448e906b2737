"""The errors that a user can cause. Front ends show their message and no traceback."""


class TilewrightError(Exception):
    """Base of every error whose message is written for the user."""


class ChipError(TilewrightError):
    """An unknown chip or a faulty chip file."""


class KernelError(TilewrightError):
    """A kernel misuses the language or the hardware."""


class DeadlockError(KernelError):
    """Cores wait for signals that no core will send."""


class LimitError(TilewrightError):
    """The work asked for is past a stated limit."""
