"""Put the page's markup, style, script and data in one file."""

import json
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from string import Template

import msgspec

from sqlguard.reporters.page.data import Contents, page_data

# They share one scope, and each may use at its top level what those before it define.
_SCRIPTS = """data dom links lists filters findings rules matrix joins drawing columns tables table exceptions gaps
    overview router""".split()


def page(contents: Contents) -> str:
    def text(name: str) -> str:
        return files(__package__).joinpath(name).read_text(encoding="utf-8")

    script = "".join(['"use strict";\n', *(text(f"{name}.js") for name in _SCRIPTS)])
    data = page_data(contents)
    try:
        encoded = msgspec.json.encode(data).decode()
    except UnicodeEncodeError:  # A path that is not valid Unicode.
        encoded = json.dumps(msgspec.to_builtins(data))
    return Template(text("page.html")).substitute(
        style=text("page.css"),
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        # With no `<` in it, no name can end the element that holds the data.
        data=encoded.replace("<", "\\u003c"),
    )
