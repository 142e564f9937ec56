import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome")
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--disable-gpu",
    "--enable-unsafe-swiftshader",
]


@pytest.fixture(scope="module")
def browser():
    executable = next(filter(None, map(shutil.which, BROWSERS)), None)
    if executable is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no Chromium or Chrome is on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=FLAGS)


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens HTML as a file. The test fails if a page logs an error or loads anything else."""
    context = browser.new_context(viewport={"width": 900, "height": 1000}, has_touch=True)
    problems = []

    def note_message(message):
        if message.type == "error" or "INVALID_" in message.text:
            problems.append(message.text)

    def note_request(request):
        if not (request.is_navigation_request() and request.url.startswith("file:")):
            problems.append(request.url)

    context.on("console", note_message)
    context.on("request", note_request)
    context.on("weberror", lambda failure: problems.append(failure.error))

    def open_(html, *, width=None, before=None):
        path = tmp_path / f"page-{len(context.pages)}.html"
        path.write_text(html, encoding="utf-8")
        page = context.new_page()
        if width:
            page.set_viewport_size({"width": width, "height": 800})
        if before:
            page.add_init_script(before)
        page.goto(path.as_uri())
        return page

    yield open_
    context.close()
    assert problems == []
