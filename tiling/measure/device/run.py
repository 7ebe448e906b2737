"""Time Tilewright's candidate tilings on this host's NPU. It needs only torch and torch_npu.

Each bank runs in a process of its own, since CANN reads a bank once. Results are appended to
measurements.csv as they come, and a second run goes on where the first stopped. Use an idle device.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import queue
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
MEASUREMENTS = HERE / "measurements.csv"
PROGRESS = HERE / "progress.json"
LOG = HERE / "run.log"
#: Starts the lines of time_bank.py among whatever CANN prints.
MARK = "@tilewright "
START_SECONDS = 600
#: The control tiling simulates at least 2.5 times slower than the default.
CONTROL_SLOWDOWN = 1.3
#: Nine in ten repeated timings agree within this share.
NOISE = 0.03


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=int, default=0, help="the NPU to use (default 0)")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for each shape (default 300)")
    parser.add_argument("--again", action="store_true", help="measure everything anew; old rows are kept")
    parser.add_argument("--any-name", action="store_true", help="run even if the device has another name")
    options = parser.parse_args()
    kit = json.loads((HERE / "kit.json").read_text(encoding="utf-8"))
    for file in (HERE / "banks").rglob("*.json"):
        if not os.access(file, os.W_OK):
            sys.exit(f"error: {file} must be writable, or CANN will not load it")
    if options.again:
        PROGRESS.unlink(missing_ok=True)
    journal = Journal(kit)
    for bank in ["default", *kit["banks"]]:
        while pending := journal.pending(bank):
            for index, result in run_bank(bank, pending, kit["soc"], options):
                journal.add(bank, index, result)
    if not any(journal.good("default", index) for index in range(len(kit["cases"]))):
        sys.exit(f"error: no shape ran well with its default tiling. See {LOG}, then retry with --again")
    print(f"Done. Copy {MEASUREMENTS} back, and run `tilewright measure import` on it.")


class Journal:
    """What has run so far, kept on disk."""

    def __init__(self, kit: dict[str, Any]) -> None:
        self.kit = kit
        # The importer compares a candidate with the default of the same source.
        self.source = f"kit {socket.gethostname()} {time.strftime('%Y-%m-%d %H:%M:%S')}"
        self.done: dict[tuple[str, int], dict[str, Any]] = {}
        if PROGRESS.exists():
            saved = json.loads(PROGRESS.read_text(encoding="utf-8"))
            self.source = saved["source"]
            self.done = {(bank, index): result for bank, index, result in saved["done"]}

    def pending(self, bank: str) -> list[int]:
        """Without a good run of the default, there is nothing to compare a candidate with."""
        return [
            index
            for index, case in enumerate(self.kit["cases"])
            if (bank, index) not in self.done
            and (bank == "default" or (bank in case["tilings"] and self.good("default", index)))
        ]

    def good(self, bank: str, index: int) -> bool:
        return bool(self.done.get((bank, index), {}).get("outcome") == "ok")

    def add(self, bank: str, index: int, result: dict[str, Any]) -> None:
        if bank.startswith("rank") and result["outcome"] == "ok" and (why := self.no_effect(index, result)):
            result = {"outcome": "no_effect", "note": why}
        if bank != "control":
            self.append_rows(bank, index, result)
        self.done[bank, index] = result
        self.save()
        problem = "{m}x{n}x{k} {dtype}".format(**self.kit["cases"][index]["problem"])
        form = "{warm:.1f} us warm, {cold:.1f} us cold" if result["outcome"] == "ok" else "{outcome}: {note}"
        print(f"{bank:8} {problem:32} {form.format(**result)}", flush=True)

    def save(self) -> None:
        """Whole or not at all: a bad tiling can take the host down."""
        done = [(*run, result) for run, result in self.done.items()]
        draft = PROGRESS.with_suffix(".part")
        draft.write_text(json.dumps({"source": self.source, "done": done}), encoding="utf-8")
        draft.replace(PROGRESS)

    def no_effect(self, index: int, result: dict[str, Any]) -> str | None:
        """Why we think that CANN did not use the record, as when the call runs another operator."""
        default = self.done["default", index]
        if self.good("control", index):
            slowdown = self.done["control", index]["warm"] / default["warm"]
            if slowdown < CONTROL_SLOWDOWN:
                return f"a deliberately slow record took {slowdown:.2f} times the default's time"
        elif all(abs(result[cache] / default[cache] - 1) <= NOISE for cache in ("warm", "cold")):
            return "its times are the default's, within the noise"
        return None

    def append_rows(self, bank: str, index: int, result: dict[str, Any]) -> None:
        case = self.kit["cases"][index]
        problem = {name: int(v) if isinstance(v, bool) else v for name, v in case["problem"].items()}
        rows = [
            {
                "source": self.source, "chip": self.kit["soc"], "cann": case["cann"], "op": case["op"],
                **problem, "cache": cache, "is_default": int(bank == "default"),
                "time_us": f"{result[cache]:.3f}" if cache in result else "", "outcome": result["outcome"],
                "tiling": json.dumps(case["tilings"][bank]) if bank != "default" else "",
                "note": f"{bank} {result['note']}".strip(),
            }
            for cache in ("warm", "cold")
        ]  # fmt: skip
        with MEASUREMENTS.open("a", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            if file.tell() == 0:
                writer.writeheader()
            writer.writerows(rows)


def run_bank(
    bank: str, pending: list[int], soc: str, options: argparse.Namespace
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Results from one fresh process. It ends at the first failure, which can leave the device unusable."""
    command = [sys.executable, str(HERE / "time_bank.py"), str(options.device)]
    environment = {**os.environ, "TUNE_BANK_PATH": str(HERE / "banks" / bank)}
    with LOG.open("a") as log:
        worker = subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log
        )
    messages: queue.Queue[dict[str, Any]] = queue.Queue()
    threading.Thread(target=relay, args=(worker, pending, messages), daemon=True).start()
    try:
        check_device(receive(messages, START_SECONDS), soc, options.any_name)
        for index in pending:
            result = receive(messages, options.timeout)
            yield index, result
            if result["outcome"] == "failed":
                return
    finally:
        worker.kill()
        worker.wait()


def relay(worker: Any, pending: list[int], messages: queue.Queue[dict[str, Any]]) -> None:
    with worker.stdin:
        worker.stdin.write(json.dumps(pending).encode())
    for line in worker.stdout:
        if message := line.decode(errors="replace").partition(MARK)[2]:
            messages.put(json.loads(message))
    messages.put({"outcome": "failed", "note": f"the process ended with status {worker.wait()}"})


def receive(messages: queue.Queue[dict[str, Any]], seconds: float) -> dict[str, Any]:
    try:
        return messages.get(timeout=seconds)
    except queue.Empty:
        return {"outcome": "failed", "note": f"no answer within {seconds:g} s"}


def check_device(greeting: dict[str, Any], soc: str, any_name: bool) -> None:
    if "device" not in greeting:
        sys.exit(f"error: torch_npu did not start: {greeting['note']}. See {LOG}")
    if greeting["device"] != soc and not any_name:
        sys.exit(f"error: this kit is for {soc}, not {greeting['device']}: tune for that, or add --any-name")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted. Run it again to go on.")
    except OSError as error:
        sys.exit(f"error: {error}")
