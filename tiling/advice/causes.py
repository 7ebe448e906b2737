"""One sentence on why an alternative is faster, from what differs between the two simulations."""

from statistics import fmean

from tiling.advice.changes import ROW_BYTES
from tiling.advice.timer import Run

#: A figure must fall to this share of its former value to count as the cause.
_CLEARLY_LESS = 0.93


def cause(before: Run, after: Run) -> str:
    if after.time_us >= before.time_us:
        return "It is no faster."
    for explain in (_conversion, _kernel, _cores, _traffic, _pipes):
        if sentence := explain(before, after):
            return sentence
    return "The default tiling of that problem overlaps its loads and arithmetic better."


def _conversion(before: Run, after: Run) -> str | None:
    """An operand that is rewritten before use shows as bytes written beyond the output."""
    spared = _workspace_bytes(before) - _workspace_bytes(after)
    ragged, still_ragged = _ragged_rows(before), _ragged_rows(after)
    mended = {
        name: row for name, (row, size) in ragged.items() if name not in still_ragged and spared > size / 2
    }
    if not mended:
        return None
    rows = " and ".join(f"{name} (rows of {row:,} bytes)" for name, row in mended.items())
    return f"It spares each call a rewrite of {rows}: the kernel needs a multiple of {ROW_BYTES} bytes."


def _ragged_rows(run: Run) -> dict[str, tuple[int, int]]:
    """The bytes of a row and of the whole, for each operand whose rows are not aligned."""
    p, size = run.problem, run.problem.element_bytes
    operands = {"A": ((p.m if p.trans_a else p.k) * size, p.m * p.k * size)}
    if p.format_b == "ND":
        operands["B"] = (p.k if p.trans_b else p.n) * size, p.n * p.k * size
    return {name: sizes for name, sizes in operands.items() if sizes[0] % ROW_BYTES}


def _workspace_bytes(run: Run) -> int:
    return run.timing.written_bytes - run.problem.m * run.problem.n * run.problem.element_bytes


def _kernel(before: Run, after: Run) -> str | None:
    if before.variant == after.variant:
        return None
    return f"The default picks another kernel for it: {after.variant} instead of {before.variant}."


def _cores(before: Run, after: Run) -> str | None:
    old, new = before.timing.working_cores, after.timing.working_cores
    if old < new * _CLEARLY_LESS:
        return f"Its tiles keep {new} cores busy instead of {old}."
    if _balance(before) < _balance(after) * _CLEARLY_LESS:
        waiting = f"{1 - _balance(after):.0%} of the time instead of {1 - _balance(before):.0%}"
        return f"Its tiles spread more evenly: cores wait for the last one {waiting}."
    return None


def _balance(run: Run) -> float:
    return fmean(run.timing.core_times_us) / max(run.timing.core_times_us)


def _traffic(before: Run, after: Run) -> str | None:
    for figure, verb in (("memory_bytes", "moves {} to and from memory"), ("read_bytes", "reads {}")):
        old, new = getattr(before.timing, figure), getattr(after.timing, figure)
        if new < old * _CLEARLY_LESS:
            return (
                f"Its default tiling reuses operands better, and {verb.format(f'{1 - new / old:.0%} less')}."
            )
    return None


def _pipes(before: Run, after: Run) -> str | None:
    sentences = {
        "aic_mte2_ratio": "Its operands load in fewer or better aligned pieces, in {:.0%} less time.",
        "aic_fixpipe_ratio": "Its output is written in better aligned rows, which takes {:.0%} less time.",
        "aic_mac_ratio": "Its tiles waste less of the cube, whose work takes {:.0%} less time.",
    }
    ratio = max(sentences, key=lambda name: _busy_us(before, name) - _busy_us(after, name))
    old, new = _busy_us(before, ratio), _busy_us(after, ratio)
    return sentences[ratio].format(1 - new / old) if new < old * _CLEARLY_LESS else None


def _busy_us(run: Run, ratio: str) -> float:
    return run.timing.ratios.get(ratio, 0.0) * fmean(run.timing.core_times_us)
