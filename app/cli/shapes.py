"""`tilewright shapes`: list what a workload holds."""

from collections.abc import Iterator
from dataclasses import replace

from app.cli.options import AsJson, ProblemOptions, Workloads, option_groups
from app.cli.tables import plain_console, print_remarks, print_row_notes, print_table, print_warnings
from tiling.wording import plural
from tiling.workloads import list_shapes, read_workload
from tiling.workloads.listing import measured_by_op
from tiling.workloads.workload import Shape

_MOST_ROWS = 2000


@option_groups
def shapes(workloads: Workloads, problem: ProblemOptions, as_json: AsJson = False) -> None:
    """List the matmuls that a workload holds, with their counts. Needs no --chip."""
    workload = read_workload(workloads, replace(problem.resolve(), chip_needed=False))
    if as_json:
        print(list_shapes(workload).model_dump_json(indent=2))
        return
    console, listed = plain_console(), workload.shapes
    print_warnings(console, workload.notes)
    if shown := listed[:_MOST_ROWS]:
        rows = [_row(number, shape) for number, shape in enumerate(shown, 1)]
        print_table(console, rows, words=("shape (MxNxK)", "name", "runs as", "basis"))
        distinct = len({(shape.op, shape.problem) for shape in listed})
        more = f" The first {len(shown):,} are shown; --json lists them all." if listed[len(shown) :] else ""
        console.print(f"\n{plural(len(listed), 'shape')}, {distinct:,} distinct.{more}")
    if spent := measured_by_op(workload):
        total = sum(spent.values())
        shares = (f"{op} {time_us:,.0f} us ({time_us / total:.0%})" for op, time_us in spent.items())
        console.print(f"Measured matmul time by op: {', '.join(shares)}.")
    print_row_notes(console, map(_notes, shown))
    print_remarks(console, workload.skipped, workload.notes)


def _row(number: int, shape: Shape) -> dict[str, str]:
    route = shape.route
    return {
        "#": str(number),
        "shape (MxNxK)": str(shape.problem),
        "name": shape.name[:60],
        "tokens": f"{shape.tokens:,}" if shape.tokens else "",
        "count": f"{shape.count:,}",
        "runs as": route.runs_as or "",
        "basis": route.basis if route.runs_as and route.basis != "none" else "",
        "measured us": f"{shape.measured_us:,.1f}" if shape.measured_us else "",
    }


def _notes(shape: Shape) -> Iterator[str]:
    route = shape.route
    if route.reach == "no" and route.runs_as in (None, shape.op):
        yield route.reason
    elif route.reach == "no":
        yield f"{'ran' if shape.ran_as else 'runs'} as {route.runs_as}, so no {shape.op} tiling reaches it"
    elif route.rival:
        yield "near a bound of the pattern, so either op may run it: `tune --op auto` tunes both"
    yield from filter(None, (shape.measured_only, shape.block_mismatch, *shape.notes))
