"""The kernel language: Python that records a program, which is then both timed and executed."""

from simulator.lang.blocks import otherwise, task, vector_cores, when
from simulator.lang.kernels import Symbols, core_count, core_id, kernel
from simulator.lang.loops import is_first, is_last, loop, unrolled
from simulator.lang.memory import Buffer, View, buffer, in_place, input_tensor, output_tensor, workspace
from simulator.lang.operations import add, cast, copy, fill, fixpipe, mmad, multiply, scalar_work
from simulator.lang.printing import printf
from simulator.lang.scalars import (
    Value,
    Variable,
    ceil_div,
    gcd,
    maximum,
    minimum,
    piece,
    round_up,
    select,
    variable,
)
from simulator.lang.stages import stage
from simulator.lang.sync import barrier, signal, wait

__all__ = [
    "Buffer",
    "Symbols",
    "Value",
    "Variable",
    "View",
    "add",
    "barrier",
    "buffer",
    "cast",
    "ceil_div",
    "copy",
    "core_count",
    "core_id",
    "fill",
    "fixpipe",
    "gcd",
    "in_place",
    "input_tensor",
    "is_first",
    "is_last",
    "kernel",
    "loop",
    "maximum",
    "minimum",
    "mmad",
    "multiply",
    "otherwise",
    "output_tensor",
    "piece",
    "printf",
    "round_up",
    "scalar_work",
    "select",
    "signal",
    "stage",
    "task",
    "unrolled",
    "variable",
    "vector_cores",
    "wait",
    "when",
    "workspace",
]
