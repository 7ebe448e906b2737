"""The text of `tilewright simulate`."""

import sys

from app.cli.tables import plain_console, print_remarks, print_table, print_warnings
from simulator.timing import StageTime
from tiling.simulate.inspection import Inspection
from tiling.simulate.results import SimulateError, SimulateReport, SimulateResult
from tiling.wording import byte_size, plural
from tiling.workloads.routing import BASIS_WORDS


def print_timings(report: SimulateReport) -> None:
    print_warnings(plain_console(), report.notes)
    for result in report.results:
        if isinstance(result, SimulateResult):
            print(*_lines(result), sep="\n", end="\n\n")
        if result.inspection:
            _print_inspection(result.inspection)
        if isinstance(result, SimulateError):
            sys.stdout.flush()
            print(f"error: {result.what}: {result.error}", file=sys.stderr)
    print_remarks(plain_console(), report.skipped, report.notes)


def tiling_text(tiling: dict[str, object]) -> str:
    """In the form that `--tiling` reads."""
    return ",".join(f"{name}={str(v).lower() if isinstance(v, bool) else v}" for name, v in tiling.items())


def _lines(result: SimulateResult) -> list[str]:
    rows = [
        ("simulated", f"{result.time_us:,.2f} us, {result.tflops:,.1f} TFLOP/s"),
        *_labelled("estimate", [result.estimate] if result.estimate else []),
        *_labelled(
            "measured", [f"{result.measured_us:,.2f} us in the profile"] if result.measured_us else []
        ),
        (
            "roofline",
            f"{result.time_us / result.roofline_us:.2f}x the {result.roofline_us:,.2f} us that "
            f"{'its arithmetic' if result.roofline_limit == 'compute' else 'reading its operands'} "
            "takes at the peak rate",
        ),
        ("kernel", f"{result.variant or result.op} on {plural(result.working_cores, 'cube core')}"),
        ("pipes", ", ".join(f"{name} {ratio:.2f}" for name, ratio in result.ratios.items() if ratio > 0)),
        (
            "bytes",
            f"{byte_size(result.read_bytes)} read, {byte_size(result.written_bytes)} written, "
            f"{byte_size(result.memory_bytes)} to or from memory; L2 hit rate {result.l2_hit_rate:.0%}",
        ),
        ("default" if result.is_default else "tiling", tiling_text(result.tiling)),
    ]
    if result.reach_basis != "none":
        rows.append(("reach", f"{result.reach}, {BASIS_WORDS[result.reach_basis]}: {result.reach_reason}"))
    rows += _labelled("why", result.explanation.sentences)
    if result.against:
        rows += _labelled(
            "against", [_changes(result.tiling, result.against.tiling), *result.against.sentences]
        )
    if result.verified:
        rows.append(("verified", "the kernel passes the checks, and its output matches NumPy on random data"))
    rows += [("note", note) for note in result.notes]
    title = f"{result.name} {result.problem}".strip()
    heading = f"{title}: {result.op} on {result.chip}, CANN {result.cann}, {result.cache} cache"
    return [heading, *(f"  {label:<10} {text}" for label, text in rows)]


def _labelled(label: str, lines: list[str]) -> list[tuple[str, str]]:
    return [("" if number else label, line) for number, line in enumerate(lines)]


def _changes(tiling: dict[str, object], other: dict[str, object]) -> str:
    changed = {name: value for name, value in other.items() if value != tiling[name]}
    return f"a tiling with {tiling_text(changed)}" if changed else "the same fields"


def _print_inspection(found: Inspection) -> None:
    if found.program is not None:
        print(found.program, end="\n\n")
    if found.paths is not None:
        for name, choices in found.paths.items():
            conditions = [text if answer else f"not ({text})" for text, answer in choices]
            print(f"{name}: {'; '.join(conditions) or 'always'}")
        print()
    if found.stages is not None:
        _print_stages(found.stages)
    if found.printf is not None:
        print(found.printf or "The kernel prints nothing.\n")


def _print_stages(stages: list[StageTime]) -> None:
    from simulator.debug.trace import TRACKS

    if not stages:
        print("The kernel runs no stage().\n")
        return
    rows = [
        {
            "stage": stage.function,
            "module": stage.module,
            "cores": f"{stage.cores} {stage.kind}",
            "calls": f"{stage.calls:,}",
            **{pipe: f"{stage.busy_us[pipe]:,.2f}" if stage.busy_us.get(pipe) else "" for pipe in TRACKS},
        }
        for stage in stages
    ]
    print("Simulated microseconds that each stage keeps a pipe busy, on the mean core. Pipes overlap.")
    print_table(plain_console(), rows, words=("stage", "module", "cores"))
    print()
