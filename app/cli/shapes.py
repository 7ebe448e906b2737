"""`tilewright shapes`: list what a workload holds."""

from dataclasses import replace

from app.cli.options import AsJson, ProblemOptions, Workloads, option_groups
from app.cli.tables import plain_console, print_remarks, print_row_notes, print_table
from tiling.wording import plural
from tiling.workloads import list_shapes, read_workload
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
    shown = listed[:_MOST_ROWS]
    rows = [_row(number, shape) for number, shape in enumerate(shown, 1)]
    print_table(console, rows, words=("shape (MxNxK)", "name", "ran as"))
    distinct = len({shape.problem for shape in listed})
    more = f" The first {len(shown):,} are shown; --json lists them all." * (len(listed) > len(shown))
    console.print(f"\n{plural(len(listed), 'shape')}, {distinct:,} distinct.{more}")
    print_row_notes(console, map(_notes, shown))
    print_remarks(console, workload.skipped, workload.notes)


def _row(number: int, shape: Shape) -> dict[str, str]:
    return {
        "#": str(number),
        "shape (MxNxK)": str(shape.problem),
        "name": shape.name[:60],
        "tokens": f"{shape.tokens:,}" if shape.tokens else "",
        "count": f"{shape.count:,}",
        "ran as": shape.ran_as or "",
        "measured us": f"{shape.measured_us:,.1f}" if shape.measured_us else "",
    }


def _notes(shape: Shape) -> list[str]:
    if shape.ran_as in (None, shape.op):
        return list(shape.notes)
    return [f"ran as {shape.ran_as}, so no {shape.op} tiling reaches it", *shape.notes]
