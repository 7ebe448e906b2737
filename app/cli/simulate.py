"""`tilewright simulate`: time given tilings, or the defaults."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.options import AsJson, ProblemOptions, Workloads, option_groups

if TYPE_CHECKING:
    from tiling.workload import Workload


@option_groups
def simulate(
    workloads: Workloads,
    problem: ProblemOptions,
    tiling: Annotated[
        str | None,
        typer.Option(
            help="JSON, a file, or name=value,... Fields left out are derived. Without it, the default."
        ),
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Also run the kernel on random data and compare it with NumPy.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Time given tilings, or the defaults, on the simulator."""
    from app.cli.engine import prepare_engine
    from app.cli.timings import print_timings
    from tiling.simulation import SimulateError, simulate_workload

    workload = problem.read(workloads, allow_empty=True)
    if tiling is not None:
        _apply(tiling, workload)
    if workload.shapes:
        prepare_engine()
    report = simulate_workload(workload, verify=verify)
    if as_json:
        print(report.model_dump_json(indent=2))
    else:
        print_timings(report)
    if not report.results or any(isinstance(result, SimulateError) for result in report.results):
        raise typer.Exit(1)


def _apply(text: str, workload: "Workload") -> None:
    """Give the option's tiling to every shape that has none of its own."""
    from tiling.typed import read_tiling
    from tiling.workload import Shape

    given = {op: read_tiling(text, op) for op in {shape.op for shape in workload.shapes if not shape.tiling}}
    workload.entries = [
        replace(entry, tiling=given[entry.op]) if isinstance(entry, Shape) and not entry.tiling else entry
        for entry in workload.entries
    ]
