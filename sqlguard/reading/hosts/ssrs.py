"""The queries of SSRS reports and shared data sets."""

import re
from collections.abc import Iterator

from sqlguard.reading.excerpt import Excerpt, concatenate
from sqlguard.reading.hosts import markup, shapes
from sqlguard.reading.hosts.escapes import unescaped
from sqlguard.reading.hosts.host import Found, HostFile, Sql

# MDX, DAX, an XML or SharePoint query, and the stub that a local report has.
_NOT_SQL = re.compile(
    r"(?i)\A\s*(?:<|evaluate\b|define\b|with\s+(?:member|set)\b|\Z)|\bon\s+(?:columns|rows|0)\b|\[measures\]"
)
_TERM = re.compile(r'"((?>(?:[^"]|"")*))"|[()&+]|[^"()&+]+')
_LINE_END = re.compile(r"(?i)\s*(?:vbcrlf|vblf|vbnewline|environment\.newline)\s*")


def read(file: HostFile) -> Iterator[Found]:
    return markup.read(file, _report)


def _report(file: HostFile, report: markup.Element) -> Iterator[Found]:
    for query in report.find("Query"):
        parts = {each.name: each.text for each in query.children}
        text, kind = parts.get("CommandText"), parts["CommandType"].text if "CommandType" in parts else ""
        if not text or _NOT_SQL.search(shapes.code_of(text.text)):
            continue
        if text.text.lstrip().startswith("="):
            yield Sql(_expression(file, text), "statement")
        elif kind == "StoredProcedure":
            yield Sql(markup.around("EXEC ", text, f" {file.unknown()}"), "run")
        else:
            yield Sql(text.edit([(0, 0, "SELECT * FROM ")]) if kind == "TableDirect" else text)


def _expression(file: HostFile, text: Excerpt) -> Excerpt:
    """Return the text of Visual Basic's `="..." & value & "..."`."""
    pieces, depth = [], 0
    for term in _TERM.finditer(text.text, text.text.index("=") + 1):
        depth += (term[0] == "(") - (term[0] == ")")
        if not depth and term[1] is not None:
            pieces.append(unescaped(text.slice(*term.span(1)), doubled='"'))
        elif not depth and term[0].strip(" \t\n&+_"):
            pieces.append(text.stand_in(*term.span(), "\n" if _LINE_END.fullmatch(term[0]) else file.unknown()))
    return concatenate(pieces)
