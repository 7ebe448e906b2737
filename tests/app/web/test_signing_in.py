import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.app.serving import Server
from tests.app.web.browsing import expect_status, fill_in, follow, press, shown

FULL, READ_ONLY = "full-token", "read-only-token"


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded")
    options = "--db", f"sqlite:///{folder / 'registry.db'}", "--workers", 1
    with Server(folder, *options, TILEWRIGHT_TOKEN=FULL, TILEWRIGHT_READ_TOKEN=READ_ONLY) as server:
        server.api.headers["Authorization"] = f"Bearer {FULL}"
        yield server


def sign_in(page, token, path="/"):
    page.goto(path)
    page.get_by_label("Token").fill(token)
    press(page, "Sign in")


def test_a_new_service_says_what_to_do_first(visit, serve):
    page = visit(serve())
    for path, words in ("/jobs", "No jobs yet"), ("/registry", "is empty"), ("/banks", "Nothing to download"):
        page.goto(path)
        expect(page.locator(".empty")).to_contain_text(words)
    follow(page, "Start a job")
    press(page, "Fill in an example")
    fill_in(page, tokens_text=1, budget=2)
    press(page, "Optimize")
    expect_status(page, "done")
    expect(page.locator(".times")).to_contain_text("down_proj")
    assert page.get_by_role("button", name="Sign out").count() == 0


def test_one_sign_in_serves_pages_and_events_until_signing_out(page, server):
    sign_in(page, "a guess", "/registry?m=64")
    expect(page.get_by_role("alert")).to_contain_text("not this service's token")
    page.get_by_label("Token").fill(FULL)
    press(page, "Sign in")
    expect(page).to_have_url("/registry?m=64")
    (cookie,) = page.context.cookies()
    assert cookie["httpOnly"] and FULL not in cookie["value"]

    (hold := server.folder / "hold-256").touch()
    follow(page, "Tune")
    fill_in(page, "256x256x256", op="Toy")
    press(page, "Start tuning")
    expect_status(page, "running")
    hold.unlink()
    expect_status(page, "done")

    press(page, "Sign out")
    expect(page.locator("h1")).to_have_text("Sign in")
    assert FULL not in server.log.read_text()


def test_the_read_only_token_gets_advice_but_starts_no_job(page):
    sign_in(page, READ_ONLY, "/tune")
    expect(page.get_by_role("button", name="Start tuning")).to_be_disabled()
    fill_in(page, "100x200x300")
    press(page, "Get advice")
    expect(page.locator("main td").first).to_contain_text(shown(100, 200, 300))
    assert page.request.post("/jobs", multipart={"chip": "910B3", "workload": "64x64x64"}).status == 403


@pytest.mark.parametrize(
    "elsewhere", ["//elsewhere.invalid", "/%5Celsewhere.invalid", "http://elsewhere.invalid"]
)
def test_signing_in_never_leads_to_another_site(page, elsewhere):
    sign_in(page, FULL, f"/sign-in?next={elsewhere}")
    expect(page).to_have_url("/")


def test_another_sites_form_cannot_use_the_cookie(browser, server, tmp_path):
    """Another port of the same host, to which the browser does send the cookie."""
    (tmp_path / "index.html").write_text(
        f'<form method="post" enctype="multipart/form-data" action="{server.url}/jobs">'
        '<input name="chip" value="910B3"><input name="workload" value="64x64x64"><button>Go</button></form>'
    )
    jobs_before = server.api.get("/jobs").json()["total"]
    files = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as other, browser.new_page(base_url=server.url) as page:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        sign_in(page, FULL)
        expect(page.locator("h1")).to_contain_text("Speed up")
        page.goto(f"http://127.0.0.1:{other.server_port}")
        with page.expect_response(f"{server.url}/jobs") as answer:
            press(page, "Go")
        other.shutdown()
    assert answer.value.status == 403
    assert server.api.get("/jobs").json()["total"] == jobs_before
