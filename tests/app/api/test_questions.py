"""The routes that change nothing, against the commands that they mirror."""

import json
import re
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.app.serving import answer, refusal

CONFIG = Path(__file__).parents[3] / "examples" / "config.json"
SMALL = {"chip": "ascend910b3", "problem": {"m": 256, "n": 256, "k": 256}}


def test_the_catalogue_is_the_commands(api, tilewright):
    assert answer(api.get("/chips")) == json.loads(tilewright("chips", "--json").stdout)
    served = {info["op"]: info for info in answer(api.get("/op-types"))["op_types"]}
    for info in json.loads(tilewright("ops", "--json").stdout)["op_types"]:
        assert served[info["op"]] == info
        Draft202012Validator.check_schema(info["json_schema"])


def test_simulate_is_the_commands(api, tilewright):
    printed = tilewright(
        "simulate", "256x256x256 fp16 NN", "--chip", "910B3", "--tiling", "baseM=64", "--json"
    ).stdout
    assert answer(api.post("/simulate", json=SMALL | {"tiling": {"baseM": 64}})) == json.loads(printed)


def test_one_bad_problem_among_several_is_an_error_in_its_place(api):
    problems = [{"m": 16, "n": 1, "k": 64, "format_b": "NZ"}, SMALL["problem"]]
    bad, good = answer(api.post("/simulate", json={"chip": "910B3", "problems": problems}))["results"]
    assert "NZ" in bad["error"]
    assert good["time_us"] > 0


def test_check_gives_the_broken_rule_with_both_numbers(api):
    illegal = SMALL | {"tiling": {"baseM": 256, "baseN": 256}}
    found = answer(api.post("/check", json=illegal))
    assert not found["legal"]
    assert "L0C needs 262,144 bytes, has 131,072" in [broken["message"] for broken in found["violations"]]
    assert "L0C needs" in refusal(api.post("/simulate", json=illegal), 422)
    assert answer(api.post("/check", json=SMALL | {"tiling": {"baseM": 64}}))["legal"]


def test_a_model_config_reads_the_same_as_json_and_as_an_upload(api, tilewright):
    printed = tilewright("shapes", CONFIG, "--chip", "910B3", "--tp", 2, "--tokens", "1,96", "--json").stdout
    inline = api.post(
        "/shapes", json={"tp": 2, "tokens": [1, 96], "workload": json.loads(CONFIG.read_text())}
    )
    upload = api.post("/shapes", data={"tp": 2, "tokens": "1,96"}, files={"file": CONFIG.read_bytes()})
    assert answer(inline)["shapes"] == answer(upload)["shapes"] == json.loads(printed)["shapes"]


def test_advice_is_the_commands_and_can_sweep(api, tilewright):
    printed = json.loads(tilewright("advise", "200x201x203", "--chip", "910B3", "--json").stdout)
    served = answer(api.post("/advise", json={"chip": "910B3", "workload": "200x201x203", "sweep": "n"}))
    assert served["results"] == printed["results"]
    assert 201 in [point["size"] for point in served["sweep"]["points"]]


@pytest.mark.parametrize(
    ("path", "body", "cause"),
    [
        ("/simulate", SMALL | {"chip": "310P3"}, "not modelled"),
        ("/simulate", SMALL | {"op": "Conv"}, "unknown op type"),
        ("/simulate", SMALL | {"tiling": {"basem": 64}}, "did you mean baseM"),
        ("/simulate", SMALL | {"problem": {"m": 2**31, "n": 1, "k": 1}}, "problem.m"),
        ("/simulate", SMALL | {"problem": dict.fromkeys("mnk", 2**20)}, "instructions; the limit is"),
        ("/simulate", {"chip": "910B3", "problems": [SMALL["problem"]] * 257}, "at most 256"),
        (
            "/advise",
            {"chip": "910B3", "workload": "\n".join(f"{m}x8x8" for m in range(1, 258))},
            "at most 256",
        ),
        ("/jobs", {"chip": "910B3"}, "exactly one of"),
        ("/jobs", {"problems": [SMALL["problem"]]}, "need a `chip`"),
        ("/jobs", {"chip": "910B3", "problems": [SMALL["problem"]], "tp": 2}, "a model's config"),
        ("/jobs", {"chip": "910B3", "workload": "8x8x8", "budget": 10**6}, "budget"),
        ("/jobs", {"chip": "910B3", "workload": "8x8x8", "fix": {"tile": 1}}, "no field is named 'tile'"),
    ],
)
def test_a_refusal_names_its_cause(api, path, body, cause):
    assert cause in refusal(api.post(path, json=body), 422)


def test_errors_of_the_framework_have_the_same_shape(api):
    refusal(api.get("/nothing"), 404)
    refusal(api.put("/jobs"), 405)
    refusal(api.post("/jobs", content="8x8x8"), 415)
    for path in ("/jobs", "/simulate"):
        refusal(api.post(path, content="{", headers={"Content-Type": "application/json"}), 422)


def test_the_openapi_document_is_complete(server):
    response = server.api.get(f"{server.url}/openapi.json")
    document = answer(response)
    assert set(re.findall(r'#/components/schemas/([^"]+)', response.text)) <= set(
        document["components"]["schemas"]
    )
    for path, operations in document["paths"].items():
        for operation in operations.values():
            assert operation["description"], path
            errors = [found for status, found in operation["responses"].items() if status >= "400"]
            shapes = {error["content"]["application/json"]["schema"]["$ref"] for error in errors}
            assert shapes == {"#/components/schemas/ErrorBody"}, path


@pytest.mark.parametrize(
    ("path", "model"), [("/simulate", "Simulate"), ("/check", "Check"), ("/shapes", "Workload")]
)
def test_the_documents_examples_work(server, path, model):
    schemas = answer(server.api.get(f"{server.url}/openapi.json"))["components"]["schemas"]
    answer(server.api.post(path, json=schemas[f"{model}Request"]["examples"][0]))


def test_the_docs_page_loads_only_from_the_service(server):
    links = re.findall(r'(?:src|href)="([^"]+)"', server.api.get(f"{server.url}/docs").text)
    assert len(links) >= 2
    for link in links:
        assert re.match(r"/\w", link)
        assert server.api.get(server.url + link).status_code == 200
