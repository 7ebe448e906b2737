import json

import numpy as np
import pytest

from tiling.checkpoint import tensors

safetensors = pytest.importorskip("safetensors.numpy", reason="the pad extra is not installed")

HIDDEN, WIDTH, EXPERT, EXPERTS = 8, 12, 6, 4
DENSE = {
    "model_type": "llama",
    "hidden_size": HIDDEN,
    "intermediate_size": WIDTH,
    "num_attention_heads": 2,
    "num_hidden_layers": 2,
    "vocab_size": 10,
}
MIXTURE = DENSE | {
    "model_type": "glm4_moe",
    "first_k_dense_replace": 1,
    "n_routed_experts": EXPERTS,
    "n_shared_experts": 2,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": EXPERT,
}


def mlp(prefix, width, fused=False, bias=False):
    rows = {"gate_up_proj": 2 * width} if fused else {"gate_proj": width, "up_proj": width}
    shapes = {f"{prefix}.{name}.weight": (n, HIDDEN) for name, n in rows.items()}
    shapes[f"{prefix}.down_proj.weight"] = (HIDDEN, width)
    return shapes | {name.replace("weight", "bias"): shape[:1] for name, shape in shapes.items() if bias}


def dense(**form):
    return mlp("model.layers.0.mlp", WIDTH, **form) | mlp("model.layers.1.mlp", WIDTH, **form)


def mixture(stacked=False):
    top = "model.layers.1.mlp"
    shapes = mlp("model.layers.0.mlp", WIDTH) | mlp(f"{top}.shared_experts", 2 * EXPERT)
    shapes[f"{top}.gate.weight"] = (EXPERTS, HIDDEN)
    if stacked:
        shapes[f"{top}.experts.gate_up_proj"] = (EXPERTS, HIDDEN, 2 * EXPERT)
        return shapes | {f"{top}.experts.down_proj": (EXPERTS, EXPERT, HIDDEN)}
    for expert in range(EXPERTS):
        shapes |= mlp(f"{top}.experts.{expert}", EXPERT)
    return shapes


@pytest.fixture
def save(tmp_path):
    def write(config, shapes, dtype=np.float64):
        folder, random = tmp_path / "model", np.random.default_rng(0)
        folder.mkdir()
        shapes = shapes | {"lm_head.weight": (10, HIDDEN)}
        places = {name: f"part{number % 2}.safetensors" for number, name in enumerate(shapes)}
        for file in sorted(set(places.values())):
            part = {
                name: random.normal(size=shapes[name]).astype(dtype)
                for name in shapes
                if places[name] == file
            }
            safetensors.save_file(part, folder / file, {"format": "pt"})
        (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
        (folder / "config.json").write_text(json.dumps(config))
        return folder

    return write


def load(folder):
    return {k: v for file in folder.glob("*.safetensors") for k, v in safetensors.load_file(file).items()}


def share(weights, prefix, x, rank, tp):
    """What one rank adds to an MLP's output, with its weights cut as a server cuts them."""

    def linear(name):
        return x @ weights[f"{prefix}.{name}.weight"].T + weights.get(f"{prefix}.{name}.bias", 0)

    fused = f"{prefix}.gate_up_proj.weight" in weights
    halves = np.split(linear("gate_up_proj"), 2, 1) if fused else map(linear, ("gate_proj", "up_proj"))
    gate, up, down = (np.split(w, tp, 1)[rank] for w in (*halves, weights[f"{prefix}.down_proj.weight"]))
    return (gate / (1 + np.exp(-gate)) * up) @ down.T + weights.get(f"{prefix}.down_proj.bias", 0) * (
        rank == 0
    )


def outputs(weights, tp):
    """Each rank's share of each MLP, and then the logits."""
    for name in ("gate_up_proj", "down_proj"):
        for expert, matrix in enumerate(weights.get(f"model.layers.1.mlp.experts.{name}", ())):
            weights[f"model.layers.1.mlp.experts.{expert}.{name}.weight"] = matrix.T
    x, found = np.random.default_rng(1).normal(size=(5, HIDDEN)), []
    for prefix in sorted(name.removesuffix(".down_proj.weight") for name in weights if "down_proj.w" in name):
        found += [share(weights, prefix, x, rank, tp) for rank in range(tp)]
        x = np.tanh(x + sum(found[-tp:]))
    return np.concatenate([*found, x @ weights["lm_head.weight"].T], 1)


@pytest.mark.parametrize("chunk", [40, 1 << 20])
@pytest.mark.parametrize(
    ("config", "shapes"),
    [
        (DENSE, dense(bias=True)),
        (DENSE | {"model_type": "phi3"}, dense(fused=True)),
        (MIXTURE, mixture()),
        (MIXTURE, mixture(stacked=True)),
    ],
    ids=["bias", "fused", "experts", "stacked"],
)
def test_every_rank_computes_what_it_did(tilewright, save, tmp_path, monkeypatch, config, shapes, chunk):
    monkeypatch.setattr(tensors, "_CHUNK_BYTES", chunk)
    source = save(config, shapes)
    tilewright("pad", source, "--out", "new", "--tp", 2, "--multiple-of", 8)
    before, after = load(source), load(tmp_path / "new")
    widths = {key: 16 for key in config if key.endswith("intermediate_size")}
    assert json.loads((tmp_path / "new" / "config.json").read_text()) == config | widths
    for name, weight in after.items():
        if name.endswith("down_proj.weight"):
            assert weight.shape == (HIDDEN, 32 if "shared" in name else 16)
    index = json.loads((tmp_path / "new" / "model.safetensors.index.json").read_text())
    assert index["metadata"]["total_size"] == sum(weight.nbytes for weight in after.values())
    np.testing.assert_allclose(outputs(after, 2), outputs(before, 2), atol=1e-10)


def test_one_width_is_padded_and_the_other_files_follow(tilewright, save, tmp_path):
    source = save({"model_type": "glm4_moe", "text_config": MIXTURE}, mixture(), np.float16)
    (source / "tokenizer.json").write_text("{}")
    (source / "pytorch_model.bin").write_text("old")
    done = tilewright("pad", source, "--out", "new", "--width", "intermediate_size=15")
    new = tmp_path / "new"
    assert json.loads((new / "config.json").read_text())["text_config"] == MIXTURE | {"intermediate_size": 15}
    before, after = load(source), load(new)
    assert sum(not np.array_equal(before[name], after[name]) for name in before) == 3
    assert {file.name for file in source.iterdir()} - {file.name for file in new.iterdir()} == {
        "pytorch_model.bin"
    }
    assert "pytorch_model.bin" in done.stdout


@pytest.mark.parametrize(
    ("config", "dtype", "arguments", "message"),
    [
        (DENSE, np.int8, "", "only float weights"),
        (DENSE | {"quantize": "w8a8"}, np.float16, "", "is quantised"),
        (DENSE | {"intermediate_size": 10}, np.float16, "", "but the config makes it 10 by 8"),
        (DENSE | {"num_hidden_layers": 5}, np.float16, "", "weights for the 5 layers"),
        (DENSE, np.float16, "--out model", "never padded in place"),
        (DENSE, np.float16, "--out model/new", "never padded in place"),
        (DENSE, np.float16, "--out .", "exists already"),
        (DENSE, np.float16, "--multiple-of 4", "nothing to pad"),
        (DENSE, np.float16, "--width vocab_size=64", "'vocab_size' is not among them"),
        (DENSE, np.float16, "--width intermediate_size=8", "cannot be padded to 8"),
        (DENSE, np.float16, "--width intermediate_size=15 --tp 2", "2 equal shards"),
    ],
)
def test_refusals_write_nothing(tilewright, save, tmp_path, config, dtype, arguments, message):
    save(config, dense(), dtype)
    files = sorted(tmp_path.rglob("*"))
    done = tilewright("pad", "model", "--out", "new", "--multiple-of", 8, *arguments.split(), status=1)
    assert message in done.stderr
    assert sorted(tmp_path.rglob("*")) == files


def test_a_cut_download_is_refused(tilewright, save):
    file = save(DENSE, dense()) / "part1.safetensors"
    file.write_bytes(file.read_bytes()[:-8])
    assert "not a whole" in tilewright("pad", "model", "--out", "new", "--multiple-of", 8, status=1).stderr


def test_a_failure_while_writing_leaves_nothing(tilewright, save, tmp_path):
    (save(DENSE, dense()) / "tokenizer.json").symlink_to("gone")
    assert "Writing part1" in tilewright("pad", "model", "--out", "new", "--multiple-of", 8, status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize(
    ("config", "top", "halves"),
    [
        (DENSE | {"model_type": "gpt_neox"}, "gpt_neox", 1),
        (
            DENSE
            | {
                "model_type": "chatglm",
                "num_layers": 2,
                "ffn_hidden_size": WIDTH,
                "kv_channels": 4,
                "padded_vocab_size": 10,
            },
            "transformer.encoder",
            2,
        ),
    ],
)
def test_megatrons_names_are_padded_with_and_without_a_gate(tilewright, save, tmp_path, config, top, halves):
    sizes = {"dense_h_to_4h": (halves * WIDTH, HIDDEN), "dense_4h_to_h": (HIDDEN, WIDTH)}
    source = save(
        config, {f"{top}.layers.{n}.mlp.{name}.weight": sizes[name] for n in (0, 1) for name in sizes}
    )
    tilewright("pad", source, "--out", "new", "--multiple-of", 16)
    name = f"{top}.layers.1.mlp.dense_h_to_4h.weight"
    padded = np.pad(load(source)[name].reshape(halves, WIDTH, HIDDEN), ((0, 0), (0, 16 - WIDTH), (0, 0)))
    np.testing.assert_array_equal(load(tmp_path / "new")[name], padded.reshape(-1, HIDDEN))


def test_a_linked_folder_is_copied_unless_it_leads_back(tilewright, save, tmp_path):
    source = save(DENSE, dense())
    (tmp_path / "words").mkdir()
    (tmp_path / "words" / "vocab.txt").write_text("a")
    (source / "tokenizer").symlink_to(tmp_path / "words")
    (tmp_path / "words" / "back").symlink_to(source)
    tilewright("pad", source, "--out", "new", "--multiple-of", 16)
    assert [path.name for path in (tmp_path / "new" / "tokenizer").iterdir()] == ["vocab.txt"]
