"""Seeded schemathesis runs: no 5xx, and every answer as the OpenAPI document says."""

import json
import subprocess
import sys

from tests.app.serving import answer

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
#: Random text is never a chip's name, so on its own it reaches little past the first check.
LIKELY = {
    "chip": {"enum": ["910B3"]},
    "op": {"enum": ["MatMulV3", "MatMulV2", "CatlassMatmul", "QuantBatchMatmulV3", "GroupedMatmul"]},
    "tiling": {"enum": [{"baseM": 64}, {"baseN": 4096}, {"l1M": 64}]},
    "workload": {"enum": ["64x64x64", "m,n,k\n1,2,3\n"]},
    "budget": {"enum": [2]},
    "batch": {"enum": [1, 2]},
    "groups": {"enum": [None, 4]},
    "group_sizes": {"enum": [None, [1, 0, 0, 0]]},
    "skew": {"enum": [0]},
    "per_token": {"enum": [None]},
    "per_tensor": {"enum": [False]},
    "time_us": {"enum": [40.0]},
    **{name: {"type": "integer", "minimum": 1, "maximum": 300} for name in "mnk"},
}
REQUESTS = "Problem", "NamedProblem", "NewTiling", "NewMeasurement"


def with_likely_values(document):
    for name, schema in document["components"]["schemas"].items():
        if name in REQUESTS or name.endswith("Request"):
            schema["properties"] |= {key: LIKELY[key] for key in schema["properties"] if key in LIKELY}
    for operations in document["paths"].values():
        for parameter in (p for operation in operations.values() for p in operation.get("parameters", [])):
            parameter["schema"] = LIKELY.get(parameter["name"], parameter["schema"])
    return document


def fuzz(server, change, checks):
    document = change(answer(server.api.get(f"{server.url}/openapi.json")))
    (server.folder / "openapi.json").write_text(json.dumps(document))
    command = [sys.executable, "-c", "from schemathesis.cli import schemathesis; schemathesis()", "run"]
    command += ["openapi.json", "--url", server.url, "--checks", checks, "--phases", "examples,fuzzing"]
    command += ["--seed", "1", "--max-examples", "20", "--generation-database", "none"]
    command += ["--request-timeout", "180", "--suppress-health-check", "all"]
    done = subprocess.run(command, cwd=server.folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr + server.log.read_text()
    assert "Traceback" not in server.log.read_text()


def test_requests_from_the_published_document(serve):
    fuzz(serve("--workers", 1), lambda document: document, CHECKS)


def test_requests_that_get_past_the_first_checks(serve, database):
    server = serve("--workers", 1, "--db", database)
    fuzz(server, with_likely_values, "not_a_server_error")
    assert answer(server.api.get("/tilings", params={"origin": "measured"}))["total"] > 0
