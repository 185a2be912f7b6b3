import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support import require_executable

expect.set_options(timeout=30_000)

OFFLINE_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    """Module-scoped: Playwright occupies this thread's event loop, which other modules' tests need."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require_executable("chromium"), args=OFFLINE_FLAGS)


@pytest.fixture
def page(browser):
    """A page that fails its test on a script error or a Content-Security-Policy violation."""
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        tab = context.new_page()
        errors = []
        tab.on("pageerror", errors.append)
        tab.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
        yield tab
        assert errors == []
