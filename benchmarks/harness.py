"""What the benchmarks share: clocks, a run of the command, and the line that states a result."""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass

import simulator
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.search import Settings, plan, run_task
from tiling.workloads.workload import DEFAULT_OP, Shape, Workload

TARGET = Target(simulator.get_chip("910B3"))
TILEWRIGHT = [sys.executable, "-m", "app"]


def problem(text):
    m, n, k = map(int, text.split("x"))
    return Problem(m=m, n=n, k=k)


def cpu_seconds(work, repeats=5):
    """The least CPU time of some runs, after one that warms up."""
    work()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def evaluation(shape, *, quick):
    """What a search pays for one tiling: binding the kernel to it, and simulating that."""
    op, sizes = get_op(DEFAULT_OP), problem(shape)
    tiling = op.default(sizes, TARGET).tiling
    return lambda: simulator.simulate(op.launch(tiling, sizes, TARGET), TARGET.chip, quick=quick)


def task_for(sizes, op=DEFAULT_OP, target=TARGET, **settings):
    return plan(Workload([Shape(sizes, target, op)]), Settings(**settings)).tasks[0]


def tuning(shape):
    task = task_for(problem(shape))
    return lambda: run_task(task)


@dataclass
class Process:
    seconds: float
    cpu_seconds: float
    #: The largest resident size of the process or of any of its workers.
    megabytes: float
    stderr: str


def run(command, **environment):
    """Run a command in a scratch folder, with an empty registry."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as errors:
        variables = os.environ | {"TILEWRIGHT_DB": f"sqlite:///{folder}/registry.db"} | environment
        variables.pop("PYTHONDONTWRITEBYTECODE", None)  # An install has its bytecode.
        start = time.perf_counter()
        child = subprocess.Popen(command, cwd=folder, env=variables, stdout=subprocess.DEVNULL, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        seconds, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        errors.seek(0)
        stderr = errors.read()
    if child.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{stderr}")
    return Process(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, stderr)


def state(measure, value, *, at_least=None, at_most=None, detail=""):
    """Print one figure against its target."""
    met = value >= at_least if at_most is None else value <= at_most
    target = f">= {at_least:,g}" if at_most is None else f"<= {at_most:,g}"
    figure = f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"
    print(f"{measure:<66}{figure:>9}  {target:<10}{'met' if met else 'MISSED':<8}{detail}", flush=True)
