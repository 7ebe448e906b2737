"""Time Tilewright's recommendations on this host's NPU. It needs only torch and torch_npu.

Each bank runs in a process of its own, since CANN reads a bank once. Results are appended to
measurements.csv as they come, and a second run goes on where the first stopped. Use an idle device.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import queue
import subprocess
import sys
import threading
import time
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tiling.measure.device.journal import HERE, MEASUREMENTS, PROGRESS, Journal
else:
    from journal import HERE, MEASUREMENTS, PROGRESS, Journal

LOG = HERE / "run.log"
#: Starts the lines of bench.py among whatever CANN prints.
MARK = "@tilewright "
START_SECONDS = 600


def main() -> None:
    kit = json.loads((HERE / "kit.json").read_text(encoding="utf-8"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=int, default=0, help="the NPU to use (default 0)")
    parser.add_argument(
        "--minutes", type=float, default=kit["minutes"], help="the time budget (default %(default)s)"
    )
    parser.add_argument("--timeout", type=float, default=300, help="seconds for each call (default 300)")
    parser.add_argument("--again", action="store_true", help="measure everything anew; old rows are kept")
    parser.add_argument("--any-name", action="store_true", help="run even if the device has another name")
    parser.add_argument("--no-graph", action="store_true", help="never time through graph replay")
    options = parser.parse_args()
    for file in (HERE / "banks").rglob("*.json"):
        if not os.access(file, os.W_OK):
            sys.exit(f"error: {file} must be writable, or CANN will not load it")
    if options.again:
        PROGRESS.unlink(missing_ok=True)
    journal = Journal(kit, graphs=not options.no_graph)
    if not run_rounds(journal, options):
        print(f"The budget of {options.minutes:g} minutes is spent. Run it again to go on with the rest.")
    elif not any(journal.good("default", index) for index in range(len(kit["cases"]))):
        sys.exit(f"error: no shape ran well with its default tiling. See {LOG}, then retry with --again")
    for key_class in dict.fromkeys(case["key_class"] for case in kit["cases"]):
        if journal.forms_hit(key_class) == []:
            print(f"No record took effect for {key_class}, so those candidates were not timed.")
    print(f"Copy {MEASUREMENTS} back, and run `tilewright measure import` on it.")


def run_rounds(journal: Journal, options: argparse.Namespace) -> bool:
    """Each round finishes some calls before the next begins, so a stop loses the least valuable."""
    deadline, began = time.monotonic() + 60 * options.minutes, False
    for indices in journal.kit["rounds"]:
        for trial in journal.kit["trials"]:
            while jobs := journal.jobs(trial, indices):
                if began and time.monotonic() > deadline:
                    return False
                began = True
                with contextlib.closing(run_bank(trial, jobs, journal, options)) as results:
                    for index, result in results:
                        journal.add(trial, index, result)
                        if time.monotonic() > deadline:
                            break
    return True


def run_bank(
    trial: str, jobs: list[dict[str, Any]], journal: Journal, options: argparse.Namespace
) -> Generator[tuple[int, dict[str, Any]], None, None]:
    """Results from one fresh process. It ends at the first failure, which can leave the device unusable."""
    command = [sys.executable, str(HERE / "bench.py"), str(options.device)]
    # Even an empty folder keeps the user's own custom records out of the time.
    folder = HERE / "banks" / trial
    folder.mkdir(parents=True, exist_ok=True)
    environment = {**os.environ, "TUNE_BANK_PATH": str(folder)}
    with LOG.open("a") as log:
        worker = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
        )
    messages: queue.Queue[dict[str, Any]] = queue.Queue()
    threading.Thread(target=relay, args=(worker, jobs, messages), daemon=True).start()
    try:
        journal.device = device_of(receive(messages, START_SECONDS), journal.kit["socs"], options.any_name)
        for job in jobs:
            result = receive(messages, options.timeout)
            yield job["case"], result
            if result["outcome"] == "failed" or "no_graph" in result:
                return
    finally:
        worker.kill()
        worker.wait()


def relay(worker: Any, jobs: list[dict[str, Any]], messages: queue.Queue[dict[str, Any]]) -> None:
    with worker.stdin:
        worker.stdin.write(json.dumps(jobs).encode())
    for line in worker.stdout:
        if message := line.decode(errors="replace").partition(MARK)[2]:
            messages.put(json.loads(message))
    messages.put({"outcome": "failed", "note": f"the process ended with status {worker.wait()}"})


def receive(messages: queue.Queue[dict[str, Any]], seconds: float) -> dict[str, Any]:
    try:
        return messages.get(timeout=seconds)
    except queue.Empty:
        return {"outcome": "failed", "note": f"no answer within {seconds:g} s"}


def device_of(greeting: dict[str, Any], socs: list[str], any_name: bool) -> str:
    """Which of the kit's chips this is."""
    if "device" not in greeting:
        sys.exit(f"error: torch_npu did not start: {greeting['note']}. See {LOG}")
    name = str(greeting["device"])
    if name not in socs and not any_name:
        sys.exit(
            f"error: this kit is for {' or '.join(socs)}, not {name}, and CANN loads a bank only under the "
            "exact name: tune for your chip, or add --any-name if torch_npu only spells its name differently"
        )
    return name if name in socs else socs[0]


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run it again to go on.")
    except OSError as error:
        sys.exit(f"error: {error}")
