"""`tilewright optimize`: a whole model in, a ranked list of actions out."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, get_args

import typer

from app.cli.database import Experimental
from app.cli.options import (
    AsJson,
    BaselineBank,
    CacheOption,
    OpOption,
    ProblemOptions,
    Workloads,
    checked,
    option_groups,
)
from app.cli.search_options import SearchOptions
from app.cli.tune import INTERRUPTED, RunOptions, run_searches
from tiling.workloads import parse_tokens
from tiling.workloads.routing import AUTO


@dataclass(frozen=True)
class ServedOptions(ProblemOptions):
    """Calls go to the ops that run them, as inside a model, at the sizes that a server runs."""

    op: OpOption = AUTO
    cache: CacheOption = "model"
    tokens: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help="Tokens per step: a list (1,32,4096) or a range (1:8, 16:256:16, 1:4096:x2).",
            show_default="the server's capture sizes and prefill budget",
            callback=checked(parse_tokens),
            rich_help_panel="Model configs",
        ),
    ] = None


@option_groups
def optimize(
    workloads: Workloads,
    problem: ServedOptions,
    search: SearchOptions,
    run: RunOptions,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="Write what applies the plan: banks, scripts, the report and a kit."
        ),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND",
            help="Plan without one kind of action: bank, call_argument, weight_layout, padding, token_sizes "
            "or parallel_degree. Repeatable.",
        ),
    ] = None,
    experimental: Experimental = False,
    baseline_bank: BaselineBank = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", "-v", help="Print every step and every detail.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Say where a model's matmul time goes, rank what would cut it, and write what applies that."""
    from rich.console import Console

    from app.cli.engine import prepare_engine
    from app.cli.optimize_text import print_plan
    from app.reports.plan_page import render_plan
    from app.store import open_store
    from tiling.banks import read_baseline
    from tiling.optimize import ActionKind, Optimization, as_served
    from tiling.optimize.files import PlanFiles
    from tiling.optimize.folder import KIT_FOLDER, check_folder
    from tiling.search import plan

    kinds: dict[str, ActionKind] = {kind: kind for kind in get_args(ActionKind)}
    if unknown := [kind for kind in without or () if kind not in kinds]:
        raise typer.BadParameter(f"{unknown[0]!r} is none of {', '.join(kinds)}", param_hint="--without")
    settings = search.settings(problem.resolve().op)
    settings = settings.model_copy(update={"experimental": experimental, "share_work": True})
    workload = as_served(problem.read(workloads, allow_empty=True))
    chips = workload.chips
    baseline = read_baseline(baseline_bank, chips) if baseline_bank else None
    if out:
        check_folder(out)
    prepare_engine()
    if (console := Console(stderr=True)).is_terminal:
        console.print("Timing every call, and trying other layouts and sizes", style="dim")
    ruled_out = [kinds[kind] for kind in without or ()]
    optimization = Optimization.of(workload, settings.margin, ruled_out, baseline)
    searched, complete = run_searches(plan(optimization.to_search(), settings, baseline), run, chips)
    report = optimization.report(searched)
    # The files come first, since a closed pipe ends the command.
    try:
        if out:
            with open_store(run.db, chips) as store:
                stored = store.known_about(result for result in report.tuned().results if result.default)
            PlanFiles(optimization, report, render_plan(report), baseline, stored).write(out)
    finally:
        if as_json:
            print(report.model_dump_json(indent=2))
        else:
            print_plan(report, verbose)
    if out:
        closing = f"Wrote the plan to {out}: start with README.txt, or open report.html."
        if (out / KIT_FOLDER).exists():
            closing += f"\nTo confirm it on your NPU, run the scripts in {out / KIT_FOLDER}."
    else:
        closing = "Add --out DIR for the files that apply this and confirm it, or --verbose for details."
    if out or not as_json:
        print(f"\n{closing}", file=sys.stderr if as_json else sys.stdout)
    if not complete:
        raise typer.Exit(INTERRUPTED)
