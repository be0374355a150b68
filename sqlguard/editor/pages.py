"""A file's text beside its facts. Facts give the place of most names, and the rest are looked for near one that has."""

import re
from functools import cached_property

from sqlguard.binding.binder import Binder
from sqlguard.editor.lines import Lines
from sqlguard.editor.session import Session
from sqlguard.model.findings import Location

_COMMENT_OR_STRING = re.compile(r"(--[^\n]*|/\*.*?\*/|\{#.*?#\})|'[^'\n]*'", re.S)
_OPENING_QUOTE = r"""["`\[]?"""

# Offsets into a file's own text. Those of a template's facts are into its expanded text.
Span = tuple[int, int]


class Pages:
    """The files that one question has looked at."""

    def __init__(self, session: Session) -> None:
        self.session, self.project, self.catalogue = session, session.project, session.project.catalogue
        self._pages: dict[str, Page] = {}

    def __getitem__(self, path: str) -> Page:
        if path not in self._pages:
            self._pages[path] = Page(self, path)
        return self._pages[path]


class Page:
    def __init__(self, pages: Pages, path: str) -> None:
        self.pages, self.path = pages, path

    @cached_property
    def binder(self) -> Binder:
        return self.pages.project.binder(self.path)

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.pages.session.text(self.path))

    @cached_property
    def code(self) -> str:
        """The text, with its comments blanked."""
        return _COMMENT_OR_STRING.sub(lambda found: " " * len(found[0]) if found[1] else found[0], self.lines.text)

    def span(self, start: int, end: int) -> Span:
        """For offsets in the facts."""
        if not self.binder.facts.expansions:
            return start, end
        at = self.binder.locate(start, end)
        return self.lines.offset(at.line, at.column), self.lines.offset(at.end_line, at.end_column)

    def statement_end(self, statement: int) -> int:
        statements = self.binder.facts.statements
        if statement >= len(statements):
            return len(self.code)
        return self.span(statements[statement].start, statements[statement].end)[1]

    def location(self, span: Span) -> Location:
        return self.lines.location(self.path, *span)

    def find_all(self, name: str, start: int, end: int, after: str = "", before: str = "") -> list[Span]:
        """Each place where a name stands whole. `after` and `before` are patterns for what is around it."""
        lead = rf"(?:{after})\s*{_OPENING_QUOTE}" if after else ""
        pattern = re.compile(rf"{lead}(?<![\w$#@])({re.escape(name)})(?![\w$#])(?={before})", re.I)
        return [found.span(1) for found in pattern.finditer(self.code, start, end)] if name else []

    def find(self, name: str, start: int, end: int, after: str = "", before: str = "") -> Span | None:
        return next(iter(self.find_all(name, start, end, after, before)), None)
