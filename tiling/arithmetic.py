"""Integer rounding, as tilings need it."""


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def round_up(value: int, unit: int) -> int:
    return ceil_div(value, unit) * unit


def round_down(value: int, unit: int) -> int:
    return value // unit * unit
