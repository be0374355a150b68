"""Skip the literal rows of VALUES lists, which are most of the bytes of a dump. Only their width is kept."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from sqlguard.model.dialects import Dialect
from sqlguard.reading.patterns import any_string, string_pattern

_HEAD = (
    r"(?:insert|replace)\s+(?:ignore\s+)?(?:into\s+)?(?:(?>\[[^\]\n]*+\]|[^\s;'(]))+?"
    r"\s*+(?:\([^;'()]*+\)\s*+)?values?\s*+"
)
_HEAD_BEFORE = re.compile(rf"\b{_HEAD}\Z", re.I)
_NEXT_HEAD = re.compile(rf"[\s;]*+(?:go\s++)?({_HEAD})(?=\()", re.I)
_LONGEST_HEAD = 4000
_COMMENT = r"--[^\n]*+|/\*[^*]*+\*/"
_SPACE = rf"\s*+(?>(?:(?:{_COMMENT})\s*+)*)"
_ALL_BUT_BRACKETS_AND_COMMAS = bytes(byte for byte in range(256) if byte not in b"()[],")
_SQUARE_AS_ROUND = bytes.maketrans(b"[]", b"()")


class _Patterns(NamedTuple):
    """`text` matches a string or a comment, whose brackets and commas do not count."""

    row: re.Pattern[str]
    next_row: re.Pattern[str]
    run_of_rows: re.Pattern[str]
    text: re.Pattern[str]


@cache
def _patterns(dialect: Dialect) -> _Patterns:
    """A literal row names no column or variable. It may call functions, and cast."""
    strings = any_string(dialect)
    if dialect.other_strings:
        escaped = string_pattern("'", backslash_escapes=True)
        strings = rf"(?<!\b[eEqQrR])(?:{strings})|(?<=\b[eE]){escaped}"
    # One that a word follows may be misquoted, which is for the scanner to see.
    strings = rf"(?>{strings})(?![^\W\d_])"
    atom = (
        rf"[\s\d,.+*|\]]++|{strings}|(?i:null|true|false|default|sysdate|current_\w++|\w++\.nextval)\b|{_COMMENT}"
        rf"|[-/\[]|(?<=\d)\w++|(?!(?i:select|with)\b)\w++(?=\s*+[('\[])|(?:::|(?i:as)\s++)\[?\w[\w. ]*+"
        r"|(?i:(?<=convert\())\w++|\{(?i:d|t|ts)\b|\}"
    )
    row = "(?!)"
    for _ in range(3):
        row = rf"\((?>(?:{atom}|{row})*)\)"
    next_row = f"{_SPACE},{_SPACE}{row}"
    return _Patterns(*map(re.compile, (row, next_row, f"(?>(?:{next_row}){{1,500}})", f"{strings}|{_COMMENT}")))


class RowSkipper:
    def __init__(self, text: str, dialect: Dialect, skips_repeats: bool) -> None:
        self._text, self._dialect, self._skips_repeats = text, dialect, skips_repeats
        # For the start of an INSERT, the starts of the skipped ones that differ from it only in their rows.
        self.repeats: dict[int, list[int]] = {}
        # The heads in the current run of INSERTs, with the start and width of each; and where its next one starts.
        self._heads: dict[str, tuple[int, int]] = {}
        self._next = -1

    def skip(self, earliest: int, start: int) -> tuple[int, str] | None:
        """For rows at `start`: where reading resumes, and what stands in for them."""
        width, first, end = self._rows(start)
        if not width:
            return None
        row = f"({','.join('0' * width)})"
        stand_in = row if first == end else f"{row},{row}"
        head = _HEAD_BEFORE.search(self._text, max(earliest, start - _LONGEST_HEAD), start)
        if head and self._skips_repeats:
            if head.start() != self._next:
                self._heads = {}
            self._heads[head[0]] = head.start(), width
            end = self._skip_repeats(end)
        return end, stand_in

    def _skip_repeats(self, end: int) -> int:
        while (head := _NEXT_HEAD.match(self._text, end)) and head[1] in self._heads:
            original, expected = self._heads[head[1]]
            width, _, after = self._rows(head.end())
            # A clause after the rows, such as ON CONFLICT, makes it another kind of write.
            if width != expected or not (self._text.startswith(";", after) or _NEXT_HEAD.match(self._text, after)):
                break
            self.repeats.setdefault(original, []).append(head.start(1))
            end = after
        self._next = head.start(1) if head else -1
        return end

    def _rows(self, start: int) -> tuple[int, int, int]:
        """The first row's width (0 if it cannot be skipped), its end, and the end of the last row like it."""
        patterns = _patterns(self._dialect)
        first = patterns.row.match(self._text, start)
        if not first or not first[0][1:-1].strip():
            return 0, 0, 0
        width, end = max(self._widths(first[0]), default=0), first.end()
        for pattern in (patterns.run_of_rows, patterns.next_row):
            while (more := pattern.match(self._text, end)) and self._widths(more[0]) == {width}:
                end = more.end()
        return width, first.end(), end

    def _widths(self, rows: str) -> frozenset[int]:
        code = _patterns(self._dialect).text.sub("", rows).encode("ascii", "ignore")
        return _widths_of(code.translate(_SQUARE_AS_ROUND, _ALL_BUT_BRACKETS_AND_COMMAS))


@lru_cache(256)
def _widths_of(outline: bytes) -> frozenset[int]:
    """From rows' brackets and commas alone, which nearly always repeat."""
    widths, depth, commas = set(), 0, 0
    for mark in outline.decode():
        if mark == ",":
            commas += depth == 1
            continue
        depth += 1 if mark == "(" else -1
        if not depth:
            widths.add(commas + 1)
            commas = 0
    return frozenset(widths)
