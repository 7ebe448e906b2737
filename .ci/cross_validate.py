"""Refit all op types together, and fail if a cross-validated figure regresses.

python .ci/cross_validate.py DATA_FOLDER [CHIP_FILE]

The constants are held near the published figures, and the steps start from the shipped fit. CHIP_FILE
gets the result: the core's constants belong in the simulator's fitted.toml, and the others in their op types.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from simulator.chips import chip_file_text
from simulator.timing import CacheState
from tiling.accuracy.calibration import calibrate
from tiling.accuracy.cases import Case
from tiling.accuracy.figures import figures
from tiling.workloads import Measurement, Measurements, WorkloadOptions, read_measurements

#: Error figures may be at most these, and the others at least. The fit is slightly rough, and rounding
#: differs between machines, so each leaves room for about one row.
LIMITS = {
    "matmul_v3.csv": {
        "median_error": 0.04,
        "p90_error": 0.15,
        "false_gains": 0.05,
        "order": 0.97,
        "close_order": 0.93,
        "pick": 0.98,
        "found_gains": 0.89,
    },
    "matmul_v3_variants.csv": {
        "median_error": 0.045,
        "p90_error": 0.2,
        "false_gains": 0.05,
        "found_gains": 0.85,
    },
    "in_model.csv": {"median_error": 0.08, "p90_error": 0.31},
    "in_model.csv MatMulV2": {"median_error": 0.12},
    "in_model.csv QuantBatchMatmulV3": {"median_error": 0.12},
    "linear_layers.csv": {"median_error": 0.08},
}
AT_MOST = ("median_error", "p90_error", "false_gains")


def read(
    path: Path, cache: CacheState, keep: Callable[[Measurement], bool] = lambda _: True
) -> list[Measurement]:
    """`cache` is for the rows that state none."""
    return list(filter(keep, read_measurements([path], WorkloadOptions(op="auto", cache=cache)).rows))


def in_rotation(row: Measurement) -> Measurement:
    """The linear layers were timed with six weights in turn, which stay in L2 only if they are small."""
    target, operands = row.shape.target, row.shape.problem.operands
    loop_bytes = 6 * operands["B"].bytes + operands["A"].bytes + operands["C"].bytes
    return row.with_cache("warm") if loop_bytes < target.chip.l2_bytes else row


def timings(data: Path) -> Iterator[Measurement]:
    def alone(row: Measurement) -> bool:
        return row.source == "cann_bench"

    quantised = data / "quant-matmul/measurements.csv"
    yield from read(data / "measurements/matmul_v3.csv", "model")
    yield from read(data / "more-measurements/matmul_v3_variants.csv", "warm")
    yield from read(data / "more-measurements/in_model.csv", "model")
    yield from map(in_rotation, read(data / "measurements/linear_layers.csv", "model")[::3])
    yield from read(quantised, "model", lambda row: row.source == "glm5_profile" and not row.note)
    yield from read(quantised, "cold", alone)
    yield from read(data / "grouped-matmul/grouped_matmul.csv", "cold", alone)


def main(data: Path, chip_file: Path | None = None) -> None:
    if not data.is_dir():
        print(f"skipped: the reference data ({data}) is not beside this checkout")
        return
    rows = {row.where: row for row in timings(data)}
    everything = Measurements(list(rows.values()), [], [])
    report, chip = calibrate(everything, from_scratch=True, resume=True, on_progress=lambda *_: None)
    if chip_file:
        chip_file.write_text(chip_file_text(chip), encoding="utf-8")
    parts: dict[str, list[tuple[Case, float | None]]] = {}
    for row in report.rows:
        file = Path(row.where).name.split()[0]
        for name in (file, f"{file} {row.op}") if file == "in_model.csv" else (file,):
            parts.setdefault(name, []).append((Case(rows[row.where], None, row.variant), row.simulated_us))
    missed = [name for name in LIMITS if name not in parts]
    for name, part in parts.items():
        found = figures([case for case, _ in part], np.array([time for _, time in part])).model_dump()
        print(name, {figure: round(value, 3) for figure, value in found.items() if value is not None})
        for figure, limit in LIMITS.get(name, {}).items():
            if found[figure] > limit if figure in AT_MOST else found[figure] < limit:
                missed.append(f"{figure} of {name}")
    if missed:
        sys.exit(f"regressed: {', '.join(missed)}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
