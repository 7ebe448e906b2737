"""A report in sentences, the same for the terminal, the pages and the plan's folder."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tiling.optimize.report import Action, LayerTime, OptimizeReport, StepSaving, StepTime
from tiling.wording import plural

_LIMITS = {
    "memory": "At the memory limit (reading the operands takes the time, so only fewer bytes would help)",
    "compute": "At the compute limit (the arithmetic takes the time)",
}
_NAMED, _LANDMARKS = 3, 4


@dataclass(frozen=True)
class LayerRow:
    """One layer across some steps."""

    name: str
    ops: list[str]
    #: For each step, 0 where the layer does not run.
    times_us: list[float]
    shares: list[float]


def duration(us: float) -> str:
    return f"{us / 1000:,.2f} ms" if abs(us) >= 1000 else f"{us:,.1f} us"


def percent(share: float) -> str:
    return f"{share:.0%}" if abs(share) >= 0.095 else f"{share:.1%}"


def step_name(step: StepTime | StepSaving) -> str:
    return "all calls" if step.tokens is None else plural(step.tokens, "token")


def by_group(steps: Sequence[StepTime]) -> dict[str, list[StepTime]]:
    groups: dict[str, list[StepTime]] = defaultdict(list)
    for step in steps:
        groups[step.group].append(step)
    return dict(groups)


def landmarks(steps: Sequence[StepTime]) -> list[StepTime]:
    """At most four of one group's steps: the smallest, one in between, and the two largest."""
    if len(steps) <= _LANDMARKS:
        return list(steps)
    return [steps[0], steps[max(1, len(steps) // 6)], *steps[-2:]]


def answer(report: OptimizeReport) -> str:
    """The one sentence that a reader needs."""
    if not report.steps:
        return "No call has a time yet." if report.partial else "No call in the input could be timed."
    counted = [action for action in report.actions if not action.left_out]
    if not counted and all(layer.out_of_reach for step in report.steps for layer in step.layers):
        return "No saving can be claimed for these calls: the reasons are below."
    if not counted:
        unproven = any(action.experimental for action in report.actions)
        if unproven:
            return "Only experimental actions would save matmul time here: prove them on your device first."
        return "We found nothing that safely saves matmul time here."
    touched = {saving.group for action in counted for saving in action.saved}
    steps = landmarks(next(steps for group, steps in by_group(report.steps).items() if group in touched))
    shares = (_at(step, _signed(1 - step.after_us / step.before_us)) for step in steps)
    subject = "1 action cuts" if len(counted) == 1 else f"{len(counted)} actions together cut"
    basis = "measured" if all(action.evidence.startswith("measured") for action in counted) else "simulated"
    return f"{subject} matmul time by {', '.join(shares)} ({basis})."


def saving_text(action: Action) -> str:
    """What it saves at which token counts, and where it loses."""
    gains = [step for step in action.saved if step.us > 0]
    losses = [step for step in action.saved if step.share <= -0.001]
    parts = [f"Saves {_amount(gains)}"] if gains else []
    parts += [f"{'loses' if gains else 'Loses'} {_amount(losses)}"] if losses else []
    return "; ".join(parts) or "Saves nothing"


def layer_rows(steps: Sequence[StepTime]) -> list[LayerRow]:
    """Most time first."""
    ops: dict[str, dict[str, None]] = defaultdict(dict)
    times: dict[str, list[float]] = defaultdict(lambda: [0.0] * len(steps))
    for column, step in enumerate(steps):
        for layer in step.layers:
            ops[layer.name][layer.op] = None
            times[layer.name][column] += layer.before_us
    rows = [
        LayerRow(name, list(ops[name]), us, [t / step.before_us for t, step in zip(us, steps, strict=True)])
        for name, us in times.items()
    ]
    return sorted(rows, key=lambda row: -sum(row.shares))


def op_rows(steps: Sequence[StepTime]) -> list[LayerRow]:
    rows = []
    for op in dict.fromkeys(op for step in steps for op in step.by_op):
        times = [step.by_op.get(op, 0.0) for step in steps]
        rows.append(LayerRow(op, [], times, [t / s.before_us for t, s in zip(times, steps, strict=True)]))
    return sorted(rows, key=lambda row: -sum(row.shares))


def limits(report: OptimizeReport) -> list[str]:
    """What is at a limit of the chip already, and what no action can reach."""
    sentences = []
    for limit, opening in _LIMITS.items():
        found = [(step, layer) for step in report.steps for layer in step.layers if layer.limit == limit]
        if found:
            sentences.append(f"{opening}: {_named(found)}.")
    reasons: dict[str, list[tuple[StepTime, LayerTime]]] = defaultdict(list)
    for step in report.steps:
        for layer in step.layers:
            if layer.out_of_reach and not layer.limit:
                reasons[layer.out_of_reach].append((step, layer))
    if unreached := [pair for pairs in reasons.values() for pair in pairs]:
        step, largest = max(unreached, key=lambda pair: pair[1].before_us / pair[0].before_us)
        which = "" if len(reasons) == 1 else f" For the largest, {largest.name}:"
        reason = (largest.out_of_reach or "").rstrip(".")
        sentences.append(
            f"No saving is claimed for {_named(unreached)}{'.' + which if which else ':'} {reason}."
        )
    return sentences


def _named(found: Sequence[tuple[StepTime, LayerTime]]) -> str:
    if all(step.tokens is None for step, _ in found):
        share = sum(layer.before_us / step.before_us for step, layer in found)
        what = found[0][1].name if len(found) == 1 else f"{len(found):,} kinds of call"
        return f"{what}, {percent(share)} of the time"
    tokens: dict[str, list[int]] = defaultdict(list)
    weight: dict[str, float] = defaultdict(float)
    for step, layer in found:
        tokens[layer.name] += [step.tokens] if step.tokens else []
        weight[layer.name] += layer.before_us / step.before_us
    names = sorted(tokens, key=lambda name: -weight[name])
    texts = [f"{name} at {_sizes(tokens[name])}" if tokens[name] else name for name in names[:_LANDMARKS]]
    return "; ".join(texts) + (f"; and {len(names) - _LANDMARKS:,} more" if names[_LANDMARKS:] else "")


def _amount(steps: Sequence[StepSaving]) -> str:
    def one(step: StepSaving) -> str:
        return _at(step, f"{duration(abs(step.us))} ({percent(abs(step.share))})")

    if len(steps) <= _LANDMARKS:
        return ", ".join(map(one, steps))
    mean_us = abs(sum(step.us for step in steps)) / len(steps)
    most = max(steps, key=lambda step: abs(step.share))
    sizes = _sizes([step.tokens for step in steps if step.tokens])
    return f"{duration(mean_us)} a step on average at {sizes}, and up to {one(most)}"


def _sizes(tokens: Sequence[int]) -> str:
    sizes = sorted(set(tokens))
    if len(sizes) > _NAMED:
        return f"{len(sizes)} sizes from {sizes[0]:,} to {sizes[-1]:,} tokens"
    first = ", ".join(f"{size:,}" for size in sizes[:-1])
    return f"{first} and {sizes[-1]:,} tokens" if first else plural(sizes[0], "token")


def _at(step: StepTime | StepSaving, text: str) -> str:
    return text if step.tokens is None else f"{text} at {step_name(step)}"


def _signed(share: float) -> str:
    return percent(share) if share else "0%"
