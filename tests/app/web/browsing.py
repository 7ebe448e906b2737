"""Headless Chromium, and the steps that a user takes in it."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

#: Long enough for the engine's first compilation on a busy machine.
PATIENCE_MS = 180_000

expect.set_options(timeout=PATIENCE_MS)


def chromium_path():
    names = os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"
    return next(filter(None, map(shutil.which, names)), None)


@contextmanager
def chromium():
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium_path()) as browser,
    ):
        yield browser


def fill_in(page, workload=None, chip="910B3", **fields):
    """`fields` go by the form's own names."""
    if workload is not None:
        page.get_by_label("Or paste it").fill(workload)
    for name, value in {"chip": chip, **fields}.items():
        field = page.locator(f"[name={name}]")
        while field.is_hidden():
            page.locator("details:not([open])", has=field).locator("summary").first.click()
        if field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(value)
        else:
            field.fill(str(value))


def press(page, name):
    page.get_by_role("button", name=name).click()


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def expect_status(page, status):
    expect(page.locator("h1 .badge")).to_have_text(status)


def tune(page, workload, **fields):
    """Ends on the page of the finished job."""
    page.goto("/tune")
    fill_in(page, workload, **fields)
    press(page, "Start tuning")
    expect_status(page, "done")


def open_first_result(page):
    page.locator("#shapes tbody a").first.click()
    expect_charts(page)


def expect_charts(page):
    expect(page.locator("#fields")).to_be_visible()
    expect(page.locator("[data-load] .waiting")).to_have_count(0)
    assert page.get_by_role("alert").all_inner_texts() == []


def download(page, name):
    """The file's name and its text."""
    with page.expect_download() as started:
        follow(page, name)
    return started.value.suggested_filename, started.value.path().read_text(encoding="utf-8-sig")


def cells(page, rows):
    return [row.locator("th, td").all_inner_texts() for row in page.locator(rows).all()]


def cut_off(page):
    """The text of the parts that are too narrow for what they hold."""
    too_wide = "parts => parts.filter(part => part.scrollWidth > part.clientWidth + 1).map(p => p.innerText)"
    return page.locator("html, nav, .scroll, td, th").evaluate_all(too_wide)


def shown(*sizes):
    return " \N{MULTIPLICATION SIGN} ".join(map(str, sizes))
