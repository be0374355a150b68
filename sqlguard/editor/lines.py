"""Positions: sqlguard counts code points from 1, and an editor most often UTF-16 units from 0."""

import re
from functools import cached_property
from itertools import accumulate

from lsprotocol import types as lsp

from sqlguard.model.findings import Location

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Lines:
    """A text, and the `encoding` in which the editor counts. `text` has `\\n` line ends, as mining sees it.

    pygls has conversions too, but they end a line at a form feed and the like, which the protocol does not.
    """

    def __init__(self, source: str, encoding: str = "utf-16") -> None:
        self._codec, self._unit = _CODECS[encoding]
        self._mark = "\ufeff" if source.startswith("\ufeff") else ""
        self.line_end = found[0] if (found := re.search(r"\r\n?|\n", source)) else "\n"
        self.text = source[len(self._mark) :].replace("\r\n", "\n").replace("\r", "\n")
        self.lines = self.text.split("\n")

    @cached_property
    def _starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self.lines), initial=0))

    def offset(self, line: int, column: int) -> int:
        return self._starts[min(line, len(self.lines)) - 1] + column - 1

    def location(self, path: str, start: int, end: int) -> Location:
        places = [
            (self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset)) for offset in (start, end)
        ]
        return Location(path, *places[0], *places[1])

    def position(self, line: int, column: int) -> lsp.Position:
        if line > len(self.lines):
            line, column = len(self.lines), len(self.lines[-1]) + 1
        before = self._mark * (line == 1) + self.lines[line - 1][: column - 1]
        return lsp.Position(line - 1, len(before.encode(self._codec, "surrogatepass")) // self._unit)

    def range(self, location: Location) -> lsp.Range:
        return lsp.Range(
            self.position(location.line, location.column), self.position(location.end_line, location.end_column)
        )

    def offset_at(self, position: lsp.Position) -> int:
        if position.line >= len(self.lines):
            return len(self.text)
        mark = self._mark * (position.line == 0)
        units = (mark + self.lines[position.line]).encode(self._codec, "replace")[: position.character * self._unit]
        return self._starts[position.line] + len(units.decode(self._codec, "ignore").removeprefix(mark))
