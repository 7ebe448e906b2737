"""A real `tilewright serve` process, with the op type of toy_op.py."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

TOY_OP = Path(__file__).with_name("toy_op.py")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, seconds=180):
    """Long enough for the engine's first compilation on a busy machine."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return value


def toy_environment(folder):
    return os.environ | {"TILEWRIGHT_PLUGINS": str(TOY_OP), "TOY_FOLDER": str(folder)}


def toy_searches(folder):
    """(M, process id) of each search of the toy op type that has begun."""
    log = folder / "searches"
    return [tuple(map(int, line.split())) for line in log.read_text().splitlines()] if log.exists() else []


def toy_job(*sizes):
    problems = [{"m": m, "n": 256, "k": 256} for m in sizes]
    return {"chip": "910B3", "op": "Toy", "budget": 8, "problems": problems}


class Server:
    def __init__(self, folder, *options, **variables):
        self.folder = folder
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".log", delete=False) as log:
            self.log = Path(log.name)
            self.process = subprocess.Popen(
                [sys.executable, "-m", "app", "serve", "--port", "0", *map(str, options)],
                cwd=folder,
                env=toy_environment(folder) | variables,
                stdout=log,
                stderr=log,
            )

    def __enter__(self):
        def announced():
            assert self.process.poll() is None, self.log.read_text()
            return re.search(r"http://\S+", self.log.read_text())

        self.url = wait_for(announced)[0]
        self.api = httpx.Client(base_url=f"{self.url}/api/v1", timeout=180, trust_env=False)
        return self

    def __exit__(self, *_):
        self.api.close()
        self.process.terminate()
        self.process.wait(30)

    def submit(self, body=None, **request):
        response = self.api.post("/jobs", json=body, **request)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def job(self, job_id):
        return self.api.get(f"/jobs/{job_id}").json()

    def ended(self, job_id):
        wait_for(lambda: self.job(job_id)["status"] not in ("queued", "running"))
        return self.job(job_id)


def answer(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refusal(response, status):
    """The message of an error, which must have the API's one shape."""
    [error] = answer(response, status).values()
    assert set(error) == {"code", "message", "details"}
    return error["message"]
