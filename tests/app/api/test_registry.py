"""Posting, listing, looking up and exporting tilings."""

import json

import pytest
from jsonschema import validate

from tests.app.serving import answer, refusal
from tiling.banks import parse_bank

PROBLEM = {"m": 4096, "n": 32, "k": 16384}


def item(chip, base_m, **members):
    return {
        "chip": chip,
        "problem": PROBLEM,
        "tiling": {"tilingEnable": 0, "baseM": base_m, "baseN": 32, "l2MTileCnt": 1, "l2NTileCnt": 1},
    } | members


def look_up(api, chip, **changes):
    return answer(api.get("/tilings/lookup", params={"chip": chip} | PROBLEM | changes))


def test_lookup_follows_what_is_posted_and_measured(api):
    chip = "910B1"
    default = look_up(api, chip)
    assert (default["match"], default["origin"]) == ("default", "simulated")

    assert answer(api.post("/tilings", json=item(chip, 208)), 201) == {"added": 1, "already_known": 0}
    assert answer(api.post("/tilings", json=[item(chip, 208)]), 201) == {"added": 0, "already_known": 1}
    found = look_up(api, chip)
    assert (found["match"], found["origin"], found["tiling"]["baseM"]) == ("exact", "imported", 208)

    answer(api.post("/measurements", json=item(chip, 192, time_us=50)), 201)
    found = look_up(api, chip)
    assert (found["origin"], found["tiling"]["baseM"], found["time_us"]) == ("measured", 192, 50)

    runs = [item(chip, 192, tiling=None, time_us=40), item(chip, 208, outcome="wrong")]
    answer(api.post("/measurements", json=runs), 201)
    found = look_up(api, chip)
    assert (found["origin"], found["tiling"], found["time_us"]) == ("measured", default["tiling"], 40)


def test_a_neighbours_tiling_is_refitted_checked_and_simulated(server, api):
    # The toy op type's default tile is far too small, so its larger one wins whatever the chip's constants.
    toy = {"chip": "910B2", "op": "Toy"}
    answer(api.post("/tilings", json=toy | {"problem": PROBLEM, "tiling": {"rows": 64, "columns": 64}}), 201)
    found = look_up(api, **toy, m=3000)
    assert (found["match"], found["entry"]["problem"]["m"]) == ("nearest", 4096)
    again = toy | {"problem": PROBLEM | {"m": 3000}, "tiling": found["tiling"]}
    assert found["time_us"] == answer(api.post("/simulate", json=again))["results"][0]["time_us"]
    assert found["time_us"] < found["default_time_us"]
    assert look_up(api, **toy, m=512)["match"] == "default"


def test_a_neighbour_that_loses_to_the_default_is_not_offered(api):
    answer(api.post("/tilings", json=item("910B2C", 16, tiling={"baseM": 16, "baseN": 16, "baseK": 16})), 201)
    assert look_up(api, "910B2C", m=4000)["match"] == "default"


def test_a_problem_too_large_to_simulate_still_gets_its_default(api):
    found = look_up(api, "910B3", m=2**20, n=2**20, k=2**20)
    assert (found["match"], found["time_us"], len(found["tiling"])) == ("default", None, 23)


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"tiling": {"baseM": 512, "baseN": 512}}, "L0C needs"),
        ({"origin": "measured"}, "needs its time_us"),
        ({"settings": {"fix": {"a": "\ud800"}}}, "settings"),
        ({"settings": {"margin": float("nan")}}, "settings"),
        ({"source": "\0"}, "source"),
        ({"bank_key": {"m": 1}}, "info_dict lacks"),
    ],
)
def test_one_bad_item_stores_none(api, members, cause):
    body = json.dumps([item("910_9362", 208), item("910_9362", 192, **members)])
    response = api.post("/tilings", content=body, headers={"Content-Type": "application/json"})
    assert cause in refusal(response, 422)
    assert answer(api.get("/tilings", params={"chip": "910_9362"}))["total"] == 0


def test_lists_are_filtered_and_paged(api):
    chip, sizes = "910_9372", [208, 192, 176, 160, 144]
    answer(api.post("/tilings", json=[item(chip, size) for size in sizes]), 201)
    answer(api.post("/measurements", json=item(chip, 208, time_us=9)), 201)
    wanted = {"chip": f"Ascend{chip}", "op": "matmulv3", "origin": "imported", "n": 32, "limit": 2}
    pages = [answer(api.get("/tilings", params=wanted | {"offset": offset})) for offset in (0, 2, 4)]
    assert [entry["tiling"]["baseM"] for page in pages for entry in page["tilings"]] == sizes[::-1]
    assert {page["total"] for page in pages} == {5}
    first = pages[0]["tilings"][0]
    assert answer(api.get(f"/tilings/{first['id']}")) == first | {"result": None}
    assert "colour" in refusal(api.get("/tilings", params={"colour": "red"}), 422)


def test_exports_change_their_etag_with_their_content(api):
    chip, path = "910B4", "/exports/910B4/MatMulV3"
    refusal(api.get(f"{path}/bank"), 404)
    answer(api.post("/tilings", json=item(chip, 208)), 201)
    bank, listed = api.get(f"{path}/bank"), api.get(f"{path}/json")

    name = "Ascend910B4_20_AiCore_MatMulV3_runtime_kb.json"
    assert name in bank.headers["Content-Disposition"]
    assert answer(api.get(path))["path"].endswith(name)
    [record] = parse_bank(bank.content, name).records
    assert record.knowledge == answer(listed)["tilings"][0]["tiling"] == look_up(api, chip)["tiling"]
    validate(listed.json(), answer(api.get("/schemas/tilings")))
    assert {"chip": chip, "op": "MatMulV3", "entries": 1} in answer(api.get("/exports"))["exports"]

    def statuses():
        tags = {"bank": bank.headers["ETag"], "json": listed.headers["ETag"]}
        return [api.get(f"{path}/{form}", headers={"If-None-Match": tags[form]}).status_code for form in tags]

    assert statuses() == [304, 304]
    answer(api.post("/measurements", json=item(chip, 192, time_us=50, default_time_us=70)), 201)
    assert statuses() == [200, 200]


def test_wrong_numbers_for_a_twin_empty_a_finished_jobs_bank(server, api):
    chip, problem = "910_9381", {"m": 9, "n": 128, "k": 32768}
    job = server.ended(server.submit({"chip": chip, "problems": [problem], "budget": 25}))
    path, best = f"/exports/{chip}/MatMulV3", job["results"][0]["best"]["tiling"]
    assert answer(api.get(path, params={"job": job["id"]}))["records"] == job["headline"]["tilings"] == 1
    run = {"chip": chip, "problem": problem | {"m": 5, "dtype": "bf16"}, "tiling": best, "outcome": "wrong"}
    answer(api.post("/measurements", json=run), 201)
    for params in ({}, {"job": job["id"], "experimental": True}):
        bank = answer(api.get(path, params=params))
        assert bank["records"] == 0 and "wrong numbers" in bank["refused"][0]["reason"]
    assert server.job(job["id"])["headline"]["deployable"] == 0
    assert all(
        "wrong numbers" in e["barred"] for e in answer(api.get("/tilings", params={"chip": chip}))["tilings"]
    )


def test_a_problem_with_further_members_is_stored_filtered_and_looked_up(api):
    about = {"chip": "910_9391", "op": "GroupedMatmul"}
    problem = {
        "m": 640,
        "n": 4096,
        "k": 7168,
        "dtype": "int8",
        "format_b": "NZ",
        "group_sizes": [160, 200, 0, 280],
    }
    answer(api.post("/tilings", json=about | {"problem": problem, "tiling": {"tokens_hint": 144}}), 201)
    assert [answer(api.get("/tilings", params=about | {"groups": g}))["total"] for g in (4, 8)] == [1, 0]
    plain, asked = (
        answer(api.get("/tilings/lookup", params=about | problem | {"experimental": e}))
        for e in (False, True)
    )
    assert plain["match"] == "default" and "no device has confirmed" in plain["withheld"]
    assert asked["entry"]["problem"]["group_sizes"] == problem["group_sizes"]
