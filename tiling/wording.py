"""Small helpers for messages."""


def plural(number: int, noun: str) -> str:
    """Such as `1 record` or `1,200 records`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def byte_size(count: int) -> str:
    return f"{count / 2**20:,.1f} MiB" if count >= 2**20 else f"{count / 2**10:,.1f} KiB"
