"""The engine's speed, the time to tune large shapes, and the error of its shortcut.

python benchmarks/engine.py [MEASUREMENT_FILE...]
"""

import sys
from functools import partial
from pathlib import Path

from harness import TILEWRIGHT, cpu_seconds, evaluation, problem, run, state, task_for, tuning

import simulator
from tiling.registry import get_op, resolve_tiling
from tiling.search import run_task
from tiling.workloads import WorkloadOptions, read_measurements

#: Small enough for the interpreter to finish in seconds.
JIT_SHAPE = "2048x2048x2048"
LINEAR = {"dtype": "bf16", "trans_b": True}
LARGE = {
    "a long K": problem("1664x768x32768"),
    "a long K at decode": problem("16x8192x32768").changed(**LINEAR),
    "Qwen3-32B's gate_up at TP 8": problem("2048x6400x5120").changed(**LINEAR),
    "its lm_head at TP 8": problem("256x18992x5120").changed(**LINEAR),
    "its down_proj, unsplit": problem("2048x5120x25600").changed(**LINEAR),
    "its lm_head, unsplit": problem("256x151936x5120").changed(**LINEAR),
    "Llama 70B's gate_up, unsplit": problem("8192x57344x8192").changed(**LINEAR),
}


def speed():
    full = evaluation("4096x4096x4096", quick=False)
    seconds, instructions = cpu_seconds(full, 20), full().instructions
    detail = f"{instructions:,} in {seconds * 1e3:.2f} ms"
    state("million simulated instructions a second", instructions / seconds / 1e6, at_least=15, detail=detail)

    timing = f"print(cpu_seconds(evaluation({JIT_SHAPE!r}, quick=False), 1), file=sys.stderr)"
    command = [sys.executable, "-W", "ignore", "-c", f"from harness import *; {timing}"]
    interpreted = float(
        run(command, NUMBA_DISABLE_JIT="1", PYTHONPATH=str(Path(__file__).resolve().parent)).stderr
    )
    compiled = cpu_seconds(evaluation(JIT_SHAPE, quick=False), 20)
    detail = f"{compiled * 1e3:.2f} ms against {interpreted * 1e3:,.0f} ms"
    state("times faster than with the JIT off", interpreted / compiled, at_least=50, detail=detail)

    state("seconds to tune 4096 cubed", cpu_seconds(tuning("4096x4096x4096"), 2), at_most=3)
    command = [*TILEWRIGHT, "tune", "4096x4096x4096", "--chip", "910B3", "--workers", "1", "--out", "bank"]
    _, whole = run(command), run(command)
    state("  the same as a whole command, with a new registry", whole.cpu_seconds, at_most=3)
    state("  its peak memory, MB", whole.megabytes, at_most=500)


def large_shapes():
    """Each is tuned for the op type that runs it, right after 4096 cubed."""
    cube = tuning("4096x4096x4096")
    for name, sizes in LARGE.items():
        tune = partial(run_task, task_for(sizes, "auto"))
        base, seconds = cpu_seconds(cube, 1), cpu_seconds(tune, 1)
        state(
            f"tuning {name}, against 4096 cubed",
            seconds / base,
            at_most=3,
            detail=f"{sizes}: {seconds:.2f} s",
        )


def shortcut(files):
    errors = []
    for row in read_measurements(files, WorkloadOptions()).rows:
        shape, op = row.shape, get_op(row.shape.op)
        tiling = resolve_tiling(op, shape.tiling, shape.problem, shape.target)
        launch = op.launch(tiling, shape.problem, shape.target, as_default=row.is_default)
        full, quick = (
            simulator.simulate(launch, shape.target.chip, shape.target.cache, quick=quick).time_us
            for quick in (False, True)
        )
        errors.append((100 * abs(quick / full - 1), row.where))
    worst, where = max(errors)
    detail = f"{len(errors)} rows, {sum(error > 2 for error, _ in errors)} above 2%; worst: {where}"
    state("largest error of the shortcut, %", worst, at_most=2, detail=detail)


if __name__ == "__main__":
    speed()
    large_shapes()
    if sys.argv[1:]:
        shortcut([Path(name) for name in sys.argv[1:]])
