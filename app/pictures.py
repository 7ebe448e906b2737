"""Pictures for the command line, the HTML report and the web pages. Importing this loads matplotlib."""

import io
import math
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from simulator.chips import Chip
from simulator.ir.dtypes import ELEMENT_BYTES
from tiling.accuracy.validation import ComparedRow
from tiling.advice import Sweep
from tiling.files import write_atomically
from tiling.problem import Problem
from tiling.search.results import TuneResult
from tiling.search.totals import saved_us

_INK, _GREY, _BLUE, _GREEN, _ORANGE = "#1f2933", "#8a94a0", "#2563eb", "#15803d", "#c2410c"
_LABELLED_POINTS = 8
_LABEL_PIXELS = 18


def sweep_picture(sweep: Sweep) -> Figure:
    letter, own = sweep.dimension.upper(), getattr(sweep.problem, sweep.dimension)
    figure, axes = _figure(f"{sweep.problem} on {sweep.chip}: default tiling against {letter}")
    sizes = [point.size for point in sweep.points]
    axes.plot(sizes, [point.time_us for point in sweep.points], color=_GREY, linewidth=1)
    for variant, group in groupby(sorted(sweep.points, key=lambda p: p.variant), key=lambda p: p.variant):
        points = list(group)
        label = f"kernel: {variant}"
        axes.plot([p.size for p in points], [p.time_us for p in points], "o", markersize=3.5, label=label)
    axes.plot(
        sizes,
        [point.roofline_us for point in sweep.points],
        "--",
        color=_INK,
        linewidth=1,
        label="the chip's limit",
    )
    if sizes[0] <= own <= sizes[-1]:
        axes.axvline(own, color=_ORANGE, linewidth=1, linestyle=":", label=f"{letter} = {own}")
    axes.set(
        xlabel=letter, ylabel="simulated time (µs)", ylim=(0, 1.08 * max(p.time_us for p in sweep.points))
    )
    axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2)
    return figure


def roofline_picture(results: Sequence[tuple[int, TuneResult]], chip: Chip, dtype: str) -> Figure:
    """Numbered results of one chip and element size, under that chip's peak rates."""
    figure, axes = _figure(f"{chip.name}, {8 * ELEMENT_BYTES[dtype]}-bit inputs")
    timed = [(number, r, r.default) for number, r in results if r.default]
    intensities = [_intensity(r.problem) for _, r, _ in timed]
    peak, slope = chip.peak_flops(dtype) / 1e12, chip.memory_gb_per_s / 1e3
    ends = [min(*intensities, peak / slope) / 2, peak / slope, max(*intensities, peak / slope) * 2]
    axes.plot(ends, [min(peak, slope * x) for x in ends], color=_INK, label="memory and compute limits")
    rates = [r.problem.flops / default.time_us / 1e6 for _, r, default in timed]
    axes.plot(intensities, rates, "o", color=_BLUE, markersize=5, alpha=0.7, label="default")
    label = "tuned"
    for (_, result, _), x, rate in zip(timed, intensities, rates, strict=True):
        if saved_us(result) and result.best:
            tuned = result.problem.flops / result.best.time_us / 1e6
            axes.plot([x, x], [rate, tuned], "-^", color=_GREEN, markersize=5, markevery=[1], label=label)
            label = "_already in the legend"
    origin = " and ".join(sorted({side.origin for _, r, _ in timed for side in (r.default, r.best) if side}))
    axes.set(xscale="log", yscale="log", xlabel="FLOP per byte of A and B", ylabel=f"TFLOP/s, {origin}")
    _tick_logarithms(axes)
    _number_points(
        axes, {number: (x, y) for (number, _, _), x, y in zip(timed, intensities, rates, strict=True)}
    )
    axes.legend(frameon=False, loc="lower right")
    return figure


def accuracy_picture(rows: Sequence[ComparedRow]) -> Figure:
    """Simulated against measured time, over the ratio of the two. Refused rows have no point."""
    figure = Figure(figsize=(8, 7), layout="constrained")
    times, ratios = figure.subplots(2, sharex=True, height_ratios=(2, 1))
    series = attrgetter("op" if len({row.op for row in rows}) > 1 else "variant")
    for name, group in groupby(sorted(rows, key=series), key=series):
        points = [(row.measured_us, row.simulated_us) for row in group if row.simulated_us]
        if points:
            measured = [x for x, _ in points]
            times.plot(measured, [y for _, y in points], "o", markersize=3.5, alpha=0.6, label=name)
            ratios.plot(measured, [y / x for x, y in points], "o", markersize=3.5, alpha=0.6)
    ends = [min(row.measured_us for row in rows) / 1.2, max(row.measured_us for row in rows) * 1.2]
    times.plot(ends, ends, color=_INK, linewidth=1, label="equal")
    times.set(xscale="log", yscale="log", ylabel="simulated time (µs)")
    times.set_title(f"The simulator against {len(rows):,} device timings", loc="left", fontsize=11)
    times.legend(frameon=False, loc="upper left")
    ratios.axhspan(0.9, 1.1, color=_GREY, alpha=0.2, linewidth=0)
    ratios.axhline(1, color=_INK, linewidth=1)
    ratios.set(xlabel="measured time (µs)", ylabel="simulated / measured\n(shaded: within 10%)")
    for axes in (times, ratios):
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    for axis in (times.xaxis, times.yaxis):
        axis.set_major_formatter("{x:,g}")
    return figure


def svg(figure: Figure) -> str:
    """An `<svg>` element that needs nothing else."""
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "tilewright"}):
        figure.savefig(text, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return "<svg" + text.getvalue().partition("<svg")[2]


def save(figure: Figure, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    picture = io.BytesIO()
    figure.savefig(picture, format=path.suffix[1:].lower(), dpi=130)
    write_atomically(path, picture.getvalue())


def _tick_logarithms(axes: Axes) -> None:
    """Powers of ten alone can leave a short axis with no number."""
    for axis, (low, high) in ((axes.xaxis, axes.get_xlim()), (axes.yaxis, axes.get_ylim())):
        ticks = LogLocator(subs=(1, 2, 5) if high < 1000 * low else (1,))
        axis.set_major_locator(ticks if high > 10 * low else MaxNLocator(6))
        axis.set_major_formatter("{x:,g}")
        axis.set_minor_locator(NullLocator())


def _number_points(axes: Axes, points: dict[int, tuple[float, float]]) -> None:
    """The first few, where there is room."""
    taken: list[Any] = []
    for number, point in list(points.items())[:_LABELLED_POINTS]:
        place = axes.transData.transform(point)
        if all(math.dist(place, other) > _LABEL_PIXELS for other in taken):
            taken.append(place)
            axes.annotate(f"#{number}", point, xytext=(4, -10), textcoords="offset points", fontsize=8)


def _intensity(problem: Problem) -> float:
    """The bytes are those of `tiling.roofline`, where the output may stay in L2."""
    return problem.flops / problem.input_bytes


def _figure(title: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.set_title(title, loc="left", fontsize=10, parse_math=False, wrap=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes
