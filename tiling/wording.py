"""Small helpers for messages."""


def plural(number: int, noun: str) -> str:
    """Such as `1 record` or `1,200 records`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
