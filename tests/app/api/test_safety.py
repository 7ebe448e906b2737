"""The guard. Every request goes to the test's own server on loopback, whatever its Host header says."""

import http.client
import re

import httpx
import pytest

from app.api.access import Access
from app.api.guard import MAX_BODY_BYTES
from tests.app.serving import Server, answer, refusal, toy_job
from tiling.errors import InputError
from tiling.workloads import MAX_UPLOAD_BYTES

FULL, READ = "full-5f0c2e9d", "read-77ab31c4"
QUESTION = {"chip": "910B3", "problem": {"m": 64, "n": 64, "k": 64}, "tiling": {"baseM": 64}}


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locked")
    options = "--db", folder / "registry.db", "--workers", 1, "--allow-host", "tuner.test"
    with Server(folder, *options, TILEWRIGHT_TOKEN=FULL, TILEWRIGHT_READ_TOKEN=READ) as running:
        yield running
    assert not re.search(f"{FULL}|{READ}", running.log.read_text())


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_it_listens_on_loopback_unless_told_otherwise(server):
    assert server.url.startswith("http://127.0.0.1:")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"bind": "0.0.0.0"}, "needs a token"),
        ({"bind": "::", "token": ""}, "needs a token"),
        ({"bind": ""}, "needs a token"),
        ({"host_names": ("tuner.test",)}, "needs a token"),
        ({"read_token": READ}, "different full token"),
        ({"token": FULL, "read_token": FULL}, "different full token"),
        ({"token": "two words"}, "no spaces"),
    ],
)
def test_an_open_door_is_refused_at_start(given, cause):
    with pytest.raises(InputError, match=cause):
        Access(**given)


def test_on_a_network_it_answers_to_addresses_and_listed_names():
    access = Access("0.0.0.0", FULL, host_names=("tuner.test",))
    assert all(map(access.knows_host, ["192.0.2.7:8000", "[2001:db8::1]", "Tuner.test:80", "localhost"]))
    assert not any(map(access.knows_host, ["other.test", "tuner.test.other.test", "", "["]))
    assert FULL not in repr(access)


def test_every_route_but_the_open_ones_needs_a_token_and_the_full_one_to_write(locked):
    paths = answer(locked.api.get(f"{locked.url}/openapi.json"))["paths"]
    writers = set()
    for path in paths.keys() - {"/healthz", "/api/v1/session"}:
        for method in paths[path]:
            url = locked.url + re.sub(r"{\w+}", "1", path)
            for headers in (
                {},
                bearer(FULL[:-1]),
                bearer(FULL + "x"),
                {"Cookie": f"tilewright_session={FULL}"},
            ):
                refusal(locked.api.request(method, url, headers=headers), 401)
            assert locked.api.request(method, url, headers=bearer(FULL)).status_code not in (401, 403)
            if locked.api.request(method, url, headers=bearer(READ)).status_code == 403:
                writers.add(f"{method} {path.removeprefix('/api/v1')}")
    assert writers == {
        "post /jobs",
        "post /jobs/{id}/cancel",
        "post /jobs/{id}/resume",
        "post /tilings",
        "post /measurements",
    }
    assert answer(locked.api.get(f"{locked.url}/healthz")) == {"status": "ok"}
    refusal(locked.api.get("/jobs", params={"token": FULL}), 401)


def test_a_browser_signs_in_once_by_cookie(locked):
    job_id = locked.submit(toy_job(256), headers=bearer(FULL))
    answer(locked.api.post(f"/jobs/{job_id}/cancel", headers=bearer(FULL)))
    with httpx.Client(base_url=locked.api.base_url, trust_env=False, timeout=180) as browser:
        assert browser.get(f"{locked.url}/").headers["Location"].startswith("/sign-in")
        refusal(browser.post("/session", json={"token": "a guess"}), 401)
        signed_in = browser.post("/session", json={"token": READ})
        assert "HttpOnly" in signed_in.headers["Set-Cookie"]
        assert READ not in signed_in.headers["Set-Cookie"]
        assert "cancelled" in browser.get(f"/jobs/{job_id}/events").text
        assert answer(browser.post("/check", json=QUESTION))["legal"]
        refusal(browser.post("/jobs", json=toy_job(256)), 403)
        copied = {"Cookie": f"tilewright_session={browser.cookies['tilewright_session']}"}
        answer(locked.api.get("/jobs", headers=copied))
        browser.delete("/session")
        refusal(browser.get("/jobs"), 401)
        refusal(locked.api.get("/jobs", headers=copied), 401)


def test_a_download_after_signing_out_leads_to_the_sign_in_page(locked):
    followed = locked.api.get("/exports/910B3/MatMulV3/bank", headers={"Accept": "text/html,*/*;q=0.8"})
    assert followed.headers["Location"].startswith("/sign-in?next=%2Fapi")


def test_only_known_host_names_are_answered(api, locked):
    assert "--allow-host" in refusal(api.get("/chips", headers={"Host": "tuner.test"}), 400)
    answer(api.get("/chips", headers={"Host": "localhost:1234"}))
    answer(locked.api.get("/chips", headers=bearer(FULL) | {"Host": "tuner.test"}))


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
    ],
)
def test_another_sites_page_cannot_drive_it(server, api, headers):
    refusal(api.post("/jobs", files={"file": b"8x8x8"}, data={"chip": "910B3"}, headers=headers), 403)
    refusal(api.get("/tilings", headers=headers), 403)
    answer(api.get("/tilings", headers={"Origin": server.url, "Sec-Fetch-Site": "same-origin"}))


def test_no_request_names_a_file_on_the_server(api, tmp_path):
    chip, shapes, plugin = tmp_path / "chip.toml", tmp_path / "shapes.csv", tmp_path / "plugin.py"
    chip.write_text('base = "910B3"\n')
    shapes.write_text("m,n,k\n64,64,64\n")
    plugin.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n")
    for body in (
        {"chip": str(chip), "workload": "64x64x64"},
        {"workload": f"m,n,k,chip\n64,64,64,{chip}\n"},
        {"chip": "910B3", "workload": str(shapes)},
        {"chip": "910B3", "workload": "64x64x64", "op": str(plugin)},
        {"chip": "910B3", "workload": "64x64x64", "baseline_bank": str(shapes)},
        {"chip": "910B3", "workload": "64x64x64", "out": str(tmp_path / "ran")},
    ):
        refusal(api.post("/jobs", json=body), 422)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("kind", "limit"), [("application/json", MAX_BODY_BYTES), ("multipart/form-data", MAX_UPLOAD_BYTES)]
)
def test_a_body_declared_too_large_is_refused_unread(server, kind, limit):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"), timeout=180)
    connection.request("POST", "/api/v1/jobs", headers={"Content-Type": kind, "Content-Length": limit + 1})
    assert connection.getresponse().status == 413
    connection.close()


@pytest.mark.parametrize("path", ["/jobs", "/simulate"])
def test_a_chunked_body_is_counted_as_it_comes(api, path):
    chunks = (b" " * (1 << 20) for _ in range((MAX_BODY_BYTES >> 20) + 1))
    assert "16 MiB" in refusal(
        api.post(path, content=chunks, headers={"Content-Type": "application/json"}), 413
    )
