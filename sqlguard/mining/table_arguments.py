"""Find the tables that are handed to a function, where the parser would take their names for columns."""

from sqlguard.model.dialects import word_set
from sqlguard.reading.tokens import STRING, Tokens

# The first argument of each is a table.
TAKES_A_TABLE = word_set(
    "CONTAINSTABLE FREETEXTTABLE SEMANTICKEYPHRASETABLE SEMANTICSIMILARITYTABLE CHANGETABLE TABLE_CHANGES QUERY_TABLE"
)
# Each gives the rows of the table that it names, or some of them.
STANDS_FOR_A_TABLE = word_set("STREAM SEMANTIC_VIEW ONLY")


def marked_argument(tokens: Tokens, keyword: int) -> tuple[int, int, int] | None:
    """For `TABLE t` or `TABLE(t)` among a call's arguments: where the name starts and stops, and where it all ends."""
    words, opener = tokens.words, tokens.enclosing_opener(keyword)
    if words[keyword - 1] not in ("(", ",", "=>") or opener < 1 or not tokens.is_name(opener - 1):
        return None
    if words[opener - 1] in ("FROM", "JOIN", "AS", "IN", "EXISTS"):
        return None
    is_bracketed = words[keyword + 1] == "("
    first = keyword + 1 + is_bracketed
    stop = tokens.dotted(first)[1]
    # Oracle's `TABLE(x)` unnests a collection.
    if stop == first or (is_bracketed and (words[stop] != ")" or tokens.dialect.has_packages)):
        return None
    return first, stop, stop + is_bracketed


def first_argument(tokens: Tokens, function: int) -> tuple[int, int] | None:
    """Where the name starts and stops that a call in a FROM clause is given first."""
    words = tokens.words
    if words[function - 1] not in ("FROM", "JOIN", "APPLY", ",", "USING") or function + 1 not in tokens.closers:
        return None
    first = function + 2
    if words[first] in ("CHANGES", "VERSION", "TABLE") and tokens.is_name(first + 1):
        first += 1
    stop = tokens.dotted(first)[1]
    return (first, stop) if stop > first and words[stop] not in ("(", STRING) else None
