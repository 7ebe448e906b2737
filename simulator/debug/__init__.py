"""Looking inside a kernel's run: device printf, call hooks, stage times and traces."""

from simulator.debug.hooks import Handler, Rectangle, StageCall, run_hooks
from simulator.debug.printf import decode_printf, printf_buffers
from simulator.debug.stages import stage_times
from simulator.debug.trace import write_trace
from simulator.timing import StageTime

__all__ = [
    "Handler",
    "Rectangle",
    "StageCall",
    "StageTime",
    "decode_printf",
    "printf_buffers",
    "run_hooks",
    "stage_times",
    "write_trace",
]
