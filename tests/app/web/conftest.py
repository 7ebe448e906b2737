"""A real browser on a real server. Any test fails if a page asks another host for anything, or throws."""

from contextlib import ExitStack

import pytest

from tests.app.serving import Server
from tests.app.web.browsing import PATIENCE_MS, chromium, chromium_path


# Not for the session: Playwright keeps an event loop running, which other tests' own loops cannot bear.
@pytest.fixture(scope="module")
def browser():
    if chromium_path() is None:
        pytest.skip("Chromium is not installed (Debian: apt-get install chromium), nor named by CHROMIUM")
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One module's tests share it."""
    folder = tmp_path_factory.mktemp("served")
    with Server(folder, "--db", f"sqlite:///{folder / 'registry.db'}", "--workers", 1) as server:
        yield server


@pytest.fixture
def visit(browser):
    """Open a page on a server, with no cookies."""
    faults = []

    def open_page(server):
        context = contexts.enter_context(browser.new_context(base_url=server.url))
        context.set_default_timeout(PATIENCE_MS)
        context.route(lambda url: not url.startswith(server.url), refuse)
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("response", lambda answer: answer.status >= 500 and faults.append(answer.url))
        return page

    def refuse(route):
        faults.append(f"asked for {route.request.url}")
        route.abort()

    with ExitStack() as contexts:
        yield open_page
    assert faults == []


@pytest.fixture
def page(visit, server):
    return visit(server)
