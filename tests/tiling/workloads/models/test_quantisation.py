import json
from dataclasses import replace

import pytest

from tests.tiling.workloads.models.samples import DENSE, EXPERTS, LATENT, layers
from tiling.errors import InputError
from tiling.workloads import read_workload

STATIC, DYNAMIC = "int8 NN NZ bias out=bf16 static", "int8 NN NZ out=bf16"
MODULES = [*(f"self_attn.{x}_proj" for x in "qkvo"), *(f"mlp.{x}_proj" for x in ("gate", "up", "down"))]


def kinds(workload):
    return {name: (problem.partition(" ")[2], count) for name, (problem, count) in layers(workload).items()}


def description(scheme="W8A8", modules=MODULES):
    return {f"model.layers.{i}.{module}.weight": scheme for i in range(7) for module in modules}


def compressed(ignore=(), targets=("Linear",), **inputs):
    group = {
        "targets": targets,
        "weights": {"num_bits": 8, "strategy": "channel", "type": "int"},
        "input_activations": {"num_bits": 8, "strategy": "token", "dynamic": True} | inputs,
    }
    settings = {"quant_method": "compressed-tensors", "config_groups": {"group_0": group}, "ignore": ignore}
    return {"quantization_config": settings}


@pytest.fixture
def folder(tmp_path, options):
    def read(config, described, name="quant_model_description.json", **given):
        (tmp_path / "config.json").write_text(json.dumps(config))
        (tmp_path / name).write_text(json.dumps(described))
        return read_workload([tmp_path], replace(options, **{"op": "auto", "tokens": (7,)} | given))

    return read


def test_a_description_is_counted_layer_by_layer(folder):
    described = description() | description("W8A8_DYNAMIC", MODULES[4:])
    described |= {"model.layers.2.mlp.down_proj.weight": "FLOAT", "version": "1.0", "metadata": {}}
    assert kinds(folder(DENSE, described, tp=2)) == {
        "qkv_proj": (STATIC, 6),
        "o_proj": (STATIC, 6),
        "o_proj (other ranks)": (STATIC.replace(" bias", ""), 6),
        "gate_up_proj": (DYNAMIC, 6),
        "down_proj (W8A8_DYNAMIC)": (DYNAMIC, 5),
        "down_proj (FLOAT)": ("bf16 NT", 1),
        "lm_head": ("bf16 NT", 1),
    }


def test_with_one_op_type_quantised_layers_are_skipped(folder):
    workload = folder(DENSE, description(modules=MODULES[:6]), op="MatMulV3")
    assert list(layers(workload)) == ["down_proj", "lm_head"]
    assert len(workload.skipped) == 3
    assert "omits some or all of down_proj" in workload.notes[0]


def test_expert_0_speaks_for_all(folder):
    modules = [
        f"mlp.{owner}.{x}_proj" for owner in ("experts.0", "shared_experts") for x in ("gate", "up", "down")
    ]
    found = kinds(folder(LATENT, description("W8A8_DYNAMIC", modules), name="quant_model_description_x.json"))
    assert found["experts.gate_up_proj"] == ("int8 NN NZ out=int32 groups=8", 5)
    assert found["experts.down_proj"] == (f"{DYNAMIC} groups=8", 5)
    assert found["shared_experts.gate_up_proj"] == ("int8 NN NZ out=int32", 5)


def test_other_schemes_are_skipped_by_name(folder):
    workload = folder(DENSE, description("W8A16"))
    assert list(layers(workload)) == ["lm_head"]
    assert all("W8A16" in item.reason for item in workload.skipped)


@pytest.mark.parametrize(
    ("described", "message"),
    [
        (description() | {"model.layers.3.self_attn.k_proj.weight": "FLOAT"}, "qkv_proj in layer 3"),
        ({"version": 1}, "gives no scheme"),
        ([], "quant_model_description.json beside it"),
    ],
)
def test_a_bad_description_is_refused(folder, described, message):
    with pytest.raises(InputError, match=message):
        folder(DENSE, described)


def test_compressed_tensors(served):
    ignore = ["re:.*down_proj", "model.layers.0.self_attn.o_proj"]
    assert kinds(served(DENSE | compressed(ignore), format_b="NZ")) == {
        "qkv_proj": (DYNAMIC, 6),
        "o_proj (FLOAT)": ("bf16 NT", 1),
        "o_proj (W8A8_DYNAMIC)": (DYNAMIC, 5),
        "gate_up_proj": (DYNAMIC, 6),
        "down_proj": ("bf16 NT", 6),
        "lm_head": ("bf16 NT", 1),
    }
    static = kinds(served(DENSE | compressed(targets=["re:.*mlp"], strategy="tensor", dynamic=False)))
    assert (static["down_proj"][0], static["o_proj"][0]) == (STATIC.replace(" bias", ""), "bf16 NT")


def test_a_pattern_counts_only_layers_of_its_kind(served):
    found = kinds(served(EXPERTS | {"mlp_only_layers": [1]} | compressed([r"re:model\.layers\.1\."])))
    assert (found["down_proj"], found["experts.down_proj"]) == (("bf16 NT", 1), (f"{DYNAMIC} groups=8", 5))


def test_a_pattern_that_backtracks_takes_no_time(served):
    assert kinds(served(DENSE | compressed(["re:(.*)*(.*)*!"])))["o_proj"] == (DYNAMIC, 6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (compressed(type="float"), "no scheme on these chips"),
        (compressed(symmetric=False), "no scheme on these chips"),
        (compressed(["re:("]), "malformed"),
        (compressed(targets=3), "group_0.targets"),
    ],
)
def test_other_compressed_tensors_are_refused(served, settings, message):
    with pytest.raises(InputError, match=message):
        served(DENSE | settings)
    assert kinds(served(DENSE | settings, quantize="none"))["o_proj"] == ("bf16 NT", 6)


def test_mindie_marks_the_config(served):
    workload = served(DENSE | {"quantize": "w8a8"})
    assert kinds(workload)["o_proj"] == (STATIC, 6)
    assert "says which layers" in workload.notes[0]


def test_what_if_w8a8(served):
    found = kinds(served(LATENT, quantize="w8a8", tokens=(900,)))
    assert (found["o_proj"][0], found["shared_experts.down_proj"][0]) == (STATIC, DYNAMIC)
    assert {name for name, (kind, _) in found.items() if "int8" not in kind} == {
        "kv_b_proj",
        "router",
        "lm_head",
    }
    assert layers(served(DENSE, dtype="int8")) == layers(served(DENSE, quantize="w8a8-dynamic"))
