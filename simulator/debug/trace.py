"""A timeline in the Chrome trace-event format, which Perfetto and MindStudio Insight open."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from simulator.chips import Chip
from simulator.debug.timeline import WAITING, Spans, TimeSpan, spans_within
from simulator.errors import LimitError
from simulator.files import replacing
from simulator.ir.program import Launch
from simulator.timing import CacheState

#: About 100 MB.
MAX_TRACE_EVENTS = 500_000
#: In the order that data flows.
TRACKS = ("SCALAR", WAITING, "MTE2", "MTE1", "CUBE", "FIXP", "VECTOR", "MTE3")
# Insight takes a file for an instruction timeline only if "profilingType" and "op" come before the first "[".
_HEAD = {"displayTimeUnit": "ns", "profilingType": "op", "schemaVersion": 1}


def write_trace(
    launch: Launch,
    chip: Chip,
    path: str | Path,
    cache: CacheState = "cold",
    *,
    cores: Sequence[int] | None = None,
    window_us: tuple[float, float] = (0.0, math.inf),
) -> int:
    """Write a track for each pipe of each core, and return the number of instructions in them.

    `cores` are cube cores, each with its vector cores. Times are simulated, and count from the cores' start.
    """
    spans = spans_within(launch, chip, cache, cores, window_us)
    if len(spans) > MAX_TRACE_EVENTS:
        raise LimitError(
            f"the trace would hold {len(spans):,} instructions; the limit is {MAX_TRACE_EVENTS:,}: "
            "choose fewer cores, or a shorter window"
        )
    about = {"kernel": launch.program.name, "chip": chip.name, "times": "simulated"}
    with replacing(Path(path)) as file:
        head = json.dumps(_HEAD | {"otherData": about}).removesuffix("}")
        file.write(f'{head}, "traceEvents": ['.encode())
        for number, event in enumerate(_events(spans)):
            file.write((b",\n" if number else b"\n") + json.dumps(event, separators=(",", ":")).encode())
        file.write(b"\n]}\n")
    return len(spans)


def _events(spans: Spans) -> Iterator[dict[str, Any]]:
    processes: set[int] = set()
    threads: set[int] = set()
    for span in spans:
        pid = 3 * span.core + (1 if span.vector is None else 2 + span.vector)
        # Perfetto takes thread numbers to be unique over all processes.
        track = {"pid": pid, "tid": 100 * pid + TRACKS.index(span.pipe)}
        if pid not in processes:
            unit = "cubecore0" if span.vector is None else f"veccore{span.vector}"
            yield from _naming("process", track, f"core{span.core}.{unit}", pid)
        if track["tid"] not in threads:
            yield from _naming("thread", track, span.pipe, track["tid"])
        processes.add(pid)
        threads.add(track["tid"])
        yield track | _slice(span)


def _naming(kind: str, track: dict[str, int], name: str, order: int) -> Iterator[dict[str, Any]]:
    yield {"ph": "M", "name": f"{kind}_name", **track, "args": {"name": name}}
    yield {"ph": "M", "name": f"{kind}_sort_index", **track, "args": {"sort_index": order}}


def _slice(span: TimeSpan) -> dict[str, Any]:
    # Viewers count whole nanoseconds. Rounding both ends keeps neighbours from overlapping by one.
    start, end = round(span.start_us * 1e3), round(span.end_us * 1e3)
    instruction = span.instruction
    details = {"code": str(instruction.line), "detail": " / ".join(instruction.stage)}
    return {
        "ph": "X",
        "name": instruction.label,
        "ts": start / 1e3,
        "dur": (end - start) / 1e3,
        "args": details,
    }
