"""The totals of `tilewright tune`: one for each step, whatever op types its calls run."""

from rich.console import Console

from app.cli.tables import print_table
from tiling.search.report import TuneReport
from tiling.search.totals import Total
from tiling.wording import plural

_MOST_STEPS = 40
#: With more steps than this, the layers are named only for the first and the last.
_STEPS_WITH_LAYERS = 3
_LAYERS_NAMED = 3


def print_totals(console: Console, report: TuneReport) -> None:
    """Time before and after, and the ops and layers that take it. One shape needs no total."""
    if len(report.results) < 2:
        return
    tables: dict[tuple[str, str], list[Total]] = {}
    for total in report.totals:
        tables.setdefault((total.group, total.target.partition(" on ")[2]), []).append(total)
    several_targets = len({conditions for _, conditions in tables}) > 1
    for (group, conditions), steps in tables.items():
        scope = f"per step on one rank of {group}" if group else f"over {steps[0].title}"
        where = f", on {conditions}" if several_targets else ""
        origin = max((step.origin for step in steps), key=len)
        console.print(f"\nMatmul time {scope}{where} (us, {origin}):")
        shown = steps[:_MOST_STEPS]
        mixed = len({op for step in shown for op in step.by_op}) > 1
        print_table(console, [_row(step, mixed) for step in shown], words=("time by op",))
        for step in shown if len(shown) <= _STEPS_WITH_LAYERS else (shown[0], shown[-1]):
            if step.tokens or len(step.layers) > _LAYERS_NAMED:
                console.print(_layers(step))
        if len(steps) > len(shown):
            console.print(f"{len(steps) - len(shown):,} more token counts are in results.json and --json.")


def _row(total: Total, name_ops: bool) -> dict[str, str]:
    def share(time_us: float, digits: int = 0) -> str:
        return f"{time_us / total.before_us:.{digits}%}" if time_us else ""

    by_op = (f"{op} {share(part.before_us)}" for op, part in total.by_op.items())
    return {
        "tokens": f"{total.tokens:,}" if total.tokens else "",
        "before": f"{total.before_us:,.1f}",
        "after": f"{total.after_us:,.1f}",
        "saved": share(total.saved_us, 1) or "0.0%",
        "of it, reach unknown": share(total.by_reach["unknown"].saved_us, 1),
        "experimental besides": share(total.experimental_us, 1),
        "out of reach": share(total.by_reach["no"].before_us),
        "measured only": share(total.measured_only_us),
        "skipped, measured": f"{total.skipped_us:,.1f}" if total.skipped_us else "",
        "shapes with no time": str(total.untimed or ""),
        "time by op": ", ".join(by_op) if name_ops else "",
    }


def _layers(total: Total) -> str:
    gaining = sorted((layer for layer in total.layers if layer.saved_us), key=lambda layer: -layer.saved_us)
    saved = ", ".join(f"{layer.name} {layer.saved_us:,.1f} us" for layer in gaining[:_LAYERS_NAMED])
    spent = ", ".join(f"{layer.name} {layer.share:.0%}" for layer in total.layers[:_LAYERS_NAMED])
    start = f"At {plural(total.tokens, 'token')}, most" if total.tokens else "Most"
    return f"{start} saved: {saved}. Most time: {spent}." if saved else f"{start} time: {spent}."
