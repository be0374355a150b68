"""Pick out of a program's strings those that are SQL, each literal in the fullest text that it is part of."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import accumulate, pairwise, zip_longest

from sqlguard.model import limits
from sqlguard.reading.excerpt import Excerpt, concatenate
from sqlguard.reading.hosts import shapes
from sqlguard.reading.hosts.code import Code, walk
from sqlguard.reading.hosts.host import Certainty, Comment, Found, HostFile, Sql, Unread
from sqlguard.reading.hosts.scanning import driver_dialect, plainly_has_statement
from sqlguard.reading.hosts.strings import Noted, Strings
from sqlguard.reading.hosts.values import Text, literals_in

_TOO_LONG = f"the code is over the limit of {limits.PROGRAM_CHARACTERS >> 20} MB"
_TOO_DEEP = "the code is nested too deep"
# The other languages are parsed by tree-sitter.
_PARSERS = {"python": "python", "r": "r"}
_KEYWORD = re.compile(
    r"(?i)select|insert|update|delete|merge|replace|truncate|create|alter|drop|refresh|copy|exec|call|grant|join"
)
# Libraries whose own query languages read like SQL, though they name no tables of a database.
_OTHER_LANGUAGES = re.compile(
    r"(?im)^\W*(?:import|from|using|const|library|github\.com)\b.*"
    r"(?:salesforce|jsforce|cassandra|gocql|influx|cosmos|\b_?wmi\b|System\.Management|google\.ads|dynamodb|osquery)"
)
_ENTITIES = re.compile(
    r"(?m)^(?:import|using) .*(?:\.persistence\.|[hH]ibernate|\.data\.jpa\.|\.panache\.)|\bJpaRepository\b"
)
_NATIVE = re.compile(r"(?i)native|jdbc|createSqlQuery|prepareStatement")
_JOIN_KIND = re.compile(r"(?i)\s*(?:(?:left|right|full|inner|cross|outer)\s*)+")
_MANY_PARTS = 50
_ORDER = ("not SQL", "undo", "runs", "may run", "unknown")


def read(file: HostFile, language: str, cells: Sequence[Excerpt] = ()) -> Iterator[Found]:
    """Yield the SQL in a file of code, or in its cells of one language. A cell that fails costs only itself."""
    cells = cells or [file.whole]
    lines = [each for cell in cells for each in (cell, cell.stand_in(len(cell.text), len(cell.text), "\n"))]
    code = Code(concatenate(lines), language)
    parse = import_module(f"sqlguard.reading.hosts.{_PARSERS.get(language, 'syntax_trees')}").parse
    for start, end in pairwise(accumulate((len(cell.text) + 1 for cell in cells), initial=0)):
        try:
            if end - start > limits.PROGRAM_CHARACTERS:
                yield from unread(code.source.slice(start, end - 1), _TOO_LONG)
            else:
                parse(code, start, end)
        except RecursionError:
            yield from unread(code.source.slice(start, end - 1), _TOO_DEEP)
    yield from _sql_in(file, code)


def _sql_in(file: HostFile, code: Code) -> Iterator[Found]:
    source = code.source.text
    if _OTHER_LANGUAGES.search(source) and not driver_dialect(source.encode(errors="replace")):
        return
    has_entities = bool(_ENTITIES.search(source))
    try:
        strings = Strings(file, code, has_entities)
    except RecursionError:
        yield from unread(code.source, _TOO_DEEP)
        return
    found = _chosen([each for each in strings.noted if any(_KEYWORD.search(part.excerpt.text) for part in each.text)])
    if has_entities:
        found = [sql for sql in found if _is_native(sql, file.text)]
    found += (Sql(each, "statement") for each in strings.tables)
    yield from sorted(found, key=lambda sql: sql.text.origin(0))
    yield from strings.miscounted
    yield from _comments(code)


def unread(code: Excerpt, reason: str) -> Iterator[Unread]:
    """Yield a gap for code that cannot be parsed, if there is plainly SQL in it."""
    if plainly_has_statement(code.text.encode(errors="replace")):
        yield Unread(code, reason)


def _chosen(noted: list[Noted]) -> list[Sql]:
    noted.sort(key=lambda each: (_ORDER.index(each.fate), -len(each.text)))
    found: list[Sql] = []
    shown: set[int] = set()
    examined: set[int] = set()
    ran: set[tuple[int, str]] = set()
    others = []
    for text, fate in noted:
        literals, is_run = literals_in(text), fate in ("runs", "may run")
        if fate == "not SQL":
            shown |= literals
        length = sum(len(part.excerpt.text) for part in text)
        if (literals <= shown and not is_run) or length > limits.PROGRAM_CHARACTERS:
            continue
        # A string that grows by steps is noted at each, and a long one is worth looking at only once.
        if len(text) > _MANY_PARTS and literals <= examined and not is_run:
            continue
        examined |= literals
        sql = concatenate(_excerpts(text))
        code = shapes.code_of(sql.text)
        if not shapes.is_statement(code, is_expected=fate == "runs"):
            others.append((text, fate, sql, code))
        elif (key := (sql.origin(0), sql.text)) not in ran:
            ran.add(key)
            shown |= literals
            found.append(Sql(sql, "undo" if fate == "undo" else _certainty(text, code, is_run)))
    for text, fate, sql, code in others:
        ends = list(accumulate(len(part.excerpt.text) for part in text))
        for start, end in shapes.pieces_in(code, is_expected=fate == "runs"):
            literals = literals_in(text[bisect_left(ends, start + 1) : bisect_left(ends, end) + 1])
            if not literals <= shown:
                shown |= literals
                found.append(Sql(sql.slice(start, end), "undo" if fate == "undo" else "piece"))
    return found


def _excerpts(text: Text) -> Iterator[Excerpt]:
    """Yield a text's parts. A join's kind that comes from a variable is placed at its JOIN."""
    for part, following in zip_longest(text, text[1:]):
        is_kind = following and _JOIN_KIND.fullmatch(part.excerpt.text)
        yield following.excerpt.stand_in(0, 0, part.excerpt.text) if is_kind else part.excerpt


def _certainty(text: Text, code: str, is_run: bool) -> Certainty:
    """Return how much is known of a text. Several conditions may never meet, unless all follow its last table."""
    tables_end = shapes.tables_end(code)
    starts = accumulate((len(part.excerpt.text) for part in text), initial=0)
    # Those that all the text hangs on only decide whether it is there.
    shared = frozenset.intersection(*(part.conditions for part in text))
    optional = [(start, own) for start, part in zip(starts, text, strict=False) if (own := part.conditions - shared)]
    if len(frozenset().union(*(conditions for _, conditions in optional))) > 1:
        first = optional[0][0]
        is_late = tables_end is not None and tables_end <= len(code) - len(code[first:].lstrip())
        if not is_late or re.search(r"(?i)\bvalues\b", code):
            return "mixed"
    # A query in brackets is written to go inside another, as by a query builder.
    if code.lstrip().startswith("(") and shapes.has_outer_names(code):
        return "piece"
    if is_run and not optional:
        return "run"
    return "statement" if is_run or (tables_end is not None and not shapes.has_outer_names(code)) else "piece"


def _is_native(sql: Sql, text: str) -> bool:
    """Whether a string beside an object mapper is SQL: it names no class, or the code around it says so."""
    start, end = sql.text.span(0, len(sql.text.text))
    around = (
        text[text.rfind("\n", 0, max(text.rfind("\n", 0, start), 0)) + 1 : end] + text[end:][:200].partition(";")[0]
    )
    names_a_class = re.search(r"(?i:from|update)\s+(?:\w+\.)*[A-Z][a-z]", sql.text.text)
    return bool(_NATIVE.search(around)) or not names_a_class


def _comments(code: Code) -> Iterator[Comment]:
    """Yield the ignore comments.

    One after code covers its line and the strings that end there, and any other the next code.
    """
    source, text = code.source, code.source.text
    comments = [(start, end) for start, end in code.comments if "sqlguard" in text[start:end].lower()]
    if not comments:
        return
    nodes = [node for node in walk(code.nodes) if node.start < node.end and node.kind != "other"]
    by_start = sorted((node.start, -node.end) for node in nodes)
    by_end = sorted((node.end, node.start) for node in nodes if node.kind in ("literal", "concat", "template", "call"))
    for start, end in comments:
        line = text.rfind("\n", 0, start) + 1
        if text[line:start].strip():
            ending = by_end[bisect_left(by_end, (line, 0)) : bisect_left(by_end, (start + 1, 0))]
            covers = min([line, *(first for _, first in ending)]), start
        else:
            following = by_start[bisect_left(by_start, (end, -len(text))) :][:1]
            covers = next(((first, -last) for first, last in following), (start, end))
        yield Comment(source.slice(start, end), source.span(*covers))
