"""Brackets that do not pair up, and tokens that cannot follow one another."""

import re
from collections.abc import Iterator

from sqlguard.model.dialects import word_set
from sqlguard.reading.syntax.shapes import Fault
from sqlguard.reading.tokens import Tokens

_BRACKETS = re.compile(r"[();]")
# Semicolons may stand between the brackets of a statement with one of these.
_HOLDS_STATEMENTS = word_set("RULE OPENROWSET WAITFOR MACRO")
# The letters are those of `shapes`. After AS or a dot, a keyword may be a name.
_ANYWHERE = re.compile(
    r"""(?<![A.]) (?:
        [,(N],              # a comma after a comma, an opening bracket or THEN
      | ,&                  # AND after a comma
      | [&W][&),WU] | WB    # AND or WHERE with no condition
      | &[F;]
      | (?<=\()dd(?=\))     # two numbers alone in brackets
    )
    | ;[&,UWBJ]             # a statement that starts with a later clause
    | ;\((?=[ds],)          # or with a row of values
    """,
    re.X,
)
_CLAUSE_AFTER_SEMICOLON = re.compile(r";(?:F|kk?J)")
_JOIN_KINDS = word_set("INNER LEFT RIGHT FULL CROSS")
_TRAILING_COMMA = re.compile(r",(?:[);FWBHU]|J(?!=))")
_IN_A_QUERY = re.compile(
    r"""S[,S&]              # SELECT with no first item
    | (?<![A.]) (?:
        [=o][&,;FWBNU] | =\) | (?<!\()o\)   # an operator with no right side
      | [,&WON]= | ==                       # a comparison with no left side
      | [OHB][&),;WBHO] | W; | T[W,;&]      # ON, HAVING, ORDER BY, WHERE or SET with nothing in it
      | F[&),;FWBO] | J[&;FWBO]             # FROM or JOIN with no table
      | A[A,);] | [,&]A(?=[nq])             # AS with nothing on one side
      | [(N]& | (?<!k)&[BJ]                 # AND with nothing on one side
      | N[)N] | [,&]N | C,N                 # an arm of a CASE that is cut short
      | \.[,)]                              # a dot with no name after it
    )""",
    re.X,
)
# A comment such as `/*$name*/` is some template's placeholder.
_COMMENT_AS_PLACEHOLDER = re.compile(r"/\*[^\w\s]\S*\*/")


def unpaired_brackets(tokens: Tokens, shape: str) -> Iterator[Fault]:
    if shape.count("(") == shape.count(")") == len(tokens.closers):
        return
    opened: list[int] = []
    start, is_spoilt = 0, False
    for at in (found.start() for found in _BRACKETS.finditer(shape)):
        if shape[at] == "(":
            opened.append(at)
        elif shape[at] == ")" and opened:
            opened.pop()
        elif shape[at] == ")":
            if not is_spoilt:
                yield Fault(at, "this ')' closes no bracket")
            is_spoilt = True
        elif not opened:
            start, is_spoilt = at + 1, False
        elif at == tokens.count or not _may_hold_statements(tokens, start, at):
            # If the semicolon is the slip, the bracket is closed after it.
            end = max(shape.find(";", at + 1), at)
            is_closed_later = shape.count(")", at, end) > shape.count("(", at, end)
            yield Fault(
                opened[-1], "this '(' is not closed before the statement ends", end - 1 if is_closed_later else 0
            )
            opened, start, is_spoilt = [], at + 1, True


def _may_hold_statements(tokens: Tokens, start: int, stop: int) -> bool:
    words = tokens.words[start : min(stop, start + 2000)]
    return not _HOLDS_STATEMENTS.isdisjoint(words) or ("WITH" in words and "FUNCTION" in words)


def stray_tokens(tokens: Tokens, shape: str) -> Iterator[Fault]:
    """Pairs that are wrong in any statement."""
    for found in _ANYWHERE.finditer(shape):
        yield from _stray(tokens, found.start())
    # Another dialect, which the file may be in, allows more.
    is_strict = tokens.dialect.rejects_trailing_commas and not tokens.seems_foreign
    for found in _CLAUSE_AFTER_SEMICOLON.finditer(shape):
        if is_strict if found[0] == ";F" else tokens.words[found.start() + 1] in _JOIN_KINDS:
            yield from _stray(tokens, found.start())
    if is_strict:
        for found in _TRAILING_COMMA.finditer(shape):
            if not (found[0] == ",)" and _may_end_with_a_comma(tokens, found.start())):
                yield from _stray(tokens, found.start())


def stray_tokens_in_query(tokens: Tokens, shape: str, start: int, stop: int) -> Iterator[Fault]:
    for found in _IN_A_QUERY.finditer(shape, start, stop + 1):
        at = found.start()
        # PostgreSQL names an operator after USING, and `> =` is one operator to some.
        is_named = tokens.words[at - 1] == "USING" or (found[0] == "==" and tokens.words[at] != "=")
        # MATCH_RECOGNIZE has operators of its own.
        if found[0][0] == "o" and "PATTERN" in tokens.words[start:at]:
            continue
        if not is_named and not (found[0][0] in "=o" and tokens.touches_previous(at) and shape[at - 1] in "=o+"):
            yield from _stray(tokens, at)


def _may_end_with_a_comma(tokens: Tokens, comma: int) -> bool:
    """SQL Server allows one after the last column of a CREATE TABLE."""
    opener = tokens.enclosing_opener(comma)
    return tokens.dialect.has_optional_semicolons and "TABLE" in tokens.words[max(opener - 8, 0) : opener]


def _stray(tokens: Tokens, first: int) -> Iterator[Fault]:
    before, word = (_spelled(each) for each in tokens.words[first : first + 2])
    if _COMMENT_AS_PLACEHOLDER.search(tokens.between(first + 1)):
        return
    if tokens.words[first][0].isdigit():
        yield Fault(first + 1, "a comma is missing before this")
    elif tokens.words[first + 1] in ("", ";"):
        yield Fault(first, f"the statement ends after {before}")
    else:
        yield Fault(first + (tokens.words[first] != ","), f"{word} cannot follow {before}")


def _spelled(word: str) -> str:
    return word if word[:1].isalpha() else f"'{word}'"
