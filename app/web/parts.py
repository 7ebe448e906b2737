"""The parts of a comparison's page that simulate. The page's script fetches each by itself."""

from collections import defaultdict
from functools import partial
from typing import Any, Literal

from fastapi import HTTPException, Request, Response

from app.api.service import Service
from app.lookup import MAX_INSTRUCTIONS
from app.web.comparison import Comparison
from app.web.rendering import render
from simulator.ir.program import SPACES
from tiling.simulate.report import compare, simulate_shape
from tiling.simulate.timeline import Timeline, TimelineSpan, timeline

Part = Literal["usage", "timeline"]

#: More than this are too thin to tell apart at a page's width.
_SPANS = 600


def render_part(request: Request, service: Service, comparison: Comparison, part: Part) -> Response:
    if not comparison.can_simulate:
        raise HTTPException(404, f"{comparison.shape.op} cannot simulate {comparison.shape.problem}")
    values = {"usage": _usage, "timeline": _timeline}[part](service, comparison)
    return render(request, f"parts/{part}.html", **values)


def _usage(service: Service, comparison: Comparison) -> dict[str, Any]:
    work, chip = partial(simulate_shape, max_instructions=MAX_INSTRUCTIONS), comparison.shape.target.chip
    runs = [(side, service.helpers.run(work, shape)) for side, shape in comparison.shapes()]
    return {
        "sides": runs,
        "causes": compare(runs[1][1], runs[0][1]).sentences if runs[1:] else [],
        "busy": {pipe for _, run in runs for pipe, ratio in run.ratios.items() if ratio >= 0.005},
        "capacities": {
            space: getattr(chip, attribute)
            for space, attribute in SPACES.items()
            if any(run.buffer_bytes[space] for _, run in runs)
        },
    }


def _timeline(service: Service, comparison: Comparison) -> dict[str, Any]:
    """Both sides share one time axis, which ends where either's record does."""
    work = partial(timeline, max_spans=_SPANS)
    runs = [(side, service.helpers.run(work, shape)) for side, shape in comparison.shapes()]
    cuts = [run.end_us for _, run in runs if not run.complete]
    end = min(cuts, default=max(run.end_us for _, run in runs))
    return {"sides": [(side, _lanes(run, end)) for side, run in runs], "end": end, "complete": not cuts}


def _lanes(run: Timeline, end: float) -> dict[tuple[str, str], list[TimelineSpan]]:
    """The cube core's pipes and its first vector core's. The second does much the same."""
    lanes = defaultdict(list)
    for span in run.spans:
        if span.start_us < end and span.core.endswith(" 0"):
            lanes[span.core, span.pipe].append(span)
    return lanes
