import json
from dataclasses import replace

import pytest

from tests.tiling.workloads.models.samples import DENSE, EXPERTS, LATENT, layers
from tiling.errors import InputError
from tiling.workloads import read_workload
from tiling.workloads.models import serving

RANKED = LATENT | {"q_lora_rank": 64}
SPARSE = RANKED | {"model_type": "deepseek_v32", "index_topk": 9, "index_n_heads": 4, "index_head_dim": 16}
FLUX = {
    "_class_name": "FluxTransformer2DModel",
    "num_layers": 2,
    "num_single_layers": 3,
    "num_attention_heads": 2,
    "attention_head_dim": 32,
    "joint_attention_dim": 48,
    "pooled_projection_dim": 24,
    "in_channels": 16,
    "patch_size": 1,
}


def by_name(workload):
    return {shape.name: shape for shape in workload.shapes}


def test_nz_passes_over_the_head_and_fp32_weights(served, model):
    found = layers(served(RANKED, format_b="NZ"))
    assert found["o_proj"][0] == "7x512x256 bf16 NT NZ"
    assert found["experts.down_proj"][0] == "14x512x128 bf16 NN NZ groups=8"
    plain = {name for name, (problem, _) in found.items() if "NZ" not in problem}
    assert plain == {"lm_head", "router", "mla query product", "mla value product"}
    assert layers(model(DENSE, format_b="NZ"))["lm_head"][0] == "7x1024x512 bf16 NT"


def test_a_weight_of_one_row_stays_nd(served):
    gated = EXPERTS | {"model_type": "qwen2_moe", "shared_expert_intermediate_size": 64}
    workload = served(gated, format_b="NZ")
    assert layers(workload)["shared_expert_gate"][0] == "7x1x512 bf16 NT"
    assert "CANN refuses shared_expert_gate" in workload.notes[0]


def test_a_pipelines_folder_is_read_as_its_transformer(options, tmp_path):
    for part, config in {"transformer": FLUX, "text_encoder": DENSE, "vae": {}}.items():
        (tmp_path / part).mkdir()
        (tmp_path / part / "config.json").write_text(json.dumps(config))
    assert {shape.group for shape in read_workload([tmp_path], options).shapes} == {FLUX["_class_name"]}


def test_a_row_parallel_bias_gives_both_keys_and_one_call(served):
    workload = served(DENSE | {"bias": True}, tp=2, tokens=(7, 8))
    pair = [
        (str(s.problem), s.count) for s in workload.shapes if s.name.startswith("o_proj") and s.tokens == 7
    ]
    assert pair == [("7x512x256 bf16 NT bias", 6), ("7x512x256 bf16 NT", 6)]
    assert (len(workload.shapes), len(workload.calls)) == (12, 10)
    assert len(served(DENSE | {"bias": True}).shapes) == 5


def test_the_head_has_a_row_for_each_request(served):
    def rows(**given):
        return [s.problem.m for s in served(DENSE, tokens=(7, 900), **given).shapes if s.name == "lm_head"]

    assert (rows(), rows(max_num_seqs=4), rows(max_num_seqs=4, speculative_tokens=1)) == (
        [7, 256],
        [4, 4],
        [7, 8],
    )


def test_latent_attention_differs_between_decode_and_prefill(served):
    decode, prefill = (by_name(served(RANKED, tp=2, tokens=(tokens,))) for tokens in (7, 900))
    assert (prefill.keys() - decode.keys(), decode.keys() - prefill.keys()) == (
        {"kv_b_proj"},
        {"mla query product", "mla value product"},
    )
    query, value = decode["mla query product"], decode["mla value product"]
    assert (str(query.problem), query.op) == ("7x96x32 bf16 NN batch=4", "BatchMatMulV2")
    assert (str(value.problem), value.route.runs_as) == ("7x32x96 bf16 NN batch=4", "TransposeBatchMatMul")


def test_sparse_attention_never_runs_kv_b(served):
    found = layers(served(SPARSE, tokens=(900,)))
    assert "kv_b_proj" not in found
    assert (found["mla query product"][1], found["indexer.wk_weights_proj"][1]) == (6, 12)


def test_no_tiling_reaches_a_matmul_that_a_fused_op_takes(served):
    def fused(config, **given):
        shapes = served(config, **given).shapes
        return {
            s.name for s in shapes if s.called_as and (s.route.reach, s.route.runs_as) == ("no", s.called_as)
        }

    prologue = {"fused_qkv_a_proj", "q_b_proj", "mla query product"}
    assert prologue | {"experts.gate_up_proj"} <= fused(SPARSE, quantize="w8a8", tokens=(1024,))
    assert not prologue & fused(SPARSE, quantize="w8a8", tokens=(1025,))
    assert fused(DENSE, tp=2, sequence_parallel=True, tokens=(1001,)) == {"o_proj", "down_proj"}
    assert not fused(DENSE, tp=2, sequence_parallel=True, tokens=(1000,))


def test_the_router_of_latent_attention_is_fp32_from_cann_9(served):
    assert layers(served(LATENT))["router"][0] == "7x8x512 fp32 NT"
    assert layers(served(LATENT, cann="8.5", format_b="NZ"))["router"][0] == "7x8x512 bf16 NT"
    assert layers(served(EXPERTS))["router"][0] == "7x8x512 bf16 NT"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"tp": 2}, "14x128x512 bf16 NN groups=8"),
        ({"tp": 2, "ep": 2}, "7x256x512 bf16 NN groups=4"),
        ({"tp": 2, "dp": 2}, "28x64x512 bf16 NN groups=8"),
        ({"tp": 2, "dp": 2, "ep": 4}, "7x256x512 bf16 NN groups=2"),
        ({"tp": 2, "ep": 4}, "7x256x512 bf16 NN groups=2"),
        ({"further": {"skew": 1.5}}, "14x256x512 bf16 NN groups=8 skew=1.5"),
        ({"tp": 4, "ep": 4, "further": {"group_sizes": (3, 6)}}, "9x256x512 bf16 NN groups=2"),
    ],
)
def test_routed_experts_are_grouped_problems(served, given, expected):
    shape = by_name(served(EXPERTS, **given))["experts.gate_up_proj"]
    assert (str(shape.problem), shape.op, shape.count) == (expected, "GroupedMatmul", 6)


def test_sequence_parallelism_shares_out_the_tokens(served):
    found = layers(served(RANKED, tp=4, sequence_parallel=True))
    assert found["o_proj"][0] == "8x512x64 bf16 NT"
    assert found["fused_qkv_a_proj"][0] == "2x176x512 bf16 NT"
    assert found["shared_experts.gate_up_proj"][0] == "2x512x512 bf16 NT"
    assert (found["router"][0], found["lm_head"][0]) == ("2x8x512 fp32 NT", "7x256x512 bf16 NT")


@pytest.mark.parametrize(
    ("config", "given", "message"),
    [
        (EXPERTS, {"tp": 2, "dp": 2, "ep": 2}, "over all 4 ranks"),
        (EXPERTS, {"dp": 3}, "--tp 1 with --dp 3 is impossible.*moe_intermediate_size = 128"),
        (EXPERTS, {"further": {"group_sizes": (1, 2)}}, "8 groups but 2 group sizes"),
        (DENSE, {"sequence_parallel": True}, "needs --tp above 1"),
        (FLUX, {"tp": 2}, "unsharded"),
        (FLUX, {"quantize": "w8a8"}, "applies to a language model"),
        (SPARSE | {"index_topk_freq": 4}, {}, "marks a variant"),
    ],
)
def test_refusals(served, config, given, message):
    with pytest.raises(InputError, match=message):
        served(config, **given)


def test_a_diffusion_transformer_has_image_text_and_batch_rows(model):
    found = layers(model(FLUX, tokens=(100,), text_tokens=20, further={"batch": 2}))
    assert found["single proj_out"] == ("120x64x320 bf16 NT bias", 3)
    assert found["text mlp in"] == ("20x256x64 bf16 NT bias", 2)
    assert found["modulation"] == ("2x384x64 bf16 NT bias", 4)


def test_the_token_counts_of_a_server(options, laid_out):
    assert len(serving.capture_sizes(options)) == 35
    assert laid_out(DENSE, tokens=()).at_server_tokens().tokens[-3:] == (248, 256, 2048)
    assert laid_out(DENSE).at_server_tokens().tokens == (7,)
    assert serving.capture_sizes(replace(options, max_num_seqs=1000))[-2:] == (496, 512)
    assert serving.capture_sizes(replace(options, max_num_seqs=8, speculative_tokens=2)) == (3, 6, 9, 18, 24)
    shared = replace(options, max_num_seqs=40, tp=16, sequence_parallel=True)
    assert serving.server_tokens(shared) == (16, 32, 2048)


def test_padding_changes_all_the_layers_of_a_width(laid_out):
    model = laid_out(LATENT, tp=2, ep=2)
    widths = {width.key: width for width in model.mlp_widths()}
    assert {key: (width.size, width.shards) for key, width in widths.items()} == {
        "intermediate_size": (1536, 2),
        "moe_intermediate_size": (128, 2),
    }
    before, after = (layers(each.workload()) for each in (model, model.padded("moe_intermediate_size", 160)))
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {layer.name for layer in widths["moe_intermediate_size"].layers}
    assert (len(changed), after["experts.down_proj"][0]) == (4, "7x512x160 bf16 NN groups=4")


def test_a_model_is_laid_out_again(laid_out):
    model = laid_out(EXPERTS | {"attention_bias": True}, tp=2, ep=2)
    assert model.under(tp=4).options.ep == 4
    assert layers(model.with_vocabulary_shards_of(384).workload())["lm_head"][0] == "7x768x512 bf16 NT"
    roles = {shape.name: model.layer_of(shape.name).role for shape in model.workload().shapes}
    assert (roles["o_proj (other ranks)"], roles["experts.down_proj"]) == ("attention", "expert")
