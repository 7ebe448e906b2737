"""What the pages of jobs say, read over plain HTTP."""

import csv
import io
import zipfile

import pytest

from tests.app.serving import toy_searches, wait_for
from tests.app.web.browsing import shown
from tests.app.web.reading import CONFIG, links, markup, rows, send, start, text
from tests.tiling.compare.profiles import Ran, profile_text
from tiling.optimize import summary

pytestmark = pytest.mark.slow

NARROW = "4096x24x16384"


def test_a_cancelled_job_is_partial_everywhere_until_it_is_resumed(server):
    holds = {m: server.folder / f"hold-{m}" for m in (512, 528)}
    for hold in holds.values():
        hold.touch()
    job = start(server, op="Toy", workload="name,m,n,k\nup,512,256,256\ndown,528,256,256")
    (first,) = wait_for(lambda: {m for m, _ in toy_searches(server.folder)} & set(holds))
    holds.pop(first).unlink()
    wait_for(lambda: server.job(job)["progress"]["done"] == 1)
    server.api.post(f"/jobs/{job}/cancel").raise_for_status()
    [(left, hold)] = holds.items()

    page = markup(server, f"/jobs/{job}")
    assert "Resume the job" in page and "Of the finished shapes alone" in text(page)
    files = {
        name: server.api.get(server.url + links(page)[f"{name} (partial)"])
        for name in ("Report", "CSV", "JSON")
    }
    for source in page, files["Report"].text, markup(server, f"/banks/910B3/Toy?job={job}"):
        assert "This is partial" in text(source, "partial") and shown(left, 256, 256) in text(
            source, "partial"
        )
    assert all("-partial." in file.headers["content-disposition"] for file in files.values())
    (row,) = csv.DictReader(io.StringIO(files["CSV"].content.decode("utf-8-sig")))
    assert row["notes"].startswith("PARTIAL") and f"{left}x256x256" in row["notes"]
    assert [item["problem"]["m"] for item in files["JSON"].json()["missing"]] == [left]

    hold.unlink()
    server.api.post(f"/jobs/{job}/resume").raise_for_status()
    assert server.ended(job)["status"] == "done"
    assert "partial" not in text(markup(server, f"/jobs/{job}"))


def test_the_bank_of_a_job_that_has_not_ended_says_what_it_lacks(server):
    (hold := server.folder / "hold-64").touch()
    job = start(server, workload="m,n,k,op\n4096,24,16384,MatMulV3\n64,256,256,Toy", cache="warm", seed=1)
    wait_for(lambda: 64 in dict(toy_searches(server.folder)) and server.job(job)["progress"]["done"])
    server.api.post(f"/jobs/{job}/cancel").raise_for_status()
    hold.unlink()

    link = links(markup(server, f"/banks/910B3/MatMulV3?job={job}"))["Download the partial bank"]
    assert server.api.get(server.url + link).headers["Tilewright-Missing"] == "1"
    (missing,) = server.api.get(f"/exports/910B3/MatMulV3?job={job}").json()["missing"]
    assert missing["op"] == "Toy"


def test_a_gain_on_a_call_that_ran_another_op_is_not_counted(server):
    profile = profile_text(Ran((4080, 24, 16384), 140, op="MatMulV2", layout="NN"))
    job = server.ended(start(server, {"file": ("kernel_details.csv", profile)}, cache="warm"))
    assert [result["verdict"] for result in job["results"]] == ["faster"]

    page = markup(server, f"/jobs/{job['id']}")
    assert "Ready to deploy 0" in text(page) and "Withheld 1" in text(page)
    assert "does not run the call, seen on a device: it ran as MatMulV2" in text(page, "shapes")
    assert not [name for name in links(page) if " bank for " in name]
    result = markup(server, links(page)[shown(4080, 24, 16384)])
    assert "badge faster" not in page + result
    assert text(result, "verdict").startswith("Keep the default") and "Saved over" not in result
    assert '<option value="auto" selected' in markup(server, links(page)["tune again with “Op type” auto"])


def test_experimental_gains_stand_apart_until_they_are_asked_for(server):
    workload = f"{NARROW}\n4096x64x7168\n1024x4096x7168 int8 NZ groups=8"
    job = server.ended(start(server, op="auto", workload=workload, budget=100))
    (total,) = job["totals"]
    assert total["saved_us"] and total["experimental_us"]

    page = markup(server, f"/jobs/{job['id']}")
    (step,) = rows(page[page.index('id="totals"') : page.index('id="layers"')])
    shares = (total[part] / total["before_us"] for part in ("saved_us", "experimental_us"))
    assert "{:.1%} {:.1%}".format(*shares) in step
    assert "Ready to deploy 1" in text(page) and "Experimental 2" in text(page)
    assert "GroupedMatmul runs the call, by a published rule" in text(page, "shapes")
    assert [name for name in links(page) if " bank for " in name] == ["MatMulV3 bank for 910B3"]
    assert "tuning_config=[" not in page and "--experimental" not in page

    asked = markup(server, links(page)["Include experimental gains"])
    assert "tuning_config=[" in text(asked, "paste") and "Copy" in text(asked, "paste")
    for op in "MatMulV2", "MatMulV3":
        bank = markup(server, links(asked)[f"{op} bank for 910B3"])
        assert server.api.get(server.url + links(bank)["Download the bank"]).json()["op"] == op
    assert "Add this argument" in text(markup(server, links(asked)[shown(1024, 4096, 7168)]), "paste")


def test_the_form_takes_the_further_members_and_advice_gets_them_too(server):
    members = {"dtype": "int8", "per_token": "false", "out_dtype": "bf16", "group_sizes_text": "12 0 36"}
    job = server.ended(start(server, op="auto", workload="64x256x256", budget=2, **members))
    (result,) = job["results"]
    assert result["op"] == "GroupedMatmul" and result["problem"]["group_sizes"] == [12, 0, 36]

    page = markup(server, links(markup(server, f"/jobs/{job['id']}"))[shown(64, 256, 256)])
    form = markup(server, links(page)["Advice for this shape"])
    carried = form.partition('name="workload"')[2].partition(">")[2].partition("<")[0]
    (shape,) = server.api.post("/shapes", json={"workload": carried, "op": "auto"}).json()["shapes"]
    assert shape["problem"] == result["problem"]


def test_a_plan_shows_times_actions_and_downloads(server):
    options = {"tp": 8, "tokens_text": "1,16", "budget": 2, "without_parallel_degree": "true"}
    job = server.ended(start(server, kind="optimize", workload=CONFIG, **options))
    assert job["actions"] and "parallel_degree" not in {action["kind"] for action in job["actions"]}

    page = markup(server, f"/jobs/{job['id']}")
    for source in page, markup(server, links(page)["Report"]):
        assert all(action["title"] in text(source) for action in job["actions"])
        assert all(op in text(source) for step in job["steps"] for op in step["by_op"])
        totals = (summary.duration(step["before_us"]).replace(" us", " µs") for step in job["steps"])
        assert f"Total {' '.join(totals)}" in rows(source)
    plan = server.api.get(server.url + links(page)["Download the plan"])
    assert "plan/serve.sh" in zipfile.ZipFile(io.BytesIO(plan.content)).namelist()
    assert "down_proj" in text(markup(server, links(page)["The tuned shapes, one by one"]), "shapes")

    assert f"optimize {job['model']} 910B3 done" in rows(markup(server, "/jobs"))[0]
    assert f"{job['results'][0]['group']} down_proj" in text(markup(server, "/registry"))


def test_a_plan_takes_its_experimental_actions_in_when_asked(server):
    job = server.ended(start(server, kind="optimize", workload="4096x64x7168", without_weight_layout="true"))
    (bank,) = (action for action in job["actions"] if action["kind"] == "bank")
    page = markup(server, f"/jobs/{job['id']}")
    asked = markup(server, links(page)["Include experimental gains"])
    assert "Leave experimental gains out" in links(asked)

    for source, is_in in (page, False), (asked, True):
        report, members, plan = (
            server.api.get(server.url + links(source)[name])
            for name in ("Report", "JSON", "Download the plan")
        )
        assert [bank["title"] in text(one, "headline") for one in (source, report.text)] == [is_in] * 2
        assert members.json()["experimental"] == is_in
        files = zipfile.ZipFile(io.BytesIO(plan.content)).namelist()
        assert any(name.startswith("plan/Ascend910B3/unified_bank/") for name in files) == is_in


def test_a_cancelled_plan_says_once_that_it_is_partial(server):
    (hold := server.folder / "hold-80").touch()
    job = start(server, kind="optimize", op="Toy", workload="80x256x256")
    wait_for(lambda: 80 in dict(toy_searches(server.folder)))
    server.api.post(f"/jobs/{job}/cancel").raise_for_status()
    hold.unlink()

    page = markup(server, f"/jobs/{job}")
    for source in page, markup(server, links(page)["Report (partial)"]):
        assert text(source).count("is partial") == 1 and shown(80, 256, 256) in text(source, "partial")
        assert text(source, "headline").startswith("So far")
    plan = server.api.get(server.url + links(page)["Download the partial plan"])
    assert "PARTIAL" in zipfile.Path(io.BytesIO(plan.content), "plan/README.txt").read_text()


def test_a_shape_that_fails_says_why_and_the_rest_go_on(server):
    (server.folder / "raise-304").touch()
    job = server.ended(start(server, op="Toy", workload="304x256x256\n320x256x256"))
    failed = markup(server, links(markup(server, f"/jobs/{job['id']}"))["Unsupported 1"])
    assert shown(320, 256, 256) not in links(failed)
    assert "a bug in the op type" in text(markup(server, links(failed)[shown(304, 256, 256)]), "verdict")


def test_a_page_that_has_not_changed_is_not_sent_again(server):
    version = markup(server, "/jobs").partition('data-version="')[2].partition('"')[0].replace("&#34;", '"')
    assert server.api.get(f"{server.url}/jobs", headers={"If-None-Match": version}).status_code == 304
    server.ended(start(server, op="Toy", workload="256x256x256"))
    assert server.api.get(f"{server.url}/jobs", headers={"If-None-Match": version}).status_code == 200


@pytest.mark.parametrize(
    ("fields", "start_of_message", "field"),
    [
        ({"workload": "hello"}, "The pasted text is not a workload", None),
        ({"chip": ""}, "Choose a chip", "chip"),
        ({"tokens_text": "1,4,096"}, "“Tokens per step”: commas separate the sizes", "tokens"),
        ({"budget": 0}, "“Tilings per shape” should be", "budget"),
        ({"fix_text": "baseQ=1"}, "“Fixed fields”: ", "fix"),
        ({"workload": CONFIG, "tp": 3}, "The pasted text: “Tensor parallel” 3 is impossible", "tp"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_field(server, fields, start_of_message, field):
    error = send(server, **{"workload": "64x64x64"} | fields).json()["error"]
    assert error["message"].startswith(start_of_message)
    assert next((detail["where"] for detail in error["details"]), None) == field


def test_another_chips_vendor_bank_is_refused(server):
    bank = {"baseline_bank": ("Ascend910B4_20_AiCore_MatMulV3_runtime_kb.json", "{}")}
    message = send(server, bank, workload="64x64x64").json()["error"]["message"]
    assert message.startswith("“Installed vendor bank”")
    assert "is for Ascend910B4 with 20 cores, but the workload is for Ascend910B3" in message
