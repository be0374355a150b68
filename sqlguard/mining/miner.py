"""One file's bytes to its facts. A pure function, so that it can be cached and run in parallel."""

import re
from collections import deque
from typing import TYPE_CHECKING

from msgspec.structs import replace

from sqlguard.mining.dialect_choice import in_best_dialect
from sqlguard.mining.file_miner import FileMiner, Source
from sqlguard.model.dialects import DIALECTS, Dialect
from sqlguard.model.facts import FileFacts, Settings, unreadable
from sqlguard.model.gaps import Gap, GapKind
from sqlguard.model.sources import BY_SERVER
from sqlguard.model.templates import Library
from sqlguard.model.text import INVISIBLE, decode, decode_unicode
from sqlguard.reading.context import Context
from sqlguard.reading.excerpt import Excerpt, Holes
from sqlguard.reading.reader import Reader
from sqlguard.reading.rendering import Rendering
from sqlguard.reading.templates.marks import is_sqlmesh, template_in
from sqlguard.reading.tokens import STRING, Tokens
from sqlguard.reading.undo import without_tool_comments

if TYPE_CHECKING:
    from sqlguard.reading.hosts.host import Host

_INVISIBLE = re.compile(f"[{INVISIBLE}]")
# The bytes of CR LF as one UTF-16 character. No script has it.
_SHIFTED_LINE_END = "\u0a0d"


def mine(data: bytes, settings: Settings, library: Library | None = None, host: Host | None = None) -> FileFacts:
    """`library` answers what a template asks of its project. `host` finds the SQL in a file of another kind."""
    text = decode(data, settings.encoding)
    if text is None:
        return unreadable(f"the file is binary, or not text in Unicode or {settings.encoding or 'a set `encoding`'}")
    if _SHIFTED_LINE_END in text:
        return unreadable("the file is UTF-16, and a tool has changed its line ends as if it were not")
    is_guessed = not (settings.encoding or text.isascii()) and decode_unicode(data) is None
    if not text.isascii() or "\x1a" in text:
        text = _INVISIBLE.sub(" ", text)
    holes = Holes(dict(settings.variables), library)
    if host:
        from sqlguard.mining.embedded import Embedded

        embedded = Embedded(text, holes, host, settings)
        # What a migration tool spells for each server is a sign of none.
        sql = "\n".join(part for each in embedded.sql for part in each.text.text.split(BY_SERVER)[::2])
        rendering = embedded.rendering
        if embedded.likely_dialect:
            settings = replace(settings, likely_dialect=embedded.likely_dialect, is_dialect_faint=False)
    else:
        embedded, text = None, without_tool_comments(text)
        rendering = _render(text, holes, settings, holes.library)
        parts, is_yaml = (*rendering.variants, *rendering.fragments), settings.is_makefile or settings.dbt == "yaml"
        sql = "\n".join(each.text for each in parts) if is_yaml else rendering.text or text
    given = rendering.dialect if rendering.dialect in DIALECTS else settings.dialect

    def mine_as(dialect: Dialect, is_sure: bool) -> FileFacts:
        return FileMiner(Source(text, rendering, holes, settings, embedded), dialect, is_sure).mine()

    best = mine_as(DIALECTS[given], True) if given else in_best_dialect(sql, settings, mine_as)
    sources = [each.text for each in embedded.sql] if embedded else [*rendering.variants, *rendering.fragments]
    if is_guessed and (gap := _first_foreign_word(DIALECTS[best.dialect], sources, holes)):
        return replace(best, gaps=(gap, *best.gaps))
    return best


def _first_foreign_word(dialect: Dialect, sources: list[Excerpt], holes: Holes) -> Gap | None:
    """Outside comments and strings, a character in an unknown code page is part of a name that cannot be matched."""
    spans = []

    def look(tokens: Tokens) -> None:
        for at, token in enumerate(tokens.items):
            if tokens.words[at] != STRING and not holes.restore(token.text).isascii():
                spans.append(tokens.span(at, at))
                return

    reader = Reader(dialect, holes, look)
    for source in sources:
        deque(reader.read(source, Context()), maxlen=0)
    if not spans:
        return None
    reason = "the file is not Unicode, so this name is unknown; set `encoding`, or save the file as UTF-8"
    return Gap(*min(spans), reason, True, GapKind.UNKNOWN_ENCODING, "encoding")


def _render(text: str, holes: Holes, settings: Settings, library: Library) -> Rendering:
    if settings.is_makefile:
        from sqlguard.reading.hosts.sqmake import inline_sql

        return inline_sql(text)
    if settings.dbt == "dataform":
        from sqlguard.reading.templates import dataform

        return dataform.render(text, holes, library)
    if is_sqlmesh(text):
        from sqlguard.reading.templates import sqlmesh

        return sqlmesh.render(text, holes, library)
    if settings.dbt:
        from sqlguard.reading.templates import dbt_files

        return dbt_files.render(text, holes, settings, library)
    if marks := template_in(text):
        from sqlguard.reading.templates import jinja

        return jinja.render(text, marks, holes, library)
    return Rendering([Excerpt(text)])
