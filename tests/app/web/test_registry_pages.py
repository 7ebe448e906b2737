import json

import pytest
from playwright.sync_api import expect

from tests.app.web.browsing import cells, download, expect_charts, fill_in, follow, press, shown, tune

NARROW = {"m": 4096, "n": 24, "k": 16384}


@pytest.fixture(scope="module", autouse=True)
def entries(server):
    """Sixty imported tilings for one chip, and three runs on a device for another."""
    tiling = {"tilingEnable": 0, "baseM": 128}
    imported = [
        {"chip": "910B4", "problem": {"m": 256 * m, "n": 512, "k": 512}, "tiling": tiling}
        for m in range(1, 61)
    ]
    server.api.post("/tilings", json=imported).raise_for_status()
    run = {"chip": "910B3", "problem": NARROW, "source": "<b>bench</b>"}
    runs = [
        run | {"time_us": 150},
        run | {"time_us": 100, "tiling": {"tilingEnable": 0, "baseM": 208}},
        run | {"time_us": 50, "tiling": {"tilingEnable": 0, "baseM": 64}, "outcome": "wrong"},
    ]
    server.api.post("/measurements", json=runs).raise_for_status()


def test_the_registry_is_filtered_and_paged(page):
    page.goto("/registry")
    fill_in(page, chip="910B4")
    press(page, "Filter")
    expect(page.get_by_text("1 to 50 of 60")).to_be_visible()
    follow(page, "Next")
    expect(page.locator("tbody tr")).to_have_count(10)
    assert all("910B4" in row[1] for row in cells(page, "tbody tr"))

    fill_in(page, chip="910B4", m=512)
    press(page, "Filter")
    expect(page.locator("tbody a")).to_have_text([shown(512, 512, 512)])
    fill_in(page, chip="910B4", origin="measured")
    press(page, "Filter")
    expect(page.get_by_text("No tiling matches")).to_be_visible()


def test_a_measured_entry_says_so_and_a_wrong_one_is_barred(page):
    page.goto("/registry?origin=measured")
    page.locator("tr", has_text="100.0").get_by_role("link").click()
    expect_charts(page)
    expect(page.locator("h1 .best")).to_be_visible()
    expect(page.locator(".stats")).to_contain_text("100.0 µsmeasured")
    expect(page.locator("#provenance")).to_contain_text("<b>bench</b>")

    page.locator("#rivals tr", has_text="wrong").get_by_role("link").click()
    expect(page.get_by_text("so it is never exported")).to_be_visible()


def test_the_registry_gives_its_best_as_a_bank_and_as_json(page):
    page.goto("/")
    follow(page, "Banks")
    follow(page, "MatMulV3 on 910B3")
    assert json.loads(download(page, "Download the bank")[1])["knowledge"]["baseM"] == 208
    (best,) = json.loads(download(page, "Download as JSON")[1])["tilings"]
    assert (best["time_us"], best["origin"]) == (100, "measured")


def test_an_op_type_with_no_bank_offers_json_alone(page):
    tune(page, "256x256x256", op="Toy")
    page.goto("/banks/910B3/Toy")
    expect(page.get_by_text("No bank record to export")).to_be_visible()
    assert page.get_by_role("link", name="Download").all_inner_texts() == ["Download as JSON"]


def test_no_page_is_wider_than_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    tune(page, f"name,m,n,k\n{'long_name' * 20},256,256,256\n,512,256,256", op="Toy")
    result = page.locator("#shapes tbody a").first.get_attribute("href")
    lists = "/", "/jobs", "/registry", "/banks", "/banks/910B3/MatMulV3"
    for path in (page.url, result, "/registry/62", "/advice?chip=910B3&workload=100x200x300", *lists):
        page.goto(path)
        expect(page.locator(".waiting:visible")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/nowhere", 404, "There is no page at this address"),
        ("/jobs/abc", 404, "There is no job abc"),
        ("/jobs/abc/results/0", 404, "There is no job abc"),
        ("/registry/9999", 404, "There is no entry 9999"),
        ("/registry?m=wide", 422, "valid integer"),
        ("/banks/310P3/MatMulV3", 422, "310P3"),
    ],
)
def test_a_bad_address_gets_a_page_that_says_why(page, path, status, message):
    assert page.goto(path).status == status
    expect(page.locator(".empty")).to_contain_text(message)


def test_the_api_docs_work_with_nothing_from_elsewhere(page):
    page.goto("/")
    follow(page, "API")
    page.get_by_text("/healthz").click()
    press(page, "Try it out")
    press(page, "Execute")
    expect(page.locator(".live-responses-table")).to_contain_text('"ok"')
