"""Group sizes for a problem that states none: seeded draws of its rows over its experts."""

from functools import lru_cache

from tiling.arithmetic import ceil_div
from tiling.problem import Problem

DRAWS = 5
_USUAL_TILE_ROWS = 128


@lru_cache(maxsize=256)
def draws(problem: Problem) -> tuple[Problem, ...]:
    """The problem with the sizes of each draw, the one with the median amount of work first."""
    if problem.group_sizes or not problem.groups:
        return (problem,)
    drawn = sorted({_draw(problem.m, problem.groups, problem.skew, seed) for seed in range(DRAWS)}, key=_work)
    drawn.insert(0, drawn.pop(len(drawn) // 2))
    return tuple(problem.changed(group_sizes=sizes) for sizes in drawn)


def typical_sizes(problem: Problem) -> tuple[int, ...]:
    return draws(problem)[0].group_sizes or (problem.m,)


def _draw(rows: int, groups: int, skew: float, seed: int) -> tuple[int, ...]:
    """Each row picks an expert. Popularity is log-normal, and `skew` is the deviation of its logarithm."""
    import numpy as np

    # Unlike Generator's, RandomState's numbers are the same in every release of NumPy.
    random = np.random.RandomState(seed)
    popularity = np.exp(skew * random.standard_normal(groups))
    return tuple(random.multinomial(rows, popularity / popularity.sum()).tolist())


def _work(sizes: tuple[int, ...]) -> tuple[int, tuple[int, ...]]:
    """How often a weight is read, which mostly decides the time. The sizes break ties."""
    return sum(ceil_div(size, _USUAL_TILE_ROWS) for size in sizes), sizes
