"""Find the keywords in a file's raw text with a second, plainer lexer.

It shares no code with templates, masking or the tokenizer, so a stretch that one of them swallows by mistake shows
as a keyword that never became a token. Where the two disagree on what is code, this one gives way.
"""

import re
from collections.abc import Container, Iterator
from functools import cache

from sqlguard.model.dialects import Dialect

KEYWORDS = ("select", "join", "insert", "update", "delete", "merge", "truncate", "drop", "alter")

# What follows it tells a keyword from a variable or filter of a template.
_KEYWORD = re.compile(r"""(?<![\w$#@.:&{%/\\-])[a-z]+\s+(?!(?:and|or|else|in|is|not)\b)[\w*\[("`#@${]""", re.I)
_TAG = re.compile(
    r"\{%-?\s*docs\b(?s:.*?)enddocs|\{\{[-+]?\s*[A-Za-z_][^\n;]*?\}\}|\{%[^\n;]*?%\}|(?<!\$)\{#(?s:.*?)#\}"
)
_QUOTED = {'"': r'"[^"]*+"', "`": r"`[^`]*+`", "[": r"\[[^\]\n]*+\]"}
_MAY_START = r"""(?=[\n'"`\[/#$\\fF-]|\A)"""
_BEFORE_A_BODY = re.compile(r"\b(?:as|do)\s*\Z", re.I)
_COMMENT_EDGE = re.compile(r"/\*|\*/")


def unseen_keywords(text: str, dialect: Dialect, is_template: bool, seen: Container[int]) -> Iterator[tuple[int, str]]:
    """Each keyword outside comments and strings that does not start at one of the `seen` offsets."""
    if is_template:
        text = _TAG.sub(lambda tag: "x".ljust(len(tag[0])), text)
    # Most files have no other keyword at all, even in a comment, and are never lexed.
    candidates = sorted(_candidates(text, seen))
    hidden = _not_code(text, dialect, 0, len(text), seen)
    first = end = 0
    for start, word in candidates:
        while end <= start:
            first, end = next(hidden, (len(text), len(text)))
        if start < first:
            yield start, word


def _candidates(text: str, seen: Container[int] = ()) -> Iterator[tuple[int, str]]:
    lower = text.encode("ascii", "replace").lower()
    for word in KEYWORDS:
        for found in re.finditer(word.encode() + rb"\s", lower):
            if found.start() not in seen and _KEYWORD.match(text, found.start()):
                yield found.start(), word


def _not_code(text: str, dialect: Dialect, position: int, stop: int, seen: Container[int]) -> Iterator[tuple[int, int]]:
    while found := _lexer(dialect).search(text, position, stop):
        start, position = found.span()
        if found[0] == "/*":
            position = _comment_end(text, position, dialect.nested_comments)
        elif found[0][0] == "$" and _is_read_as_a_body(text, start, position, seen):
            quote = found[0].index("$", 1) + 1
            yield from _not_code(text, dialect, start + quote, position - quote, seen)
            continue
        yield start, position


def _is_read_as_a_body(text: str, start: int, end: int, seen: Container[int]) -> bool:
    follows_header = _BEFORE_A_BODY.search(text, max(start - 80, 0), start)
    return bool(follows_header) and any(start + offset in seen for offset, _ in _candidates(text[start:end]))


def _comment_end(text: str, position: int, nests: bool) -> int:
    depth = 1
    for edge in _COMMENT_EDGE.finditer(text, position):
        depth += -1 if edge[0] == "*/" else nests
        if not depth:
            return edge.end()
    return len(text)


@cache
def _lexer(dialect: Dialect) -> re.Pattern[str]:
    escape = r"\\" * dialect.backslash_escapes
    lines = [dialect.client_line and rf"(?:{dialect.client_line})[^\n]*"]
    if dialect.client == "mysql":
        lines.append(r"delimiter[^\n]*")
    if dialect.client == "notebook":
        lines.append(r"%(?!sql)[a-z]{2}(?s:.*?)(?=^[ \t]*(?:%sql|-- COMMAND)|\Z)")
    forms = [rf"(?:\A|\n)[^\S\n]*+(?im:{line})" for line in lines if line]
    if dialect.client == "psql":
        forms += [r"(?i:from\s+stdin)\b(?s:.*?)(?:\n\\\.|\Z)", r"\\[a-zA-Z!][^\n]*"]
    forms += [
        *dialect.other_strings,
        *(rf"{start}[^\n]*" for start in dialect.line_comments),
        r"/\*",
        # A run of literal rows is one step.
        r"'[^'\\]*+'(?>(?:[\d ,()]*+(?:\n(?=\())?[\d ,()]*+(?:null,[ ]?)*'[^'\\]*+')*)",
        *(rf"{q}(?>(?:[^{q}{escape}]++|\\(?s:.))*){q}" for q in dialect.string_quotes),
        *(_QUOTED[quote] for quote in dialect.name_quotes),
    ]
    return re.compile(f"{_MAY_START}(?:{'|'.join(forms)})")
