"""The published schemas, and files that the first release wrote. Those files are never regenerated."""

import json
import shutil
from pathlib import Path
from typing import get_args

import pytest
from jsonschema import validate

from app.exchange.formats import Format, json_schema
from app.exchange.importing import import_files
from app.store import open_store
from tests.app.serving import answer

SCHEMAS = Path(__file__).parents[3] / "docs" / "schemas"
FIRST_FORMAT = Path(__file__).with_name("first_format")


def published(name):
    return json.loads((SCHEMAS / f"{name}.json").read_text())


@pytest.mark.parametrize("name", get_args(Format))
def test_the_published_schema_is_the_models(name):
    assert published(name) == json_schema(name), "refresh it: python -m tests.app.exchange.test_formats"


def test_a_results_file_of_the_first_format_is_valid_and_imports(database):
    file = FIRST_FORMAT / "results.json"
    written = json.loads(file.read_text())
    validate(written, published("results"))
    with open_store(database) as store:
        outcome = import_files([file], store)
    assert (outcome.added, outcome.skipped) == (len(written["results"]), [])


def test_a_database_of_the_first_format_is_served_and_its_job_resumes(serve, tmp_path):
    server = serve("--db", shutil.copy(FIRST_FORMAT / "registry.db", tmp_path), "--workers", 1)
    waiting, finished = answer(server.api.get("/jobs"))["jobs"]
    assert server.ended(waiting["id"])["results"][0]["problem"]["m"] == 320
    [result] = server.job(finished["id"])["results"]
    assert answer(server.api.get("/tilings/1"))["result"]["best"] == result["best"]

    origins = {entry["origin"] for entry in answer(server.api.get("/tilings"))["tilings"]}
    assert origins == {"simulated", "imported", "measured"}
    found = answer(server.api.get("/tilings/lookup?chip=910B3&m=4096&n=32&k=4096"))
    assert (found["origin"], found["tiling"]["baseM"], found["time_us"]) == ("measured", 192, 70)
    validate(answer(server.api.get("/exports/910B3/MatMulV3/json")), published("tilings"))


if __name__ == "__main__":
    for name in get_args(Format):
        (SCHEMAS / f"{name}.json").write_text(json.dumps(json_schema(name), indent=1) + "\n")
