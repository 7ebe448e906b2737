"""`tilewright advise`: what padding, another weight layout or another degree would save."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from app.cli.options import AsJson, ProblemOptions, Workloads, checked, option_groups, picture_file
from tiling.errors import InputError
from tiling.workloads import parse_tokens
from tiling.workloads.workload import Shape, Workload

if TYPE_CHECKING:
    from tiling.advice.models import AdviceReport, Dimension, Sweep

_DEFAULT_PICTURE = Path("sweep.svg")


def _parse_sweep(text: str) -> tuple["Dimension", tuple[int, ...]]:
    found = re.fullmatch(r"([mnk])(?:\s*=(.*))?", text.strip().lower())
    if not found:
        raise InputError("name m, n or k, with sizes if you like, as in n=4096:8192:64")
    return cast("Dimension", found[1]), () if found[2] is None else parse_tokens(found[2])


@option_groups
def advise(
    workloads: Workloads,
    problem: ProblemOptions,
    sweep: Annotated[
        str | None,
        typer.Option(
            metavar="DIM[=SIZES]",
            callback=checked(_parse_sweep),
            help="Draw the first-ranked shape's time against m, n or k: nearby, or as in n=4096:8192:64.",
        ),
    ] = None,
    picture: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            callback=picture_file,
            help="Where the sweep is drawn: .svg, .png or .pdf.",
            show_default=str(_DEFAULT_PICTURE),
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Say what padding, another weight layout or another tensor-parallel degree would save."""
    from app.cli.advice_text import print_advice
    from app.cli.engine import prepare_engine
    from tiling import advice

    workload = problem.read(workloads)
    prepare_engine()
    report = advice.advise(workload, track=_with_progress)
    if report.results and (sweep or picture):
        from app import pictures

        report.sweep = _sweep_first(report, workload, sweep)
        pictures.save(pictures.sweep_picture(report.sweep), picture or _DEFAULT_PICTURE)
        report.notes.append(f"The sweep is drawn in {picture or _DEFAULT_PICTURE}.")
    if as_json:
        print(report.model_dump_json(indent=2))
    else:
        print_advice(report)
    if not report.results:
        raise typer.Exit(1)


def _with_progress(shapes: Sequence[Shape]) -> Iterable[Shape]:
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(shapes, "Simulating", console=console, transient=True, disable=not console.is_terminal)


def _sweep_first(report: "AdviceReport", workload: Workload, request: str | None) -> "Sweep":
    """With no dimension named, the one whose padding wins most, or else N."""
    from tiling.advice import sweep

    first = report.results[0]
    padded = (
        a.kind[-1] for a in first.alternatives if a.worthwhile and a.kind in ("pad_m", "pad_n", "pad_k")
    )
    shape = next(filter(first.is_about, workload.shapes))
    return sweep(shape, *_parse_sweep(request or next(padded, "n")))
