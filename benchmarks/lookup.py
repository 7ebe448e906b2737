"""An exact lookup over HTTP: against /healthz, against a small registry, and while a job runs.

python benchmarks/lookup.py [ENTRIES]    the larger registry's size, 100,000 unless given
"""

import http.client
import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial

from harness import TARGET, TILEWRIGHT, problem, state

from app.store import open_store
from tiling.registry import get_op
from tiling.registry.fields import to_json
from tiling.search import Settings
from tiling.search.facts import Fact, made_with
from tiling.workloads.workload import DEFAULT_OP

SMALL = 1000
REQUESTS = 2000


def sizes(index):
    return {"m": 4096 + 16 * (index % 400), "n": 4096 + 16 * (index // 400), "k": 4096}


def fill(database, count):
    """Entries with all that a search leaves in one. With one L2 tile, one tiling is legal for all."""
    fields = {"tilingEnable": 0, "baseM": 128, "baseN": 128, "l2MTileCnt": 1, "l2NTileCnt": 1}
    tiling = to_json(get_op(DEFAULT_OP).complete(fields, problem("4096x4096x4096"), TARGET))
    version, fingerprint = made_with(DEFAULT_OP, TARGET.chip)
    common = {
        "op": DEFAULT_OP,
        "chip": TARGET.chip.name,
        "tiling": tiling | {"l2MTileBlock": 0, "l2NTileBlock": 0},
        "origin": "simulated",
        "cann": TARGET.cann,
        "cache": TARGET.cache,
        "verdict": "faster",
        "simulator_version": version,
        "chip_fingerprint": fingerprint,
        "settings": Settings().model_dump(),
    }
    with open_store(database) as store:
        store.add(Fact(**common, problem=sizes(i), time_us=1, default_time_us=2) for i in range(count))


def ask(connection, path, body=None):
    method = "POST" if body else "GET"
    connection.request(method, path, body and json.dumps(body), {"Content-Type": "application/json"})
    response = connection.getresponse()
    answer = response.read()
    assert response.status < 300, answer
    return answer


@contextmanager
def serving(count):
    """The port of a server on `count` entries, with its engine loaded."""
    with tempfile.TemporaryDirectory() as folder:
        fill(database := f"{folder}/registry.db", count)
        command = [*TILEWRIGHT, "serve", "--port", "0", "--db", database]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                port = int(re.search(r"127\.0\.0\.1:(\d+)", server.stdout.readline())[1])
                ask(connect(port), "/api/v1/simulate", {"chip": "910B3", "problem": sizes(0)})
                yield port
            finally:
                server.terminate()


def connect(port):
    return http.client.HTTPConnection("127.0.0.1", port)


def look_up(connection, draw, count):
    query = "m={m}&n={n}&k={k}".format(**sizes(draw.randrange(count)))
    assert b'"match":"exact"' in ask(connection, f"/api/v1/tilings/lookup?chip=910B3&{query}")


def milliseconds(*requests):
    """The times of each request. They take turns, so that a change in the machine's load falls on all."""
    times = [[] for _ in requests]
    for _ in range(REQUESTS):
        for request, own in zip(requests, times, strict=True):
            start = time.perf_counter()
            request()
            own.append(1000 * (time.perf_counter() - start))
    return times


def during_a_job(connection, request):
    """The times of a request while a job keeps every worker busy, and how many shapes that stored."""
    problems = [sizes(index) | {"k": 1024} for index in range(0, 40_000, 20)]
    job = json.loads(ask(connection, "/api/v1/jobs", {"chip": "910B3", "problems": problems}))

    def searched():
        [running] = json.loads(ask(connection, "/api/v1/jobs?status=running"))["jobs"] or [job]
        return running["progress"]["done"]

    while not (before := searched()):
        time.sleep(0.2)
    [times] = milliseconds(request)
    assert searched() > before, "the job did not run throughout"
    return times, searched() - before


def main(count):
    draw = random.Random(0)
    with serving(SMALL) as small_port, serving(count) as port:
        connection = connect(port)
        in_large = partial(look_up, connection, draw, count)
        in_small = partial(look_up, connect(small_port), draw, SMALL)
        timed = milliseconds(partial(ask, connection, "/healthz"), in_large, in_small)
        health, large, small = map(statistics.median, timed)
        detail = f"medians of {large:.2f} ms and {health:.2f} ms"
        state(f"lookup in {count:,} entries: times /healthz", large / health, at_most=2, detail=detail)
        detail = f"medians of {large:.2f} ms and {small:.2f} ms"
        state(
            f"lookup in {count:,} entries: times that in {SMALL:,}", large / small, at_most=1.5, detail=detail
        )
        times, searched = during_a_job(connection, in_large)
        slow = statistics.quantiles(times, n=100)[-1]
        detail = f"{searched} shapes were tuned meanwhile"
        state("lookup while a job runs: 99th percentile, ms", slow, at_most=50, detail=detail)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
