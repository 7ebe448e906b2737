"""Jobs on a real server with real workers, on both databases."""

import json
import os
import signal
from collections import Counter
from pathlib import Path

from tests.app.serving import toy_job, toy_searches, wait_for


def sizes(job):
    return [result["problem"]["m"] for result in job["results"]]


def worker_on(folder, m):
    return wait_for(lambda: dict(toy_searches(folder)).get(m))


def is_gone(pid):
    status = Path(f"/proc/{pid}/status")
    try:
        os.kill(pid, 0)
        return status.exists() and "zombie" in status.read_text()
    except OSError:
        return True


def test_a_restart_after_kill_9_finishes_the_job_and_repeats_no_finished_shape(serve, database, tmp_path):
    (tmp_path / "hold-768").touch()
    server = serve("--db", database, "--workers", 1)
    request = {"body": toy_job(256, 512, 768, 1024), "headers": {"Idempotency-Key": "once"}}
    job_id = server.submit(**request)
    orphan = worker_on(tmp_path, 768)
    before = server.job(job_id)
    assert (before["status"], before["progress"], sizes(before)) == (
        "running",
        {"done": 2, "total": 4},
        [256, 512],
    )

    server.process.kill()
    wait_for(lambda: is_gone(orphan))
    (tmp_path / "hold-768").unlink()
    server = serve("--db", database, "--workers", 1)
    job = server.ended(job_id)

    assert (job["status"], sizes(job)) == ("done", [256, 512, 768, 1024])
    assert job["results"][:2] == before["results"]
    assert Counter(m for m, _ in toy_searches(tmp_path)) == {256: 1, 512: 1, 768: 2, 1024: 1}
    assert server.api.get("/tilings").json()["total"] == 4
    assert server.submit(**request) == job_id


def test_jobs_share_the_workers_and_survive_them(serve, database, tmp_path):
    for marker in ("hold-512", "hold-768", "raise-1280"):
        (tmp_path / marker).touch()
    server = serve("--db", database, "--workers", 1)
    large = server.submit(toy_job(256, 512, 1280, 768, 1024))
    victim = worker_on(tmp_path, 512)

    # The only worker is stuck in the large job, and a small one still gets through.
    small = server.ended(server.submit(toy_job(128, 192)))
    assert (small["status"], sizes(small)) == ("done", [128, 192])

    os.kill(victim, signal.SIGKILL)
    (tmp_path / "hold-512").unlink()
    stuck = worker_on(tmp_path, 768)
    with server.api.stream("GET", f"/jobs/{large}/events") as stream:
        events = (json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: "))
        assert next(events)["progress"] == {"done": 3, "total": 5}
        job = server.api.post(f"/jobs/{large}/cancel").json()
        assert [event["status"] for event in events] == ["cancelled"]

    assert [result["verdict"] for result in job["results"]] == ["faster", "faster", "unsupported"]
    assert "a bug in the op type" in job["results"][2]["reason"]
    wait_for(lambda: is_gone(stuck))
    assert 1024 not in dict(toy_searches(tmp_path))

    hopeless = server.ended(server.submit(toy_job(1280)))
    assert hopeless["status"] == "failed"
    assert "a bug in the op type" in hopeless["error"]
    listed = server.api.get("/jobs", params={"status": "cancelled"}).json()
    assert [job["id"] for job in listed["jobs"]] == [large]
