"""Find the calls by a bare name that the dialect's built-in functions may not answer to.

They are read from tokens, since the parser takes any dialect's functions, and reorders and invents arguments.
"""

from collections.abc import Iterator

from sqlguard.functions.built_ins import all_overloads, lists_every_function
from sqlguard.model.dialects import word_set
from sqlguard.model.routines import BareCall
from sqlguard.reading.calls import is_as_written, listed_items
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.starters import DDL
from sqlguard.reading.tokens import Tokens

_IN_CODE = word_set("( , = := <> != < > <= >= + - * / % || AND OR NOT IF ELSIF WHILE WHEN RETURN DEFAULT PRINT")
_IN_A_QUERY = _IN_CODE | word_set("SELECT PERFORM DISTINCT WHERE ON HAVING CASE THEN ELSE BETWEEN LIKE")
_IN_A_QUERY |= {"GROUP BY", "ORDER BY", "PARTITION BY"}
# With one of these, commas do not tell how many arguments there are.
_OWN_SYNTAX = word_set("FROM FOR IN PLACING SIMILAR USING AS => := VARIADIC LAMBDA UNPACK COLUMNS HAVING")
_BRACKETS = word_set("(")


def calls_in_code(tokens: Tokens, start: int, stop: int) -> Iterator[BareCall]:
    return _calls(tokens, start, stop, _IN_CODE)


def calls_in_statement(tokens: Tokens, start: int, stop: int) -> Iterator[BareCall]:
    """Outside its query, DDL has many other names before brackets, so only its defaults count."""
    query = tokens.find(("SELECT",), start, stop) if tokens.words[start] in DDL else start
    yield from _calls(tokens, start, query, word_set("DEFAULT"))
    yield from _calls(tokens, query, stop, _IN_A_QUERY)


def _calls(tokens: Tokens, start: int, stop: int, before: frozenset[str]) -> Iterator[BareCall]:
    words, dialect = tokens.words, tokens.dialect.name
    for opener in tokens.indexes(_BRACKETS, start + 1, stop):
        at = opener - 1
        is_after_top = words[at - 2] == "TOP" and words[at - 1].isdigit()
        if not (words[at - 1] in before or is_after_top) or not words[at][0].isalpha() or opener not in tokens.closers:
            continue
        # These start a clause of a statement, as in RETURN QUERY, ON CONFLICT and `, ADD (...)`.
        is_listed = words[at - 1] == "," and before is _IN_CODE and tokens.enclosing_opener(at) < 0
        if is_listed or (words[at - 1] == "RETURN" and words[at] in ("QUERY", "NEXT")) or words[at] == "CONFLICT":
            continue
        name, after = words[at].lower(), tokens.after(opener)
        if words[after] == "AS" and words[after + 1] in ("(", "MATERIALIZED", "NOT"):
            continue
        if overloads := all_overloads(dialect, name):
            count = _count(tokens, opener)
            is_plain = any(not each.since and (count is None or each.takes(count)) for each in overloads)
            if not is_plain and (count is None or is_as_written(tokens, at, after - 1)):
                yield BareCall(tokens.items[at].text, *tokens.span(at, at), count)
        elif lists_every_function(dialect) and _names_a_function(tokens, at) and is_as_written(tokens, at, opener):
            yield BareCall(tokens.items[at].text, *tokens.span(at, at))


def _names_a_function(tokens: Tokens, at: int) -> bool:
    """DATE is the one type that other dialects call, and that takes no length."""
    return (tokens.is_plain_name(at) or tokens.words[at] == "DATE") and HOLE not in tokens.words[at]


def _count(tokens: Tokens, opener: int) -> int | None:
    words, closer = tokens.words, tokens.closers[opener]
    own = [words[at] for at in tokens.level(opener + 1, closer)]
    is_ordered_set = words[closer + 1] == "WITHIN" and tokens.dialect.has_overloads
    if is_ordered_set or not _OWN_SYNTAX.isdisjoint(own) or any(HOLE in word for word in own):
        return None
    return len(list(listed_items(tokens, opener + 1, closer)))
