"""Whole plans. These rest on their structure and on profiles' own times, never on a simulated figure."""

import csv
import json
import os
import re
import subprocess
from types import SimpleNamespace

import pytest

import tilewright as front_end
from simulator import get_chip
from tests.tiling.compare.profiles import Ran, write_profile
from tests.tiling.workloads.models.samples import DENSE, EXPERTS, LATENT
from tiling.advice.timer import Timer
from tiling.banks import bank_files
from tiling.errors import InputError
from tiling.optimize.call_levers import call_levers
from tiling.optimize.ledger import Ledger
from tiling.optimize.server import Server, slower_than_the_next
from tiling.optimize.survey import survey
from tiling.workloads import WorkloadOptions, read_upload, read_workload

QUICK = {"chip": "910B3", "budget": 4}
#: Its MLP's rows are unaligned, which devices show to cost dearly.
RAGGED = DENSE | {"hidden_size": 1152, "intermediate_size": 4304, "num_attention_heads": 18}


@pytest.fixture
def config(tmp_path):
    def save(keys):
        (path := tmp_path / "config.json").write_text(json.dumps(keys))
        return path

    return save


@pytest.mark.parametrize(
    ("keys", "options"),
    [(RAGGED, {}), (EXPERTS, {"tp": 2}), (LATENT, {"quantize": "w8a8"})],
    ids=["dense", "experts", "latent-w8a8"],
)
def test_every_matmul_is_counted_and_the_actions_add_up_to_the_total(config, keys, options):
    options = options | {"tokens": [8, 512]}
    plan = front_end.optimize(config(keys), **QUICK, **options)
    listed = front_end.shapes(config(keys), op="auto", chip="910B3", **options).shapes
    assert [step.tokens for step in plan.steps] == [8, 512]
    for step in plan.steps:
        calls = {s.name: s.count for s in listed if s.tokens == step.tokens and "other ranks" not in s.name}
        assert {layer.name: layer.calls for layer in step.layers} == calls
        assert sum(step.by_op.values()) == pytest.approx(step.before_us)
        saved = (s.us for a in plan.actions if not a.left_out for s in a.saved if s.tokens == step.tokens)
        assert step.before_us - sum(saved) == pytest.approx(step.after_us)
        assert all(layer.before_us < 1.05 * layer.after_us for layer in step.layers if layer.limit)
    counted = [action.net_us for action in plan.actions if not action.left_out]
    assert counted == sorted(counted, reverse=True)
    assert all(action.left_out for action in plan.actions[len(counted) :])


def test_the_answer_fits_a_screen_and_its_folder_applies_it(tilewright, config, tmp_path):
    flags = "--chip 910B3 --tokens 16,512 --budget 4 --workers 1 --without weight_layout --format-b NZ"
    lines = tilewright("optimize", config(RAGGED), *flags.split(), "--out", "a plan").stdout.splitlines()
    assert lines[0] == "llama, TP 1 on 910B3, CANN 9.1"
    assert len(lines) <= 40
    assert not re.search(r"-\d+\.?\d*%", "\n".join(lines))

    folder = tmp_path / "a plan"
    command = re.search(r"^    (tilewright pad .*)$", (folder / "edits.txt").read_text(), re.MULTILINE)[1]
    width = int(re.search(r"intermediate_size=(\d+)", command)[1])
    retuned = json.loads((folder / "results.json").read_text())["results"]
    sizes = {r["name"]: (r["problem"]["n"], r["problem"]["k"]) for r in retuned}
    assert (sizes["gate_up_proj"], sizes["down_proj"]) == ((2 * width, 1152), (1152, width))
    assert (folder / "README.txt").read_text().count("Not in a bank") <= 2

    (vllm := tmp_path / "vllm").write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    vllm.chmod(0o755)
    path = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    started = subprocess.run(
        ["sh", folder / "serve.sh", "my model"], env=path, capture_output=True, text=True
    )
    words = started.stdout.splitlines()
    assert words[:4] == ["serve", "my model", "--tensor-parallel-size", "1"]
    assert json.loads(words[words.index("--additional-config") + 1]) == {"weight_nz_mode": 2}


def test_a_plan_replaces_its_own_files_and_never_a_users(tmp_path):
    for _ in range(2):
        front_end.optimize("64x64x64", out=tmp_path / "plan", **QUICK)
    (tmp_path / "plan" / "env.sh").write_text("mine")
    with pytest.raises(InputError, match=r"env\.sh has changed"):
        front_end.optimize("64x64x64", out=tmp_path / "plan", **QUICK)
    assert (tmp_path / "plan" / "env.sh").read_text() == "mine"


def test_a_slower_capture_size_runs_as_the_next_one_that_is_kept_if_that_is_near():
    times = {192: 121, 200: 120, 208: 120, 216: 110, 224: 120, 232: 100}
    server = Server(group="", capture_sizes=list(times), unpadded=[], environment=[], arguments=[])
    assert slower_than_the_next(server, times, 0.05) == {208: 232, 216: 232, 224: 232}


def proposals(text):
    workload = read_upload(text.encode(), WorkloadOptions(chip=get_chip("910B3"), op="auto"))
    whole, _ = call_levers(
        Ledger(workload, dict.fromkeys(range(len(workload.shapes)), 1.0)).accounts, Timer()
    )
    return [first for lever in whole if (first := next(iter(lever(workload.shapes)), None))]


def test_an_mlp_is_padded_with_its_gradients_and_a_vocabulary_is_no_mlp():
    mlp = "64,4400,512,0,1 64,512,2200,0,1 64,512,4400,0,0 64,2200,512,0,0 4400,512,64,1,0 512,2200,64,1,0"
    head = "64,50257,512,0,1 64,512,50257,0,0"
    text = "\n".join(["m,n,k,trans_a,trans_b", *mlp.split(), *head.split()])
    (padding,) = [proposal for proposal in proposals(text) if proposal.action.kind == "padding"]
    padded = mlp.replace("4400", "4416").replace("2200", "2208").split()
    assert [f"{p.m},{p.n},{p.k}" for _, p in sorted(padding.problems.items())] == [row[:-4] for row in padded]


def test_a_call_that_the_simulator_is_far_from_gives_no_saving(tmp_path):
    profile = write_profile(tmp_path / "kernel_details.csv", Ran((512, 1152, 4304), 5000, op="MatMulV2"))
    plan = front_end.optimize(profile, **QUICK)
    (step,) = plan.steps
    assert (plan.actions, step.origin, step.after_us) == ([], "measured", step.before_us)
    assert "not trusted" in step.layers[0].out_of_reach


@pytest.mark.parametrize(
    "name",
    [
        "inference-profiles/kernel_details_graph_decode_nz.csv",
        "inference-profiles/kernel_details_moe_decode_bf16.csv",
        "inference-profiles/kernel_details_moe_decode_w8a8_910_93.csv",
        "inference-profiles/kernel_details_prefill_level0.csv",
        "profiles/kernel_details_level1_format_nd.csv",
        "profiles/kernel_details_llm_train_device_id.csv",
    ],
)
def test_a_real_profiles_total_is_its_own(reference_data, name):
    with (reference_data / name).open(encoding="utf-8-sig") as file:
        calls = [
            (row["Type"].replace("N/A", row["Name"].rpartition("_")[2]), float(row["Duration(us)"]))
            for row in csv.DictReader(file)
        ]
    plan = front_end.optimize(reference_data / name, budget=2)
    (step,) = plan.steps
    assert step.before_us == pytest.approx(
        sum(us for op, us in calls if re.search("(?i)matmul|MlaProlog", op))
    )
    assert step.fused_us == pytest.approx(sum(us for op, us in calls if "MlaProlog" in op))
    assert all(layer.out_of_reach for layer in step.layers if layer.op in ("MatMul", "MlaPrologV3"))
    if "train" in name:
        assert "NZ" not in " ".join(action.title for action in (*plan.actions, *plan.declined))


def test_a_decode_step_under_the_nz_switch_runs_matmul_v2_and_leaves_the_head_nd(reference_data):
    model = reference_data / "workloads" / "hf" / "qwen3-32b"
    plan = front_end.optimize(model, chip="910_9392", cann="8.5", tp=16, tokens=[16], format_b="NZ", budget=2)
    assert {r.name: (r.op, str(r.problem), r.count) for r in plan.results} == {
        "qkv_proj": ("MatMulV2", "16x768x5120 bf16 NT NZ", 64),
        "o_proj": ("MatMulV2", "16x5120x512 bf16 NT NZ", 64),
        "gate_up_proj": ("MatMulV2", "16x3200x5120 bf16 NT NZ", 64),
        "down_proj": ("MatMulV2", "16x5120x1600 bf16 NT NZ", 64),
        "lm_head": ("MatMulV2", "16x9496x5120 bf16 NT", 1),
    }
    assert plan.environment == ["VLLM_ASCEND_ENABLE_NZ=2"]


def test_a_served_vision_tower_is_in_no_step_of_decoding(reference_data):
    model = reference_data / "frameworks" / "hf" / "qwen2.5-vl-7b"
    plan = front_end.optimize(model, tp=4, max_num_seqs=1, max_num_batched_tokens=64, **QUICK)
    assert [(step.group.endswith("tower"), step.tokens) for step in plan.steps] == [
        (False, 1),
        (False, 64),
        (True, 64),
    ]
    assert plan.subject == "qwen2_5_vl, TP 4"


def test_a_switch_that_slows_the_language_model_is_not_taken_for_its_vision_tower(
    reference_data, monkeypatch
):
    def run(timer, shape, problem=None):
        """NZ halves the tower's time, and adds a hundredth to the language model's."""
        tower, nz = shape.group.endswith("tower"), (problem or shape.problem).format_b == "NZ"
        time_us = (50 if nz else 100) if tower else (101 if nz else 100)
        return SimpleNamespace(time_us=time_us, caveats=())

    monkeypatch.setattr(Timer, "run", run)
    options = WorkloadOptions(chip=get_chip("910B3"), op="auto", tokens=(64,))
    found = survey(read_workload([reference_data / "frameworks" / "hf" / "qwen2.5-vl-7b"], options), 0.05)
    (nz,) = [action for action in found.declined if action.kind == "weight_layout"]
    assert (found.changes, nz.net_us > 0) == ([], True)


def test_every_config_of_the_reference_data_is_served(reference_data):
    paths = [*reference_data.parent.rglob("config.json"), *reference_data.parent.glob("cases/models/*.json")]
    assert len(paths) >= 30
    for path in paths:
        listing = front_end.shapes(path, op="auto", chip="910B3")
        assert listing.shapes and not listing.skipped, path


@pytest.mark.parametrize(
    ("layers", "said"), [(8, None), (100, "64 GiB was assumed"), (200, "no chip has over")]
)
def test_weights_that_may_not_fit_are_named(config, layers, said):
    sizes = {"hidden_size": 4096, "intermediate_size": 14336, "num_attention_heads": 32}
    model = config(DENSE | sizes | {"num_hidden_layers": layers})
    notes = front_end.optimize(model, tokens=[1], without=["weight_layout", "padding"], **QUICK).notes
    assert [said in note for note in notes if "GiB on each chip" in note] == ([True] if said else [])


def test_a_plans_kit_is_no_part_of_its_banks(tilewright, tmp_path):
    flags = "--chip 910B3 --budget 25 --workers 1 --without weight_layout --out plan"
    tilewright("optimize", "192x128x24576", *flags.split())
    assert list((tmp_path / "plan" / "kit").rglob("*_kb.json"))
    assert [file.parts[-3] for file in bank_files([tmp_path / "plan"])] == ["Ascend910B3"]
    assert "run the kit" in tilewright("measure", "import", "plan/kit", status=1).stderr
    assert "fp16 was assumed" in (tmp_path / "plan" / "README.txt").read_text()
