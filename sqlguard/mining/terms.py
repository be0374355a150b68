"""Find the words of each test in a condition, which sqlglot's tree does not keep."""

from collections.abc import Iterator

from sqlguard.model.dialects import word_set
from sqlguard.model.facts import Term
from sqlguard.reading.tokens import Tokens

_CONNECTIVES = word_set("AND OR")
_WATCHED = _CONNECTIVES | word_set("( CASE END BETWEEN")
_SIGNS = word_set("= <=> <> != < <= > >= BETWEEN LIKE ILIKE IN IS")
_SIGN_WORDS = _SIGNS | word_set("NOT DISTINCT FROM")
# A list of codes can run to megabytes.
_LONGEST = 120


def terms(tokens: Tokens, start: int, stop: int, with_sides: bool) -> tuple[Term, ...]:
    found = []
    for first, last in _tests(tokens, start, stop):
        text = tokens.text(first, last) if last - first <= _LONGEST else f"{tokens.text(first, first + _LONGEST)} ..."
        sides = _sides(tokens, first, last) if with_sides else ()
        found.append(Term(tokens.source.origin(tokens.items[first].start), text, sides))
    return tuple(found)


def _tests(tokens: Tokens, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """The ranges between AND and OR, looking inside brackets that only group."""
    while start < stop:
        end = _first_outside_case(tokens, _CONNECTIVES, _WATCHED, start, stop)
        opener = tokens.skip(start, ("NOT",))
        is_group = tokens.closers.get(opener) == end - 1 and tokens.words[opener + 1] not in ("SELECT", "WITH")
        inner = list(_tests(tokens, opener + 1, end - 1)) if is_group else []
        yield from inner if len(inner) > 1 or (inner and opener == start) else [(start, end)]
        start = end + 1


def _first_outside_case(tokens: Tokens, wanted: frozenset[str], watched: frozenset[str], at: int, stop: int) -> int:
    words, cases, betweens = tokens.words, 0, 0
    while at < stop:
        if (word := words[at]) in watched:
            if word == "(":
                at = tokens.closers.get(at, at)
            elif word in ("CASE", "END"):
                cases += 1 if word == "CASE" else -1
            elif cases <= 0:
                if word == "AND" and betweens:
                    betweens -= 1
                elif word in wanted:
                    return at
                betweens += word == "BETWEEN"
        at += 1
    return stop


def _sides(tokens: Tokens, start: int, stop: int) -> tuple[str, ...]:
    sign = _first_outside_case(tokens, _SIGNS, _WATCHED | _SIGNS, start, stop)
    left = tokens.text(tokens.skip(start, ("NOT",)), sign - (sign < stop and tokens.words[sign - 1] == "NOT"))
    return left, tokens.text(tokens.skip(sign, _SIGN_WORDS), stop)
