"""Check and time a kit's problems under whichever bank TUNE_BANK_PATH names. run.py starts this."""

from __future__ import annotations

import functools
import itertools
import json
import math
import os
import statistics
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

MARK = "@tilewright "
DTYPES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32"}
#: A few roundings of the output, as a share of an element's size plus the typical size.
TOLERANCE = {"fp16": 2**-9, "bf16": 2**-6, "fp32": 2**-12}
FRACTAL_NZ = 29
DISTINCT_ROWS = 64
CHUNK_ELEMENTS = 1 << 24
MOST_COPIES = 2048
LOOP_US = 20_000
LOOPS = 5


def main() -> None:
    pending = json.load(sys.stdin)
    kit = json.loads(Path(__file__).with_name("kit.json").read_text(encoding="utf-8"))
    try:
        device = Device(int(sys.argv[1]))
        send({"device": device.name})
        for index in pending:
            send(device.measure(kit["cases"][index]["problem"], kit["l2_bytes"]))
    except Exception as error:
        send({"outcome": "failed", "note": " ".join(f"{type(error).__name__}: {error}".split())[:300]})
        raise


def send(message: dict[str, Any]) -> None:
    print(MARK + json.dumps(message), flush=True)


class Device:
    def __init__(self, number: int) -> None:
        import torch
        import torch_npu

        self.torch, self.torch_npu = torch, torch_npu
        torch.npu.set_device(number)
        torch.npu.set_compile_mode(jit_compile=False)
        torch.npu.matmul.allow_hf32 = False
        self.name = torch.npu.get_device_name(number)

    def measure(self, problem: dict[str, Any], l2_bytes: int) -> dict[str, Any]:
        torch, (m, n, k) = self.torch, (problem[axis] for axis in "mnk")
        dtype = getattr(torch, DTYPES[problem["dtype"]])
        # Other numbers for each bank, so that an output left in device memory cannot pass for a new one.
        torch.manual_seed(zlib.crc32(os.fsencode(os.environ["TUNE_BANK_PATH"])))
        # A is drawn from a few distinct rows, so that the host can afford to check every output.
        rows, picks = torch.randn(DISTINCT_ROWS, k).to(dtype), torch.randint(DISTINCT_ROWS, (m,))
        b = torch.randn(k, n).to(dtype)
        bias = (torch.randn(n) * math.sqrt(k)).to(dtype) if problem["bias"] else None
        expected = torch.matmul(rows.float(), b.float()) + (0 if bias is None else bias.float())
        calls = self.calls(problem, rows[picks], b, bias)
        first = next(calls)
        if wrong := count_wrong(first(), expected, picks, problem):
            return {"outcome": "wrong", "note": f"{wrong} of {m * n} outputs are wrong"}
        warm = self.time([first])
        # Operands rotate through twice the size of L2, so that each comes from memory.
        wanted = math.ceil(2 * l2_bytes / ((m + n) * k * b.element_size()))
        copies = [first, *itertools.islice(calls, min(max(1, wanted - 1), MOST_COPIES))]
        note = "" if len(copies) >= wanted else "the rotating operands are too small to clear L2"
        return {"outcome": "ok", "warm": warm, "cold": self.time(copies), "note": note}

    def calls(self, problem: dict[str, Any], a: Any, b: Any, bias: Any) -> Iterator[Callable[[], Any]]:
        """The product, again and again, each time on new copies of the operands in their stored layout."""
        torch, nz = self.torch, problem["format_b"] == "NZ"
        stored_a = (a.t() if problem["trans_a"] else a).contiguous().npu()
        stored_b = (b.t() if problem["trans_b"] else b).contiguous().npu()
        product = torch.matmul if bias is None else functools.partial(torch.addmm, bias.npu())
        torch.npu.config.allow_internal_format = nz
        while True:
            left = stored_a.clone()
            right = self.torch_npu.npu_format_cast(stored_b.clone(), FRACTAL_NZ) if nz else stored_b.clone()
            yield functools.partial(
                product, left.t() if problem["trans_a"] else left, right.t() if problem["trans_b"] else right
            )

    def time(self, calls: list[Callable[[], Any]]) -> float:
        """Microseconds for one call: the median of several loops, timed by device events."""
        rotation = itertools.cycle(calls)

        def loop(count: int) -> float:
            start, end = (self.torch.npu.Event(enable_timing=True) for _ in range(2))
            start.record()
            for call in itertools.islice(rotation, count):
                call()
            end.record()
            self.torch.npu.synchronize()
            return float(start.elapsed_time(end)) * 1000 / count

        count = min(1000, max(3, round(LOOP_US / loop(max(3, len(calls))))))
        return statistics.median(loop(count) for _ in range(LOOPS))


def count_wrong(output: Any, expected: Any, picks: Any, problem: dict[str, Any]) -> int:
    wrong, step = 0, max(1, CHUNK_ELEMENTS // problem["n"])
    for start in range(0, problem["m"], step):
        wanted = expected[picks[start : start + step]]
        error = abs(output[start : start + step].cpu().float() - wanted)
        # Written so that a NaN counts as wrong.
        close = error <= TOLERANCE[problem["dtype"]] * (abs(wanted) + math.sqrt(problem["k"]))
        wrong += int((~close).sum())
    return wrong


if __name__ == "__main__":
    main()
