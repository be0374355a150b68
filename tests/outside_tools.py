"""Programs that some tests need. Without one they are skipped, except in CI, where they fail."""

import os
import shutil
from contextlib import contextmanager

import pytest
from support import CHECKOUT

_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def _missing(what):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(what)


def program(name, package):
    return shutil.which(name) or _missing(f"needs {package}: `{name}` is not on PATH")


def mermaid_script():
    script = CHECKOUT / "tests/node_modules/mermaid/dist/mermaid.min.js"
    return (
        script if script.is_file() else _missing("needs Mermaid: run `npm install --prefix tests --no-save mermaid@11`")
    )


@contextmanager
def browser_page():
    """An offline page. An error in its script, a blocked load or a dialog fails the test."""
    chromium = program("chromium", "Chromium")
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
