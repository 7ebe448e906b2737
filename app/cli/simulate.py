"""`tilewright simulate`: time and explain given tilings, or the defaults."""

import math
import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli.options import AsJson, ProblemOptions, Workloads, checked, option_groups
from tiling.errors import InputError
from tiling.simulate.inspection import Part

if TYPE_CHECKING:
    from tiling.simulate.results import SimulateReport
    from tiling.workloads.workload import Workload

_PANEL = "Looking inside"


def _parse_cores(text: str) -> list[int]:
    cores: list[int] = []
    for item in text.split(","):
        bounds = re.fullmatch(r"\s*(\d{1,3})\s*(?:[-:]\s*(\d{1,3})\s*)?", item)
        if not bounds or int(bounds[2] or bounds[1]) < int(bounds[1]):
            raise InputError(f"expected core numbers such as 0 or 0-3,7, not {text[:80]!r}")
        cores += range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1)
    return cores


def _parse_window(text: str) -> tuple[float, float]:
    bounds = re.fullmatch(r"(\d*\.?\d+)?\s*:\s*(\d*\.?\d+)?", text.strip())
    if not bounds or float(bounds[1] or 0) >= float(bounds[2] or math.inf):
        raise InputError(f"expected FROM:TO in microseconds, such as 10:50 or :20, not {text[:80]!r}")
    return float(bounds[1] or 0), float(bounds[2] or math.inf)


def _option(text: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=_PANEL, show_default=False, **settings)


@dataclass(frozen=True)
class InsideOptions:
    verify: Annotated[
        bool,
        _option("Run the kernel on random data with every check on, and compare with NumPy.", "--verify"),
    ] = False
    against: Annotated[
        str | None,
        _option("Say what makes the difference to this tiling, or to `default`.", metavar="TILING"),
    ] = None
    show: Annotated[
        list[Part] | None,
        _option("`program`, `paths`, `stages` or `printf`. May be repeated.", metavar="PART"),
    ] = None
    trace: Annotated[
        Path | None,
        _option("Write a timeline for Perfetto or MindStudio Insight.", metavar="FILE", dir_okay=False),
    ] = None
    cores: Annotated[
        str | None,
        _option(
            "The cube cores, with their vector cores, for the trace and the stages: 0 or 0-3,7.",
            metavar="LIST",
            callback=checked(_parse_cores),
        ),
    ] = None
    window: Annotated[
        str | None,
        _option(
            "The trace's microseconds, from the cores' start.",
            metavar="FROM:TO",
            callback=checked(_parse_window),
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.window and not self.trace:
            raise typer.BadParameter("it goes with --trace", param_hint="--window")
        if self.cores and not (self.trace or Part.STAGES in (self.show or ())):
            raise typer.BadParameter("it goes with --trace or --show stages", param_hint="--cores")

    @property
    def chosen_cores(self) -> list[int] | None:
        return _parse_cores(self.cores) if self.cores else None


@option_groups
def simulate(
    workloads: Workloads,
    problem: ProblemOptions,
    inside: InsideOptions,
    tiling: Annotated[
        str | None,
        typer.Option(
            help="JSON, a file, or name=value,... Fields left out are derived. Without it, the default."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Time given tilings, or the defaults, on the simulator, and say what bounds each."""
    from app.cli.engine import prepare_engine
    from app.cli.timings import print_timings
    from tiling.simulate.report import Extras, simulate_workload
    from tiling.simulate.results import SimulateError

    workload = problem.read(workloads, allow_empty=True)
    if tiling is not None:
        _apply(tiling, workload)
    if inside.trace and len(workload.shapes) > 1:
        raise InputError(f"--trace takes one problem, and the workload has {len(workload.shapes):,}")
    against = None if inside.against is None else _tilings(inside.against, {s.op for s in workload.shapes})
    if workload.shapes:
        prepare_engine()
    report = simulate_workload(
        workload, Extras(inside.verify, against, inside.show or (), inside.chosen_cores)
    )
    if as_json:
        print(report.model_dump_json(indent=2))
    else:
        print_timings(report)
    if inside.trace:
        _write_trace(inside.trace, inside, workload, report)
    if not report.results or any(isinstance(result, SimulateError) for result in report.results):
        raise typer.Exit(1)


def _tilings(text: str, ops: set[str]) -> dict[str, dict[str, Any]]:
    """The fields given, for each op type that has them. The default has none."""
    from tiling.registry.parsing import read_tiling

    tilings, errors = {}, []
    for op in sorted(ops):
        try:
            tilings[op] = {} if text.strip().lower() == "default" else read_tiling(text, op)
        except InputError as error:
            errors.append(error)
    if errors and not tilings:
        raise errors[0]
    return tilings


def _apply(text: str, workload: "Workload") -> None:
    """Give the option's tiling to every shape that has none of its own."""
    from tiling.workloads.workload import Shape

    given = _tilings(text, {shape.op for shape in workload.shapes if not shape.tiling})
    if others := sorted({shape.op for shape in workload.shapes if not shape.tiling} - given.keys()):
        workload.notes.append(f"--tiling is not a tiling of {' or '.join(others)}, whose defaults were timed")
    workload.entries = [
        replace(entry, tiling=given.get(entry.op)) if isinstance(entry, Shape) and not entry.tiling else entry
        for entry in workload.entries
    ]


def _write_trace(path: Path, inside: InsideOptions, workload: "Workload", report: "SimulateReport") -> None:
    from simulator.debug import write_trace
    from tiling.simulate.evaluate import launch_of
    from tiling.simulate.results import SimulateResult
    from tiling.wording import plural

    if any(isinstance(result, SimulateResult) for result in report.results):
        shape, window_us = workload.shapes[0], _parse_window(inside.window or ":")
        launch, target = launch_of(shape)[1], shape.target
        path.parent.mkdir(parents=True, exist_ok=True)
        count = write_trace(
            launch, target.chip, path, target.cache, cores=inside.chosen_cores, window_us=window_us
        )
        print(f"Wrote a simulated timeline of {plural(count, 'instruction')} to {path}", file=sys.stderr)
