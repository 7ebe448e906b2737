"""The totals under the table of `tilewright tune`."""

from rich.console import Console

from app.cli.tables import print_table
from tiling.registry.calls import Reach
from tiling.search.report import TuneReport
from tiling.search.totals import Total, reaches_with_time
from tiling.wording import plural

_MOST_STEPS = 40
_LAYERS_NAMED = 3


def print_totals(console: Console, report: TuneReport) -> None:
    """Time before and after, split by reach, and the layers that matter. One shape needs no total."""
    if len(report.results) < 2:
        return
    tables: dict[tuple[str, str], list[Total]] = {}
    for total in report.totals:
        tables.setdefault((total.group, total.target), []).append(total)
    several_targets = len({target for _, target in tables}) > 1
    for (group, target), steps in tables.items():
        scope = f"per step on one rank of {group}" if group else "over all calls"
        origin = max((step.origin for step in steps), key=len)
        console.print(
            f"\nMatmul time {scope}{f', {target}' * several_targets} (us, {origin}):", soft_wrap=True
        )
        shown = steps[:_MOST_STEPS]
        reaches = reaches_with_time(shown)
        print_table(console, [_row(step, reaches) for step in shown], words=())
        for step in shown:
            console.print(_layers(step), soft_wrap=True)
        if len(steps) > len(shown):
            console.print(f"{len(steps) - len(shown):,} more token counts are in results.json and --json.")


def _row(total: Total, reaches: list[Reach]) -> dict[str, str]:
    parts = total.by_reach
    return {
        "tokens": f"{total.tokens:,}" if total.tokens else "",
        "before": f"{total.before_us:,.1f}",
        "after": f"{total.after_us:,.1f}",
        "saved": f"{total.saved_us / total.before_us:.1%}",
        **{
            f"reach {reach}: saved of spent": f"{parts[reach].saved_us:,.1f} of {parts[reach].before_us:,.1f}"
            for reach in reaches
        },
        "shapes with no time": str(total.untimed or ""),
    }


def _layers(total: Total) -> str:
    spent = ", ".join(f"{layer.name} {layer.share:.0%}" for layer in total.layers[:_LAYERS_NAMED])
    gaining = sorted((layer for layer in total.layers if layer.saved_us), key=lambda layer: -layer.saved_us)
    saved = ", ".join(f"{layer.name} {layer.saved_us:,.1f} us" for layer in gaining[:_LAYERS_NAMED])
    start = f"At {plural(total.tokens, 'token')}, most" if total.tokens else "Most"
    return f"{start} time: {spent}." + f" Most saved: {saved}." * bool(saved)
