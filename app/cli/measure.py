"""`tilewright measure kit|import`: time candidates on your own device, and read the results back."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.database import Database, Experimental
from app.cli.options import AsJson, BaselineBank, ChipOption, TargetOptions, option_groups
from tiling.search.settings import DEFAULT_MARGIN
from tiling.wording import plural

if TYPE_CHECKING:
    from tiling.measure.runs import DeviceRun
    from tiling.measure.summary import MeasuredChange, MeasuredTotal
    from tiling.search.facts import Observation

measure = typer.Typer(
    help="Time candidates on your own NPU, and read the results back.", no_args_is_help=True
)

_SAVINGS = {
    "bank": "Bank records",
    "call_argument": "Call arguments",
    "paste": "Pasted tilings",
    "weight_layout": "The other weight layout",
    "padding": "Padding",
}


@measure.command()
def kit(
    results: Annotated[Path, typer.Argument(help="A results.json or its folder, or a deployed bank.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the kit.")] = Path("kit"),
    top: Annotated[int, typer.Option(min=1, max=32, help="The most candidates to try for each shape.")] = 3,
    advice: Annotated[
        bool, typer.Option("--advice", help="Also time the padding and NZ weights that `advise` suggests.")
    ] = False,
    deployed: Annotated[
        bool, typer.Option("--deployed", help="Time the folder's banks, even if it holds a results.json.")
    ] = False,
    cann: Annotated[
        str | None, typer.Option(metavar="RELEASE", help="The host's CANN, which a deployed bank needs.")
    ] = None,
    probe: Annotated[
        bool, typer.Option("--probe", help="Probe the forms of the key again, though an answer is stored.")
    ] = False,
    minutes: Annotated[
        float | None, typer.Option(min=1, max=1e5, help="The time budget. Unless given, twice the estimate.")
    ] = None,
    chip: ChipOption = None,
    db: Database = None,
    as_json: AsJson = False,
) -> None:
    """Write a folder to copy to an NPU host, which checks and times tilings there with torch_npu alone."""
    from app.cli.engine import prepare_engine
    from app.cli.tables import plain_console, print_remarks
    from app.exchange.kits import KitRequest, holds_banks_only
    from tiling.measure.kit import write_kit

    prepare_engine()
    request = KitRequest(results, db, chip, cann, probe, minutes)
    deployed = deployed or holds_banks_only(results)
    if deployed and advice:
        raise typer.BadParameter("a bank does not say what your shapes are", param_hint="--advice")
    planned = request.of_banks() if deployed else request.of_results(top, advice=advice)
    write_kit(planned, out)
    if as_json:
        made = {"folder": str(out), "shapes": len(planned.cases), "ranks": planned.ranks}
        made |= {"estimate_minutes": planned.estimate_minutes, "budget_minutes": planned.minutes}
        print(json.dumps(made | {"skipped": [item.model_dump() for item in planned.skipped]}))
        return
    print_remarks(plain_console(), planned.skipped, [])
    each = f", up to {plural(planned.ranks, 'candidate')} each" if planned.ranks else ""
    print(f"Wrote {out}: {plural(len(planned.cases), 'shape')}{each}.")
    print(
        f"Expect roughly {plural(planned.estimate_minutes, 'minute')}; it stops after {planned.minutes:g}. "
        "No device has run these scripts yet."
    )
    print(f"Copy it to a host with an idle {' or '.join(planned.socs)}, torch and torch_npu, and run there:")
    print(f"  python3 {shlex.quote(str(Path(out.resolve().name, 'run.py')))}")
    print("Then bring measurements.csv back:\n  tilewright measure import measurements.csv", end="")
    if deployed:
        print(f"\n  tilewright bank export --cann {planned.cases[0].cann} --out NEW_FOLDER")
    else:
        print(f" --out {shlex.quote(str(results if results.is_dir() else results.parent))}")


@measure.command("import")
@option_groups
def import_(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Measurement files, or kits.")],
    target: TargetOptions,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The folder of `tune` or `optimize`: update its results and banks."),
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
    from dataclasses import replace

    from app.exchange.kits import store_runs
    from app.exchange.reviewing import gate_of, review_report
    from app.store import open_store
    from tiling.banks import read_baseline
    from tiling.deliver.outputs import RESULTS_FILE, write_outputs
    from tiling.measure.runs import probes_of, read_runs, under_device_names
    from tiling.measure.summary import total_of
    from tiling.measure.tuned import read_results

    if out and out.is_file() and out.name != RESULTS_FILE:
        raise typer.BadParameter(f"give a folder, since its {RESULTS_FILE} is rewritten", param_hint="--out")
    notes: list[str] = []
    runs, skipped = read_runs(files, target.resolve(), notes)
    timed, probes = [run for run in runs if not run.key_form], probes_of(runs)
    report = read_results(out) if out else None
    chips = list(dict.fromkeys(run.shape.target.chip for run in runs))
    baseline = read_baseline(baseline_bank, chips) if baseline_bank else None
    summary = "To update a bank, add --out with the folder of your results, or run `tilewright bank export`."
    with open_store(db, chips) as store:
        added = store_runs(store, timed, probes)
        if twins := under_device_names(runs):
            store_runs(store, [run for run in twins if not run.key_form], probes_of(twins))
            notes.append(f"the kit ran on a {twins[0].chip}, so its results are stored under that name too")
        experimental = experimental or bool(report and report.experimental)
        gate = replace(gate_of(store, experimental=experimental), margin=margin)
        total = total_of(timed, store.known_about(timed), gate)
        if out and report:
            report.margin = margin
            report = review_report(store, report, gate)
            summary = write_outputs(report, out if out.is_dir() else out.parent, chips, baseline)
    if as_json:
        read = {
            "read": len(timed),
            "added": added,
            "results": [result.model_dump(mode="json") for result in report.results] if report else [],
            "skipped": [item.model_dump() for item in skipped],
            "notes": notes,
            "probes": [probe.model_dump(mode="json", exclude_defaults=True) for probe in probes],
            "total": total and total.model_dump(),
        }
        print(json.dumps(read, indent=2))
        return
    from app.cli.tables import plain_console, print_remarks, print_table

    console = plain_console()
    if timed:
        print_table(console, _rows(timed), words={"shape", "op", "chip", "cache", "timer", "not exported"})
    if total and total.changes:
        console.print("\nLayouts and paddings, with the default tiling. The times are of one call.")
        print_table(
            console, list(map(_change_row, total.changes)), words={"shape", "becomes", "in the total"}
        )
    print_remarks(console, skipped, [*notes, *map(_probe_answer, probes)])
    print(f"\nStored {added:,} new of {plural(len(timed), 'measurement')}.\n{summary.strip()}")
    for result in report.results if report else ():
        is_a_gain = result.verdict == "faster" and not result.withheld
        if is_a_gain and result.delivery == "call_argument" and result.best:
            print(f"\nFor {result.problem}, {result.reason}:\n{result.best.paste}")
    if total:
        print("", *_total_lines(total), sep="\n")


def _probe_answer(probe: "Observation") -> str:
    from tiling.banks.records import form_names

    where = f"on {probe.chip} under CANN {probe.cann}, {probe.op} calls such as {probe.problem}"
    if not probe.forms_hit:
        return f"{where} use no record under any form of the key that we know, so none will be exported"
    if len(probe.forms_hit) == len(form_names(probe.op, probe.problem)):
        return f"{where} do use a custom record; later kits skip this probe"
    forms = " and ".join(map(repr, probe.forms_hit))
    return (
        f"{where} use the key form {forms}; exports now leave out the others, and later kits skip this probe"
    )


def _change_row(change: "MeasuredChange") -> dict[str, str]:
    return {
        "shape": str(change.problem),
        "becomes": str(change.problem_after),
        "count": f"{change.calls:,}",
        "before us, measured": f"{change.before_us:,.1f}",
        "after us, measured": f"{change.after_us:,.1f}",
        "gain": f"{change.before_us / change.after_us:.2f}x",
        "in the total": "yes" if change.counted else "no",
    }


def _total_lines(total: "MeasuredTotal") -> list[str]:
    lines = []
    for saving in total.savings:
        line = f"{_SAVINGS[saving.kind]}: {abs(saving.saved_us):,.1f} us "
        line += "saved, measured" if saving.saved_us >= 0 else "lost, measured"
        if saving.predicted_us is not None:
            line += f" (a saving of {saving.predicted_us:,.1f} us was simulated)"
        lines.append(line if saving.counted else f"{line}; leave it out, as the total does")
    share = 1 - total.after_us / total.before_us
    return [
        *lines,
        f"Total, measured: the calls that were timed go from {total.before_us:,.1f} to "
        f"{total.after_us:,.1f} us, {share:.1%} saved, counting each as often as it runs.",
    ]


def _rows(runs: Sequence["DeviceRun"]) -> list[dict[str, str]]:
    """For each problem and cache state: the default's time, the best candidate's, and what went badly."""
    from collections import Counter, defaultdict

    groups: dict[tuple[str, ...], list[DeviceRun]] = defaultdict(list)
    for run in runs:
        groups[str(run.problem), run.op, run.chip, run.shape.target.cache].append(run)
    rows = []
    for (shape, op, chip, cache), group in groups.items():
        default = next((run.time_us for run in reversed(group) if run.is_default and run.time_us), None)
        times = [run.time_us for run in group if run.time_us and not run.is_default]
        faults = Counter(run.outcome.replace("_", " ") for run in group if run.outcome != "ok")
        faults += Counter("slower" for time in times if default and time > default)
        rows.append(
            {
                "shape": shape,
                "op": op,
                "chip": chip,
                "cache": cache,
                "timer": next((run.timer for run in reversed(group) if run.timer), ""),
                "default us, measured": f"{default:,.1f}" if default else "-",
                "best us, measured": f"{min(times):,.1f}" if times else "-",
                "gain": f"{default / min(times):.2f}x" if default and times else "",
                "not exported": ", ".join(f"{count} {fault}" for fault, count in faults.items()),
            }
        )
    return rows
