"""Notice a string that a word follows with no space, because one of its quotes is an apostrophe or a stray."""

import re

from sqlguard.model.dialects import word_set

INNER_QUOTE = "a quote inside this string ends it early; double it"

# Up to the next quote, unless a comment or a quoted name may hold that.
_REST = re.compile(r"""(?>(?:[^'"`\[/-]|-(?!-)|/(?!\*)|''){1,1000})'""")
_PAST_QUOTED_WORDS = re.compile(r"(?>(?:[^']++|''|(?<=\s)'\w+'(?=[\s.,]))*)'(?!\w)")
_STATEMENT_END = re.compile(r"[ \t]*[;)\n]")
_LAST_WORD = re.compile(r"\w{1,12}(?='\Z)")
_CONTRACTION = re.compile(r"(?:(?<=[a-z]n')t|(?<=[A-Za-z][a-z]')s)\s+[a-z]")
_BEFORE_A_STRING = " \t\n(,=+-*/|<>[:~@&"
_PREFIXES = word_set(
    """N E B X R U Q NQ AND AS BETWEEN BY CASE COMMENT DATE DEFAULT ELSE ESCAPE EXEC FOR FROM ILIKE IN INTERVAL IS LIKE
    OR PRINT RETURN SELECT THEN TIME TIMESTAMP TO WHEN WHERE ZONE"""
)


def true_end(text: str, end: int) -> int | None:
    """Where a string that seems to stop at `end` really does. None if the word after it is a keyword or an alias.

    After `'Total'label`, the next quote opens another string. After `'O'Brien`, it closes this one.
    """
    found = None
    while text[end : end + 1].isalpha() and (rest := _REST.match(text, end)):
        word = _LAST_WORD.search(rest[0][-14:])
        opens_another = rest[0][-2] in _BEFORE_A_STRING or (word and word[0].upper() in _PREFIXES)
        if opens_another and not _CONTRACTION.match(text, end):
            break
        found = end = rest.end()
    return found


def end_around(text: str, start: int, inner_end: int) -> int | None:
    """Where a string ends that holds a quoted word, as `'say 'yes' now'` does. None if it was rather never closed."""
    rest = _PAST_QUOTED_WORDS.match(text, inner_end)
    if rest and ("\n" not in text[start : rest.end()] or _STATEMENT_END.match(text, rest.end())):
        return rest.end()
    return None
