"""`tilewright measure kit|import`: time candidates on your own device, and read the results back."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.database import Database, Experimental
from app.cli.options import AsJson, BaselineBank, ChipOption, TargetOptions, option_groups
from tiling.errors import InputError
from tiling.search.settings import DEFAULT_MARGIN
from tiling.wording import plural

if TYPE_CHECKING:
    from simulator.chips import Chip
    from tiling.measure.runs import Run
    from tiling.search.results import TuneResult

measure = typer.Typer(
    help="Time candidates on your own NPU, and read the results back.", no_args_is_help=True
)


@measure.command()
def kit(
    results: Annotated[Path, typer.Argument(help="The results.json of `tune`, or its folder.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the kit.")] = Path("kit"),
    top: Annotated[int, typer.Option(min=1, max=32, help="The most candidates to try for each shape.")] = 3,
    chip: ChipOption = None,
    as_json: AsJson = False,
) -> None:
    """Write a folder to copy to an NPU host: a bank for each rank of candidate, and a script to time them."""
    from app.cli.engine import prepare_engine
    from app.cli.tables import plain_console, print_remarks
    from tiling.measure.kit import CONTROL, plan_kit, write_kit
    from tiling.measure.tuned import read_results

    found = read_results(results).results
    own_chip = _one_chip(found, chip)
    prepare_engine()
    planned = plan_kit([result for result in found if result.chip == own_chip.name], own_chip, top)
    write_kit(planned, out)
    ranks = len(planned.banks.keys() - {CONTROL})
    if as_json:
        skipped = [item.model_dump() for item in planned.skipped]
        print(
            json.dumps({"folder": str(out), "shapes": len(planned.cases), "ranks": ranks, "skipped": skipped})
        )
        return
    print_remarks(plain_console(), planned.skipped, [])
    print(f"Wrote {out}: {plural(len(planned.cases), 'shape')}, up to {plural(ranks, 'candidate')} each.")
    print(f"Copy it to a host with an idle {own_chip.soc}, torch and torch_npu, and run there:")
    print(f"  python3 {shlex.quote(str(Path(out.resolve().name, 'run.py')))}")
    tuned = shlex.quote(str(results if results.is_dir() else results.parent))
    print(f"Then bring measurements.csv back:\n  tilewright measure import measurements.csv --out {tuned}")


@measure.command("import")
@option_groups
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Measurement files, or kits.")],
    target: TargetOptions,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder that `tune` wrote: update its results and its bank."),
    ] = None,
    margin: Annotated[
        float, typer.Option(min=0, max=10, help="The least gain to export; 0.05 is 5%.")
    ] = DEFAULT_MARGIN,
    experimental: Experimental = False,
    baseline_bank: BaselineBank = None,
    db: Database = None,
    as_json: AsJson = False,
) -> None:
    """Store measured times. They outrank simulated ones, and what measured badly is never exported."""
    from app.exchange.reviewing import gate_of, review_report
    from app.store import Measured, open_store
    from tiling.banks import read_baseline
    from tiling.deliver.outputs import write_outputs
    from tiling.measure.runs import read_runs
    from tiling.measure.tuned import read_results

    runs, skipped = read_runs(files, target.resolve())
    report = read_results(out) if out else None
    chips = list(dict.fromkeys(run.shape.target.chip for run in runs))
    baseline = read_baseline(baseline_bank, chips) if baseline_bank else None
    summary = (
        "To update a bank, add --out with the folder that `tune` wrote, or run `tilewright bank export`."
    )
    with open_store(db, chips) as store:
        added = store.add_measurements(
            Measured(
                op=run.shape.op, chip=run.shape.target.chip.name, cann=run.shape.target.cann,
                cache=run.shape.target.cache, problem=run.shape.problem, tiling=run.tiling,
                is_default=run.is_default, time_us=run.time_us, outcome=run.outcome, source=run.source,
                checked=run.checked,
            )
            for run in runs
        )  # fmt: skip
        if out and report:
            report.margin = margin
            report = review_report(store, report, gate_of(store, experimental=experimental))
            summary = write_outputs(report, out if out.is_dir() else out.parent, chips, baseline)
    if as_json:
        results = [result.model_dump(mode="json") for result in report.results] if report else []
        dropped = [item.model_dump() for item in skipped]
        print(
            json.dumps({"read": len(runs), "added": added, "results": results, "skipped": dropped}, indent=2)
        )
        return
    from app.cli.tables import plain_console, print_remarks, print_table

    console = plain_console()
    print_table(console, _rows(runs), words={"shape", "chip", "cache", "not exported"})
    print_remarks(console, skipped, [])
    print(f"\nStored {added:,} new of {plural(len(runs), 'measurement')}.\n{summary.lstrip()}")


def _one_chip(results: Sequence["TuneResult"], chosen: str | None) -> "Chip":
    from simulator.chips import get_chip, load_chip

    names = sorted({result.chip for result in results})
    if not names:
        raise InputError("the results are empty")
    if chosen is None and len(names) > 1:
        raise InputError(f"a kit is for one chip: choose one of {', '.join(names)} with --chip")
    chip = load_chip(chosen) if chosen else get_chip(names[0])
    if chip.name not in names:
        raise InputError(f"the results are for {', '.join(names)}, not {chip.name}")
    return chip


def _rows(runs: Sequence["Run"]) -> list[dict[str, str]]:
    """For each problem and cache state: the default's time, the best candidate's, and what went badly."""
    from collections import Counter, defaultdict

    groups: dict[tuple[str, str, str], list[Run]] = defaultdict(list)
    for run in runs:
        groups[str(run.shape.problem), run.shape.target.chip.name, run.shape.target.cache].append(run)
    rows = []
    for (shape, chip, cache), group in groups.items():
        default = next((run.time_us for run in reversed(group) if run.is_default and run.time_us), None)
        times = [run.time_us for run in group if run.time_us and not run.is_default]
        faults = Counter(run.outcome.replace("_", " ") for run in group if run.outcome != "ok")
        faults += Counter("slower" for time in times if default and time > default)
        rows.append(
            {
                "shape": shape,
                "chip": chip,
                "cache": cache,
                "default us, measured": f"{default:,.1f}" if default else "-",
                "best us, measured": f"{min(times):,.1f}" if times else "-",
                "gain": f"{default / min(times):.2f}x" if default and times else "",
                "not exported": ", ".join(f"{count} {fault}" for fault, count in faults.items()),
            }
        )
    return rows
