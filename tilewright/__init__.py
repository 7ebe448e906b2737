"""Tilewright from Python: four commands as functions. They return the commands' `--json` models.

    plan = tilewright.optimize("Qwen3-32B", chip="910B3", tp=8, out="plan")
    plan.actions[0].title

A workload is what the command takes: a file, a folder or a typed shape, or a list of them. Options have
the names of the API's members. No database is read or written. Bad input raises `tiling.InputError`.
"""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

import simulator
from tilewright._arguments import Options, SearchArguments, Sources, read, search, settings_of
from tiling.optimize import DEFAULTS, ActionKind, Optimization, OptimizeReport, as_served
from tiling.optimize.folder import check_folder
from tiling.search.report import TuneReport
from tiling.simulate.results import SimulateReport
from tiling.workloads import ShapeListing, list_shapes

__all__ = ["optimize", "shapes", "simulate", "tune"]


def optimize(
    workload: Sources,
    *,
    out: str | Path | None = None,
    without: Collection[ActionKind] = (),
    workers: int = 1,
    **options: Unpack[SearchArguments],
) -> OptimizeReport:
    """Where matmul time goes, and the actions that cut it. `out` gets the files that apply them."""
    from app.reports.plan_page import render_plan
    from tiling.optimize.files import PlanFiles

    settings, rest = settings_of({**DEFAULTS, **options})
    served = as_served(read(workload, rest, allow_empty=True))
    if out:
        check_folder(Path(out))
    optimization = Optimization.of(served, settings.margin, without)
    report = optimization.report(search(optimization.to_search(), settings, workers))
    if out:
        PlanFiles(optimization, report, render_plan(report)).write(Path(out))
    return report


def tune(
    workload: Sources, *, out: str | Path | None = None, workers: int = 1, **options: Unpack[SearchArguments]
) -> TuneReport:
    """Search each shape for a faster tiling. `out` gets results.json and the banks."""
    from tiling.advice import point_to_advice
    from tiling.deliver.outputs import prepare_folder, write_outputs

    settings, rest = settings_of(options)
    found = read(workload, rest)
    if out:
        prepare_folder(Path(out))
    report = search(found, settings, workers)
    point_to_advice(report, found)
    if out:
        write_outputs(report, Path(out), found.chips)
    return report


def simulate(
    workload: Sources,
    *,
    tiling: dict[str, Any] | None = None,
    verify: bool = False,
    **options: Unpack[Options],
) -> SimulateReport:
    """Time a tiling, whole or partial, or else the defaults. `verify` compares its result with NumPy."""
    from tiling.simulate.report import Extras, simulate_workload
    from tiling.workloads.workload import Shape

    found = read(workload, options, allow_empty=True)
    found.entries = [
        replace(entry, tiling=tiling) if isinstance(entry, Shape) and not entry.tiling else entry
        for entry in found.entries
    ]
    simulator.prepare()
    return simulate_workload(found, Extras(verify))


def shapes(workload: Sources, **options: Unpack[Options]) -> ShapeListing:
    """The matmuls that a workload holds. It needs no chip."""
    return list_shapes(read(workload, options, chip_needed=False))
