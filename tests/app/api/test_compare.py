"""POST /compare, on a server of the test's own that has both tokens."""

import pytest

from tests.app.serving import Server, answer
from tests.tiling.compare.profiles import Ran, bank_of, profile_text

pytestmark = pytest.mark.slow

FULL, READ = "full-5f0c2e9d", "read-77ab31c4"
SIZES = (2048, 2560, 2048)
BANK = bank_of(SIZES)
FILES = {
    "before": ("before.csv", profile_text(Ran(SIZES, 100))),
    "after": ("after.csv", profile_text(Ran(SIZES, 120, blocks=16))),
}
WITH_BANK = FILES | {"bank": (BANK.file_name, BANK.text())}


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    options = "--db", folder / "registry.db", "--workers", 1
    with Server(folder, *options, TILEWRIGHT_TOKEN=FULL, TILEWRIGHT_READ_TOKEN=READ) as server:
        server.api.headers["Authorization"] = f"Bearer {READ}"
        yield server.api


def test_the_documents_example_works(api):
    document = answer(api.get(api.base_url.join("/openapi.json")))
    (example,) = document["components"]["schemas"]["CompareRequest"]["examples"]
    (call,) = answer(api.post("/compare", json=example))["calls"]
    assert (call["op_before"], call["op_after"], call["verdict"]) == ("MatMulV3", "MatMulV2", "slower")


def test_only_the_full_token_stores(api):
    def measured():
        return answer(api.get("/tilings", params={"origin": "measured"}))["total"]

    assert api.post("/compare", files=FILES, headers={"Authorization": ""}).status_code == 401
    report = answer(api.post("/compare", files=WITH_BANK))
    assert (report["records"][0]["outcome"], report["stored"]) == ("loss", None)
    for url in ("/compare", api.base_url.join("/compare")):
        assert api.post(url, files=WITH_BANK, data={"store": "true"}).status_code == 403
    assert measured() == 0
    full = {"Authorization": f"Bearer {FULL}"}
    assert answer(api.post("/compare", files=WITH_BANK, data={"store": "true"}, headers=full))["stored"] == 2
    assert measured() == 2


@pytest.mark.parametrize(
    ("sent", "status", "message"),
    [
        ({"files": {"before": FILES["before"]}}, 422, "`after`"),
        ({"files": FILES | {"after": ("shapes.csv", "m,n,k\n1,2,3")}}, 422, "shapes.csv is not a profile"),
        ({"files": FILES | {"bank": ("bank.json", "nonsense")}}, 422, "bank.json, line 1"),
        ({"files": FILES | {"bank": ("bank.json", BANK.text())}}, 422, "name its chip"),
        ({"files": FILES | {"bank": ("bank.json", " " * (17 << 20))}}, 413, "16 MiB"),
        ({"files": FILES | {"file": FILES["before"]}}, 422, "the files are before, after, bank"),
        ({"files": FILES, "data": {"cann": "soon"}}, 422, "soon"),
        ({"content": "text"}, 415, "multipart"),
    ],
)
def test_refusals(api, sent, status, message):
    response = api.post("/compare", **sent)
    assert response.status_code == status, response.text
    assert message in response.json()["error"]["message"]
