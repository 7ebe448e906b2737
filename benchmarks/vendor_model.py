"""Speed and error beside Huawei's msopmodeling 1.0.9, in CPU time on one core. Only its API is used.

uv venv /tmp/peers && uv pip install --python /tmp/peers msopmodeling==1.0.9
python benchmarks/vendor_model.py search /tmp/peers/bin/python
python benchmarks/vendor_model.py evaluation /tmp/peers/bin/python MEASUREMENTS [EVERY_NTH_ROW]
python benchmarks/vendor_model.py error /tmp/peers/bin/python MEASUREMENTS KEPT.json

The last two take a file's default rows. `error` keeps the peer's predictions in KEPT.json for the next run.
"""

import json
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from harness import TARGET, cpu_seconds, problem, state, tuning

from tiling.registry import get_op
from tiling.simulate.evaluate import Evaluator
from tiling.workloads import WorkloadOptions, read_measurements

SEARCHED = ["256x256x256", "1024x1024x1024", "4096x4096x4096", "16x4096x4096", "1024x256x6144"]
#: M, N, K in L0, K in L1, cores, and the swizzle's offset and direction. Smaller tiles would slow the peer.
TILES = [
    (m, n, 64, depth, TARGET.chip.cube_cores, offset, 0)
    for m, n in ((128, 256), (256, 128), (128, 128), (64, 256), (64, 128))
    for depth in (128, 256, 512)
    for offset in (1, 3)
]
#: Its chip files. Any other chip gets the 910B1's, with its own number of cores.
PEER_CHIPS = ("910B1", "910B4", "910B4-1")


def request(sizes, chip, tiles=None):
    name = chip.name if chip.name in PEER_CHIPS else PEER_CHIPS[0]
    shape = {"m": sizes.m, "n": sizes.n, "k": sizes.k, "dtype": sizes.dtype}
    return shape | {"chip": name, "cores": chip.cube_cores, "tiles": tiles}


def ask_peer(python, requests):
    command = [python, Path(__file__).with_name("msopmodeling_timings.py")]
    answer = subprocess.run(command, input=json.dumps(requests).encode(), stdout=subprocess.PIPE, check=True)
    return json.loads(answer.stdout.splitlines()[-1])


def _comparable(row):
    """The peer is asked only for plain 16- and 32-bit products."""
    problem = row.shape.problem
    return (
        row.is_default
        and problem.dtype != "int8"
        and not (problem.further_members or "set aside" in row.note)
    )


def default_rows(file):
    rows = read_measurements([Path(file)], WorkloadOptions(), infer_cache=True).rows
    return [row for row in rows if _comparable(row)]


def evaluator(row):
    return Evaluator(get_op(row.shape.op), row.shape.problem, row.shape.target)


def search(python):
    """All of `tune`'s work on a shape, verdict included, against one call that ranks 30 tiles."""
    answers = ask_peer(python, [request(problem(shape), TARGET.chip, TILES) for shape in SEARCHED])
    for shape, answer in zip(SEARCHED, answers, strict=True):
        ours, theirs = cpu_seconds(tuning(shape), 3), answer["seconds"]
        detail = f"{ours:.3f} s against {theirs:.3f} s"
        state(f"tuning {shape}: times faster", theirs / ours, at_least=3, detail=detail)


def evaluation(python, file, every=1):
    """From a problem to its time: working out the default tiling, and simulating it with no shortcut."""
    rows = default_rows(file)[:: int(every)]
    answers = ask_peer(python, [request(row.shape.problem, row.shape.target.chip) for row in rows])
    theirs = np.array([answer["seconds"] for answer in answers])
    ours = np.array([cpu_seconds(partial(lambda row: evaluator(row).time_us(), row), 2) for row in rows])
    detail = f"{len(rows)} rows: {ours.sum():.2f} s against {theirs.sum():.1f} s"
    state("a full evaluation: times faster, in all", theirs.sum() / ours.sum(), at_least=150, detail=detail)
    state("  on the median row", np.median(theirs / ours), at_least=150)


def error(python, file, kept):
    rows, kept = default_rows(file), Path(kept)
    requests = [json.dumps(request(row.shape.problem, row.shape.target.chip)) for row in rows]
    known = json.loads(kept.read_text()) if kept.exists() else {}
    new = sorted(set(requests) - known.keys())
    answers = ask_peer(python, [json.loads(text) for text in new])
    known |= {text: answer["time_us"] for text, answer in zip(new, answers, strict=True)}
    kept.write_text(json.dumps(known))
    measured = np.array([row.time_us for row in rows])
    predictions = {
        "Tilewright": [evaluator(row).time_us() for row in rows],
        "msopmodeling": [known[text] for text in requests],
    }
    for name, times in predictions.items():
        median, worse = np.percentile(abs(np.array(times) / measured - 1), [50, 90])
        print(f"{name:<14}{len(rows)} rows: median error {median:.1%}, 90th percentile {worse:.1%}")


if __name__ == "__main__":
    command = {"search": search, "evaluation": evaluation, "error": error}.get("".join(sys.argv[1:2]))
    command(*sys.argv[2:]) if command else sys.exit(__doc__)
