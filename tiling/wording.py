"""Small helpers for messages."""


def plural(number: int, noun: str) -> str:
    """Such as `1 record` or `1,200 records`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def byte_size(count: int) -> str:
    power = min(max(0, count.bit_length() - 1) // 10, 4)
    return f"{count / 1024**power:,.1f}".removesuffix(".0") + " " + ("B", "KiB", "MiB", "GiB", "TiB")[power]
