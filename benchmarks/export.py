"""Downloading a large bank over HTTP: after its import, right after a post, and with nothing new.

python benchmarks/export.py [RECORDS]    100,000 unless given
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from harness import TARGET, TILEWRIGHT, run, state

from tiling.banks import Bank, Record
from tiling.problem import Problem
from tiling.registry import get_op
from tiling.registry.fields import to_json
from tiling.workloads.workload import DEFAULT_OP


def write_bank(folder, count):
    """With a single L2 tile, one tiling is legal for all these sizes."""
    op, slots, index = get_op(DEFAULT_OP), {}, 0
    fields = {"tilingEnable": 0, "baseM": 128, "baseN": 128, "l2MTileCnt": 1, "l2NTileCnt": 1}
    tiling = to_json(op.complete(fields, Problem(m=4096, n=4096, k=4096), TARGET))
    tiling |= {"l2MTileBlock": 0, "l2NTileBlock": 0}
    while len(slots) < count:
        key = op.bank_key(Problem(m=4096 + 16 * (index % 400), n=4096 + 16 * (index // 400), k=4096))
        record = Record.build(op.name, key, tiling)
        slots.setdefault(record.stored_id, record)
        index += 1
    bank = Bank(TARGET.chip.soc, TARGET.chip.cube_cores, op.name, list(slots.values()))
    (folder / bank.file_name).write_text(bank.text())
    return folder / bank.file_name, tiling


def main(count):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with tempfile.TemporaryDirectory() as name:
        path, tiling = write_bank(Path(name), count)
        database = "--db", f"{name}/registry.db"
        importing = run([*TILEWRIGHT, "bank", "import", path, *database])
        print(f"Importing {count:,} records: {importing.cpu_seconds:.1f} s of CPU")
        exporting = run([*TILEWRIGHT, "bank", "export", "--out", "bank", *database])
        state(
            "CPU seconds of `bank export`",
            exporting.cpu_seconds,
            at_most=10,
            detail=f"{exporting.megabytes:,.0f} MB",
        )
        command = [*TILEWRIGHT, "serve", "--port", "0", *database]
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                api = re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0] + "/api/v1"

                def download(when, records):
                    start, cpu = time.perf_counter(), cpu_seconds(server.pid)
                    lines = direct.open(f"{api}/exports/910B3/{DEFAULT_OP}/bank").read().count(b"\n")
                    assert lines == records, lines
                    waited = f"{time.perf_counter() - start:.1f} s by the clock"
                    state(
                        f"The server's CPU seconds for a download {when}",
                        cpu_seconds(server.pid) - cpu,
                        at_most=10,
                        detail=waited,
                    )

                download("after the import", count)
                wrong = {"chip": "910B3", "problem": {"m": 4096, "n": 4096, "k": 4096}, "tiling": tiling}
                body = json.dumps(wrong | {"outcome": "wrong"}).encode()
                direct.open(
                    urllib.request.Request(f"{api}/measurements", body, {"Content-Type": "application/json"})
                )
                download("after a post", count - 1)
                download("with nothing new", count - 1)
            finally:
                server.terminate()


def cpu_seconds(pid):
    """Of another process, on Linux."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
