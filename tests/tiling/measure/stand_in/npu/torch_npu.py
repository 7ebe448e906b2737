"""A stand-in for torch_npu, over real torch or the one beside it. Its clock follows a script.

Like CANN, it reads the bank once and looks each call up by key. STAND_IN maps M to what happens: a time
in microseconds, or "wrong", "nan", "crash" or "hang", under "default" and under the name of each bank whose
record takes effect. A call on other operands than the last one takes half as long again.
"""

import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

import torch

SOC = os.environ.get("STAND_IN_SOC", "Ascend910B3")
SCRIPT = json.loads(os.environ["STAND_IN"])
ROOT = Path(os.environ["TUNE_BANK_PATH"])
FILE = ROOT / SOC / "unified_bank" / f"{SOC}_20_AiCore_MatMulV3_runtime_kb.json"
KEYS = [json.loads(line)["info_dict"] for line in FILE.read_text().splitlines()] if FILE.exists() else []

host_matmul = torch.matmul
state = SimpleNamespace(now_us=0.0, last_operand=None, outputs={}, nz=set())


class OnDevice(torch.Tensor):
    def cpu(self):
        return self.as_subclass(torch.Tensor)


class Event:
    def __init__(self, enable_timing):
        assert enable_timing

    def record(self):
        self.at_us = state.now_us

    def elapsed_time(self, end):
        return (end.at_us - self.at_us) / 1000


def npu_format_cast(tensor, code):
    assert code == 29 and torch.npu.config.allow_internal_format
    state.nz.add(tensor.data_ptr())
    return tensor


def product(bias, a, b):
    if not isinstance(a, OnDevice):
        return host_matmul(a, b)
    (m, k), n = a.shape, b.shape[1]
    key = {
        "m": -(-m // 16) * 16, "n": -(-n // 16) * 16, "k": k, "a_dtype": int(a.element_size() == 2),
        "trans_a_flag": not a.is_contiguous(), "trans_b_flag": not b.is_contiguous(),
        "b_format": 29 if b.data_ptr() in state.nz else 2, "bias_flag": bias is not None,
    }  # fmt: skip
    hit = any(key.items() <= known.items() for known in KEYS)
    action = SCRIPT[str(m)].get(ROOT.name if hit else "default", SCRIPT[str(m)]["default"])
    if action == "crash":
        os._exit(139)
    if action == "hang":
        time.sleep(600)
    if m not in state.outputs:
        exact = host_matmul(a.float(), b.float()) + (0 if bias is None else bias.float())
        state.outputs[m] = exact.to(a.dtype)
    if action in ("wrong", "nan"):
        state.outputs[m][-1, -1] = 1000 if action == "wrong" else float("nan")
    else:
        state.now_us += action * (1 if b.data_ptr() == state.last_operand else 1.5)
    state.last_operand = b.data_ptr()
    return state.outputs[m]


print("[INFO] CANN writes its log here too, sometimes with no newline", end="")
torch.Tensor.npu = lambda tensor: tensor.as_subclass(OnDevice)
torch.matmul, torch.addmm = lambda a, b: product(None, a, b), product
torch.npu = SimpleNamespace(
    Event=Event,
    config=SimpleNamespace(),
    matmul=SimpleNamespace(),
    get_device_name=lambda number: SOC,
    set_compile_mode=lambda jit_compile: None,
    set_device=lambda number: None,
    synchronize=lambda: None,
)
