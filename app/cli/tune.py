"""`tilewright tune`: search, report, and write the results and the bank."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.database import Database, Experimental
from app.cli.options import AsJson, BaselineBank, ProblemOptions, Workloads, option_groups
from app.cli.report_files import ReportFiles
from app.cli.search_options import SearchOptions, own_tiling

if TYPE_CHECKING:
    from app.store import Store
    from simulator.chips import Chip
    from tiling.search import Plan, Task
    from tiling.search.report import TuneReport
    from tiling.search.results import TuneResult

INTERRUPTED = 130


@dataclass(frozen=True)
class RunOptions:
    workers: Annotated[
        int | None, typer.Option(min=1, max=1024, help="Processes to search in.", show_default="one a core")
    ] = None
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Search on this Dask cluster instead.")
    ] = None
    db: Database = None
    study: Annotated[
        str | None,
        typer.Option(
            metavar="URL",
            help="Keep the Optuna studies here, as in sqlite:///studies.db, for Optuna Dashboard. "
            "Every shape is then searched afresh, in one process.",
        ),
    ] = None


@option_groups
def tune(
    workloads: Workloads,
    problem: ProblemOptions,
    search: SearchOptions,
    run: RunOptions,
    files: ReportFiles,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write results.json and the bank under this folder.")
    ] = None,
    tiling: Annotated[
        str | None,
        typer.Option(
            metavar="TILING",
            help="Your own tiling, to beat in place of the default: JSON, a file or name=value,...",
        ),
    ] = None,
    experimental: Experimental = False,
    baseline_bank: BaselineBank = None,
    as_json: AsJson = False,
) -> None:
    """Search each shape for a faster tiling, on the simulator, and export the gains as a CANN bank."""
    from app.cli.report import print_report
    from tiling.advice import point_to_advice
    from tiling.banks import read_baseline
    from tiling.deliver.outputs import prepare_folder, write_outputs
    from tiling.search import plan

    options, workload = problem.resolve(), problem.read(workloads)
    chips = list(dict.fromkeys(shape.target.chip for shape in workload.shapes))
    baseline = read_baseline(baseline_bank, chips) if baseline_bank else None
    own = own_tiling(tiling, {shape.op for shape in workload.shapes}) if tiling else {}
    settings = search.settings(options.op, own).model_copy(update={"experimental": experimental})
    planned = plan(workload, settings, baseline)
    if out:
        prepare_folder(out)
    files.prepare(workloads)
    report, complete = run_searches(planned, run, chips)
    if complete:
        # Ctrl-C here gives up only the pointers.
        with suppress(KeyboardInterrupt):
            point_to_advice(report, workload)
    if as_json:
        print(report.model_dump_json(indent=2))
    else:
        print_report(report, search.top)
    if out:
        print(write_outputs(report, out, chips, baseline), file=sys.stderr if as_json else sys.stdout)
    elif not as_json and any(map(_exportable, report.results)):
        print("\nNo bank was written: add --out DIR to export.")
    for path in files.write(report, chips):
        print(f"Wrote {path}", file=sys.stderr if as_json else sys.stdout)
    if not complete:
        raise typer.Exit(INTERRUPTED)
    if all(result.verdict == "unsupported" and not result.measured_us for result in report.results):
        raise typer.Exit(1)


def run_searches(planned: "Plan", run: RunOptions, chips: list["Chip"]) -> tuple["TuneReport", bool]:
    """The report, and whether it is complete. Ctrl-C ends the search and keeps the finished shapes."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from app.cli.engine import prepare_engine
    from app.exchange.reviewing import remember_calls, remember_task, review_report
    from app.store import open_store

    finished: dict[str, list[TuneResult]] = {}
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    # Without a refreshing thread, the process is safe to fork.
    bar = Progress(
        *columns, console=console, auto_refresh=False, transient=True, disable=not console.is_terminal
    )
    with open_store(run.db, chips) as store:
        try:
            prepare_engine()
            with bar:
                counter = bar.add_task("Tuning", total=len(planned.tasks))
                for task, results in _run(planned, store, run):
                    remember_task(store, planned, task, results)
                    finished[task.key] = results
                    bar.update(counter, advance=1, refresh=True)
        except KeyboardInterrupt:
            pass
        report = planned.report(finished)
        remember_calls(store, report.results)
        report = review_report(store, report)
    if report.missing:
        report.notes.append(
            f"Interrupted with {len(report.missing)} of {len(planned.places)} shapes to go; "
            "run it again to resume."
        )
    return report, not report.missing


def _run(planned: "Plan", store: "Store", run: RunOptions) -> Iterator[tuple["Task", list["TuneResult"]]]:
    from app.jobs.local import run_tasks
    from app.jobs.workers import usable_cores

    if not run.study:
        return run_tasks(planned.tasks, store, workers=run.workers or usable_cores(), scheduler=run.scheduler)
    if run.scheduler:
        raise typer.BadParameter("--study searches in this process, so it cannot go with --scheduler")
    from app.jobs.studies import run_keeping_studies

    return run_keeping_studies(planned.tasks, store, run.study)


def _exportable(result: "TuneResult") -> bool:
    return result.delivery == "bank" and result.clearance is not None and not result.withheld
