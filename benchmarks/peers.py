"""CPU time on one core against ZigZag and SCALE-Sim. They model other hardware, so only speed compares.

uv venv /tmp/peers && uv pip install --python /tmp/peers zigzag-dse scalesim 'numpy==2.2.*'
python benchmarks/peers.py /tmp/peers/bin/python
"""

import json
import os
import subprocess
import sys
from pathlib import Path

from harness import cpu_seconds, evaluation, state, tuning

CUBES = ["256x256x256", "1024x1024x1024", "4096x4096x4096"]
LARGE = "8192x28672x8192"


def peer_seconds(python, peer, shapes):
    command = [python, Path(__file__).with_name("peer_timings.py"), peer, *shapes]
    return json.loads(subprocess.run(command, capture_output=True, check=True).stdout.splitlines()[-1])


def compare(measure, theirs, ours, at_least):
    state(
        measure,
        theirs / ours,
        at_least=at_least,
        detail=f"{ours * 1e3:,.3f} ms against {theirs * 1e3:,.1f} ms",
    )


def main(python):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    zigzag = peer_seconds(python, "zigzag", [*CUBES, LARGE])
    for shape, at_least in ((CUBES[2], 5), (LARGE, 1)):
        ours = cpu_seconds(evaluation(shape, quick=True), 50)
        compare(
            f"one evaluation of {shape}: times faster than ZigZag",
            zigzag[shape]["evaluation"],
            ours,
            at_least,
        )
    scale_sim = peer_seconds(python, "scalesim", CUBES[:1])[CUBES[0]]["evaluation"]
    ours = cpu_seconds(evaluation(CUBES[0], quick=False), 500)
    compare(f"one evaluation of {CUBES[0]}: times faster than SCALE-Sim", scale_sim, ours, 50_000)
    for shape in CUBES:
        ours = cpu_seconds(tuning(shape), 3)
        compare(f"tuning {shape}: times faster than ZigZag's search", zigzag[shape]["search"], ours, 4)


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
