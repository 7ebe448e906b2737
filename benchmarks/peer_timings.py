"""Time ZigZag and SCALE-Sim. `peers.py` runs this file in their environment and reads its last line."""

import json
import logging
import sys
import tempfile
import time
from pathlib import Path

SCALE_SIM_CONFIG = """
[general]
run_name = gemm
[run_presets]
InterfaceBandwidth = CALC
UseRamulatorTrace = False
[architecture_presets]
ArrayHeight = 16
ArrayWidth = 16
IfmapSramSzkB = 256
FilterSramSzkB = 256
OfmapSramSzkB = 128
IfmapOffset = 0
FilterOffset = 10000000
OfmapOffset = 20000000
Dataflow = ws
ReadRequestBuffer = 32
WriteRequestBuffer = 32
[layout]
IfmapCustomLayout = False
FilterCustomLayout = False
IfmapSRAMBankBandwidth = 10
IfmapSRAMBankNum = 10
IfmapSRAMBankPort = 2
FilterSRAMBankBandwidth = 10
FilterSRAMBankNum = 10
FilterSRAMBankPort = 2
[sparsity]
SparsitySupport = false
"""


def zigzag(m, n, k, folder):
    """CPU seconds of one search on the bundled `ascend_like` hardware, and of one evaluation within it."""
    import zigzag
    from zigzag.api import get_hardware_performance_zigzag
    from zigzag.cost_model.cost_model import CostModelEvaluation

    spent, evaluate = [], CostModelEvaluation.__init__

    def timed(*arguments, **options):
        start = time.process_time()
        evaluate(*arguments, **options)
        spent.append(time.process_time() - start)

    layer = {
        "id": 0,
        "operator_type": "Gemm",
        "equation": "O[ox][k]+=I[ox][c]*W[c][k]",
        "loop_dims": ["OX", "K", "C"],
        "loop_sizes": [m, n, k],
        # The registers of that hardware hold nothing wider.
        "operand_precision": {"W": 8, "I": 8, "O": 16, "O_final": 8},
        "operand_source": {"I": 0, "W": 0},
    }
    (folder / "layer.yaml").write_text(json.dumps([layer]))
    inputs = Path(zigzag.__file__).with_name("inputs")
    hardware, mapping = (str(inputs / kind / "ascend_like.yaml") for kind in ("hardware", "mapping"))
    logging.disable(logging.WARNING)
    CostModelEvaluation.__init__ = timed
    start = time.process_time()
    get_hardware_performance_zigzag(
        str(folder / "layer.yaml"), hardware, mapping, dump_folder=str(folder), loma_show_progress_bar=False
    )
    search = time.process_time() - start
    CostModelEvaluation.__init__ = evaluate
    return {"search": search, "evaluation": sum(spent) / len(spent)}


def scale_sim(m, n, k, folder):
    """CPU seconds of one simulation on a weight-stationary array of 16 x 16, the size of a fractal."""
    from scalesim.scale_sim import scalesim

    files = {
        "config": SCALE_SIM_CONFIG,
        "topology": f"Layer,M,N,K,\ngemm,{m},{n},{k},\n",
        "layout": "Layer,\n",
    }
    for name, text in files.items():
        (folder / name).write_text(text)
    paths = {name: str(folder / name) for name in files}
    run = scalesim(save_disk_space=True, verbose=False, input_type_gemm=True, **paths)
    start = time.process_time()
    run.run_scale(str(folder))
    return {"evaluation": time.process_time() - start}


if __name__ == "__main__":
    peer, *shapes = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        measure = {"zigzag": zigzag, "scalesim": scale_sim}[peer]
        print(json.dumps({shape: measure(*map(int, shape.split("x")), Path(scratch)) for shape in shapes}))
