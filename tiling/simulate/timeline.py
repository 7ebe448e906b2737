"""The start of a kernel's pipeline timeline, small enough to draw."""

import math

from pydantic import BaseModel

from tiling.simulate.evaluate import launch_of
from tiling.workloads.workload import Shape


class TimelineSpan(BaseModel):
    """One instruction on one pipe. Times are simulated, and count from the cores' start."""

    core: str
    pipe: str
    start_us: float
    end_us: float
    name: str
    stage: str


class Timeline(BaseModel):
    #: Core by core, pipe by pipe in the order that data flows, then by time.
    spans: list[TimelineSpan]
    end_us: float
    #: False if these cores go on after `end_us`.
    complete: bool


def timeline(shape: Shape, *, cores: int = 1, max_spans: int = 1500) -> Timeline:
    """The first instructions of the first cube cores and their vector cores. It is quick at any size."""
    from simulator.debug.timeline import first_spans
    from simulator.debug.trace import TRACKS

    _, launch = launch_of(shape)
    found = first_spans(
        launch, shape.target.chip, shape.target.cache, range(min(cores, launch.cores)), max_spans
    )
    spans = [
        TimelineSpan(
            core=f"cube core {span.core}"
            if span.vector is None
            else f"vector core {2 * span.core + span.vector}",
            pipe=span.pipe,
            start_us=span.start_us,
            end_us=span.end_us,
            name=span.instruction.label,
            stage=span.instruction.stage[-1] if span.instruction.stage else "",
        )
        for span in sorted(
            found, key=lambda s: (s.core, s.vector is not None, s.vector, TRACKS.index(s.pipe))
        )
    ]
    end_us = max((span.end_us for span in spans), default=0.0)
    return Timeline(spans=spans, end_us=end_us, complete=found.window_us[1] == math.inf)
