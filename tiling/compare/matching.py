"""Which call of one profile is which of the other, and how many steps each holds."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import fmean, median_high, median_low

from simulator.errors import LimitError
from tiling.problem import Problem
from tiling.workloads.profiles.call import ReadCall
from tiling.workloads.profiles.profile import Launches, Profile

#: Of calls that have no partner of the same sizes: those of one profile times those of the other.
MAX_CANDIDATES = 4_000_000
#: Padding adds at most this share to a size, unless it only rounds the size up to a whole tile.
_MOST_PADDING = 0.25
_TILES = (16, 32, 64, 128, 256)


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
    passes: list[Callable[[TimedCall], Hashable]] = [
        lambda call: (call.op, call.layouts, call.differences),
        lambda call: _sizes(call) if call.layouts else call,
        lambda call: _sizes(call)[3:] if call.layouts else call,
    ]
    for key in passes:
        for old, new in _nearest_first(left, right, key):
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
    for old, new in _nearest_first(gone, hosts, lambda call: _sizes(call)[3:] if call.layouts else call):
        host = pairs[hosts[new]]
        if old in gone and host.after and _surplus(host) >= old.count * (1 - 1e-9):
            pairs[hosts[new]] = MatchedCall(host.before, replace(new, count=host.after.count - old.count))
            pairs[gone.pop(old)] = MatchedCall(old, replace(new, count=old.count))
    return pairs


def _surplus(pair: MatchedCall) -> float:
    return pair.after.count - pair.before.count if pair.before and pair.after else 0


def _nearest_first(
    before: Iterable[TimedCall], after: Iterable[TimedCall], key: Callable[[TimedCall], Hashable]
) -> list[tuple[TimedCall, TimedCall]]:
    """The pairs with equal keys that could be one call."""
    alike: dict[Hashable, list[tuple[TimedCall, tuple[int, ...]]]] = defaultdict(list)
    for call in after:
        alike[key(call)].append((call, _sizes(call)))
    rivals = [(old, alike.get(key(old), [])) for old in before]
    if sum(len(others) for _, others in rivals) > MAX_CANDIDATES:
        raise LimitError(
            f"the profiles differ in so many shapes that matching them would pass the limit of "
            f"{MAX_CANDIDATES:,} pairs: profile the same input both times, or fewer steps"
        )

    def candidates() -> Iterator[tuple[TimedCall, TimedCall]]:
        for old, others in rivals:
            own = _sizes(old)
            yield from ((old, new) for new, sizes in others if all(map(_same_or_padded, own, sizes)))

    return sorted(candidates(), key=lambda pair: _distance(*pair))


def _sizes(call: TimedCall) -> tuple[int, ...]:
    if not call.layouts:
        return ()
    problem = call.layouts[0]
    return problem.n, problem.k, problem.m, problem.batch, problem.groups or 0


@lru_cache(maxsize=1 << 16)
def _same_or_padded(first: int, second: int) -> bool:
    small, large = sorted((first, second))
    if small == large or (large % 8 == 0 and large <= small * (1 + _MOST_PADDING)):
        return True
    return any(large == -(-small // tile) * tile for tile in _TILES if small % 16 or large < 2 * small)


def _distance(old: TimedCall, new: TimedCall) -> tuple[float, ...]:
    """A gradient's product has the same sizes in another order and layout, so the layout weighs most."""
    first, second = MatchedCall(old, new).problems
    if not (first and second):
        return ()
    unlike = sum(getattr(first, name) != getattr(second, name) for name in ("layout", "dtype", "bias"))
    growth = sum(abs(math.log(a / b)) for a, b in zip(_sizes(old)[:3], _sizes(new)[:3], strict=True))
    return unlike, growth, first.format_b != second.format_b, old.op != new.op
