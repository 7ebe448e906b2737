"""The CPU time to tune a decode shape as MatMulV2, against the first release's time for it as MatMulV3.

    python benchmarks/decode.py [CHECKOUT]

Without a checkout of that release, it is taken from git, and its engine is compiled first.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import state

FIRST_RELEASE = "f6b1c7a"
HERE = Path(__file__).resolve().parents[1]
#: Layers of 8B and 32B models, at one token and at the batch sizes of a server. B is transposed.
SHAPES = [
    (1, 1280, 5120),
    (1, 5120, 3200),
    (16, 4096, 4096),
    (32, 6400, 5120),
    (96, 5120, 1024),
    (96, 6400, 5120),
    (256, 1280, 5120),
]
#: Each checkout times itself with its own harness.
TIMING = """
import json, sys
from harness import cpu_seconds, task_for
from tiling.problem import Problem
from tiling.search import run_task

tasks = [task_for(Problem(m=m, n=n, k=k, trans_b=True), sys.argv[1]) for m, n, k in json.loads(sys.argv[2])]
print(json.dumps([cpu_seconds(lambda: run_task(task), repeats=2) for task in tasks]))
"""


def tuning_seconds(checkout, op):
    variables = os.environ | {"PYTHONPATH": os.pathsep.join([str(checkout), str(checkout / "benchmarks")])}
    command = [sys.executable, "-c", TIMING, op, json.dumps(SHAPES)]
    return json.loads(subprocess.check_output(command, cwd=checkout, env=variables))


def released_seconds():
    if len(sys.argv) > 1:
        return tuning_seconds(Path(sys.argv[1]).resolve(), "MatMulV3")
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", FIRST_RELEASE], cwd=HERE)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        return tuning_seconds(Path(folder), "MatMulV3")


if __name__ == "__main__":
    for shape, before, now in zip(SHAPES, released_seconds(), tuning_seconds(HERE, "MatMulV2"), strict=True):
        measure = f"tuning {'x'.join(map(str, shape))}: MatMulV2 / released MatMulV3"
        state(measure, now / before, at_most=0.5, detail=f"{now:.2f} s against {before:.2f} s of CPU")
