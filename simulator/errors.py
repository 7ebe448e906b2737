"""The errors that a user can cause. Front ends show their message and no traceback."""


class TilewrightError(Exception):
    """Base of every error whose message is written for the user."""


class ChipError(TilewrightError):
    """An unknown chip or a faulty chip file."""


class KernelError(TilewrightError):
    """A kernel misuses the language or the hardware."""


class DeadlockError(KernelError):
    """Cores wait for signals that no core will send."""


class CheckError(KernelError):
    """An operation breaks a rule of the hardware, reads unwritten data or races with another core."""

    def __init__(
        self, line: str, operation: str, core: str, operand: str, quantity: str, actual: int | str, limit: str
    ) -> None:
        # All of them go in `args`, so that the error can come back from a worker process.
        super().__init__(line, operation, core, operand, quantity, actual, limit)
        self.line, self.operation, self.core, self.operand = line, operation, core, operand
        self.quantity, self.actual, self.limit = quantity, actual, limit

    def __str__(self) -> str:
        actual = f"{self.actual:,}" if isinstance(self.actual, int) else self.actual
        fault = f"{self.quantity} is {actual}, but must be {self.limit}"
        return f"{self.line}: {self.operation} on {self.core}: {self.operand}: {fault}"


class KernelWarning(UserWarning):
    """An operation that the device would accept, but that is unlikely to be meant."""


class LimitError(TilewrightError):
    """The work asked for is past a stated limit."""
