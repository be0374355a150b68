"""Chromium and Mermaid, for the tests that need them."""

import shutil
from contextlib import contextmanager

from support import CHECKOUT

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def mermaid_script(need):
    script = CHECKOUT / "tests/node_modules/mermaid/dist/mermaid.min.js"
    return need(script.is_file() and script, "Mermaid (`npm install --prefix tests --no-save mermaid@13`)")


@contextmanager
def browser_page(need):
    """An offline page. An error in its script, a blocked load or a dialog fails the test."""
    chromium = need(shutil.which("chromium"), "Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_QUIET)
        page, faults = browser.new_context(offline=True).new_page(), []
        page.on("pageerror", faults.append)
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
        yield page
        browser.close()
    assert faults == []
