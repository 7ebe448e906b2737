"""Divisors, which both methods use to cut an extent without a remainder."""

from bisect import bisect_right
from functools import lru_cache
from math import isqrt


@lru_cache(maxsize=1024)
def divisors(value: int) -> tuple[int, ...]:
    """In ascending order."""
    small = [factor for factor in range(1, isqrt(value) + 1) if value % factor == 0]
    return tuple(sorted({*small, *(value // factor for factor in small)}))


def largest_divisor(value: int, limit: int) -> int:
    """The largest divisor up to `limit`, or 1 if the limit is below that."""
    found = divisors(value)
    return found[bisect_right(found, max(limit, 1)) - 1]
