"""What bounds one tiling, in sentences. The first names the bound; the others appear where they matter."""

from typing import TYPE_CHECKING

from simulator.chips import Chip
from simulator.timing import Timing
from tiling.problem import Problem
from tiling.roofline import Roofline
from tiling.simulate.explain.figures import PIPE_WORK, Explanation, figures_of
from tiling.wording import byte_size, plural

if TYPE_CHECKING:
    from simulator.usage import Usage

#: A pipe that is busy for this share of the time is what the others wait for.
_BOUNDING_SHARE = 0.7
#: Of the rate that the memory sustains into L1.
_SATURATED_SHARE = 0.85
_WORTH_SAYING = 0.02


def explain(usage: "Usage", problem: Problem, chip: Chip, roof: Roofline | None = None) -> Explanation:
    """With a `roof`, it also says whether the time is at one of the chip's limits."""
    figures, timing = figures_of(usage, problem, chip), usage.timing
    limit = roof.limit_text(timing.time_us) if roof else None
    sentences = [
        _bound(figures, timing),
        f"It is {limit}." if limit else _memory(figures, timing, chip),
        _vector_work(figures, timing),
        _idle_cores(figures, chip),
        _waves(figures, timing, chip),
        _padding(figures),
        _rereads(timing, problem),
    ]
    figures.sentences = [sentence for sentence in sentences if sentence]
    return figures


def _bound(figures: Explanation, timing: Timing) -> str:
    work, running_us = PIPE_WORK[figures.busiest_pipe][2], timing.time_us - timing.launch_us
    if timing.launch_us >= running_us:
        launch = f"{timing.launch_us:,.1f} of the {timing.time_us:,.1f} us"
        return f"Bound by the launch, which takes {launch}. After it, the busiest pipe is {work}."
    share = min(1.0, figures.busy_us[figures.busiest_pipe] / running_us)
    if share >= _BOUNDING_SHARE:
        return f"Bound by {work}: it is busy {share:.0%} of the time on the busiest core."
    return f"No one pipe bounds it, as they wait for one another. The busiest is {work}, at {share:.0%}."


def _memory(figures: Explanation, timing: Timing, chip: Chip) -> str | None:
    if figures.busiest_pipe != "aic_mte2":
        return None
    running_us = timing.time_us - timing.launch_us
    gb_per_s = timing.memory_bytes / running_us / 1e3
    rate = f"{gb_per_s:,.0f} of its rated {chip.memory_gb_per_s:,} GB/s"
    if gb_per_s >= _SATURATED_SHARE * chip.sustained_rates.nd_to_nz:
        return f"Device memory runs at {rate}, near the most that it sustains for these accesses."
    if timing.launch_us >= running_us or figures.busy_us["aic_mte2"] < _BOUNDING_SHARE * running_us:
        return None
    return f"Device memory runs at only {rate}: the limit is L2, or the rate at which each core can load."


def _vector_work(figures: Explanation, timing: Timing) -> str | None:
    vector_us = figures.breakdown_us.vector
    if vector_us < _WORTH_SAYING * timing.time_us:
        return None
    share = vector_us / timing.time_us
    return f"For {vector_us:,.1f} us ({share:.0%}) the cube cores are idle while the vector cores work."


def _idle_cores(figures: Explanation, chip: Chip) -> str | None:
    if not figures.idle_cores:
        return None
    verb = "is" if figures.idle_cores == 1 else "are"
    return f"{figures.idle_cores} of the {chip.cube_cores} cube cores {verb} idle."


def _waves(figures: Explanation, timing: Timing, chip: Chip) -> str | None:
    if not figures.tiles:
        return None
    waves = f"The cores write {plural(figures.tiles, 'tile')} in {plural(figures.waves, 'wave')}"
    if figures.waves == 1 or figures.last_wave_cores == timing.working_cores:
        return f"{waves}."
    return f"{waves}; the last wave fills {figures.last_wave_cores} of the {chip.cube_cores} cores."


def _padding(figures: Explanation) -> str | None:
    if figures.padding_share < _WORTH_SAYING:
        return None
    return f"Padding to whole fractals wastes {min(figures.padding_share, 0.99):.0%} of the cube's work."


def _rereads(timing: Timing, problem: Problem) -> str:
    once = problem.input_bytes
    if timing.read_bytes < 1.05 * once:
        return f"A and B ({byte_size(once)}) are read once."
    times = f"{timing.read_bytes / once:,.1f} times the size of A and B"
    return f"It reads {byte_size(timing.read_bytes)}, {times}; L2 serves {timing.l2_hit_rate:.0%} of that."
