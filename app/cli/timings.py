"""The text of `tilewright simulate`."""

import sys

from tiling.simulation import SimulateError, SimulateReport, SimulateResult


def print_timings(report: SimulateReport) -> None:
    for result in report.results:
        if isinstance(result, SimulateError):
            print(f"error: {result.what}: {result.error}", file=sys.stderr)
        else:
            print(*_lines(result), sep="\n", end="\n\n")
    for skipped in report.skipped:
        print(f"Skipped {skipped.what}: {skipped.reason}")
    for note in report.notes:
        print(note)


def tiling_text(tiling: dict[str, object]) -> str:
    """In the form that `--tiling` reads."""
    return ",".join(f"{name}={str(v).lower() if isinstance(v, bool) else v}" for name, v in tiling.items())


def _lines(result: SimulateResult) -> list[str]:
    rows = [
        ("simulated", f"{result.time_us:,.2f} us, {result.tflops:,.1f} TFLOP/s"),
        (
            "roofline",
            f"{result.time_us / result.roofline_us:.2f}x the {result.roofline_limit} limit "
            f"of {result.roofline_us:,.2f} us",
        ),
        ("kernel", f"{result.variant or result.op} on {result.working_cores} cube cores"),
        ("pipes", ", ".join(f"{name} {ratio:.2f}" for name, ratio in result.ratios.items() if ratio > 0)),
        (
            "bytes",
            f"{_size(result.read_bytes)} read, {_size(result.written_bytes)} written, "
            f"{_size(result.memory_bytes)} to or from memory; L2 hit rate {result.l2_hit_rate:.0%}",
        ),
        ("default" if result.is_default else "tiling", tiling_text(result.tiling)),
    ]
    if result.verified:
        rows.append(("verified", "the kernel's output matches NumPy on random data"))
    rows += [("note", note) for note in result.notes]
    title = f"{result.name} {result.problem}".strip()
    heading = f"{title}: {result.op} on {result.chip}, CANN {result.cann}, {result.cache} cache"
    return [heading, *(f"  {label:<10} {text}" for label, text in rows)]


def _size(count: int) -> str:
    return f"{count / 2**20:,.1f} MiB" if count >= 2**20 else f"{count / 2**10:,.1f} KiB"
