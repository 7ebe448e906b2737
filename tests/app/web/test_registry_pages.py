"""What the pages of the registry and of banks say, read over plain HTTP."""

import pytest

from tests.app.web.browsing import shown
from tests.app.web.reading import links, markup, rows, start, text
from tests.tiling.banks.samples import NAME, line
from tiling.problem import Problem

pytestmark = pytest.mark.slow

NARROW = {"m": 4096, "n": 24, "k": 16384}
UNTILED = {"tilingEnable": 0, "l2MTileCnt": 1, "l2NTileCnt": 1}


def test_a_measured_entry_shows_its_gain_and_goes_out(server):
    run = {"chip": "910B2", "problem": NARROW, "source": "<b>bench</b>"}
    runs = [run | {"time_us": 150}, run | {"time_us": 100, "tiling": UNTILED | {"baseM": 208}}]
    server.api.post("/measurements", json=runs).raise_for_status()

    assert "100.0 measured 1.50x" in rows(markup(server, "/registry?chip=910B2"))[0]
    entry = server.api.get("/tilings?chip=910B2").json()["tilings"][0]
    page = markup(server, f"/registry/{entry['id']}")
    assert "Gain 1.50x measured" in text(page) and "badge best" in page and "&lt;b&gt;bench" in page

    files = links(markup(server, links(markup(server, "/banks"))["MatMulV3 on 910B2"]))
    assert server.api.get(server.url + files["Download the bank"]).json()["knowledge"]["baseM"] == 208
    (best,) = server.api.get(server.url + files["Download as JSON"]).json()["tilings"]
    assert (best["time_us"], best["origin"]) == (100, "measured")


@pytest.mark.parametrize(
    ("m", "run", "reason"),
    [
        (4096, {"time_us": 50, "outcome": "wrong"}, "gave wrong numbers"),
        (4080, {"time_us": 200, "default_time_us": 150}, "slower"),
    ],
)
def test_a_tuned_entry_that_a_device_rejects_is_barred_in_the_registry_and_the_bank(server, m, run, reason):
    (result,) = server.ended(start(server, workload=f"{m}x24x16384", cache="warm"))["results"]
    listed = f"/registry?chip=910B3&origin=simulated&m={m}"
    assert "badge faster" in markup(server, listed)
    tried = {
        "chip": "910B3",
        "problem": result["problem"],
        "cache": "warm",
        "tiling": result["best"]["tiling"],
    }
    server.api.post("/measurements", json=tried | run).raise_for_status()

    registry = markup(server, listed)
    for page in registry, markup(server, links(registry)[shown(m, 24, 16384)]):
        assert "badge barred" in page and reason in text(page) and "badge faster" not in page
    bank = markup(server, "/banks/910B3/MatMulV3")
    assert "Left out 0" not in text(bank)
    assert [row for row in rows(bank) if f"{m}x24x16384" in row and reason in row]


def test_an_imported_record_is_found_by_any_size_and_type_that_it_covers(server, tilewright, tmp_path):
    (tmp_path / NAME).write_text(line(Problem(m=239, n=768, k=16384)) + "\n")
    tilewright("bank", "import", NAME, "--db", server.folder / "registry.db")
    (row,) = rows(markup(server, "/registry?m=230&n=768&k=16384&dtype=bf16"))
    assert "A bank record for (225..239)x768x16384 fp16/bf16" in row
    assert "No tiling matches" in markup(server, "/registry?m=240&n=768")


def test_a_banks_page_offers_each_release_and_says_each_note_once(server):
    tiling = UNTILED | {"tilingEnable": 10000}
    posted = [
        {"chip": "910B1", "problem": {"m": 4096, "n": 4096 + 256 * step, "k": 4096}, "tiling": tiling}
        for step in range(3)
    ]
    server.api.post("/tilings", json=posted).raise_for_status()
    page = markup(server, "/banks/910B1/MatMulV3")
    assert "Records 3" in text(page) and page.count("needs CANN 8.5") == 1

    old = markup(server, links(page)["8.1"])
    assert "Records 0" in text(old) and "Left out 3" in text(old) and old.count("needs CANN 8.5") == 1
    assert links(markup(server, links(page)["9.0"]))["Download the bank"].endswith("?cann=9.0")


def test_an_op_type_with_no_bank_offers_json_alone(server):
    server.ended(start(server, op="Toy", workload="256x256x256"))
    page = markup(server, "/banks/910B3/Toy")
    assert "No bank record to export" in page
    assert [name for name in links(page) if "Download" in name] == ["Download as JSON"]


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/nowhere", 404, "There is no page at this address"),
        ("/jobs/abc", 404, "There is no job abc"),
        ("/jobs/abc/results/0", 404, "There is no job abc"),
        ("/advice/abc", 404, "ask again"),
        ("/registry/9999", 404, "There is no entry 9999"),
        ("/registry?m=wide", 422, "valid integer"),
        ("/banks/310P3/MatMulV3", 422, "310P3"),
    ],
)
def test_a_bad_address_gets_a_page_that_says_why(server, path, status, message):
    response = server.api.get(server.url + path, headers={"Accept": "text/html"})
    assert response.status_code == status and message in text(response.text)
