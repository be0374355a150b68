"""Find the line on which a value of the config stands, and the comment that explains it."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Any

from sqlguard.config.files import read_table
from sqlguard.config.settings import Config
from sqlguard.errors import UsageError
from sqlguard.model.findings import Location

# The keys and indexes that lead to a value.
KeyPath = tuple[str | int, ...]

_STRING = r'"""(?:\\.|[^\\])*?"{3,5}|' r"'''.*?'{3,5}|" r'"(?:\\.|[^"\\])*"|' r"'[^']*'"
_TOKEN = re.compile(
    rf"(?P<comment>#[^\n]*)|\.[ \t]*(?:{_STRING})|(?P<value>(?>{_STRING})|\b(?:true|false)\b)(?P<key>[ \t]*[=.])?", re.S
)


class Places:
    """tomllib keeps no positions, so the text is parsed again with each value's line in place of the value."""

    def __init__(self, config: Config) -> None:
        self._config, self._lines = config, config.text.split("\n")
        self._comments: dict[int, str] = {}

    @cached_property
    def _numbered(self) -> dict[str, Any]:
        text, line, counted = self._config.text, 1, 0

        def numbered(token: re.Match[str]) -> str:
            nonlocal line, counted
            line, counted = line + text.count("\n", counted, token.start()), token.start()
            if token["comment"]:
                self._comments[line] = token[0].strip("# \t\r")
            return f'"{line}"' if token["value"] and not token["key"] else token[0]

        with suppress(UsageError):
            if self._config.file:
                return read_table(self._config.file, "utf-8", _TOKEN.sub(numbered, text).encode())[0]
        return {}

    def locate(self, path: KeyPath) -> Location:
        """Of the value, or else of the nearest one around it that is there."""
        found: Any = self._numbered
        for key in path:
            with suppress(LookupError, TypeError):
                if not isinstance(found, str):
                    found = found[key]
                    continue
            break
        line = _first_line(found) if found is not self._numbered else 1
        text = self._lines[line - 1].rstrip()
        return Location(self._config.locate("").path, line, len(text) - len(text.lstrip()) + 1, line, len(text) + 1)

    def comment(self, path: KeyPath) -> str:
        """The comment at the end of a value's line, or else the lines of comment just above it."""
        line = self.locate(path).line
        if line in self._comments:
            return self._comments[line]
        above = []
        # A line with `=` is a setting that was commented out.
        while (line := line - 1) and re.fullmatch(r"\s*#[^=]*", self._lines[line - 1]):
            above.append(self._comments.get(line, ""))
        return " ".join(reversed(above)).strip()


def _first_line(value: object) -> int:
    if isinstance(value, str):
        return int(value) if value.isdecimal() else 1
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return next((line for line in map(_first_line, parts) if line > 1), 1)
