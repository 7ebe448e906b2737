"""One sentence on why an alternative is faster: what accounts for most of the time that it saves."""

from dataclasses import dataclass, replace

from tiling.advice.changes import LINE_BYTES, ROW_BYTES, row_bytes
from tiling.advice.timer import Run, Timer
from tiling.simulate.explain import Explanation
from tiling.wording import byte_size
from tiling.workloads.workload import Shape

#: The constants of a chip on which rows a large power of two apart get in nobody's way.
_NO_CONFLICTS = {"conflict_free_pitch": 2.0**62, "l2_set_span": 2.0**62}
#: And of one whose memory streams rows at any pitch as fast as at a power of two.
_NO_UNEVENNESS = {"uneven_pitch_penalty": 0.0}


@dataclass(frozen=True)
class _Side:
    shape: Shape
    run: Run
    figures: Explanation


def cause(timer: Timer, before: Shape, after: Shape) -> str:
    old, new = (_Side(shape, timer.run(shape), timer.figures(shape)) for shape in (before, after))
    if pitch := _row_pitch(timer, old, new):
        return pitch
    was, now = old.figures.breakdown_us, new.figures.breakdown_us
    # These parts add up to the time, so the one that falls most is the cause.
    falls = {
        _vector_work: was.vector - now.vector,
        _balance: was.imbalance - now.imbalance,
        _waiting: was.waiting - now.waiting,
        _cube_work: was.padding + was.mmad_overhead - now.padding - now.mmad_overhead,
        _launch: was.launch - now.launch,
    }
    return max(falls, key=falls.__getitem__)(old, new)


def _row_pitch(timer: Timer, old: _Side, new: _Side) -> str | None:
    """A pitch is the cause if most of the saving is gone on a chip that does not mind it."""
    target, after = old.shape.target, row_bytes(new.shape.problem)
    rows = {name: row for name, row in row_bytes(old.shape.problem).items() if name != "C"}
    free = target.chip.constant("conflict_free_pitch")
    crowded = {name: row for name, row in rows.items() if row & -row > free}
    uneven = {name: row for name, row in rows.items() if row & -row != row and after.get(name) != row}
    for slow, constants, effect in (
        (crowded, _NO_CONFLICTS, "and so compete for the same few banks of cache and memory"),
        (uneven, _NO_UNEVENNESS, "which is no power of two, and so load memory's channels unevenly"),
    ):
        if not slow:
            continue
        ideal = replace(target, chip=target.chip.with_constants(constants))
        before_us, after_us = (timer.run(replace(side.shape, target=ideal)).time_us for side in (old, new))
        if before_us - after_us < (old.run.time_us - new.run.time_us) / 2:
            named = {name: row for name, row in slow.items() if after.get(name) != row} or slow
            apart = " and ".join(dict.fromkeys(map(byte_size, named.values())))
            return (
                f"It avoids a slow row pitch: the rows of {' and '.join(named)} lie {apart} apart, {effect}."
            )
    return None


def _vector_work(old: _Side, new: _Side) -> str:
    if mended := _aligned(old, new, "AB", ROW_BYTES):
        return f"It spares each call a rewrite of {mended}: the kernel needs a multiple of {ROW_BYTES} bytes."
    less = _less(old.figures.breakdown_us.vector, new.figures.breakdown_us.vector)
    return f"{_tiling(old, new)} leaves the vector cores less to convert or add up, which takes {less}."


def _balance(old: _Side, new: _Side) -> str:
    was, now = old.run.timing.working_cores, new.run.timing.working_cores
    if now > was:
        return f"{_tiling(old, new)} keeps {now} cores busy instead of {was}."
    return f"{_tiling(old, new)} spreads the work more evenly, so the busiest core has less to do."


def _cube_work(old: _Side, new: _Side) -> str:
    return f"{_tiling(old, new)} multiplies fewer and fuller blocks."


def _launch(old: _Side, new: _Side) -> str:
    was, now = old.run.timing.launch_us, new.run.timing.launch_us
    return f"{_tiling(old, new)} starts sooner: its launch takes {now:.1f} us instead of {was:.1f}."


def _waiting(old: _Side, new: _Side) -> str:
    """The matrix unit waits less for loads or for stores, or the pipes overlap better."""
    was, now = old.figures.busy_us, new.figures.busy_us
    pipe = max(("aic_mte2", "aic_fixpipe"), key=lambda name: was[name] - now[name])
    if was[pipe] - now[pipe] < (old.run.time_us - new.run.time_us) / 2:
        return f"{_tiling(old, new)} overlaps its loads and arithmetic better."
    less = _less(was[pipe], now[pipe])
    if pipe == "aic_mte2":
        return _loads(old, new, less)
    if mended := _aligned(old, new, "C", LINE_BYTES) or _aligned(old, new, "C", ROW_BYTES):
        return f"It aligns {mended}, so writing the output takes {less}."
    return f"{_tiling(old, new)} writes the output in {less}."


def _loads(old: _Side, new: _Side, less: str) -> str:
    """A core's load time is the bytes read, over the cores that share them, times the time for each byte."""
    was, now = old.run.timing, new.run.timing
    most = (old.figures.busy_us["aic_mte2"] / new.figures.busy_us["aic_mte2"]) ** 0.5
    if was.read_bytes / now.read_bytes > most:
        fewer = 1 - now.read_bytes / was.read_bytes
        return f"{_tiling(old, new)} reuses operands better, and reads {fewer:.0%} less."
    if now.working_cores / was.working_cores > most:
        return _balance(old, new)
    mended = _aligned(old, new, "AB", ROW_BYTES) or _aligned(old, new, "AB", LINE_BYTES)
    if (old.shape.problem.format_b, new.shape.problem.format_b) == ("ND", "NZ"):
        rows = "in unaligned rows" if mended else "row by row"
        return f"An NZ weight is read in whole blocks and not {rows}, so loads take {less}."
    if mended:
        return f"It aligns {mended} better with the cache's lines, so loads take {less}."
    if old.shape.problem.trans_b != new.shape.problem.trans_b:
        return f"The weight is then read along its other side, in pieces that load in {less}."
    return f"{_tiling(old, new)} reads the operands in pieces that load in {less}."


def _aligned(old: _Side, new: _Side, operands: str, unit: int) -> str:
    """Names the operands whose rows become a multiple of `unit` bytes. An NZ weight has no rows."""
    was, now = row_bytes(old.shape.problem), row_bytes(new.shape.problem)
    mended = (name for name in operands if was.get(name, 0) % unit and not now.get(name, 0) % unit)
    return " and ".join(f"{name} (rows of {was[name]:,} bytes)" for name in mended)


def _tiling(old: _Side, new: _Side) -> str:
    if old.shape.op != new.shape.op:
        return f"{new.shape.op}, which then runs it,"
    if old.run.variant != new.run.variant:
        return f"The kernel that CANN then picks ({new.run.variant})"
    return "The tiling that CANN then picks"


def _less(before_us: float, after_us: float) -> str:
    return f"{1 - after_us / before_us:.0%} less time"
