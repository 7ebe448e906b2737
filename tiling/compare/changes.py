"""What changed about one call, and about the step."""

import math
from collections.abc import Iterator, Sequence
from statistics import median

from tiling.compare.matching import MatchedCall, TimedCall
from tiling.compare.noise import RUN_TO_RUN, Shift, shift_of_call, shift_of_op
from tiling.compare.report import CallChange, CallVerdict, ChangeKind
from tiling.problem import Problem
from tiling.workloads.profiles.call import is_fused
from tiling.workloads.routing import op_profiled_as


def shift_of(pair: MatchedCall) -> Shift | None:
    if not (pair.before and pair.after):
        return None
    measure = shift_of_call if pair.before.layouts else shift_of_op
    return measure(pair.before.durations, pair.after.durations)


def change_of(pair: MatchedCall, shift: Shift | None) -> CallChange:
    old, new, (first, second) = pair.before, pair.after, pair.problems
    alone: CallVerdict = "gone" if old else "new"
    return CallChange(
        problem=first or second,
        problem_after=second,
        op_before=old.op if old else None,
        op_after=new.op if new else None,
        before_us=_launch_us(old),
        after_us=_launch_us(new),
        verdict=shift.direction if shift else alone,
        noise_us=round(shift.noise_us, 4) if shift and shift.noise_us else None,
        count_before=round(old.count, 4) if old else 0,
        count_after=round(new.count, 4) if new else 0,
        blocks_before=old.blocks if old else None,
        blocks_after=new.blocks if new else None,
        change_us=round(_total_us(new) - _total_us(old), 4),
        changes=dict(_differences(old, new, first, second)) if old and new else {},
        fused=any(is_fused(call.op) for call in (old, new) if call),
    )


def shift_of_step(pairs: Sequence[MatchedCall], shifts: Sequence[Shift | None]) -> Shift:
    """The calls' noises add as independent errors. What stray launches add to the totals is noise too."""
    before_us = sum(_total_us(pair.before) for pair in pairs)
    after_us = sum(_total_us(pair.after) for pair in pairs)
    if not any(shift and shift.noise_us for shift in shifts):
        return Shift(before_us, after_us, None)
    bounds, stray_us = [], 0.0
    for pair, shift in zip(pairs, shifts, strict=True):
        if shift and pair.before and pair.after:
            bounds.append(shift.bound_us * min(pair.before.count, pair.after.count))
            stray_us += pair.after.total_us - shift.after_us * pair.after.count
            stray_us -= pair.before.total_us - shift.before_us * pair.before.count
    noise_us = max(math.hypot(*bounds), RUN_TO_RUN * before_us)
    # Stray launches can feign a change only in their own direction.
    if stray_us * (after_us - before_us) > 0:
        noise_us += abs(stray_us)
    return Shift(before_us, after_us, noise_us)


def same_op(first: str, second: str) -> bool:
    """Releases have different names for one op type."""
    return (op_profiled_as(first) or first) == (op_profiled_as(second) or second)


def count_text(count: float) -> str:
    return f"{count:,.2f}".rstrip("0").rstrip(".")


def _total_us(call: TimedCall | None) -> float:
    return call.total_us if call else 0.0


def _launch_us(call: TimedCall | None) -> float | None:
    if call is None:
        return None
    return round(median(call.durations) if call.layouts else call.total_us / call.count, 4)


def _differences(
    old: TimedCall, new: TimedCall, first: Problem | None, second: Problem | None
) -> Iterator[tuple[ChangeKind, str]]:
    if not same_op(old.op, new.op):
        yield "op", f"runs as {new.op}, was {old.op}"
    if first and second:
        yield from _of_problem(first, second)
    if old.differences != new.differences:
        now, then = (" and ".join(call.differences) for call in (new, old))
        yield "mode", f"now {now}" if now else f"before, {then}"
    if old.blocks and new.blocks and old.blocks != new.blocks:
        yield "blocks", f"block count {new.blocks}, was {old.blocks}"
    if not math.isclose(old.count, new.count, rel_tol=RUN_TO_RUN):
        yield "count", f"launch count {count_text(new.count)}, was {count_text(old.count)}"


def _of_problem(old: Problem, new: Problem) -> Iterator[tuple[ChangeKind, str]]:
    if (old.m, old.n, old.k) != (new.m, new.n, new.k):
        yield "padding", f"{'padded' if new.flops > old.flops else 'cut'} to {new.m}x{new.n}x{new.k}"
    if (old.layout, old.format_b) != (new.layout, new.format_b):
        yield "layout", f"layout {new.layout} {new.format_b}, was {old.layout} {old.format_b}"
    if _types(old) != _types(new):
        yield "type", f"{_types(new)}, was {_types(old)}"
    if old.bias != new.bias:
        yield "bias", "now with a bias" if new.bias else "now without its bias"


def _types(problem: Problem) -> str:
    words = {
        problem.dtype: True,
        f"to {problem.out_dtype}": problem.out_dtype,
        "static": problem.per_token is False,
        "per_tensor": problem.per_tensor,
    }
    return " ".join(word for word, applies in words.items() if applies)
