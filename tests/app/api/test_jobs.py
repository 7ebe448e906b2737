"""What a job takes and gives. tests/app/jobs has how it runs."""

import json

from jsonschema import validate

from tests.app.serving import answer, refusal, toy_job, toy_searches

SHAPES = "name;M;N;K;count\nnarrow;1024;24;2048;3\nbroken;12;x;4;1\n"


def test_an_upload_gives_what_tune_gives(server, tilewright, tmp_path):
    (tmp_path / "shapes.csv").write_text(SHAPES)
    options = "--chip", "910B4-1", "--budget", 20, "--seed", 3, "--no-split-k", "--range", "baseN=16:64"
    printed = json.loads(tilewright("tune", "shapes.csv", *options, "--json").stdout)
    form = {"chip": "910B4-1", "budget": 20, "seed": 3, "split_k": False, "ranges": '{"baseN": [16, 64]}'}
    job = server.ended(server.submit(data=form, files={"file": ("../folder/shapes.csv", SHAPES)}))

    assert (job["status"], job["name"], job["skipped"]) == ("done", "shapes.csv", printed["skipped"])
    for name in ("problem", "name", "count", "verdict", "reach", "speedup", "default", "best"):
        assert job["results"][0][name] == printed["results"][0][name]
    validate(printed, answer(server.api.get("/schemas/results")))


def test_a_job_points_to_advice_as_tune_does(server, tilewright):
    options = "--chip", "910B3", "--op", "auto", "--trans-b", "--budget", 1, "--json"
    (printed,) = json.loads(tilewright("tune", "16x2048x1376", *options).stdout)["results"]
    body = {"chip": "910B3", "op": "auto", "trans_b": True, "budget": 1, "workload": "16x2048x1376"}
    (result,) = server.ended(server.submit(body))["results"]
    assert "tilewright advise" in result["notes"][-1]
    assert result["notes"] == printed["notes"]


def test_an_idempotency_key_makes_a_retry_safe(server):
    key = {"Idempotency-Key": "retry"}
    first = server.api.post("/jobs", json=toy_job(272), headers=key)
    job_id = answer(first, 202)["id"]
    assert first.headers["Location"] == f"/api/v1/jobs/{job_id}"
    assert server.submit(toy_job(272), headers=key) == job_id
    assert job_id in refusal(server.api.post("/jobs", json=toy_job(288), headers=key), 409)


def test_a_second_job_searches_only_what_is_new(server):
    first = server.ended(server.submit(toy_job(304)))
    second = server.ended(server.submit(toy_job(304, 320)))
    assert second["results"][0] == first["results"][0]
    assert [m for m, _ in toy_searches(server.folder) if m in (304, 320)] == [304, 320]
    found = answer(server.api.get("/tilings/lookup?chip=910B3&op=Toy&m=320&n=256&k=256"))
    assert (found["match"], found["tiling"]) == ("exact", second["results"][1]["best"]["tiling"])


def test_an_ended_job_streams_one_event_and_cannot_be_cancelled(server):
    job = server.ended(server.submit(toy_job(336)))
    events = server.api.get(f"/jobs/{job['id']}/events")
    assert events.headers["Content-Type"].startswith("text/event-stream")
    assert json.loads(events.text.removeprefix("data: "))["progress"] == {"done": 1, "total": 1}
    assert answer(server.api.post(f"/jobs/{job['id']}/cancel")) == job
    refusal(server.api.get("/jobs/none/events"), 404)


def test_a_jobs_bank_judges_measurements_by_the_jobs_margin(serve):
    server, problem = serve("--workers", 1), {"m": 4096, "n": 32, "k": 4096}
    body = {"chip": "910B3", "problems": [problem], "budget": 1}
    jobs = [server.ended(server.submit(body | {"margin": margin}))["id"] for margin in (0.01, 0.5)]
    tiling = {"tilingEnable": 0, "baseM": 208, "baseN": 32, "l2MTileCnt": 1, "l2NTileCnt": 1}
    run = {"chip": "910B3", "problem": problem, "tiling": tiling, "time_us": 100, "default_time_us": 103}
    answer(server.api.post("/measurements", json=run), 201)
    banks = [answer(server.api.get("/exports/910B3/MatMulV3", params={"job": job})) for job in jobs]
    assert [bank["records"] for bank in banks] == [1, 0]


def test_a_full_queue_answers_429(serve, tmp_path):
    (tmp_path / "hold-256").touch()
    server = serve("--workers", 1)
    jobs = [server.submit(toy_job(256)) for _ in range(100)]
    response = server.api.post("/jobs", json=toy_job(256))
    assert "100 jobs" in refusal(response, 429)
    assert response.headers["Retry-After"]
    answer(server.api.post(f"/jobs/{jobs[0]}/cancel"))
    server.submit(toy_job(256))
