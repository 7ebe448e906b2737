"""Check and time a kit's calls under whichever bank TUNE_BANK_PATH names. run.py starts this."""

from __future__ import annotations

import itertools
import json
import math
import os
import runpy
import statistics
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
MARK = "@tilewright "
DTYPES = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "int8": "int8", "int32": "int32"}
#: A few roundings of the output, as a share of an element's size plus the typical size.
TOLERANCE = {"fp16": 2**-9, "bf16": 2**-6, "fp32": 2**-12, "int8": 0, "int32": 0}
FRACTAL_NZ = 29
DISTINCT_ROWS = 64
DISTINCT_WEIGHTS = 3
#: int8 inputs stay below this, so that float32 on the host holds their sums exactly.
INT8_BOUND = 64
CHUNK_ELEMENTS = 1 << 24
MOST_COPIES = 2048
LOOP_US = 20_000
LOOPS = 5
#: Below this, launching from Python can be a part of the time.
SHORT_US = 200
GRAPH_CALLS = 50


def main() -> None:
    jobs = json.load(sys.stdin)
    kit = json.loads((HERE / "kit.json").read_text(encoding="utf-8"))
    try:
        bench = Bench(int(sys.argv[1]), kit["l2_bytes"])
        send({"device": bench.name})
        for job in jobs:
            case = kit["cases"][job["case"]]
            send(bench.measure(case, case["tilings"].get(job["trial"]), job["timer"]))
    except Exception as error:
        send({"outcome": "failed", "note": describe(error)})
        raise


def send(message: dict[str, Any]) -> None:
    print(MARK + json.dumps(message), flush=True)


def describe(error: Exception) -> str:
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


class Inputs:
    """Random A and B, made of a few distinct rows and weights, so that the host can check every output.

    `products` has A x B in float32 for each distinct weight, with a row for each distinct row of A.
    """

    def __init__(self, bench: Bench, problem: dict[str, Any], rows_of_weights: list[int]) -> None:
        self.bench, self.problem, torch = bench, problem, bench.torch
        k, n, dtype = problem["k"], problem["n"], problem["dtype"]
        self.rows = bench.random(dtype, DISTINCT_ROWS, k)
        self.weights = [bench.random(dtype, k, n) for _ in rows_of_weights[:DISTINCT_WEIGHTS]]
        self.products = [torch.matmul(self.rows.float(), weight.float()) for weight in self.weights]
        #: The usual size of an element of a product.
        self.typical = math.sqrt(k) * (INT8_BOUND**2 / 3 if dtype == "int8" else 1)
        #: Which distinct row each row of A is.
        self.picks = torch.randint(DISTINCT_ROWS, (problem["batch"] * problem["m"],))
        self.rows_of_weights = rows_of_weights

    def a(self) -> Any:
        """On the device, in its stored layout."""
        a, problem = self.rows[self.picks], self.problem
        a = a.reshape(problem["batch"], problem["m"], -1) if problem["batch"] > 1 else a
        return self.bench.stored(a, problem["trans_a"])

    def b(self, stacked: bool = False) -> Any:
        weights = [self.bench.stored(weight, self.problem["trans_b"]) for weight in self.weights]
        return self.for_each_weight(weights) if stacked else weights[0]

    def for_each_weight(self, distinct: list[Any]) -> Any:
        """A stack, from one tensor for each distinct weight."""
        return self.bench.torch.stack([t for t, _ in zip(itertools.cycle(distinct), self.rows_of_weights)])

    def copies(self, stacked: bool = False) -> Iterator[tuple[Any, Any]]:
        """A and B as a framework passes them, again and again, each time in new memory."""
        problem, stored_a, stored_b = self.problem, self.a(), self.b(stacked)
        while True:
            a, b = stored_a.clone(), stored_b.clone()
            if problem["format_b"] == "NZ":
                b = self.bench.torch_npu.npu_format_cast(b, FRACTAL_NZ)
            yield (
                a.transpose(-1, -2) if problem["trans_a"] else a,
                b.transpose(-1, -2) if problem["trans_b"] else b,
            )

    def bias(self, size: float) -> Any:
        """One row, of about this size."""
        return (self.bench.torch.randn(self.problem["n"]) * size).to(
            self.bench.dtype(self.problem["bias_dtype"])
        )

    def scales(self, count: int, size: float = 1.0) -> Any:
        """Near `size`, with so few bits that every type of scale holds them exactly."""
        return self.bench.torch.randint(128, 256, (count,)).float() * 2.0 ** (round(math.log2(size)) - 8)

    def count_wrong(self, output: Any, expected: list[Any]) -> int:
        """`expected` is laid out as `products` is. Rows that no weight has are not compared."""
        n, out_dtype = self.problem["n"], self.problem["out_dtype"]
        output, step = output.reshape(-1, n), max(1, CHUNK_ELEMENTS // n)
        # An int8 output is rounded to whole numbers.
        slack = 1 if out_dtype == "int8" else 0
        wrong = first = 0
        for table, rows in zip(itertools.cycle(expected), self.rows_of_weights):
            typical = math.sqrt(float((table * table).mean()))
            for start in range(first, first + rows, step):
                chunk = slice(start, min(start + step, first + rows))
                wanted = table[self.picks[chunk]]
                error = abs(output[chunk].cpu().float() - wanted)
                # Written so that a NaN counts as wrong.
                close = error <= TOLERANCE[out_dtype] * (abs(wanted) + typical) + slack
                wrong += int((~close).sum())
            first += rows
        return wrong


class Bench:
    """The device, and what an op type's `prepare(bench, problem, tiling)` builds its call from."""

    def __init__(self, number: int, l2_bytes: int) -> None:
        import torch
        import torch_npu

        self.torch, self.torch_npu, self.l2_bytes = torch, torch_npu, l2_bytes
        torch.npu.set_device(number)
        torch.npu.set_compile_mode(jit_compile=False)
        torch.npu.matmul.allow_hf32 = False
        self.name = torch.npu.get_device_name(number)

    def dtype(self, name: str) -> Any:
        return getattr(self.torch, DTYPES[name])

    def random(self, dtype: str, *shape: int) -> Any:
        if dtype == "int8":
            return self.torch.randint(-INT8_BOUND, INT8_BOUND, shape, dtype=self.torch.int8)
        return self.torch.randn(*shape).to(self.dtype(dtype))

    def stored(self, matrices: Any, transposed: bool) -> Any:
        return (matrices.transpose(-1, -2) if transposed else matrices).contiguous().npu()

    def inputs(self, problem: dict[str, Any]) -> Inputs:
        return Inputs(self, problem, problem["group_sizes"] or [problem["m"]] * problem["batch"])

    def measure(self, case: dict[str, Any], tiling: dict[str, Any] | None, timer: str) -> dict[str, Any]:
        """`timer` is `loop`, `graph`, or `any` for a graph if the call is short."""
        # Other numbers for each bank, so that an output left in device memory cannot pass for a new one.
        self.torch.manual_seed(zlib.crc32(os.fsencode(os.environ["TUNE_BANK_PATH"])))
        self.torch.npu.config.allow_internal_format = case["call"]["format_b"] == "NZ"
        prepare = runpy.run_path(str(HERE / "calls" / f"{case['op']}.py"))["prepare"]
        calls, count_wrong = prepare(self, case["call"], tiling)
        first = next(calls)
        if wrong := count_wrong(first()):
            return {"outcome": "wrong", "note": f"{wrong} outputs are wrong"}
        # Operands rotate through twice the size of L2, so that each comes from memory.
        wanted = math.ceil(2 * self.l2_bytes / case["input_bytes"])
        rotations = {"warm": [first], "cold": [first, *itertools.islice(calls, min(wanted - 1, MOST_COPIES))]}
        note = "" if len(rotations["cold"]) >= wanted else "the rotating operands are too small to clear L2"
        times = {cache: self.time(calls) for cache, calls in rotations.items()}
        result = {"outcome": "ok", "timer": "loop", "note": note, **times}
        if timer == "graph" or (timer == "any" and times["warm"] < SHORT_US):
            try:
                result.update(
                    {cache: self.time_graph(calls) for cache, calls in rotations.items()}, timer="graph"
                )
            except Exception as error:
                result["no_graph"] = describe(error)
        return result

    def time_graph(self, calls: list[Callable[[], Any]]) -> float:
        """A replay has no host work between its calls. Each has run once already, as capture requires."""
        captured = calls * math.ceil(GRAPH_CALLS / len(calls))
        graph = self.torch.npu.NPUGraph()
        with self.torch.npu.graph(graph):
            for call in captured:
                call()
        return self.time([graph.replay]) / len(captured)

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


if __name__ == "__main__":
    main()
