"""Integer rounding, as tilings need it."""


def ceil_div(value: int, divisor: int) -> int:
    return -(-value // divisor)


def round_up(value: int, unit: int) -> int:
    return ceil_div(value, unit) * unit


def round_down(value: int, unit: int) -> int:
    return value // unit * unit


def even_cuts(extent: int, unit: int, longest: int) -> list[int]:
    """The multiples of `unit` that are the shortest to cut the extent into some number of blocks."""
    sizes = range(unit, min(longest, round_up(extent, unit)) + 1, unit)
    return [size for size in sizes if size == round_up(ceil_div(extent, ceil_div(extent, size)), unit)]
