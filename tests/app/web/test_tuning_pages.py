import json
from pathlib import Path

from playwright.sync_api import expect

from tests.app.web.browsing import (
    cells,
    download,
    expect_status,
    fill_in,
    follow,
    open_first_result,
    press,
    shown,
    tune,
)

CONFIG = Path(__file__).parents[3] / "examples" / "config.json"
#: Devices ran this 1.47x faster with a tuned tiling, so any fit of the simulator finds a gain.
NARROW = "4096x24x16384"


def job_of(page, server):
    return server.job(page.url.rpartition("/")[2])


def drop(page, name, text):
    carried = page.evaluate_handle(
        "([name, text]) => { const d = new DataTransfer(); d.items.add(new File([text], name)); return d; }",
        [name, text],
    )
    page.dispatch_event("h1", "drop", {"dataTransfer": carried})


def test_pasted_shapes_become_a_bank_that_passes_the_check(page, server, tmp_path, tilewright):
    tune(page, f"{NARROW}\n256x256x256", cache="warm")
    results = job_of(page, server)["results"]
    assert page.locator("#shapes tbody tr").count() == len(results) == 2

    follow(page, "MatMulV3 bank for 910B3")
    name, text = download(page, "Download the bank")
    assert name == "Ascend910B3_20_AiCore_MatMulV3_runtime_kb.json"
    expect(page.locator("#deploy")).to_contain_text(f"mv {name} bank/Ascend910B3/unified_bank")
    gains = [result["best"]["tiling"] for result in results if result["verdict"] == "faster"]
    records = [json.loads(line)["knowledge"] for line in text.splitlines()]
    assert records and all(record in gains for record in records)
    (tmp_path / name).write_text(text)
    tilewright("bank", "check", name)


def test_a_result_shows_default_against_tuned(page, server):
    tune(page, NARROW, cache="warm")
    (result,) = job_of(page, server)["results"]
    default, best = result["default"], result["best"]
    open_first_result(page)
    expect(page.locator("#verdict .answer")).to_have_text("Use the tuned tiling.")
    assert "/banks/910B3/MatMulV3?job=" in page.get_by_role("link", name="this job's").get_attribute("href")

    assert cells(page, "#fields tbody tr") == [
        [name, str(value), str(best["tiling"][name])] for name, value in default["tiling"].items()
    ]
    differing = [name for name, value in default["tiling"].items() if value != best["tiling"][name]]
    assert page.locator("#fields .changed th").all_inner_texts() == differing
    for side in default, best:
        expect(page.locator(".stats")).to_contain_text(f"{side['time_us']:,.1f} µssimulated")

    question = {"chip": "910B3", "cache": "warm", "problem": result["problem"], "tiling": best["tiling"]}
    (run,) = server.api.post("/simulate", json=question).json()["results"]
    cube = page.locator("#pipes dt:has-text('aic_mac_ratio') + dd span")
    assert cube.last.inner_text() == f"{run['ratios']['aic_mac_ratio']:.0%}"
    expect(page.locator("#buffers")).to_contain_text("L0C")
    expect(page.locator("#explanation")).to_contain_text("faster")
    assert page.locator("#progress circle").count() == len(result["progress"]) > 1

    blocks = [page.locator(f"#timeline .{side} rect").first for side in ("default", "tuned")]
    widths = [block.bounding_box()["width"] for block in blocks]
    page.get_by_label("Zoom").fill("2")
    assert all(
        block.bounding_box()["width"] > 3 * width > 0 for block, width in zip(blocks, widths, strict=True)
    )


def test_a_dropped_file_is_tuned_and_its_text_stays_text(page):
    name = "<img src=x onerror=alert(1)>`<b>`"
    page.goto("/tune")
    drop(page, "<i>mine.csv", f"\ufeffName;M;N;K\r\n{name};256;256;256\r\n<u>;many;1;1\r\n")
    fill_in(page, budget=5)
    press(page, "Start tuning")
    expect_status(page, "done")

    expect(page.locator("h1")).to_contain_text("<i>mine.csv")
    expect(page.locator("#shapes")).to_contain_text(name)
    expect(page.locator("#skipped")).to_contain_text("line 3")
    assert page.locator("main img, main u, h1 i").count() == 0
    assert name in download(page, "CSV")[1]
    assert json.loads(download(page, "JSON")[1])["results"][0]["name"] == name
    assert "&lt;img src=x" in download(page, "Report")[1]


def test_a_model_is_totalled_for_each_token_count(page, server):
    page.goto("/tune")
    page.get_by_label("Drop a file here").set_input_files(CONFIG)
    fill_in(page, tp=8, tokens_text="8,200", budget=3)
    press(page, "Start tuning")
    expect_status(page, "done")

    totals = job_of(page, server)["totals"]
    assert [total["tokens"] for total in totals] == [8, 200]
    assert [row[1] for row in cells(page, "#totals tbody tr")] == [f"{t['before_us']:,.1f}" for t in totals]
    decode = next(result for result in job_of(page, server)["results"] if result["tokens"] == 8)
    assert decode["notes"][0][1:20] in page.locator("#shapes .caveats").text_content()
    expect(page.locator("#layers")).to_contain_text("down_proj")


def test_another_op_type_shows_its_own_fields_and_lines_to_paste(page):
    limits = {"fix_text": "policy=preload", "ranges_text": "l1M=32:64"}
    tune(page, "1024x256x6144", op="CatlassMatmul", top=3, budget=30, **limits)
    assert page.get_by_role("link", name="bank for").count() == 0
    open_first_result(page)

    tuned = {name: value for name, _, value in cells(page, "#fields tbody tr")}
    assert tuned["policy"] == "preload" and 32 <= int(tuned["l1M"]) <= 64
    page.get_by_text("Lines to paste for #1").click()
    page.context.grant_permissions(["clipboard-read"])
    page.locator("#candidates").get_by_role("button", name="Copy").click()
    copied = page.evaluate("navigator.clipboard.readText()")
    assert f"GemmShape<{tuned['l1M']}, {tuned['l1N']}" in copied and "MatmulKernel" in copied
    assert all(line.startswith(("// ", "using ")) for line in copied.splitlines()), "it must be C++ alone"


def test_a_refusal_names_the_field_and_loses_nothing(page):
    page.goto("/tune")
    alert = page.get_by_role("alert")
    press(page, "Start tuning")
    expect(alert).to_have_text("Choose a file, or paste a workload.")

    fill_in(page, "64x64x64", chip="")
    press(page, "Start tuning")
    expect(alert).to_contain_text("Choose a chip")
    expect(page.locator("[name=chip]")).to_be_focused()

    fill_in(page, fix_text="baseQ=1")
    press(page, "Start tuning")
    expect(alert).to_contain_text("baseQ")

    drop(page, "config.json", CONFIG.read_text())
    fill_in(page, fix_text="", tp=3)
    press(page, "Start tuning")
    expect(alert).to_contain_text("“Tensor parallel” 3 is impossible")
    press(page, "Remove the file")
    expect(page.locator("[name=workload]")).to_have_value("64x64x64")


def test_advice_agrees_with_the_api_and_draws_a_sweep(page, server):
    page.goto("/tune")
    fill_in(page, "2048x2048x1001\n4096x4096x4096", op="auto", budget=7)
    press(page, "Get advice")
    expect(page.locator("#gains")).to_contain_text("Simulated")

    question = {"chip": "910B3", "op": "auto", "workload": "2048x2048x1001"}
    best = server.api.post("/advise", json=question).json()["results"][0]["alternatives"][0]
    shape, change, gain, *_ = cells(page, "#gains tbody tr")[0]
    assert shape.startswith(shown(2048, 2048, 1001)) and gain.startswith(f"{best['speedup']:.2f}x")
    assert best["change"].lower() in change.lower()
    assert page.inner_text("#headline").lower().startswith(best["change"].lower())
    expect(page.locator("#settled")).to_contain_text(shown(4096, 4096, 4096))
    follow(page, "Sweep K")
    expect(page.locator("#sweep svg")).to_contain_text("K = 1001")


def test_advice_on_a_model_compares_degrees(page):
    page.goto("/advice")
    fill_in(page, CONFIG.read_text(), tp=4, tokens_text=8)
    press(page, "Get advice")
    expect(page.locator("#degrees .current td").nth(1)).to_have_text("4 current")
    assert page.locator("#degrees tbody tr").count() > 2


def test_a_result_leads_to_advice_on_the_same_problem(page):
    tune(page, "m,n,k,dtype,trans_b\n100,200,300,bf16,yes", budget=3)
    open_first_result(page)
    follow(page, "Advice for this shape")
    expect(page.locator("main td").first).to_contain_text(shown(100, 200, 300) + "bf16 NT")
