"""What neighbouring token counts save by sharing work: Qwen3-32B at TP 8, under `--op auto`.

python benchmarks/sharing.py
"""

import json
import resource
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

from harness import TARGET, state

from tiling.search import Settings, plan, run_task
from tiling.workloads import WorkloadOptions, read_workload
from tiling.workloads.models.serving import server_tokens

CONFIG = {
    "architectures": ["Qwen3ForCausalLM"],
    "model_type": "qwen3",
    "hidden_size": 5120,
    "intermediate_size": 25600,
    "head_dim": 128,
    "num_attention_heads": 64,
    "num_key_value_heads": 8,
    "num_hidden_layers": 64,
    "vocab_size": 151936,
    "torch_dtype": "bfloat16",
}
OPTIONS = WorkloadOptions(chip=TARGET.chip, op="auto", tp=8, cache="model")


def workload(tokens=None):
    """By default at the server's capture sizes and its budget for prefill, as `optimize` takes them."""
    options = replace(OPTIONS, tokens=tokens or server_tokens(OPTIONS))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "config.json"
        path.write_text(json.dumps(CONFIG))
        return read_workload([str(path)], options)


def tuned(shapes, **settings):
    """The results, and the CPU seconds that they took."""
    start, planned = time.process_time(), plan(shapes, Settings(**settings))
    results = planned.report({task.key: run_task(task) for task in planned.tasks}).results
    return results, time.process_time() - start


def step_times(results):
    steps = defaultdict(float)
    for result in results:
        if result.reach == "yes":
            steps[result.tokens] += result.count * result.best.time_us
    return steps


if __name__ == "__main__":
    tuned(workload((16, 2048)), budget=5)  # Kernels are recorded once, which neither side should pay for.
    shared, shared_seconds = tuned(workload(), share_work=True)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    apart, apart_seconds = tuned(workload())
    detail = f"{len(apart)} shapes: {shared_seconds:.1f} s against {apart_seconds:.1f} s"
    state("share of the CPU time of one by one", shared_seconds / apart_seconds, at_most=1 / 3, detail=detail)
    shares = [100 * one.best.time_us / both.best.time_us for one, both in zip(apart, shared, strict=True)]
    detail = f"worst shape {min(shares):.1f}"
    state(
        "share of its simulated speed, mean, %",
        geometric_mean(shares),
        at_least=99.5,
        detail=detail,
    )
    steps = step_times(shared)
    worst = min(100 * time_us / steps[tokens] for tokens, time_us in step_times(apart).items())
    print(f"  in the step that loses most: {worst:.1f}%")
    state("CPU seconds, in one process", shared_seconds, at_most=120)
    state("peak memory, MB", megabytes, at_most=500)
