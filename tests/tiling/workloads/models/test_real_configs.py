import csv
import json
import re
from collections import Counter
from dataclasses import replace
from math import prod

import pytest

from tests.tiling.workloads.models.samples import layers
from tiling.errors import InputError
from tiling.workloads import read_workload


def sections(reference_data, folder):
    for section in (reference_data / folder / "EXPECTED.md").read_text().split("\n## ")[1:]:
        yield reference_data / folder / "hf" / section.split()[0], section


@pytest.mark.parametrize(("folder", "models"), [("workloads", 10), ("frameworks", 9)])
def test_language_models_give_the_expected_tables(reference_data, options, folder, models):
    tables = [(path, text) for path, text in sections(reference_data, folder) if "| TP 1 |" in text]
    assert len(tables) == models
    for path, text in tables:
        rows = re.findall(r"\| ([^|]+) \| ([^|]+) \| \((\d+), (\d+)\) \| \((\d+), (\d+)\) \|", text)
        for tp, first in ((1, 2), (int(re.search(r"TP 1 \| TP (\d)", text)[1]), 4)):
            workload = read_workload([path], replace(options, tp=tp, tokens=(5,)))
            found = [(s.problem.n, s.problem.k, s.count) for s in workload.shapes]
            for item in workload.skipped:
                if item.flops_share is not None:
                    n, k, count, experts = map(int, re.findall(r"\d+", item.what))
                    found.append((n, k, count * experts))
            expected = [
                (int(row[first]), int(row[first + 1]), prod(map(int, re.findall(r"\d+", row[1]))))
                for row in rows
            ]
            assert sorted(found) == sorted(expected), (path.name, tp)
            if folder == "frameworks":
                dense = [row[0] for row in rows if not row[0].startswith("experts")]
                problems = [shape.problem for shape in workload.shapes]
                assert sum(p.bias for p in problems) == sum("bias" in name for name in dense)
                assert sum(p.dtype != "bf16" for p in problems) == sum("fp32" in name for name in dense)
                assert sum(not p.trans_b for p in problems) == sum("K by N" in name for name in dense)


def test_diffusion_transformers_give_the_expected_tables(reference_data, options):
    tables = [(path, text) for path, text in sections(reference_data, "frameworks") if "| M |" in text]
    assert len(tables) == 3
    for path, text in tables:
        expected, found = Counter(), Counter()
        for count, *sizes in re.findall(r"\| (\d+) \| (\d+) \| \((\d+), (\d+)\) \|", text):
            expected["x".join(sizes)] += int(count)
        for shape in read_workload([path], options).shapes:
            sizes, _, rest = str(shape.problem).partition(" ")
            assert rest == ("fp32" if "time_embedder" in shape.name else "bf16") + " NT bias"
            found[sizes] += shape.count
        assert found == expected, path.name


@pytest.fixture
def cases(reference_data):
    return reference_data.parent / "cases"


def test_further_families_give_the_expected_layers(cases, options):
    rows = re.findall(r"\| `(\S+\.json)` \| (\d) \| [^|]+ \| (.+) \|", (cases / "EXPECTED.md").read_text())
    assert len(rows) == 4
    for name, tp, listed in rows:
        expected = [
            (int(n), int(k), int(count), "bias" in rest, "fp32" in rest)
            for n, k, count, rest in re.findall(r"(\d+)x(\d+) \((\d+)([^)]*)\)", listed)
        ]
        shapes = read_workload([cases / "models" / name], replace(options, tp=int(tp), tokens=(5,))).shapes
        found = [
            (s.problem.n, s.problem.k, s.count, s.problem.bias, s.problem.dtype == "fp32") for s in shapes
        ]
        assert sorted(found) == sorted(expected), name


def test_a_modelslim_folder(cases, options):
    given = replace(options, op="auto", tp=4, tokens=(1,))
    found = layers(read_workload([cases / "models" / "w8a8_modelslim"], given))
    assert found["qkv_proj"][0] == "1x1792x5120 int8 NN NZ bias out=bf16 static"
    assert [found[name][0] for name in ("down_proj", "lm_head")] == [
        "1x5120x6912 bf16 NT",
        "1x38016x5120 bf16 NT",
    ]


@pytest.mark.parametrize(("name", "tp"), [("qwen2.5-vl-7b", 8), ("gpt-oss-120b", 16)])
def test_degrees_that_the_server_refuses(reference_data, options, name, tp):
    with pytest.raises(InputError, match=f"--tp {tp} is impossible"):
        read_workload([reference_data / "frameworks" / "hf" / name], replace(options, tp=tp))


def test_nz_gives_the_ops_and_layouts_of_a_profiled_prefill(reference_data, tilewright):
    with (reference_data / "more-measurements" / "in_model.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["source"] == "msmodeling_qwen3_32b_prefill"]
    arguments = "--chip 910_9392 --cann 8.5 --tp 16 --tokens 41040 --format-b NZ --op auto --json"
    listing = tilewright("shapes", reference_data / "workloads" / "hf" / "qwen3-32b", *arguments.split())
    found = {
        (s["op"], *(s["problem"][name] for name in ("m", "n", "k", "trans_b", "format_b")))
        for s in json.loads(listing.stdout)["shapes"]
        if s["name"] != "lm_head"
    }
    assert found == {
        (row["op"], *(int(row[name]) for name in ("m", "n", "k", "trans_b")), row["format_b"]) for row in rows
    }
