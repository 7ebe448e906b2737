"""Which of a problem's entries is the best, and what device measurements change."""

import math
from collections.abc import Sequence
from typing import Any

from app.store.entries import Entry
from simulator.timing import CacheState
from tiling.problem import CannRelease
from tiling.search.results import Candidate, TuneResult

_FAULTS = {
    "wrong": "gave wrong numbers on a device",
    "no_effect": "had no effect on a device",
    "failed": "failed to run on a device",
}


def ranked(entries: Sequence[Entry], cann: CannRelease, cache: CacheState) -> list[Entry]:
    """One problem's usable entries, best first. docs/service.md states the rule."""
    standing = current(entries)
    barred = [entry.tiling for entry, _ in rejections(standing)]

    def order(entry: Entry) -> tuple[Any, ...]:
        # Times compare only within one release and cache state; imported ones come from anywhere.
        time_us = 0 if entry.origin == "imported" else entry.time_us or math.inf
        other_release = entry.cann not in (cann, None)
        return _standing(entry), other_release, entry.cache not in (cache, None), time_us, -entry.id

    trusted = (entry for entry in standing if entry.verdict != "uncertain" and entry.tiling not in barred)
    return sorted(trusted, key=order)


def rejections(entries: Sequence[Entry]) -> list[tuple[Entry, str]]:
    """The measurements that bar a tiling, each with its reason."""
    found = []
    for entry in current(entries):
        if entry.origin != "measured" or entry.is_default:
            continue
        if entry.outcome in _FAULTS:
            found.append((entry, _FAULTS[entry.outcome]))
        elif entry.time_us and (default_us := baseline_us(entry, entries)) and entry.time_us > default_us:
            times = f"{entry.time_us:,.1f} us against {default_us:,.1f} us, {entry.cache}"
            found.append((entry, f"measured slower than the default ({times})"))
    return found


def baseline_us(measured: Entry, entries: Sequence[Entry]) -> float | None:
    """The default's measured time under the same conditions, from the same source where there is one."""
    defaults = [
        entry
        for entry in entries
        if entry.origin == "measured"
        and entry.is_default
        and entry.outcome == "ok"
        and (entry.cann, entry.cache) == (measured.cann, measured.cache)
    ]
    latest = max(defaults, key=lambda entry: (entry.source == measured.source, entry.id), default=None)
    return measured.default_time_us or (latest.time_us if latest else None)


def with_measurements(result: TuneResult, entries: Sequence[Entry], margin: float) -> TuneResult:
    """The result as it stands once its problem's measurements have had their say."""
    measured = [entry for entry in entries if entry.origin == "measured"]
    if not measured or result.best is None or result.default is None:
        return result
    rejected = rejections(measured)
    barred = {_identity(entry): entry.tiling for entry, _ in rejected}.values()
    candidates = [candidate for candidate in result.candidates if candidate.tiling not in barred]
    changes: dict[str, Any] = {"rejected": list(barred), "candidates": candidates}
    for entry in ranked(measured, result.cann, result.cache):
        if not entry.is_default and (default_us := baseline_us(entry, measured)):
            default = Candidate(tiling=result.default.tiling, time_us=default_us, origin="measured")
            return result.model_copy(update=changes | _measured_verdict(entry, default, margin))
    if reason := next((reason for entry, reason in rejected if entry.tiling == result.best.tiling), None):
        changes |= {"verdict": "keep_default", "reason": f"the tuned tiling {reason}", "best": result.default}
        changes |= {"speedup": 1.0, "speedup_range": None}
    return result.model_copy(update=changes)


def _measured_verdict(entry: Entry, default: Candidate, margin: float) -> dict[str, Any]:
    best = Candidate(tiling=entry.tiling, time_us=entry.time_us or math.inf, origin="measured")
    speedup = default.time_us / best.time_us
    faster = speedup >= 1 + margin
    reason = f"measured {speedup:.2f}x on a device ({entry.cache})" + (
        "" if faster else ", within the margin"
    )
    return {
        "verdict": "faster" if faster else "keep_default",
        "reason": reason,
        "default": default,
        "best": best,
        "speedup": speedup,
        "speedup_range": None,
    }


def current(entries: Sequence[Entry]) -> list[Entry]:
    """A newer entry for the same tiling and conditions supersedes an older one. Wrong numbers stand."""
    latest = {}
    for entry in sorted(entries, key=lambda entry: entry.id):
        conditions = entry.origin, entry.cann, entry.cache, entry.stale, entry.is_default
        latest[_identity(entry), conditions, entry.outcome == "wrong"] = entry
    return [entry for entry in latest.values() if not (entry.is_default and entry.outcome in _FAULTS)]


def _identity(entry: Entry) -> frozenset[Any]:
    return frozenset(entry.tiling.items())


def _standing(entry: Entry) -> int:
    # The default's measured time says nothing against a tuned tiling that no device has run yet.
    if entry.origin == "measured":
        return 3 if entry.is_default else 0
    if entry.origin == "imported":
        return 2
    if entry.stale:
        return 5
    return 1 if entry.verdict == "faster" else 4
