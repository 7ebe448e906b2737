"""A stand-in for torch_npu, over real torch or the one beside it. Its clock follows a script.

Like CANN, it reads the banks once and looks each call up by key. STAND_IN maps a call ("MxNxK NZ", or else M)
to what happens: a time in microseconds, or "wrong", "nan", "crash" or "hang", under "default" and under the
name of each bank whose tiling takes effect. A probe's bank counts as "control". "op" names the op type that
runs the call, and "key" gives fields of the key that differ from the usual form. A call on other operands
than the last one takes half as long again, and outside a graph none beats the launch from Python.
"""

import contextlib
import json
import os
import time
from pathlib import Path
from types import SimpleNamespace

import torch

SOC = os.environ.get("STAND_IN_SOC", "Ascend910B3")
SCRIPT = json.loads(os.environ["STAND_IN"])
ROOT = Path(os.environ["TUNE_BANK_PATH"])
TRIAL = "control" if ROOT.name.startswith("probe") else ROOT.name.partition("-")[0]
LAUNCH_US = 20
RECORDS = [
    json.loads(line)
    for file in (ROOT / SOC / "unified_bank").glob(f"{SOC}_*_AiCore_*_runtime_kb.json")
    for line in file.read_text().splitlines()
]

host_matmul = torch.matmul
state = SimpleNamespace(now_us=0.0, last_operand=None, outputs={}, nz=set(), graph=None, packed={})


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


class NPUGraph:
    def __init__(self):
        self.kernels = []

    def replay(self):
        for kernel in self.kernels:
            state.now_us += duration(*kernel)


@contextlib.contextmanager
def capture(graph):
    if TRIAL in os.environ.get("STAND_IN_NO_GRAPH", ""):
        raise RuntimeError("the stream cannot be captured")
    state.graph = graph
    yield
    state.graph = None


def duration(time_us, operand):
    same, state.last_operand = operand == state.last_operand, operand
    return time_us if same else 1.5 * time_us


def has_record(op, key):
    """A key of an op type's own has none of these fields, so any of its records answers."""
    known = (record["info_dict"] for record in RECORDS if record["op"] == op)
    return any("b_format" not in fields or key.items() <= fields.items() for fields in known)


def launch(op, a, b, compute, *, hinted=False, **flags):
    assert isinstance(a, OnDevice) and isinstance(b, OnDevice) and a.dtype == b.dtype
    (m, k), n, nz = a.shape[-2:], b.shape[-1], b.data_ptr() in state.nz
    name = f"{m}x{n}x{k}{' NZ' if nz else ''}"
    script = SCRIPT.get(name) or SCRIPT[str(m)]
    key = {
        "m": -(-m // 16) * 16, "n": -(-n // 16) * 16, "k": k, "a_dtype": {1: 2, 2: 1, 4: 0}[a.element_size()],
        "trans_a_flag": not a.is_contiguous(), "trans_b_flag": not b.is_contiguous(),
        "b_format": 29 if nz else 2, "aub_double_num": 1.0, **flags, **script.get("key", {}),
    }  # fmt: skip
    hit = hinted or has_record(script.get("op", op), key)
    action = script.get(TRIAL if hit else "default", script["default"])
    if action == "crash":
        os._exit(139)
    if action == "hang":
        time.sleep(600)
    call = op, name, a.dtype, json.dumps(key)
    if call not in state.outputs:
        assert state.graph is None, "an op must run once before it is captured"
        state.outputs[call] = compute()
    if action in ("wrong", "nan"):
        state.outputs[call].reshape(-1)[0] = 127 if action == "wrong" else float("nan")
    elif state.graph:
        state.graph.kernels.append((action, b.data_ptr()))
    else:
        state.now_us += max(LAUNCH_US, duration(action, b.data_ptr()))
    return state.outputs[call]


def product(bias, a, b):
    if not isinstance(a, OnDevice):
        return host_matmul(a, b)

    def compute():
        return (host_matmul(a.float(), b.float()) + (0 if bias is None else bias.float())).to(a.dtype)

    return launch("MatMulV3", a, b, compute, bias_flag=bias is not None)


def npu_format_cast(tensor, code):
    assert code == 29 and torch.npu.config.allow_internal_format
    state.nz.add(tensor.data_ptr())
    return tensor


def clone(tensor):
    """New memory is ND, whatever lay at its address before."""
    copy = torch.Tensor.clone(tensor)
    state.nz.discard(copy.data_ptr())
    return copy


def npu_trans_quant_param(scale):
    assert scale.dtype == torch.float32
    packed = scale.to(torch.int64)
    state.packed[packed.data_ptr()] = scale
    return packed


def dequantised(a, b, bias, scale, row_scale, output_dtype):
    sums, whole = host_matmul(a.float(), b.float()), bias is not None and bias.dtype == torch.int32
    sums = sums + bias.float() if whole else sums
    if scale is not None and output_dtype != torch.int32:
        sums = sums * scale.float()
    if row_scale is not None:
        assert row_scale.dtype == torch.float32
        sums = sums * row_scale.reshape(-1, 1)
    sums = sums if whole or bias is None else sums + bias.float()
    return (sums.round().clip(-128, 127) if output_dtype == torch.int8 else sums).to(output_dtype)


def npu_quant_matmul(x, weight, scale, *, pertoken_scale=None, bias=None, output_dtype=None):
    assert x.dtype == torch.int8
    by_fixpipe = pertoken_scale is None and output_dtype in (torch.float16, torch.int8)
    assert (scale.dtype == torch.int64) == by_fixpipe
    scale = state.packed[scale.data_ptr()] if by_fixpipe else scale
    return launch(
        "QuantBatchMatmulV3", x, weight,
        lambda: dequantised(x, weight, bias, scale, pertoken_scale, output_dtype),
        bias_flag=bias is not None and bias.dtype == torch.int32, reserved_bool=len(scale) > 1,
        out_dtype={torch.int8: 2, torch.int32: 3}.get(output_dtype, 1),
    )  # fmt: skip


def npu_grouped_matmul(
    x, weight, *, group_list, split_item, group_type, group_list_type, bias=None, scale=None,
    per_token_scale=None, tuning_config=None, output_dtype=None,
):  # fmt: skip
    (a,), (b,) = x, weight
    assert (split_item, group_type, group_list_type, group_list.dtype) == (2, 0, 1, torch.int64)
    assert isinstance(group_list, OnDevice) and len(group_list) == len(b)
    assert not tuning_config or 0 <= tuning_config[0] <= len(a)

    def compute():
        parts, first = [], 0
        for expert, size in enumerate(group_list.tolist()):
            rows, first = slice(first, first + size), first + size
            own = (
                bias and bias[0][expert],
                scale and scale[0][expert],
                per_token_scale and per_token_scale[0][rows],
            )
            parts.append(dequantised(a[rows], b[expert], *own, output_dtype or a.dtype))
        # Rows that no expert has hold anything.
        return torch.cat([*parts, torch.randn(len(a) - first, b.shape[-1]).to(parts[0].dtype).npu()])

    return [launch("GroupedMatmul", a, b, compute, hinted=bool(tuning_config))]


print("[INFO] CANN writes its log here too, sometimes with no newline", end="")
OnDevice.clone = clone
torch.Tensor.npu = lambda tensor: tensor.as_subclass(OnDevice)
torch.matmul, torch.addmm, torch.baddbmm = lambda a, b: product(None, a, b), product, product
torch.npu = SimpleNamespace(
    Event=Event,
    NPUGraph=NPUGraph,
    graph=capture,
    config=SimpleNamespace(),
    matmul=SimpleNamespace(),
    get_device_name=lambda number: SOC,
    set_compile_mode=lambda jit_compile: None,
    set_device=lambda number: None,
    synchronize=lambda: None,
)
