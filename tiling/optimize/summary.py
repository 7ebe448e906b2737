"""A report in sentences, the same for the terminal, the pages and the plan's folder."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tiling.optimize.report import Action, LayerTime, OptimizeReport, StepSaving, StepTime
from tiling.wording import plural
from tiling.workloads.models.model import VISION_TOWER
from tiling.workloads.workload import WARNING

_LIMITS = {
    "memory": "At the memory limit (only fewer bytes would help)",
    "compute": "At the compute limit (only less arithmetic would help)",
}
#: A smaller share of a step would print as 0.0%.
_LEAST_SHARE = 0.001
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
    if 0 < share < _LEAST_SHARE / 2:
        return "<0.1%"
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


def title(report: OptimizeReport) -> str:
    return " on ".join(filter(None, (report.subject, "; ".join(report.conditions))))


def answer(report: OptimizeReport) -> str:
    """The one sentence that a reader needs."""
    if not report.steps:
        return "No call has a time yet." if report.partial else "No call in the input could be timed."
    counted = [action for action in report.actions if not action.left_out]
    if not counted and all(layer.out_of_reach for step in report.steps for layer in step.layers):
        return "No saving can be claimed for these calls: the reasons are below."
    if not counted:
        if (most := max(step.experimental_us / step.before_us for step in report.steps)) >= _LEAST_SHARE:
            return f"Only experimental actions would cut matmul time, by up to {percent(most)} (simulated)."
        return "We found nothing that safely saves matmul time here."
    sentences = []
    for group, steps in by_group(report.steps).items():
        if own := [action for action in counted if any(saving.group == group for saving in action.saved)]:
            sentences.append(_where(group, report.steps[0].group) + _together(own, steps))
    return " ".join(sentences)


def _together(actions: Sequence[Action], steps: Sequence[StepTime]) -> str:
    best, worst, s = max(steps, key=_saved), min(steps, key=_saved), "" if actions[1:] else "s"
    gains, parts = [step for step in steps if _saved(step) >= _LEAST_SHARE], []
    if len(gains) > _NAMED:
        mean = percent(sum(map(_saved, gains)) / len(gains))
        sizes, most = _sizes([step.tokens or 0 for step in gains]), _at(best, percent(_saved(best)))
        parts.append(f"cut{s} matmul time by {mean} on average at {sizes}, and by {most}")
    elif gains:
        parts.append(f"cut{s} matmul time by {_listed([_at(step, percent(_saved(step))) for step in gains])}")
    if _saved(worst) <= -_LEAST_SHARE:
        parts.append(f"add{s} {_at(worst, percent(-_saved(worst)))}")
    subject = f"{len(actions)} actions together" if actions[1:] else "1 action"
    basis = "measured" if all(action.evidence.startswith("measured") for action in actions) else "simulated"
    return f"{subject} {', but '.join(parts) or f'save{s} next to nothing'} ({basis})."


def _where(group: str, first: str) -> str:
    """Opens a sentence on any group of steps but the first."""
    if group == first:
        return ""
    return "In the vision tower, " if group == first + VISION_TOWER else f"In {group or 'the other calls'}, "


def assumptions(report: OptimizeReport) -> list[str]:
    """The notes that could make the whole answer wrong: what was assumed, and what is taken as quantised."""
    notes = (note for note in report.notes if not note.startswith(WARNING))
    return [note for note in notes if "assumed" in note or "quantised" in note]


def saving_text(action: Action, brief: bool = False) -> str:
    """What it saves at which token counts, and where it loses. `brief` gives shares alone."""
    amount = _share_range if brief else _amount
    groups, sentences = list(dict.fromkeys(step.group for step in action.saved)), []
    for group in groups:
        gains = [step for step in action.saved if step.group == group and step.us > 0]
        gains = [step for step in gains if step.share >= _LEAST_SHARE] or gains
        losses = [step for step in action.saved if step.group == group and step.share <= -_LEAST_SHARE]
        parts = [f"{verb} {amount(steps)}" for verb, steps in (("saves", gains), ("loses", losses)) if steps]
        if parts:
            where = _where(group, groups[0])
            text = f"{where}it {'; '.join(parts)}" if where else "; ".join(parts)
            sentences.append(text[0].upper() + text[1:])
    return ". ".join(sentences) or "Saves nothing"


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
    if unreached := [(s, layer) for s in report.steps for layer in s.layers if layer.out_of_reach]:
        largest = max(unreached, key=lambda pair: pair[1].before_us / pair[0].before_us)[1]
        several = len({layer.out_of_reach for _, layer in unreached}) > 1
        which = f". For the largest, {largest.name}" if several else ""
        # The first sentence names the cause. The report and --verbose have the rest.
        reason = (largest.out_of_reach or "").partition(". ")[0].rstrip(".")
        sentences.append(f"No saving is claimed for {_named(unreached)}{which}: {reason}.")
    return sentences


def _named(found: Sequence[tuple[StepTime, LayerTime]]) -> str:
    if all(step.tokens is None for step, _ in found):
        share = sum(layer.before_us / step.before_us for step, layer in found)
        what = found[0][1].name if len(found) == 1 else f"{len(found):,} kinds of call"
        return f"{what} ({percent(share)} of the time)"
    tokens: dict[str, list[int]] = defaultdict(list)
    weight: dict[str, float] = defaultdict(float)
    for step, layer in found:
        tokens[layer.name] += [step.tokens] if step.tokens else []
        weight[layer.name] += layer.before_us / step.before_us
    names = sorted(tokens, key=lambda name: -weight[name])
    alike: dict[str, list[str]] = defaultdict(list)
    named = names[:_NAMED] if names[_NAMED + 1 :] else names
    for name in named:
        alike[f" at {_sizes(tokens[name])}" if tokens[name] else ""].append(name)
    text = "; ".join(_listed(layers) + sizes for sizes, layers in alike.items())
    return f"{text}; and {len(names) - _NAMED:,} more" if named != names else text


def _amount(steps: Sequence[StepSaving]) -> str:
    if len(steps) < _NAMED:
        return _listed(
            [_at(step, f"{duration(abs(step.us))} ({percent(abs(step.share))})") for step in steps]
        )
    mean_us = abs(sum(step.us for step in steps)) / len(steps)
    return f"{_share_range(steps)} ({duration(mean_us)} a step on average)"


def _share_range(steps: Sequence[StepSaving]) -> str:
    shares = sorted(abs(step.share) for step in steps)
    text = " to ".join(dict.fromkeys(map(percent, (shares[0], shares[-1]))))
    tokens = [step.tokens for step in steps if step.tokens]
    return f"{text} at {_sizes(tokens)}" if tokens else text


def _sizes(tokens: Sequence[int]) -> str:
    sizes = sorted(set(tokens))
    if len(sizes) > _NAMED:
        return f"{len(sizes)} sizes from {sizes[0]:,} to {sizes[-1]:,} tokens"
    return _listed([*(f"{size:,}" for size in sizes[:-1]), plural(sizes[-1], "token")])


def _listed(texts: Sequence[str]) -> str:
    return f"{', '.join(texts[:-1])} and {texts[-1]}" if texts[1:] else texts[0]


def _at(step: StepTime | StepSaving, text: str) -> str:
    return text if step.tokens is None else f"{text} at {step_name(step)}"


def _saved(step: StepTime) -> float:
    return 1 - step.after_us / step.before_us
