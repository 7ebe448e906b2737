"""The quality of the search, on our own simulator: it says nothing of how well the simulator fits a device.

python benchmarks/search.py quality [SHAPES [MULTIPLE]]   against enumeration, or 200 times the budget
python benchmarks/search.py strategies [SHAPES]           samplers, budgets, random search and enumeration
"""

import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import fmean, geometric_mean

from harness import state, task_for

import simulator
from app.jobs.workers import usable_cores
from tiling.problem import Problem, Target
from tiling.registry import tunable_ops
from tiling.search.scoring import Scorer
from tiling.search.settings import DEFAULT_BUDGET
from tiling.search.strategy import Search
from tiling.search.tuning import cases_of

#: Powers of two that bound M, N and K: decode, narrow, long K, small, middling, and large.
KINDS = [
    ((0, 7), (10, 14), (10, 13)),
    ((10, 13), (4, 7), (11, 14)),
    ((6, 9), (6, 9), (13, 16)),
    ((6, 10), (6, 10), (7, 11)),
    ((9, 11), (9, 12), (9, 12)),
    ((11, 12), (11, 12), (11, 13)),
]


def varied_shapes(count):
    """(op, problem, target) for each op type in turn, over sizes, types, layouts, chips and cache states."""
    draw, ops = random.Random(11), [op.name for op in tunable_ops()]
    for index in range(count):
        m, n, k = (2 ** draw.uniform(*bounds) for bounds in KINDS[index // len(ops) % len(KINDS)])
        unit = draw.choice([1, 16, 128, 128])
        m, n, k = (
            max(1, round(x / step)) * step for x, step in ((m, min(unit, 16)), (n, unit), (k, max(unit, 16)))
        )
        trans_a, trans_b = draw.choice([(False, False), (False, True), (False, True), (True, False)])
        dtype = draw.choice(["fp16", "bf16", "bf16", "fp32"])
        target = Target(
            simulator.get_chip(draw.choice(["910B2", "910B3", "910B4"])), cache=draw.choice(["cold", "warm"])
        )
        yield (
            ops[index % len(ops)],
            Problem(m=m, n=n, k=k, dtype=dtype, trans_a=trans_a, trans_b=trans_b),
            target,
        )


def search_with(shape, strategy, **settings):
    """The best time in a full simulation, the CPU seconds taken, and whether budget was left over."""
    op, problem, target = shape
    task = task_for(problem, op, target, **settings)
    start = time.process_time()
    [case] = cases = cases_of(task)
    search = Search(Scorer(cases, task.settings))
    strategy(search)
    best = min(case.time_us(tiling) for tiling in [None, *(s.tiling for s in search.best(4))])
    return best, time.process_time() - start, search.scorer.remaining > 0


def compared(shape, multiple):
    """The search against every tiling that no lower bound rules out, up to a multiple of its budget."""
    best, _, complete = search_with(shape, Search.exhaust, budget=multiple * DEFAULT_BUDGET)
    return 100 * min(1, best / search_with(shape, Search.run)[0]), complete


def quality(count=60, multiple=200):
    shapes, shares, enumerated = list(varied_shapes(count)), [], 0
    simulator.prepare()
    with ProcessPoolExecutor(usable_cores()) as pool:
        outcomes = pool.map(partial(compared, multiple=multiple), shapes)
        for (op, problem, target), (share, complete) in zip(shapes, outcomes, strict=True):
            shares.append(share)
            enumerated += complete
            where = f"{op} {problem} {target.chip.name} {target.cache}"
            print(f"  {where}: {share:.1f}%{', enumerated' * complete}", flush=True)
    detail = f"{enumerated} of {count} spaces enumerated; the others got {multiple} times the budget"
    state("simulated search quality, geometric mean, %", geometric_mean(shares), at_least=99.5, detail=detail)
    state("simulated search quality, worst shape, %", min(shares), at_least=97)


def at_random(seconds):
    def strategy(search):
        draw, end, structures = random.Random(0), time.process_time() + seconds, list(search.unvisited)
        while time.process_time() < end:
            structure = draw.choice(structures)
            point = dict(structure.knobs)
            for knob in structure.region.details:
                if not (values := structure.region.values(knob, point)):
                    break
                point[knob] = draw.choice(values)
            else:
                structure.attempt(point)
        search.visited = structures

    return strategy


def in_order(seconds):
    def strategy(search):
        end, search.visited = time.process_time() + seconds, search.unvisited
        for structure in search.visited:
            for point in structure.region.points(structure.knobs):
                if time.process_time() > end:
                    return
                structure.attempt(point)

    return strategy


def strategies(count=60):
    from optuna.samplers import NSGAIISampler, RandomSampler

    rows, times = {}, {}
    for shape in varied_shapes(12):  # Kernels are recorded once, which no strategy should pay for.
        search_with(shape, Search.run, budget=40)
    for shape in varied_shapes(count):
        runs = {"Optuna, TPE (the default)": search_with(shape, Search.run)}
        seconds = runs["Optuna, TPE (the default)"][1]
        for name, sampler in (("random", RandomSampler(0)), ("NSGA-II", NSGAIISampler(seed=0))):
            runs[f"Optuna, {name} sampler"] = search_with(shape, lambda search, s=sampler: search.run(s))
        for budget in (DEFAULT_BUDGET // 4, DEFAULT_BUDGET // 2, DEFAULT_BUDGET * 2):
            runs[f"Optuna, TPE, budget {budget}"] = search_with(shape, Search.run, budget=budget)
        runs["random search, equal time"] = search_with(shape, at_random(seconds), budget=10**6)
        runs["enumeration by bound, equal time"] = search_with(shape, in_order(seconds), budget=10**6)
        best = min(run[0] for run in runs.values())
        for name, (found, spent, _) in runs.items():
            rows.setdefault(name, []).append(100 * best / found)
            times.setdefault(name, []).append(spent)
    print(
        f"{'Share of the best simulated speed that any found':<50}{'mean %':>8}{'worst %':>9}{'seconds':>9}"
    )
    for name, shares in rows.items():
        print(f"{name:<50}{geometric_mean(shares):8.2f}{min(shares):9.1f}{fmean(times[name]):9.2f}")


if __name__ == "__main__":
    command = {"quality": quality, "strategies": strategies}.get("".join(sys.argv[1:2]))
    command(*map(int, sys.argv[2:])) if command else sys.exit(__doc__)
