"""The answer of `optimize` on one screen, or with `--verbose` in full."""

import textwrap
from collections.abc import Sequence

from rich.console import Console

from app.cli.tables import plain_console, print_remarks, print_table, print_warnings
from tiling.optimize import summary
from tiling.optimize.report import Action, OptimizeReport, StepTime
from tiling.optimize.summary import duration, percent, step_name
from tiling.optimize.survey import UNTRUSTED
from tiling.optimize.tilings import BANK_MEANS
from tiling.workloads.models.model import VISION_TOWER

_MOST_LAYERS, _MOST_OPS, _MOST_ACTIONS, _MOST_ASIDES, _MOST_NOTES = 5, 4, 4, 3, 2
_WIDEST = 120


def print_plan(report: OptimizeReport, verbose: bool) -> None:
    console = plain_console()
    print_warnings(console, report.notes)
    _say(console, summary.title(report))
    _say(console, summary.answer(report), style="bold")
    groups = summary.by_group(report.steps)
    for group, steps in groups.items():
        if verbose or group not in (other + VISION_TOWER for other in groups):
            _print_times(console, group if len(groups) > 1 else "", steps, verbose)
        else:
            step, layer = steps[-1], steps[-1].layers[0]
            most = f"{percent(layer.before_us / step.before_us)} of it in {layer.name}"
            _say(console, f"The vision tower takes {duration(step.before_us)} at {step_name(step)}, {most}.")
    _print_actions(console, report, verbose)
    if limits := summary.limits(report):
        console.print()
        for sentence in limits:
            _say(console, sentence)
    if verbose:
        _print_details(console, report)
    else:
        for note in summary.assumptions(report)[:_MOST_NOTES]:
            _say(console, f"Note: {note}.")


def _print_times(console: Console, group: str, every: Sequence[StepTime], verbose: bool) -> None:
    steps = summary.landmarks(every)
    scope = "one step on one chip" if steps[0].tokens else "all the calls given"
    sample = f"; {len(steps)} of {len(every)} sizes" if len(every) > len(steps) else ""
    console.print(f"\nWhere matmul time goes{group and f' in {group}'}", style="bold", end="")
    console.print(f" ({scope}, {steps[0].origin}{sample})")
    columns = [step_name(step) for step in steps]
    first = "layer" if steps[0].tokens else "call (M x N x K)"

    def row(name: str, op: str, cells: Sequence[str]) -> dict[str, str]:
        return {first: name, "op": op, **dict(zip(columns, cells, strict=True))}

    def shares(values: Sequence[float]) -> list[str]:
        return [percent(share) if share else "-" for share in values]

    layers, ops = summary.layer_rows(steps), summary.op_rows(steps)
    shown = layers if verbose or len(layers) <= _MOST_LAYERS + 1 else layers[:_MOST_LAYERS]
    rows = [row(layer.name, ", ".join(layer.ops), shares(layer.shares)) for layer in shown]
    if rest := layers[len(shown) :]:
        rows.append(row(f"{len(rest):,} more", "", shares(_summed(rest))))
    if len(ops) > 1 and any(layer.ops != [layer.name] for layer in layers):
        listed = ops if verbose or len(ops) <= _MOST_OPS + 1 else ops[:_MOST_OPS]
        rows += [row("by op" if op is ops[0] else "", op.name, shares(op.shares)) for op in listed]
        if rest := ops[len(listed) :]:
            rows.append(row("", f"{len(rest):,} more", shares(_summed(rest))))
    rows.append(row("total", "", [duration(step.before_us) for step in steps]))
    if any(step.fused_us for step in steps):
        rows.append(row("  of that, in fused ops", "", [duration(step.fused_us) for step in steps]))
    if any(step.after_us != step.before_us for step in steps):
        rows.append(row("with the actions (simulated)", "", [duration(step.after_us) for step in steps]))
    print_table(console, rows, words=(first, "op"))


def _summed(rows: Sequence[summary.LayerRow]) -> list[float]:
    return [*map(sum, zip(*(row.shares for row in rows), strict=True))]


def _print_actions(console: Console, report: OptimizeReport, verbose: bool) -> None:
    counted = [action for action in report.actions if not action.left_out]
    apart = [action for action in report.actions if action.left_out]
    shown = counted if verbose else counted[:_MOST_ACTIONS]
    if counted:
        console.print("\nWhat to do, most saved first", style="bold")
    for number, action in enumerate(shown, 1):
        _print_action(console, f"{number}. ", action, verbose)
    if len(counted) > len(shown):
        console.print(f"{len(counted) - len(shown)} smaller actions are in the total too: see --verbose.")
    if apart:
        console.print("\nAlso possible, and not in the total", style="bold")
    for action in apart if verbose else apart[:_MOST_ASIDES]:
        if verbose:
            _print_action(console, "- ", action, verbose)
        else:
            _say(console, f"{action.title}: {_lowered(summary.saving_text(action, brief=True))}.", "- ")
            _say(console, f"Simulated; {action.left_out}.", "  ")
    if verbose:
        return
    if more := apart[_MOST_ASIDES:]:
        console.print(f"- {len(more):,} more: see --verbose.")
    if any(action.kind == "bank" for action in (*shown, *apart[:_MOST_ASIDES])):
        _say(console, BANK_MEANS)
    # A user who has heard of a switch wants to know that it was tried.
    for action in report.declined:
        is_switch = action.arguments or action.environment
        if is_switch and action.left_out != UNTRUSTED and any(step.us for step in action.saved):
            console.print()
            _say(console, f"Not advised: {_lowered(action.title)}, since {action.left_out}.")
            _say(console, f"{summary.saving_text(action, brief=True)} (simulated).", "  ")


def _lowered(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]


def _print_action(console: Console, label: str, action: Action, verbose: bool) -> None:
    indent = " " * len(label)
    _say(console, action.title, label, style="bold")
    _say(console, f"{summary.saving_text(action)}.", indent)
    _say(console, f"How sure: {action.evidence}.", indent)
    _say(console, f"How: {action.how}", indent)
    if verbose:
        for detail in filter(
            None, (action.left_out and f"Not in the total: {action.left_out}.", *action.details)
        ):
            _say(console, detail, indent)
        if action.lines:
            console.print(textwrap.indent(action.lines, indent + "    "))


def _print_details(console: Console, report: OptimizeReport) -> None:
    if report.declined:
        console.print("\nTried, and not advised", style="bold")
    for action in report.declined:
        _say(console, f"{action.title}: {action.left_out}. {summary.saving_text(action)} (simulated).", "- ")
    layers = (layer for step in report.steps for layer in step.layers)
    if unreached := {layer.name: layer.out_of_reach for layer in layers if layer.out_of_reach}:
        console.print("\nWhy no saving is claimed", style="bold")
    for name, reason in unreached.items():
        _say(console, f"{name}: {reason.rstrip('.')}.", "- ")
    if len(report.steps) > 1:
        console.print("\nEvery step", style="bold")
        rows = [
            {
                "model": step.group,
                "step": step_name(step),
                "today": duration(step.before_us),
                "with the actions": duration(step.after_us),
                "saved": percent(1 - step.after_us / step.before_us),
                "experimental, besides": duration(step.experimental_us) if step.experimental_us else "",
                "today's time is": step.origin,
            }
            for step in report.steps
        ]
        print_table(console, rows, words=("model", "today's time is"))
    console.print()
    print_remarks(console, report.skipped, report.notes)


def _say(console: Console, text: str, label: str = "", style: str | None = None) -> None:
    """Wrapped under its label. A pipe gets whole lines, so that a command in them can be found and copied."""
    width = min(console.width, _WIDEST) if console.is_terminal else len(label + text) + 1
    lines = textwrap.wrap(
        text, width, initial_indent=label, subsequent_indent=" " * len(label), break_on_hyphens=False
    )
    for line in lines:
        console.print(line, style=style)
