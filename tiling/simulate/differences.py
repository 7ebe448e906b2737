"""Why one tiling takes another time than a second: the parts of the breakdown that differ most."""

import math
from typing import NamedTuple

from tiling.simulate.explain.figures import PIPE_WORK
from tiling.simulate.results import SimulateResult
from tiling.wording import byte_size, plural

_SAME_WITHIN = 0.005
#: Of the largest part's difference.
_WORTH_SAYING = 0.1
_DIFFERENT_FROM = 0.03
_FEEDING_PIPES = ("aic_mte2", "aic_mte1", "aic_fixpipe", "aic_scalar")
_PARTS = {
    "launch": "the launch",
    "arithmetic": "the multiplications",
    "padding": "padding",
    "mmad_overhead": "the fixed cost of each MMAD",
    "imbalance": "work shared unevenly among the cores",
    "waiting": "the cube waiting for other pipes",
    "vector": "waiting for the vector cores",
}


class _Fact(NamedTuple):
    words: str
    text: str
    #: Higher where the figure makes a kernel slower.
    cost: float


def causes(result: SimulateResult, other: SimulateResult) -> list[str]:
    """How `result` compares with `other`, then the causes, largest first. Figures are `result`'s first."""
    ours, theirs = (dict(side.explanation.breakdown_us) for side in (result, other))
    changes = sorted(((ours[part] - theirs[part], part) for part in ours), key=lambda pair: -abs(pair[0]))
    least = max(_WORTH_SAYING * abs(changes[0][0]), _SAME_WITHIN * other.time_us)
    sentences = [_verdict(result.time_us, other.time_us)]
    if result.variant != other.variant:
        sentences.append(f"It runs another kernel: {result.variant}, against {other.variant}.")
    for change, part in changes:
        if abs(change) >= least:
            evidence = "; ".join(_evidence(part, change, result, other))
            verb = "loses" if change > 0 else "saves"
            sentences.append(
                f"It {verb} {abs(change):,.2f} us on {_PARTS[part]}{evidence and ': '}{evidence}."
            )
    return sentences


def _verdict(time_us: float, other_us: float) -> str:
    times = f"{time_us:,.2f} us against {other_us:,.2f}, both simulated"
    ratio = max(time_us, other_us) / min(time_us, other_us)
    if ratio < 1 + _SAME_WITHIN:
        return f"It takes the same time: {times}."
    return f"It is {ratio:,.2f}x {'faster' if time_us < other_us else 'slower'}: {times}."


def _evidence(part: str, change_us: float, result: SimulateResult, other: SimulateResult) -> list[str]:
    if part != "waiting":
        return _differing(part, change_us, result, other)
    ours, theirs = result.explanation.busy_us, other.explanation.busy_us
    # The pipe that accounts for most of the change, among the slower side's busiest.
    slower, faster = (ours, theirs) if change_us > 0 else (theirs, ours)
    pipe = max(_FEEDING_PIPES, key=lambda name: slower[name] - max(faster[name], slower["aic_mac"]))
    if slower[pipe] - faster[pipe] < abs(change_us) / 2:
        overlap = "the pipes overlap " + ("less" if change_us > 0 else "more")
        return [overlap, *_differing("overlap", change_us, result, other)]
    busy = f"{PIPE_WORK[pipe][2]} takes {ours[pipe]:,.1f} us, against {theirs[pipe]:,.1f}"
    return [busy, *_differing(pipe, change_us, result, other)]


def _differing(subject: str, change_us: float, result: SimulateResult, other: SimulateResult) -> list[str]:
    pairs = zip(_facts(subject, result), _facts(subject, other), strict=True)
    return [
        f"{ours.words} {ours.text}, against {theirs.text}"
        for ours, theirs in pairs
        if (ours.cost - theirs.cost) * change_us > 0
        and not math.isclose(ours.cost, theirs.cost, rel_tol=_DIFFERENT_FROM)
        and ours.text != theirs.text
    ]


def _facts(subject: str, result: SimulateResult) -> list[_Fact]:
    """The figures that can account for a part of the breakdown, or for a pipe's time."""
    figures, vectors, room = result.explanation, "aiv_vec_ratio" in result.ratios, result.buffer_bytes
    cores = _Fact("it works on", plural(result.working_cores, "core"), -result.working_cores)
    mmads = _Fact("it issues", plural(figures.mmads, "MMAD"), figures.mmads)
    written = _bytes("it writes", result.written_bytes)
    waves = f"{plural(figures.tiles, 'tile')} in {plural(figures.waves, 'wave')}"
    return {
        "launch": [
            _Fact("it launches", plural(figures.launched_cores, "cube core"), figures.launched_cores),
            _Fact("its vector cores are", "used" if vectors else "unused", vectors),
        ],
        "padding": [_Fact("its share of the work is", f"{figures.padding_share:.0%}", figures.padding_share)],
        "mmad_overhead": [mmads],
        "imbalance": [cores, _Fact("it writes", waves, figures.waves / max(figures.tiles, 1))],
        "vector": [written],
        "aic_mte2": [
            _bytes("it reads", result.read_bytes),
            _bytes("memory moves", result.memory_bytes),
            cores,
        ],
        "aic_mte1": [mmads, cores],
        "aic_scalar": [mmads, cores],
        "aic_fixpipe": [written, cores],
        "overlap": [
            _Fact(f"its {s} buffers take", byte_size(room[s]), -room[s]) for s in ("L1", "L0A", "L0C")
        ],
    }.get(subject, [])


def _bytes(words: str, count: int) -> _Fact:
    return _Fact(words, byte_size(count), count)
