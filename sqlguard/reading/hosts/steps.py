"""The SQL that a migration's steps amount to, placed in the file that has those steps."""

import re
from collections.abc import Iterable, Iterator

from sqlguard.model.dialects import Dialect, Family
from sqlguard.model.sources import BY_SERVER, QUOTE, UNKNOWN, SqlStep
from sqlguard.reading.excerpt import Excerpt, Holes, concatenate
from sqlguard.reading.hosts import markup
from sqlguard.reading.hosts.host import Comment, Found, HostFile, Sql, Unread

_MARK = re.compile(f"{BY_SERVER}([^{BY_SERVER}]*){BY_SERVER}|{QUOTE}|{UNKNOWN}")
_DDL = re.compile(r"(?i)\b(?:alter|create)\s+table\b")
_CHOICES = {Family.POSTGRES: 0, Family.ANSI: 0, Family.MYSQL: 1, Family.SQLITE: 2}
# One after code covers its line, and any other the next line.
_YAML_COMMENT = re.compile(r"^(?P<code>.*\S)?[ \t]*(?P<comment>(?<!\S)#.*sqlguard.*)(?=(?P<next>\n.*)?)", re.M | re.I)
# How far the file's text may run on between two words of a string, as where two literals meet.
_REACH = 120


def with_steps(file: HostFile, steps: Iterable[SqlStep], found: Iterable[Found]) -> Iterator[Found]:
    """Yield the steps in order, and then what else a reader has found. Nothing shows when that runs, if ever."""
    written = bytearray(len(file.text))
    for step in steps:
        text = file.whole.slice(step.start, step.end)
        if not step.sql:
            yield Unread(text, "this step is not read")
            continue
        if step.is_written:
            written[step.start : step.end] = b"\1" * len(text.text)
        sql = _aligned(step.sql, text) if step.is_written else text.stand_in(0, len(text.text), step.sql)
        yield Sql(sql, "guarded step" if step.is_guarded else "step")
    for each in found:
        if not isinstance(each, Sql):
            yield each
        elif not any(1 in written[at : at + 1] for _, at in each.text.pieces()):
            yield each._replace(
                certainty="mixed" if each.certainty != "undo" and _DDL.search(each.text.text) else "undo"
            )


def _aligned(sql: str, written: Excerpt) -> Excerpt:
    """Return the value of a string with each word at its place, whatever the escapes and quotes around it."""
    if (at := written.text.find(sql)) >= 0:
        return written.slice(at, at + len(sql))
    pieces, at = [], 0
    for word in re.findall(r"\w+|\s+|.", sql):
        found = written.text.find(word, at, at + len(word) + _REACH * (not word.isspace()))
        at = at if found < 0 else found + len(word)
        pieces.append(written.stand_in(at - (at > 0), at, word) if found < 0 else written.slice(found, at))
    return concatenate(pieces)


def in_dialect(sql: Excerpt, dialect: Dialect, holes: Holes) -> Excerpt:
    """Return a step's SQL with one server's quotes and types. Tools leave names bare where those turn to capitals."""

    def spelled(mark: re.Match[str]) -> str:
        if mark[1] is not None:
            return _MARK.sub(spelled, [*mark[1].split("|"), UNKNOWN, UNKNOWN][_CHOICES.get(dialect.family, 3)])
        return (
            holes.marker("{...}") if mark[0] == UNKNOWN else dialect.name_quotes[0] * (dialect.folds_names != "upper")
        )

    return sql.edit((*mark.span(), spelled(mark)) for mark in _MARK.finditer(sql.text))


def changelog_comments(file: HostFile) -> Iterator[Found]:
    if file.text.lstrip().startswith("<"):
        yield from markup.read(file, lambda *_: iter(()))
        return
    for found in _YAML_COMMENT.finditer(file.text):
        yield Comment(file.whole.slice(*found.span("comment")), found.span("code" if found["code"] else "next"))
