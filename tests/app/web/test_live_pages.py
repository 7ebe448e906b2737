"""What only a browser shows: updates, tabs, Back, double clicks and a phone's width."""

import pytest
from playwright.sync_api import expect

from tests.app.serving import free_port, toy_searches, wait_for
from tests.app.web.browsing import cut_off, expect_status, fill_in, follow, press, shown
from tests.app.web.reading import CONFIG, links, markup, start


@pytest.fixture
def hold(server):
    """Keep the toy op type's search of an M from ending, until its file is removed."""
    files = []

    def held(m):
        files.append(server.folder / f"hold-{m}")
        files[-1].touch()
        return files[-1]

    yield held
    for file in files:
        file.unlink(missing_ok=True)


def test_a_job_is_watched_cancelled_and_resumed(page, server, hold):
    holds = {m: hold(m) for m in (512, 528, 544)}

    def finish_one():
        m = wait_for(lambda: {m for m, _ in toy_searches(server.folder)} & set(holds)).pop()
        holds.pop(m).unlink()

    page.set_viewport_size({"width": 660, "height": 800})
    job = start(server, op="Toy", workload="\n".join(f"{m}x256x256" for m in holds))
    page.goto(f"/jobs/{job}")
    finish_one()
    expect(page.get_by_text("1 of 3 searches done")).to_be_visible()
    table = page.locator("#shapes .scroll")
    assert table.evaluate("table => { table.scrollLeft = 30; return table.scrollLeft; }") == 30
    finish_one()
    expect(page.locator("#shapes tbody tr")).to_have_count(2)
    assert table.evaluate("table => table.scrollLeft") == 30

    press(page, "Cancel the job")
    expect_status(page, "cancelled")
    holds.popitem()[1].unlink()
    press(page, "Resume the job")
    expect_status(page, "done")
    expect(page.locator("#shapes tbody tr")).to_have_count(3)


def test_seven_tabs_on_a_running_job_leave_the_site_usable_and_the_list_follows(page, server, hold):
    held = hold(560)
    job = start(server, op="Toy", workload="560x256x256")
    for _ in range(7):
        with (tab := page.context.new_page()).expect_response(lambda response: response.status == 304):
            tab.goto(f"/jobs/{job}")
    page.goto("/jobs")
    status = page.locator("tbody .badge").first
    expect(status).to_have_text("running")
    held.unlink()
    expect(status).to_have_text("done")


def test_a_jobs_page_outlasts_a_restart_of_the_service(visit, serve, tmp_path):
    (hold := tmp_path / "hold-256").touch()
    options = "--port", free_port(), "--workers", 1
    page = visit(first := serve(*options))
    page.goto(f"/jobs/{start(first, op='Toy', workload='256x256x256')}")
    expect_status(page, "running")
    first.process.kill()
    expect(page.locator("#connection")).to_be_visible()

    first.process.wait()
    hold.unlink()
    serve(*options)
    expect_status(page, "done")
    expect(page.locator("#connection")).to_be_hidden()


def test_a_second_click_while_the_jobs_page_loads_starts_no_second_job(page, server):
    before = server.api.get("/jobs").json()["total"]
    page.goto("/tune")
    fill_in(page, "256x256x256", op="Toy")
    # An answer with no content leaves the form on show, as a slow one does.
    page.route(
        "**/jobs/*",
        lambda route: (
            route.fulfill(status=204) if route.request.is_navigation_request() else route.fallback()
        ),
    )
    button = page.get_by_role("button", name="Start tuning")
    with page.expect_request(lambda request: request.is_navigation_request()):
        button.dblclick()
    assert button.is_disabled()
    assert server.api.get("/jobs").json()["total"] == before + 1


def test_the_example_never_replaces_what_the_user_gave(page):
    page.goto("/")
    example = page.get_by_role("button", name="Fill in an example")
    fill_in(page, "64x64x64", chip="910B4")
    expect(example).to_be_hidden()
    page.locator("[name=workload]").fill("")
    example.click()
    assert "qwen3" in page.input_value("[name=workload]") and page.input_value("[name=chip]") == "910B4"


def test_the_registrys_filter_and_its_rows_agree_after_back(page, server):
    problems = [{"m": 256 * m, "n": 512, "k": 512} for m in range(1, 61)]
    posted = [{"chip": "910B4", "problem": problem, "tiling": {"tilingEnable": 0}} for problem in problems]
    server.api.post("/tilings", json=posted).raise_for_status()
    page.goto("/registry?chip=910B4")
    follow(page, "Next")
    expect(page.locator("tbody tr")).to_have_count(10)

    for m in 512, 768:
        fill_in(page, chip="910B4", m=m)
        press(page, "Filter")
        expect(page.locator("tbody a")).to_have_text([shown(m, 512, 512)])
    page.go_back()
    expect(page.locator("tbody a")).to_have_text([shown(512, 512, 512)])
    assert page.input_value("[name=m]") == "512"


def test_the_newest_advice_stays_and_each_answer_has_an_address(page):
    page.goto("/advice?chip=910B3&workload=100x200x300")
    expect(page.locator("h1")).to_contain_text("100x200x300")
    page.route("**/advice/*/k", lambda route: None)  # The sweep takes as long as we like.
    follow(page, "Sweep K")
    expect(page.locator("#sweep .waiting")).to_be_visible()
    fill_in(page, "64x64x64")
    press(page, "Get advice")
    expect(page.locator("h1")).to_contain_text("64x64x64")

    page.unroute("**/advice/*/k")
    page.reload()
    expect(page.locator("h1")).to_contain_text("64x64x64")
    page.go_back()
    expect(page.locator("#sweep svg")).to_contain_text("K = 300")
    expect(page.locator("h1")).to_contain_text("100x200x300")


def test_a_phone_shows_every_figure_without_scrolling_sideways(page, server):
    workload = f"name,m,n,k\n{'long_name' * 20},256,256,256\n,512,256,256"
    job = f"/jobs/{server.ended(start(server, op='Toy', workload=workload))['id']}"
    model = {"workload": CONFIG, "tp": 8, "tokens_text": "1,2,4,8", "without_parallel_degree": "true"}
    plan = f"/jobs/{server.ended(start(server, kind='optimize', budget=1, **model))['id']}"
    result = links(markup(server, job))[shown(512, 256, 256)]
    advice = "/advice?chip=910B3&workload=2048x2048x1001"
    page.set_viewport_size({"width": 390, "height": 740})
    for path in job, plan, result, "/", "/jobs", "/registry", "/banks", "/banks/910B3/Toy", advice:
        page.goto(path)
        if path == advice:
            expect(page.locator("#headline")).to_be_in_viewport()
        expect(page.locator(".waiting:visible")).to_have_count(0)
        assert cut_off(page) == [], path


def test_the_api_docs_work_with_nothing_from_elsewhere(page):
    page.goto("/")
    follow(page, "API")
    page.get_by_text("/healthz").click()
    press(page, "Try it out")
    press(page, "Execute")
    expect(page.locator(".live-responses-table")).to_contain_text('"ok"')
