"""`tilewright validate` and `calibrate`: score the simulator against measurements, and fit it to them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.engine import prepare_engine
from app.cli.options import AsJson, ProblemOptions, checked, option_groups, picture_file
from app.cli.tables import plain_console, print_remarks, print_table
from tiling.errors import InputError
from tiling.files import write_atomically
from tiling.workloads import Measurements, read_measurements
from tiling.workloads.cells import parse_cache

if TYPE_CHECKING:
    from tiling.accuracy.calibration import Calibration
    from tiling.accuracy.figures import Figures
    from tiling.accuracy.validation import ComparedRow, Validation

Files = Annotated[list[Path], typer.Argument(metavar="FILE", help="Measurement files, or profiles.")]
_WORST_ROWS = 10
_Cache = Annotated[
    str | None,
    typer.Option(
        "--cache",
        metavar="cold|warm|model",
        callback=checked(parse_cache),
        help="For rows that state none. Unless given: model for times from inside a model, else cold.",
    ),
]


@dataclass(frozen=True)
class _MeasurementOptions(ProblemOptions):
    cache: _Cache = None  # type: ignore[assignment]

    def measurements(self, files: list[Path]) -> Measurements:
        options = replace(self, cache=self.cache or "cold").resolve()
        return read_measurements(files, options, infer_cache=self.cache is None)


@option_groups
def validate(
    files: Files,
    problem: _MeasurementOptions,
    plot: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            callback=picture_file,
            help="Draw simulated against measured time, as .png, .svg or .pdf.",
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score the simulator against times measured on a device."""
    from tiling.accuracy import validation

    measurements = problem.measurements(files)
    prepare_engine()
    report = validation.validate(measurements)
    if plot:
        from app import pictures

        pictures.save(pictures.accuracy_picture(report.rows), plot)
    if as_json:
        print(report.model_dump_json(indent=2))
        return
    _print_validation(report)
    print(f"\nWrote {plot}" if plot else "\n--plot FILE.png draws simulated against measured time.")


@option_groups
def calibrate(
    files: Files,
    problem: _MeasurementOptions,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The chip file to write.")] = Path("chip.toml"),
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Start from published figures, not from the shipped fit.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Fit the simulator's constants to your measurements, and write a chip file for --chip."""
    from rich.console import Console
    from rich.progress import Progress

    from simulator.chips import chip_file_text
    from tiling.accuracy import calibration
    from tiling.deliver.outputs import prepare_folder

    if out.is_dir() or out.resolve() in [file.resolve() for file in files]:
        raise InputError(f"--out {out} is a folder or an input; name a chip file, such as chip.toml")
    measurements = problem.measurements(files)
    prepare_folder(out.parent)
    prepare_engine()
    errors = Console(stderr=True)
    with Progress(console=errors, transient=True, disable=not errors.is_terminal) as bar:
        fitting = bar.add_task("Fitting", total=None)
        report, chip = calibration.calibrate(
            measurements,
            from_scratch=from_scratch,
            on_progress=lambda done, total: bar.update(fitting, completed=done, total=total),
        )
    write_atomically(out, chip_file_text(chip))
    if as_json:
        print(report.model_dump_json(indent=2))
        return
    _print_calibration(report)
    print(f"\nWrote {out} for {report.chip}. Give it to any command as --chip.")


def _print_validation(report: "Validation") -> None:
    console = plain_console()
    console.print("Simulated against measured time:\n")
    parts = {
        "op": report.by_op,
        "variant": report.by_variant,
        "dtype": report.by_dtype,
        "size": report.by_size,
        "source": report.by_source,
    }
    named = {f"{kind} {name[:40]}": part for kind, split in parts.items() for name, part in split.items()}
    print_table(console, _figure_rows({"all": report.overall, **named}), words=[" "])
    console.print("\nThe worst rows:\n")
    worst = sorted((row for row in report.rows if row.relevant), key=lambda row: -row.misfit)
    words = "row", "shape", "op", "variant", "refused because"
    print_table(console, [_worst_row(row) for row in worst[:_WORST_ROWS]], words)
    print_remarks(console, report.skipped, report.notes)


def _print_calibration(report: "Calibration") -> None:
    console = plain_console()
    constants = [
        {
            "constant": constant.name,
            "before": f"{constant.before:.4g}",
            "fitted": f"{constant.value:.4g}",
            "uncertainty": f"{constant.uncertainty:.0%}",
            "unit": constant.unit,
        }
        for constant in report.constants
    ]
    print_table(console, constants, words=("constant", "unit"))
    console.print(f"\nSimulated against measured time, on {report.shapes} shapes in {report.folds} folds:\n")
    before, after = report.before, report.cross_validated
    stages = {"before": before, "after, cross-validated": after, "after, in sample": report.in_sample}
    if len(report.cross_validated_by_op) > 1:
        stages |= {f"{op}, cross-validated": part for op, part in report.cross_validated_by_op.items()}
    print_table(console, _figure_rows(stages), words=[" "])
    if (after.median_error or 0) >= (before.median_error or 0):
        console.print("\nOn shapes that it has not seen, the fit is no better than the constants before it.")
    print_remarks(console, report.skipped, report.notes)


def _figure_rows(named: Mapping[str, "Figures"]) -> list[dict[str, str]]:
    def shown(value: float | None, style: str = ".1%") -> str:
        return "-" if value is None else format(value, style)

    return [
        {
            " ": name,
            "rows": f"{figures.rows:,}",
            "median error": shown(figures.median_error),
            "p90 error": shown(figures.p90_error),
            "order": shown(figures.order),
            "close order": shown(figures.close_order),
            "pick": shown(figures.pick, ".3f"),
            "false gains": shown(figures.false_gains),
            "found gains": shown(figures.found_gains),
        }
        for name, figures in named.items()
    ]


def _worst_row(row: "ComparedRow") -> dict[str, str]:
    simulated = row.simulated_us
    return {
        "row": Path(row.where).name,
        "shape": f"{row.problem} on {row.chip}",
        "op": row.op,
        "variant": f"{row.variant} (default)" if row.is_default else row.variant,
        "measured us": f"{row.measured_us:,.1f}",
        "simulated us": "" if simulated is None else f"{simulated:,.1f}",
        "ratio": "" if simulated is None else f"{simulated / row.measured_us:.2f}",
        "refused because": row.refusal,
    }
