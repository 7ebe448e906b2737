"""Refit from the published figures, and fail if a cross-validated figure regresses.

python .ci/cross_validate.py MEASUREMENT_FILE
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

AT_MOST = {"median_error": 0.04, "p90_error": 0.15, "false_gains": 0.05}
# Rounding differs between machines and the fit is slightly rough, which can cost found gains one row.
AT_LEAST = {"order": 0.97, "close_order": 0.93, "pick": 0.98, "found_gains": 0.89}

measurements = Path(sys.argv[1])
if not measurements.exists():
    print(f"skipped: the reference data ({measurements}) is not beside this checkout")
    sys.exit()
with tempfile.TemporaryDirectory() as folder:
    command = [
        "tilewright",
        "calibrate",
        measurements,
        "--from-scratch",
        "--json",
        "--out",
        f"{folder}/chip.toml",
    ]
    figures = json.loads(subprocess.check_output(command))["cross_validated"]
print(figures)
missed = [name for name, most in AT_MOST.items() if figures[name] > most]
missed += [name for name, least in AT_LEAST.items() if figures[name] < least]
if missed:
    sys.exit(f"regressed: {', '.join(missed)}")
