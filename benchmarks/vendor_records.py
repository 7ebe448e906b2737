"""A check on the model: how many of the vendor's tuned W8A8 records simulate no slower than the default.

    python benchmarks/vendor_records.py BANK...

The banks are a CANN installation's files named *_QuantBatchMatmulV3_runtime_kb.json. A key stands for its
likeliest call. A record is left out if it is illegal, if that call reads no bank, or if A is stored as NZ.
"""

import statistics
import sys
from collections import defaultdict
from pathlib import Path

from tiling.banks import parse_bank
from tiling.problem import Target
from tiling.registry import get_op
from tiling.simulate.evaluate import Evaluator

OP = get_op("QuantBatchMatmulV3")


def speedups(file: Path) -> dict[str, list[float]]:
    """Simulated, by the weight's layout."""
    bank, found = parse_bank(file.read_bytes(), file.name), defaultdict(list)
    if (chip := bank.chip()) is None:
        return {}
    target = Target(chip, cache="model")
    for record in bank.records:
        problem, tiling = record.problem(), record.tiling()
        if problem is None or OP.no_tuning(problem, target):
            continue
        if not any(violation.hard for violation in OP.check_record(tiling, problem, target)):
            evaluator = Evaluator(OP, problem, target)
            found[f"{problem.layout} {problem.format_b}"].append(
                evaluator.time_us() / evaluator.time_us(tiling)
            )
    return found


def summary(gains: list[float]) -> str:
    no_slower, close = (sum(gain >= least for gain in gains) / len(gains) for least in (1, 1 / 1.03))
    return (
        f"{len(gains):4} records, {no_slower:4.0%} no slower, {close:4.0%} within 3%, "
        f"median simulated speed-up {statistics.median(gains):.2f}"
    )


if __name__ == "__main__":
    every = []
    for path in map(Path, sys.argv[1:]):
        for layout, gains in sorted(speedups(path).items()):
            print(f"{path.name.split('_AiCore')[0]:20} {layout}  {summary(gains)}")
            every += gains
    print(f"{'All':27} {summary(every)}" if every else __doc__)
