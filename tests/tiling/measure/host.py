"""Running a kit as its host would, on the stand-in for torch_npu."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

STAND_IN = Path(__file__).with_name("stand_in")
#: A Python that has the real torch, to run the kits with in place of the one on NumPy.
TORCH_PYTHON = os.environ.get("TILEWRIGHT_TORCH_PYTHON")
PLAIN = {"default": 4000, "control": 12000, "rank1": 3000, "rank2": 3500}


def run(kit, script, *arguments, status=0, **variables):
    folders = ["npu"] if TORCH_PYTHON else ["npu", "numpy_torch"]
    path = os.pathsep.join(str(STAND_IN / folder) for folder in folders)
    environment = os.environ | {"PYTHONPATH": path, "STAND_IN": json.dumps(script)} | variables
    command = [TORCH_PYTHON or sys.executable, kit / "run.py", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done


def shrink_l2(kit):
    """A small L2 keeps the rotating operands few."""
    manifest = json.loads((kit / "kit.json").read_text())
    (kit / "kit.json").write_text(json.dumps(manifest | {"l2_bytes": 1 << 20}))
    return manifest


def rows_of(kit):
    with (kit / "measurements.csv").open() as file:
        return list(csv.DictReader(file))


def measured(kit, cache="warm"):
    """By M and bank: the time, or else the outcome."""
    return {
        (int(row["m"]), row["note"].split()[0]): round(float(row["time_us"] or 0)) or row["outcome"]
        for row in rows_of(kit)
        if row["cache"] == cache
    }
