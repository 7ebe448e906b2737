"""`optimize` as a job, on a real server."""

import io
import json
import zipfile
from pathlib import Path

from tests.app.serving import answer, refusal, toy_job, toy_searches, wait_for

CONFIG = Path(__file__).parents[3] / "examples" / "config.json"
LEVEL_0 = "Name,Type,Duration(us),Input Shapes\naclnnMm_MatMulV3Common_MatMulV3,N/A,40.5,N/A\n"


def test_a_job_gives_the_answer_of_the_command_and_its_files(serve, tilewright, tmp_path):
    server = serve("--db", tmp_path / "service.db", "--workers", 1)
    options = {"kind": "optimize", "chip": "910B3", "tp": 2, "tokens": "1,16", "budget": 8}
    job = server.ended(server.submit(data=options, files={"file": ("config.json", CONFIG.read_bytes())}))
    flags = "--chip", "910B3", "--tp", 2, "--tokens", "1,16", "--budget", 8, "--workers", 1
    command = json.loads(tilewright("optimize", CONFIG, *flags, "--json").stdout)

    assert (job["status"], job["partial"]) == ("done", False)
    assert job["progress"]["done"] == job["progress"]["total"] > 0
    assert (job["steps"], job["actions"]) == (command["steps"], command["actions"])
    [listed] = answer(server.api.get("/jobs"))["jobs"]
    assert (listed["kind"], listed["chip"], listed["model"]) == ("optimize", "910B3", "qwen2, TP 2")
    assert "Where matmul time goes" in server.api.get(f"/jobs/{job['id']}/report.html").text
    folder = zipfile.ZipFile(io.BytesIO(server.api.get(f"/jobs/{job['id']}/plan.zip").content))
    assert json.loads(folder.read("plan/plan.json"))["actions"] == job["actions"]
    assert {"plan/serve.sh", "plan/results.json", "plan/kit/run.py"} <= set(folder.namelist())

    shapeless = server.ended(server.submit({"kind": "optimize", "workload": LEVEL_0}))
    assert [step["by_op"] for step in shapeless["steps"]] == [{"MatMulV3": 40.5}]
    tuning = server.ended(server.submit(toy_job(256)))
    assert (tuning["kind"], tuning["model"]) == ("tune", None)
    assert "has no plan" in refusal(server.api.get(f"/jobs/{tuning['id']}/plan.zip"), 409)


def test_a_job_is_partial_until_it_has_been_cancelled_resumed_and_restarted_to_its_end(
    serve, database, tmp_path
):
    server = serve("--db", database, "--workers", 1)
    job_id = server.submit(toy_job(256, 768) | {"kind": "optimize", "without": ["padding"]})
    early = answer(server.api.post(f"/jobs/{job_id}/cancel"))
    assert (early["status"], early["partial"], early["steps"]) == ("cancelled", True, [])

    (tmp_path / "hold-768").touch()
    answer(server.api.post(f"/jobs/{job_id}/resume"))
    wait_for(lambda: 768 in dict(toy_searches(tmp_path)))
    held = server.job(job_id)
    assert held["partial"] and "partial" in held["notes"][0]
    assert len(held["steps"][0]["layers"]) == 2

    server.process.kill()
    server.process.wait()
    (tmp_path / "hold-768").unlink()
    job = serve("--db", database, "--workers", 1).ended(job_id)
    assert (job["status"], job["partial"], len(job["results"])) == ("done", False, 2)
    assert job["steps"][0]["before_us"] == held["steps"][0]["before_us"]
