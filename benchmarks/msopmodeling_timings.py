"""Call msopmodeling's API. `vendor_model.py` runs this file in that package's environment.

It reads a JSON list of requests, and prints the predicted time and the CPU seconds of each.
"""

import json
import logging
import sys
import time
from importlib.metadata import distribution

ROOT = distribution("msopmodeling").locate_file("tilesim")
TYPES = {"fp16": "FLOAT16", "bf16": "DT_BF16", "fp32": "FLOAT"}


def predict(m, n, k, dtype, chip, cores, tiles=None):
    from api.operator_api.op_latency_predict_engineering import op_latency_predict

    request = {
        "op_name": "MatMulV2",
        "input_shapes": [[m, k], [k, n]],
        "output_shapes": [[m, n]],
        "input_precision": [TYPES[dtype]] * 2,
        "output_precision": [TYPES[dtype]],
        "core_num": cores,
        "accelerator": str(ROOT / "core" / "config" / "arc_config" / chip / f"{chip}.yaml"),
        "tiling_config": tiles and [[["catlass", *tile]] for tile in tiles],
    }
    start = time.process_time()
    answer = op_latency_predict(request)
    return {"seconds": time.process_time() - start, "time_us": answer["latency"]}


if __name__ == "__main__":
    sys.path.insert(0, str(ROOT))  # Its modules import each other from there.
    logging.disable(logging.INFO)
    predict(256, 256, 256, "fp16", "910B1", 20)
    print(json.dumps([predict(**request) for request in json.load(sys.stdin)]))
