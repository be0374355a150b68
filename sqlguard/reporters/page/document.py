"""Put the page's markup, style, script and data in one file."""

import json
from base64 import b64encode
from collections.abc import Callable
from hashlib import sha256
from importlib.resources import files
from string import Template

import msgspec

from sqlguard.model.report import Report
from sqlguard.questions.atlas import Atlas
from sqlguard.reporters.page.data import page_data


def page(report: Report, atlas: Atlas, shown: Callable[[str], str]) -> str:
    """`shown` gives the text that may stand for a name."""
    markup, style, script = (
        files(__package__).joinpath(f"page.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
    )
    data = page_data(report, atlas, shown)
    try:
        encoded = msgspec.json.encode(data).decode()
    except UnicodeEncodeError:  # A path that is not valid Unicode.
        encoded = json.dumps(msgspec.to_builtins(data))
    return Template(markup).substitute(
        style=style,
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        # With no `<` in it, no name can end the element that holds the data.
        data=encoded.replace("<", "\\u003c"),
    )
