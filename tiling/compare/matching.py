"""Which call of one profile is which of the other, and how many steps each holds."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median_high, median_low

from simulator.errors import LimitError
from tiling.arithmetic import round_up
from tiling.problem import Problem
from tiling.workloads.profiles.call import ReadCall
from tiling.workloads.profiles.profile import Launches, Profile

#: Of pairs of unequal calls that could be one.
MAX_CANDIDATES = 1_000_000
#: Padding rounds a size up to a tile, or else adds at most a quarter of it, and at most this much.
_MOST_PADDING = 512
_TILES = (8, 16, 32, 64, 128, 256)


@dataclass(frozen=True, eq=False)
class TimedCall:
    """A call in one profile. With no layouts, it is all the launches of an op that gave no problem."""

    op: str
    layouts: tuple[Problem, ...]
    differences: tuple[str, ...]
    durations: Sequence[float]
    count: float
    blocks: int | None

    @property
    def total_us(self) -> float:
        """A launch with no duration counts as the mean of the others."""
        return fmean(self.durations) * self.count


@dataclass(frozen=True)
class MatchedCall:
    before: TimedCall | None
    after: TimedCall | None

    @property
    def problems(self) -> tuple[Problem | None, Problem | None]:
        """Where a square operand hides the transposes, the layouts that differ least."""
        first, second = (call.layouts if call else () for call in (self.before, self.after))
        pairs = ((old, new) for old in first for new in second)
        alone = next(iter(first), None), next(iter(second), None)
        return min(pairs, key=lambda pair: pair[0].layout != pair[1].layout, default=alone)


def has_shapes(profile: Profile) -> bool:
    return any(isinstance(call, ReadCall) for _, call in profile.calls)


def timed_calls(profile: Profile, *, by_op: bool) -> list[TimedCall]:
    """Those that have a duration."""
    merged: dict[tuple[str, ReadCall], Launches] = defaultdict(Launches)
    for (op, call), launches in profile.calls.items():
        merged[op, ReadCall((), ()) if by_op or isinstance(call, str) else call].absorb(launches)
    return [
        TimedCall(op, call.layouts, call.differences, own.durations, own.count, _commonest(own, call))
        for (op, call), own in merged.items()
        if own.durations
    ]


def _commonest(launches: Launches, call: ReadCall) -> int | None:
    return launches.blocks.most_common(1)[0][0] if launches.blocks and call.layouts else None


def match_calls(before: Sequence[TimedCall], after: Sequence[TimedCall]) -> list[MatchedCall]:
    """Equal calls first; then equal sizes under another op, layout or type; then padded sizes."""
    left, right = dict.fromkeys(before), dict.fromkeys(after)
    matched = []
    for candidates in (_equal, _nearest_first):
        for old, new in candidates(left, right):
            if old in left and new in right:
                del left[old], right[new]
                matched.append(MatchedCall(old, new))
    return [*matched, *(MatchedCall(old, None) for old in left), *(MatchedCall(None, new) for new in right)]


def length_ratio(matched: Iterable[MatchedCall]) -> float:
    """How many times longer the second profile is, going by the launches of its typical call."""
    ratios = [pair.after.count / pair.before.count for pair in matched if pair.before and pair.after] or [1]
    return min(median_low(ratios), median_high(ratios), key=lambda ratio: abs(math.log(ratio)))


def per_step(matched: Iterable[MatchedCall], steps_before: float, steps_after: float) -> list[MatchedCall]:
    def scaled(call: TimedCall | None, steps: float) -> TimedCall | None:
        return replace(call, count=call.count / steps) if call else None

    pairs = [MatchedCall(scaled(p.before, steps_before), scaled(p.after, steps_after)) for p in matched]
    return _with_merged_calls(pairs)


def _with_merged_calls(pairs: list[MatchedCall]) -> list[MatchedCall]:
    """Padding can turn a call into one that is there already. That one then has launches to spare."""
    gone = {pair.before: at for at, pair in enumerate(pairs) if pair.before and not pair.after}
    hosts = {pair.after: at for at, pair in enumerate(pairs) if pair.after and _surplus(pair) > 0}
    for old, new in _nearest_first(gone, hosts):
        host = pairs[hosts[new]]
        if old in gone and host.after and _surplus(host) >= old.count * (1 - 1e-9):
            pairs[hosts[new]] = MatchedCall(host.before, replace(new, count=host.after.count - old.count))
            pairs[gone.pop(old)] = MatchedCall(old, replace(new, count=old.count))
    return pairs


def _surplus(pair: MatchedCall) -> float:
    return pair.after.count - pair.before.count if pair.before and pair.after else 0


def _equal(before: Iterable[TimedCall], after: Iterable[TimedCall]) -> list[tuple[TimedCall, TimedCall]]:
    known = {(call.op, call.layouts, call.differences): call for call in after}
    return [(old, new) for old in before if (new := known.get((old.op, old.layouts, old.differences)))]


def _nearest_first(
    before: Iterable[TimedCall], after: Collection[TimedCall]
) -> list[tuple[TimedCall, TimedCall]]:
    """The pairs that could be one call: each size is the same, or padded one way or the other."""
    by_weight: dict[Hashable, dict[int, list[TimedCall]]] = defaultdict(lambda: defaultdict(list))
    depths: dict[int, set[int]] = defaultdict(set)
    for call in (call for call in after if call.layouts):
        new = call.layouts[0]
        by_weight[new.n, new.k, new.batch, new.groups][new.m].append(call)
        depths[new.n].add(new.k)
    shaped = [call for call in before if call.layouts]
    related = _related({size for call in (*shaped, *after) if call.layouts for size in _sizes(call)})
    pairs = []
    for call in shaped:
        old = call.layouts[0]
        weights = [(n, k) for n in related[old.n] if n in depths for k in related[old.k] & depths[n]]
        for n, k in weights:
            by_m = by_weight.get((n, k, old.batch, old.groups), {})
            pairs += [(call, other) for m in related[old.m] for other in by_m.get(m, ())]
        if len(pairs) > MAX_CANDIDATES:
            raise LimitError(
                "the profiles differ in so many shapes that matching them would pass the limit of "
                f"{MAX_CANDIDATES:,} pairs: profile the same input both times, or fewer steps"
            )
    return sorted(pairs, key=lambda pair: _distance(*pair))


def _sizes(call: TimedCall) -> tuple[int, int, int]:
    problem = call.layouts[0]
    return problem.m, problem.n, problem.k


def _related(sizes: set[int]) -> dict[int, set[int]]:
    """For each size, those among them that it is padded to or from, and itself."""
    related = {size: {size} for size in sizes}
    for small in sizes:
        for large in _paddings(small) & sizes:
            related[small].add(large)
            related[large].add(small)
    return related


def _paddings(size: int) -> set[int]:
    near = range(round_up(size, 16), size + min(size // 4, _MOST_PADDING) + 1, 16)
    tiles = (round_up(size, tile) for tile in _TILES)
    # Twice an aligned size is another batch size, and no padding.
    return {*near, *(large for large in tiles if size % 16 or large < 2 * size)}


def _distance(old: TimedCall, new: TimedCall) -> tuple[float, ...]:
    """Equal sizes come first. Then the layout weighs most, since it tells a gradient from a forward call."""
    first, second = MatchedCall(old, new).problems
    if not (first and second):
        return ()
    unlike = sum(getattr(first, name) != getattr(second, name) for name in ("layout", "dtype", "bias"))
    growth = sum(abs(math.log(a / b)) for a, b in zip(_sizes(old), _sizes(new), strict=True))
    return growth > 0, unlike, growth, first.format_b != second.format_b, old.op != new.op
