import random
from dataclasses import replace

import numpy as np
import pytest

from simulator import get_chip
from simulator.errors import TilewrightError
from tiling.ops.quant_batch_matmul_v3 import kernels
from tiling.ops.quant_batch_matmul_v3.default import host_tiling
from tiling.ops.quant_batch_matmul_v3.host_tiling import KernelName
from tiling.problem import Problem, Target
from tiling.registry import get_op
from tiling.simulate.verify import verify

OP = get_op("QuantBatchMatmulV3")
TARGET = Target(get_chip("910B3"))
STATIC = {"per_token": False}
MODES = [
    {"out_dtype": "bf16"},
    {"bias": True, "bias_dtype": "fp16"},
    {"bias": True, "per_tensor": True},
    {"out_dtype": "bf16", "bias": True, **STATIC},
    {"out_dtype": "bf16", "bias": True, "bias_dtype": "fp32", "per_tensor": True, **STATIC},
    {"bias": True, **STATIC},
    {"out_dtype": "int8", "per_tensor": True, **STATIC},
    {"out_dtype": "int32"},
]


def int8(m, n, k, **members):
    return Problem(m=m, n=n, k=k, dtype="int8", **{"format_b": "NZ"} | members)


@pytest.mark.parametrize(
    ("kernel", "problem", "given"),
    [
        ("cube", int8(40, 200, 300, **MODES[5]), {}),
        ("cube", int8(20, 700, 100, **STATIC), {"n_l0": 32}),
        ("cube", int8(40, 200, 300, **MODES[6]), {}),
        ("cube", int8(40, 200, 300, trans_b=True, **MODES[7]), {}),
        ("bf16", int8(40, 200, 300, **MODES[3]), {}),
        # Over 13 tiles a call, and over 15 a row, change the signals.
        ("bf16", int8(20, 600, 70, **MODES[4]), {"m_l0": 1, "n_l0": 2, "m_dim": 1, "n_dim": 1}),
        ("token_opt", int8(9, 1100, 70, **MODES[1]), {"n_l0": 2, "n_dim": 1}),
        ("token", int8(100, 200, 300, **MODES[2]), {"m_l0": 2, "n_l0": 4, "m_dim": 1, "n_dim": 2}),
        ("basic_cube", int8(8, 2048, 128, **MODES[5]), {}),
        ("basic_bf16", int8(260, 1100, 1024, **MODES[3]), {}),
        ("basic_token", int8(260, 1100, 1024, **MODES[0]), {}),
    ],
)
def test_each_kernel_computes_the_defined_result(kernel, problem, given):
    tiling = OP.complete(given, problem, TARGET)
    assert OP.derived(tiling, problem, TARGET)["kernel"] == kernel
    assert verify(OP, tiling, problem, TARGET) < 2**-8


def test_two_vector_cores_share_tiles_that_reuse_their_slots(monkeypatch):
    problem = int8(260, 1100, 1024, **MODES[0])
    tiling = OP.default(problem, TARGET).tiling
    host = replace(host_tiling(tiling, problem, TARGET), kernel=KernelName.BASIC_TOKEN_2V, usedCoreNum=3)
    monkeypatch.setattr(type(OP), "launch", lambda *_, **__: kernels.launch(host, problem, "9.1"))
    assert verify(OP, tiling, problem, TARGET) < 2**-8


def test_the_reference_follows_the_order_of_bias_and_scales():
    product, inputs = np.array([[10.0]]), {"bias": np.array([[2.0]]), "scale": np.array([[3.0]])}
    tokens = {"token": np.array([[0.5]])}
    assert OP.reference(int8(1, 1, 1, bias=True), product, inputs | tokens) == 18
    assert OP.reference(int8(1, 1, 1, bias=True, bias_dtype="fp32"), product, inputs | tokens) == 17
    assert OP.reference(int8(1, 1, 1, bias=True, out_dtype="int32"), product, inputs) == 12
    assert OP.reference(int8(1, 1, 1, **STATIC), product, {"scale": np.array([[1 + 2**-11]])}) == 10


def test_more_blocks_than_cores_leave_the_output_unwritten():
    problem = int8(32, 1024, 64, **MODES[0])
    tiling = OP.complete({"m_l0": 2, "n_l0": 2, "m_dim": 1, "n_dim": 32}, problem, TARGET)
    assert [v.rule for v in OP.check(tiling, problem, TARGET)] == ["grid"]
    with pytest.raises(TilewrightError):
        verify(OP, tiling, problem, TARGET)


@pytest.mark.slow
def test_any_legal_record_is_right_in_every_mode():
    draw, verified = random.Random(0), 0
    while verified < 120:
        layout = {"format_b": draw.choice(["ND", "NZ"]), "trans_b": draw.random() < 0.3}
        problem = int8(*(draw.randint(1, top) for top in (150, 500, 600)), **draw.choice(MODES), **layout)
        tops = {"m_dim": 4, "n_dim": 5, "m_l0": 5, "n_l0": 8, "k_l0": 4, "k_al1": 24, "k_bl1": 24}
        tops |= dict.fromkeys(("m_al1", "n_bl1", "db_al1", "db_bl1", "db_l0c"), 2)
        tiling = OP.complete({name: draw.randint(1, top) for name, top in tops.items()}, problem, TARGET)
        if not any(v.hard for v in OP.check_record(tiling, problem, TARGET)):
            target = replace(TARGET, cann=draw.choice(["8.1", "9.1"]))
            assert verify(OP, tiling, problem, target) < 2**-7, (problem, tiling)
            verified += 1
