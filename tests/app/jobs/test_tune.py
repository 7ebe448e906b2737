"""`tune` on the store, on local workers and on a Dask cluster."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.app.serving import free_port, toy_environment, toy_job, toy_searches, wait_for

SIZES = 256, 512, 768, 1024


@pytest.fixture
def start(tmp_path):
    """Start a Python module that knows the toy op type. It is killed after the test."""
    with ExitStack() as processes:

        def run(*arguments, **streams):
            command = [sys.executable, "-m", *map(str, arguments)]
            process = subprocess.Popen(command, cwd=tmp_path, env=toy_environment(tmp_path), **streams)
            processes.enter_context(process)
            processes.callback(process.kill)
            return process

        yield run


@pytest.fixture
def tune(start):
    shapes = [f"{m}x256x256" for m in SIZES]
    command = "app", "tune", *shapes, "--chip", "910B3", "--op", "Toy", "--budget", 8, "--json"
    return lambda *options: start(*command, *options, stdout=subprocess.PIPE)


def results(process):
    output, _ = process.communicate(timeout=180)
    assert process.returncode == 0
    return json.loads(output)["results"]


def test_tune_resumes_after_a_kill_and_a_shape_that_crashes_workers_fails_alone(tune, tmp_path):
    (tmp_path / "hold-768").touch()
    first = tune("--workers", 1)
    wait_for(lambda: 768 in dict(toy_searches(tmp_path)))
    first.kill()
    (tmp_path / "hold-768").rename(tmp_path / "crash-768")

    found = results(tune("--workers", 2))

    assert [result["verdict"] for result in found] == ["faster", "faster", "unsupported", "faster"]
    assert "worker process died, 3 times" in found[2]["reason"]
    assert Counter(m for m, _ in toy_searches(tmp_path)) == {256: 1, 512: 1, 768: 1 + 3, 1024: 1}


def test_dask_gives_the_local_results_though_a_worker_is_killed_midway(start, tune, serve, tmp_path):
    pytest.importorskip("distributed", reason="the `dask` extra is not installed")
    port, quiet = free_port(), {"stderr": subprocess.DEVNULL}
    address, on_loopback = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--no-dashboard")
    start(
        "distributed.cli.dask_scheduler",
        *on_loopback,
        "--port",
        port,
        "--dashboard-address",
        "127.0.0.1:0",
        **quiet,
    )
    worker = "distributed.cli.dask_worker", address, *on_loopback, "--dashboard-address", "127.0.0.1:0"
    workers = {start(*worker, "--nthreads", 1, "--no-nanny", **quiet).pid for _ in range(2)}
    local = results(tune("--workers", 1, "--db", "local.db"))
    (tmp_path / "searches").unlink()

    (tmp_path / "hold-512").touch()
    remote = tune("--scheduler", address, "--db", "remote.db")
    victim = wait_for(lambda: dict(toy_searches(tmp_path)).get(512))
    assert victim in workers
    os.kill(victim, signal.SIGKILL)
    (tmp_path / "hold-512").unlink()
    assert results(remote) == local
    assert {pid for _, pid in toy_searches(tmp_path)} == workers

    server = serve("--scheduler", address, "--db", "served.db")
    assert server.ended(server.submit(toy_job(*SIZES)))["results"] == local
    assert {pid for _, pid in toy_searches(tmp_path)} == workers
