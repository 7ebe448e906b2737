import json
from dataclasses import replace

import pytest

from simulator import TilewrightError
from tests.tiling.workloads.models.samples import DENSE, EXPERTS, LATENT, layers
from tiling.errors import InputError
from tiling.workloads import read_workload


def test_a_dense_model_on_one_rank(model):
    assert layers(model(DENSE, tp=4)) == {
        "qkv_proj": ("7x256x512 bf16 NT", 6),
        "o_proj": ("7x512x128 bf16 NT", 6),
        "gate_up_proj": ("7x768x512 bf16 NT", 6),
        "down_proj": ("7x512x384 bf16 NT", 6),
        "lm_head": ("7x256x512 bf16 NT", 1),
    }


def test_relatives(model):
    assert layers(model(DENSE | {"model_type": "mistral"})) == layers(model(DENSE))
    by_architecture = DENSE | {"model_type": None, "architectures": ["Qwen2ForCausalLM"]}
    assert [shape.name for shape in model(by_architecture).shapes if shape.problem.bias] == ["qkv_proj"]
    assert layers(model(DENSE | {"num_key_value_heads": None}))["qkv_proj"][0] == "7x1536x512 bf16 NT"


def test_latent_attention_without_a_query_rank(model):
    found = layers(model(LATENT, tp=2))
    assert found["q_proj"] == ("7x192x512 bf16 NT", 6)
    assert found["kv_a_proj_with_mqa"] == ("7x112x512 bf16 NT", 6)
    assert found["shared_experts.gate_up_proj"] == ("7x256x512 bf16 NT", 5)
    assert found["down_proj"][1] == 1
    assert "q_b_proj" not in found


def test_training_adds_both_gradient_products(model):
    found = layers(model(DENSE | {"mlp_bias": True}, training=True))
    assert found["down_proj"] == ("7x512x1536 bf16 NT bias", 6)
    assert found["down_proj (input gradient)"] == ("7x1536x512 bf16 NN", 6)
    assert found["down_proj (weight gradient)"] == ("512x1536x7 bf16 TN", 6)


def test_the_dtype_comes_from_the_config_unless_given(model):
    assert model(DENSE, dtype="fp32").shapes[0].problem.dtype == "fp32"
    assert model(DENSE | {"torch_dtype": None}).shapes[0].problem.dtype == "fp16"
    assert "quantised" in model(DENSE | {"quantization_config": {}}).notes[0]


def test_each_token_count_has_every_layer(model):
    assert [(s.tokens, s.problem.m) for s in model(DENSE, tokens=(1, 96)).shapes] == [(1, 1)] * 5 + [
        (96, 96)
    ] * 5


def test_experts_are_skipped_with_their_share_of_the_flops(model):
    workload = model(EXPERTS | {"mlp_only_layers": [0]})
    dense = sum(shape.problem.n * shape.problem.k * shape.count for shape in workload.shapes)
    routed = 5 * 2 * 3 * 128 * 512
    assert sum(item.flops_share for item in workload.skipped) == pytest.approx(
        routed / (routed + dense), abs=1e-3
    )
    assert (layers(workload)["router"][1], layers(workload)["down_proj"][1]) == (5, 1)


def test_expert_parallelism_keeps_experts_whole(model):
    assert "N 64, K 512; 6 layers x 8 experts" in model(EXPERTS, tp=4).skipped[0].what
    assert "N 256, K 512; 6 layers x 2 experts" in model(EXPERTS, tp=4, ep=4).skipped[0].what


@pytest.mark.parametrize(
    ("config", "given", "message"),
    [
        (DENSE, {"tp": 3}, "--tp 3 is impossible: it does not divide num_attention_heads = 8"),
        (DENSE | {"num_key_value_heads": 3}, {"tp": 2}, "num_key_value_heads = 3, nor the other way round"),
        (DENSE, {"ep": 2}, "has no experts"),
        (EXPERTS, {"ep": 3}, "does not divide the 8 experts"),
        (DENSE | {"model_type": "mamba"}, {}, "architecture 'mamba' is unknown"),
        (DENSE | {"architectures": ["LlavaForCausalLM"]}, {}, "'LlavaForCausalLM' is unknown"),
        (DENSE | {"hidden_size": None}, {}, "has no hidden_size"),
        (DENSE | {"hidden_size": "1 + 1"}, {}, "hidden_size must be a whole number"),
        (DENSE | {"hidden_size": float("nan")}, {}, "hidden_size must be a whole number"),
        (DENSE | {"num_attention_heads": 0}, {}, "a size of 0"),
        (DENSE | {"num_hidden_layers": 0}, {}, "num_hidden_layers must be at least 1"),
        (DENSE | {"intermediate_size": 2**30}, {}, "N of gate_up_proj .* above the limit"),
        (DENSE | {"torch_dtype": "float8_e4m3fn"}, {}, "give --dtype"),
        (DENSE | {"text_config": 3}, {}, "text_config must be a JSON object"),
        (EXPERTS | {"mlp_only_layers": 3}, {}, "must be a list"),
        (DENSE, {"tokens": tuple(range(1, 30_000))}, "100,000 distinct problems"),
        ({"top_k": 5}, {}, "has no model_type"),
    ],
)
def test_refusals_give_the_reason(model, config, given, message):
    with pytest.raises(TilewrightError, match=message):
        model(config, **given)


@pytest.mark.parametrize(
    ("text", "message"), [('{"a": 1,', "not valid JSON"), ('{"a":' * 50_000, "nests too deeply")]
)
def test_broken_json_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_models_folder(options, tmp_path):
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "1_Pooling" / "config.json").write_text("{}")
    (tmp_path / "generation_config.json").write_text('{"top_k": 5}')
    (tmp_path / "model.safetensors").write_bytes(bytes(100))
    (tmp_path / "config.json").write_text(json.dumps(DENSE), encoding="utf-8-sig")
    assert len(read_workload([tmp_path], replace(options, tokens=(1,))).shapes) == 5


def test_two_models_of_one_family_are_totalled_apart(options, tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(json.dumps(DENSE))
    assert (
        len({shape.group for shape in read_workload([tmp_path / "a", tmp_path / "b"], options).shapes}) == 2
    )


# Published sizes, and the parameters that each model is known to have.
@pytest.mark.parametrize(
    ("model_type", "sizes", "more", "billions"),
    [
        ("gemma2", (3584, 14336, 16, 8, 42, 256000), {"tie_word_embeddings": True}, 9.24),
        ("glm4", (6144, 23040, 48, 2, 61, 151552), {}, 32.6),
        ("seed_oss", (5120, 27648, 80, 8, 64, 155136), {}, 36.2),
        ("starcoder2", (6144, 24576, 48, 4, 40, 49152), {}, 16.0),
        ("gpt_neox", (6144, 24576, 64, None, 44, 50432), {}, 20.6),
        ("olmoe", (2048, 1024, 16, 16, 16, 50304), {"num_experts": 64, "num_experts_per_tok": 8}, 6.92),
        (
            "chatglm",
            (4096, None, 32, None, None, None),
            {"num_layers": 28, "ffn_hidden_size": 13696, "padded_vocab_size": 65024}
            | {"multi_query_attention": True, "multi_query_group_num": 2},
            6.24,
        ),
    ],
)
def test_the_layers_add_up_to_the_models_size(served, model_type, sizes, more, billions):
    config = dict(zip(DENSE, (model_type, *sizes), strict=False)) | more
    weights = [s.problem.n * s.problem.k * (s.problem.groups or 1) * s.count for s in served(config).shapes]
    embedding = 0 if more.get("tie_word_embeddings") else weights[-1]
    assert (sum(weights) + embedding) / 1e9 == pytest.approx(billions, rel=0.005)
