"""The quality of the search, on our own simulator: it says nothing of how well the simulator fits a device.

python benchmarks/search.py quality [SHAPES [SEED]]    against enumeration
python benchmarks/search.py ablation [SHAPES [SEED]]   without each step, and with Optuna's own samplers
"""

import math
import random
import sys
import time
from itertools import cycle, islice
from statistics import fmean, geometric_mean
from unittest.mock import patch

from harness import state

import simulator
from tiling.problem import Problem, Target
from tiling.registry import tunable_ops
from tiling.search.scoring import Scorer, TuningCase
from tiling.search.settings import DEFAULT_BUDGET, MAX_BUDGET, Settings
from tiling.search.strategy import Search
from tiling.search.structures import Structure

#: Powers of two that bound M, N and K: decode, narrow, long K, small, middling, and a large batch's decode.
KINDS = [
    ((0, 7), (10, 14), (10, 13)),
    ((10, 13), (4, 7), (11, 13)),
    ((6, 9), (6, 9), (13, 15)),
    ((6, 10), (6, 10), (7, 11)),
    ((9, 11), (9, 11.5), (9, 12)),
    ((5, 9), (10, 13), (9, 12.5)),
]
#: What an op type may need of a problem. It gets the first that it can tune.
FORMS = [{}, *({"dtype": "int8", "trans_a": False} | more for more in ({}, {"groups": 8, "format_b": "NZ"}))]
#: The most tilings that no bound prunes in a space that counts as enumerable.
ENUMERABLE = 20_000
#: Problems drawn for each op type and kind of size, and those of them whose spaces are counted.
TRIES, CANDIDATES = 40, 10


def drawn_case(op, kind, draw):
    """A problem of some size, type, layout, chip and cache state. None if the op type cannot tune it."""
    m, n, k = (2 ** draw.uniform(*bounds) for bounds in kind)
    unit = draw.choice([1, 16, 128, 128])
    steps = {"m": (m, min(unit, 16)), "n": (n, unit), "k": (k, max(unit, 16))}
    sizes = {name: max(1, round(size / step)) * step for name, (size, step) in steps.items()}
    trans_a, trans_b = draw.choice([(False, False), (False, True), (False, True), (True, False)])
    given = {"dtype": draw.choice(["fp16", "bf16", "bf16", "fp32"]), "trans_a": trans_a, "trans_b": trans_b}
    chip = simulator.get_chip(draw.choice(["910B2", "910B3", "910B4"]))
    target = Target(chip, cache=draw.choice(["cold", "warm"]))
    for form in FORMS:
        problem = Problem(**sizes, **given | form)
        if not (op.cannot_run(problem, target) or op.no_tuning(problem, target)):
            return TuningCase(op, problem, target)
    return None


def varied_cases(seed, choose):
    """A case of each op type that has a search, in turn, over the kinds of size."""
    draw = random.Random(seed)
    for kind in cycle(KINDS):
        for op in tunable_ops():
            cases = [case for _ in range(TRIES) if (case := drawn_case(op, kind, draw))]
            if cases and (case := choose(cases)):
                yield case


def searched(case, strategy=Search.run, **settings):
    search = Search(Scorer([case], Settings(**settings)))
    strategy(search)
    return search


def best_us(search):
    """In a full simulation, as `tune` reports it."""
    [case] = search.scorer.cases
    return min(case.time_us(tiling) for tiling in [None, *(s.tiling for s in search.best(4))])


def enumerable(cases):
    """The first case whose space can be enumerated but exceeds the budget, or else the largest below it."""
    small = {}
    for case in cases[:CANDIDATES]:
        search = Search(Scorer([case], Settings()))
        unpruned = [s for s in search.structures if s.lower_bound < search.cutoff()]
        points = sum(1 for _ in islice((d for s in unpruned for d in s.completions({})), ENUMERABLE + 1))
        if DEFAULT_BUDGET < points <= ENUMERABLE:
            return case
        if 0 < points <= DEFAULT_BUDGET:
            small[points] = case
    return small[max(small)] if small else None


def describe(case):
    return f"{case.op.name} {case.problem} {case.target.chip.name} {case.target.cache}"


def quality(shapes=30, seed=8):
    shares, larger = [], 0
    for case in islice(varied_cases(seed, enumerable), shapes):
        every, found = searched(case, Search.enumerate, budget=MAX_BUDGET), searched(case)
        shares.append(100 * min(1, best_us(every) / best_us(found)))
        tried, space = len(found.scorer.costs), len(every.scorer.costs)
        larger += space > DEFAULT_BUDGET
        print(f"  {describe(case)}: {shares[-1]:.1f}% with {tried} tilings of {space:,}", flush=True)
        if beaten := sum(s.cost < s.lower_bound for s in every.structures):
            print(f"    {beaten} structures beat their lower bounds, so pruning may have hidden better ones")
    detail = f"{shapes} spaces, {larger} of them larger than the budget after pruning"
    state(
        "share of enumeration's speed, geometric mean, %",
        geometric_mean(shares),
        at_least=99.7,
        detail=detail,
    )
    state("share of enumeration's speed, worst shape, %", min(shares), at_least=97)


def plain(search):
    """Screen by bound on half of the budget, and refine the fastest on the rest."""
    search.patience = math.inf
    search.screen()
    with every_detail():
        search.refine()


def every_detail():
    descend = Structure.descend
    return patch.object(Structure, "descend", lambda structure, gap=0: descend(structure))


def under(change):
    def strategy(search):
        with change(search):
            search.run()

    return strategy


def without(step):
    return under(lambda search: patch.object(search, step, lambda: None))


STRATEGIES = {
    "the search": (Search.run, {}),
    "screen and refine, no more": (plain, {}),
    "without the start from the default": (without("start_from_default"), {}),
    "without lending the incumbent's details": (without("lend_details"), {}),
    "without changing pairs of details": (without("polish"), {}),
    "without skipping weak details": (under(lambda search: every_detail()), {}),
    "without stopping early": (under(lambda search: patch.object(search, "patience", DEFAULT_BUDGET)), {}),
    "--sampler tpe": (Search.run, {"sampler": "tpe"}),
    "--sampler random": (Search.run, {"sampler": "random"}),
}


def searched_further(cases):
    """Spaces within the budget are enumerated by every strategy alike, so they tell nothing."""
    return next((case for case in cases[:CANDIDATES] if not is_tiny(case)), None)


def is_tiny(case):
    structures = Search(Scorer([case], Settings())).structures
    points = (details for structure in structures for details in structure.completions({}))
    return next(islice(points, DEFAULT_BUDGET, None), None) is None


def ablation(shapes=120, seed=7):
    rows = {name: [] for name in STRATEGIES}
    for case in islice(varied_cases(seed, searched_further), shapes):
        searched(case, budget=20)  # Kernels are recorded once, which no strategy should pay for.
        runs = {}
        for name, (strategy, settings) in STRATEGIES.items():
            start = time.process_time()
            search = searched(case, strategy, **settings)
            runs[name] = best_us(search), len(search.scorer.costs), time.process_time() - start
        best = min(found for found, _, _ in runs.values())
        for name, (found, tilings, seconds) in runs.items():
            rows[name].append((100 * best / found, tilings, seconds))
    print(f"{'Share of the best simulated speed that any found':<50}  mean %  worst %  tilings  seconds")
    for name, row in rows.items():
        shares, tilings, seconds = zip(*row, strict=True)
        means = f"{geometric_mean(shares):8.2f}{min(shares):9.1f}{fmean(tilings):9.0f}{fmean(seconds):9.2f}"
        print(f"{name:<50}{means}")


if __name__ == "__main__":
    command = {"quality": quality, "ablation": ablation}.get("".join(sys.argv[1:2]))
    command(*map(int, sys.argv[2:])) if command else sys.exit(__doc__)
