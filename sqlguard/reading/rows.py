"""Thin out long runs of VALUES rows, which are most of the bytes of a dump.

A row stays if it may be wrong in a way that no other shows: it has another width, or in some column it has a new form
of value, the least or greatest of its form, or one of a few labels.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from sqlguard.model.dialects import Dialect
from sqlguard.reading.patterns import any_string, string_pattern

_HEAD = (
    r"(?:insert|replace)\s+(?:ignore\s+)?(?:into\s+)?(?:(?>\[[^\]\n]*+\]|[^\s;'(]))+?"
    r"\s*+(?:\([^;'()]*+\)\s*+)?values?\s*+"
)
_LONGEST_HEAD = 4000
# One that speaks to sqlguard must be seen.
_COMMENT = r"--(?![^\n]*sqlguard)[^\n]*+|/\*(?![^*]*sqlguard)[^*]*+\*/"
_SPACE = rf"\s*+(?>(?:(?:{_COMMENT})\s*+)*)"
_DAY_OF_ANY_YEAR = r"(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31"
_DIGITS_AS_ZEROS = str.maketrans("123456789", "0" * 9)
# So few rows all stay.
_FEW_ROWS = 12
# A column with no more values than this may be of an enumerated type.
_MOST_LABELS = 32
_ROWS_AT_ONCE = 2000

# Rows by their number in the run.
type _Rows = dict[int, list[str]]


class _Patterns(NamedTuple):
    head_before: re.Pattern[str]
    next_head: re.Pattern[str]
    row: re.Pattern[str]
    comma: re.Pattern[str]
    item: re.Pattern[str]
    # What is no part of an item's form. A short string of digits and signs, which is, comes as the first group.
    text: re.Pattern[str]
    # A variable, or a date that may be no day.
    singular: re.Pattern[str]


class Thinned(NamedTuple):
    dropped: list[tuple[int, int]]
    # For the start of an INSERT, the starts of the dropped ones that differ from it only in their rows.
    repeats: dict[int, list[int]]
    end: int


@cache
def _patterns(dialect: Dialect) -> _Patterns:
    """A row that can be dropped names no column or table. It may hold variables, call functions, and cast."""
    strings = any_string(dialect)
    if dialect.other_strings:
        escaped = string_pattern("'", backslash_escapes=True)
        strings = rf"(?<!\b[eEqQrR])(?:{strings})|(?<=\b[eE]){escaped}"
    # One that a word follows may be misquoted, which is for the scanner to see.
    atom = (
        rf"[\s\d,.+*|\]]++|(?>{strings})(?![^\W\d_])|(?<=\d)\w++|{_COMMENT}|-(?!-)|/(?!\*)|\[|@\w++"
        r"|(?i:null|true|false|default|sysdate|current_\w++|\w++\.nextval)\b"
        r"|(?!(?i:select|with)\b)[\w.]++(?=(?:\]\.\[\w++)?\]?\s*+[('\[])|(?:::|(?i:as)\s++)\[?\w[\w. ]*+"
        r"|(?i:(?<=convert\())\w++|\{(?i:d|t|ts)\b|\}"
    )
    row = brackets = "(?!)"
    for _ in range(3):
        row = rf"\((?>(?:{atom}|{row})*)\)"
        brackets = rf"""[(\[](?>(?:[^'"()\[\]]++|{strings}|{brackets})*)[)\]]"""
    pieces = (rf"{q}(?:[^{q}\\]++|\\{'(?s:.)' * dialect.backslash_escapes})*+{q}" for q in dialect.string_quotes)
    return _Patterns(
        head_before=re.compile(rf"\b{_HEAD}\Z", re.I),
        next_head=re.compile(rf"[\s;]*+(?:go\s++)?({_HEAD})(?=\()", re.I),
        row=re.compile(row),
        comma=re.compile(f"{_SPACE},{_SPACE}"),
        item=re.compile(rf"""{_SPACE}((?>(?:[^,'"()\[/-]++|{strings}|{brackets}|{_COMMENT}|[-/])*))[,)]"""),
        text=re.compile(rf"('[-\d:./+ TZ]{{0,40}}')|{'|'.join(pieces)}|0x\w++|{_COMMENT}"),
        singular=re.compile(rf"@|\w*+[( N]*+'\d{{4}}-(?!{_DAY_OF_ANY_YEAR})\d\d-"),
    )


def rows_at(text: str, start: int, dialect: Dialect) -> Iterator[tuple[int, int]]:
    """Yield the range of each row of a list, up to the first that cannot be dropped."""
    patterns = _patterns(dialect)
    while row := patterns.row.match(text, start):
        yield row.span()
        if not (comma := patterns.comma.match(text, row.end())):
            return
        start = comma.end()


def thinned(text: str, earliest: int, start: int, dialect: Dialect) -> Thinned:
    """Return what can go of the list at `start` and, if it is an INSERT's, of the INSERTs that follow at once."""
    patterns = _patterns(dialect)
    alike: dict[tuple[str, int], _Rows] = defaultdict(dict)
    # For each row: where it ends, and the number of its statement's first. A dropped row takes the text before it.
    ends: list[int] = []
    firsts: list[int] = []
    inserts: list[tuple[int, int, str]] = []
    for head_start, head, spans in _lists(text, earliest, start, dialect):
        inserts.append((len(ends), head_start, head))
        firsts += [len(ends)] * len(spans)
        for opener, end in spans:
            items = patterns.item.findall(text, opener + 1, end)
            rows = alike[head, len(items)]
            rows[len(ends)] = items
            ends.append(end)
            if len(ends) % _ROWS_AT_ONCE == 0:
                alike[head, len(items)] = _telling(rows, patterns)
    kept = {number for rows in alike.values() for each in _telling(rows, patterns) for number in (each, firsts[each])}
    order = sorted(kept)
    dropped = [(ends[a], ends[b - 1]) for a, b in zip(order, [*order[1:], len(ends)], strict=False) if b > a + 1]
    originals: dict[str, int] = {}
    repeats: dict[int, list[int]] = defaultdict(list)
    for number, head_start, head in inserts:
        original = originals.setdefault(head, head_start)
        if number not in kept:
            repeats[original].append(head_start)
    return Thinned(dropped, repeats, ends[-1] if ends else start)


def _lists(text: str, earliest: int, start: int, dialect: Dialect) -> Iterator[tuple[int, str, list[tuple[int, int]]]]:
    """Yield each list of a run: where its INSERT starts, that statement up to the rows, and the rows' ranges."""
    patterns = _patterns(dialect)
    if not (spans := list(rows_at(text, start, dialect))):
        return
    following = patterns.next_head.match(text, spans[-1][1])
    first = following and patterns.head_before.search(text, max(earliest, start - _LONGEST_HEAD), start)
    yield (first.start(), first[0], spans) if first else (start, "", spans)
    while first and (head := following) and (spans := list(rows_at(text, head.end(), dialect))):
        following = patterns.next_head.match(text, spans[-1][1])
        # A clause after the rows, such as ON CONFLICT, makes it another kind of write.
        if following or text.startswith(";", spans[-1][1]):
            yield head.start(1), head[1], spans


def _telling(rows: _Rows, patterns: _Patterns) -> _Rows:
    """Return those of some rows of one width that stay. The first two do, since one row alone says more."""
    if len(rows) <= _FEW_ROWS:
        return rows
    numbers = list(rows)
    kept = set(numbers[:2])
    for column in zip(*rows.values(), strict=True):
        first_with = dict(zip(reversed(column), reversed(numbers), strict=True))
        values = sorted(sorted(first_with), key=len)
        forms = patterns.text.sub(r"\1_", "\0".join(values)).translate(_DIGITS_AS_ZEROS).split("\0")
        pairs = list(zip(forms, values, strict=False))
        labels = [value for form, value in pairs if "_" in form] if len(values) <= _MOST_LABELS else []
        extremes = *dict(pairs).values(), *dict(reversed(pairs)).values()
        kept.update(map(first_with.__getitem__, (*labels, *extremes, *filter(patterns.singular.match, values))))
    return {number: rows[number] for number in sorted(kept)}
