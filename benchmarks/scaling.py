"""How `tune` scales with shapes and with workers. The second needs two idle cores.

python benchmarks/scaling.py [SHAPES]    the larger workload's size, 300 unless given
"""

import random
import sys

from harness import TILEWRIGHT, run, state


def tune(shapes, workers):
    return run([*TILEWRIGHT, "tune", *shapes, "--chip", "910B3", "--workers", str(workers), "--out", "bank"])


def main(count):
    draw = random.Random(0)
    few = [[16 * round(2 ** draw.uniform(2, 8)) for _ in "mnk"] for _ in range(count // 10)]
    # Ten neighbours of each shape: as much work each, and no bank key in common.
    small = [f"{m}x{n}x{k + 80}" for m, n, k in few]
    large = [f"{m}x{n}x{k + 16 * step}" for m, n, k in few for step in range(10)]
    tune(small[:1], 1)
    one, ten, two = tune(small, 1), tune(large, 1), tune(large, 2)
    detail = f"{len(small)} shapes in {one.seconds:.1f} s, {len(large)} in {ten.seconds:.1f} s"
    state("ten times the shapes: time", ten.seconds / one.seconds, at_most=11, detail=detail)
    detail = f"{one.megabytes:.0f} MB and {ten.megabytes:.0f} MB"
    state("ten times the shapes: memory", ten.megabytes / one.megabytes, at_most=1.2, detail=detail)
    detail = f"{ten.seconds:.1f} s and {two.seconds:.1f} s"
    state("two workers: times as fast as one", ten.seconds / two.seconds, at_least=1.7, detail=detail)
    state("two workers: peak memory of any process, MB", two.megabytes, at_most=500)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 300)
