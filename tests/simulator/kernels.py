"""Recording and running small kernels in one line."""

import numpy as np

import simulator
from simulator import lang as tw
from simulator.debug import decode_printf, printf_buffers
from simulator.replay.execution.memories import NUMPY_TYPES

CHIP = simulator.get_chip("910B3")


def launch(body, cores=1, **symbols):
    return tw.kernel(body)().bind(cores, **symbols)


def time_us(body, cores=1, **symbols):
    """Without the launch."""
    timing = simulator.simulate(launch(body, cores, **symbols), CHIP)
    return timing.time_us - timing.launch_us


def execute(body, cores=1, **inputs):
    return simulator.execute(launch(body, cores), CHIP, inputs)


def printed(body, cores=1, **symbols):
    """The words that the cores print, without the headings."""
    dump = printf_buffers(launch(body, cores, **symbols), CHIP, {}, block_bytes=8192)
    lines = decode_printf(dump, block_bytes=8192).splitlines()
    return " ".join(line for line in lines if not line.startswith(("AIC-", "AIV-"))).split()


def counting(rows, cols, dtype="fp16"):
    """Small whole numbers from 1 up, which every type but int8 and bf16 holds exactly."""
    return (np.arange(rows * cols).reshape(rows, cols) % 2000 + 1).astype(NUMPY_TYPES[dtype])
