"""Recognise joins and other clauses among a statement's words."""

from sqlguard.model.dialects import word_set
from sqlguard.reading.tokens import Tokens

JOIN_WORDS = word_set("NATURAL INNER LEFT RIGHT FULL CROSS OUTER SEMI ANTI ASOF POSITIONAL ANY GLOBAL ARRAY")
JOIN_HINTS = word_set("HASH LOOP MERGE REMOTE REDUCE REPLICATE REDISTRIBUTE DIRECTED")
CLAUSES = word_set("FROM WHERE HAVING QUALIFY WINDOW LIMIT UNION EXCEPT INTERSECT MINUS OPTION FOR INTO") | {
    "GROUP BY",
    "ORDER BY",
}
_BEFORE_A_HINT = word_set("AS FOR SELECT DISTINCT DISTINCTROW HIGH_PRIORITY")
_AFTER_OUTPUT = word_set("FROM WHERE SELECT VALUES DEFAULT EXEC EXECUTE OPTION OUTPUT INTO")


def is_join(words: list[str], index: int) -> bool:
    """JOIN or APPLY, outside `OPTION (HASH JOIN)`, `SELECT STRAIGHT_JOIN` and `USE INDEX FOR JOIN`."""
    if words[index] == "APPLY":
        return words[index - 1] in ("CROSS", "OUTER")
    # Oracle's CREATE DIMENSION has a JOIN KEY.
    if words[index + 1] == "KEY" and words[index + 2] == "(":
        return False
    return words[index + 1] not in (")", ",") and words[index - 1] not in _BEFORE_A_HINT


def join_start(words: list[str], index: int) -> int:
    """The first of the keywords that end with the JOIN at `index`."""
    if words[index - 1] in JOIN_HINTS and words[index - 2] in JOIN_WORDS:
        index -= 1
    while words[index - 1] in JOIN_WORDS:
        index -= 1
    return index


def output_clause(tokens: Tokens, index: int, stop: int) -> tuple[int | None, int]:
    """For T-SQL's OUTPUT at `index`: where its INTO is, and where the clause ends."""
    end = tokens.find(_AFTER_OUTPUT, index + 1, stop)
    if end == stop or tokens.words[end] != "INTO":
        return None, end
    return end, tokens.find(_AFTER_OUTPUT, end + 1, stop)


def is_output_clause(tokens: Tokens, index: int) -> bool:
    words = tokens.words
    return (
        tokens.dialect.output_clause
        and words[index - 1] not in (",", "=", "SET", "SELECT", "AS", "(", "AND", "OR", "WHERE", "ON", "FROM")
        and words[index + 1] not in ("", ";", ")", ",", "=", ".", "FROM", "AS", "IS", "IN", "LIKE", "ON")
    )


def merge_condition(tokens: Tokens, using: int, stop: int) -> int:
    """The ON that belongs to a MERGE, after any that belong to joins in its source; `stop` if it has none."""
    first_action = next(
        (
            at
            for at in tokens.level(using, stop)
            if tokens.words[at] == "WHEN" and tokens.words[at + 1] in ("MATCHED", "NOT")
        ),
        stop,
    )
    return max((at for at in tokens.level(using, first_action) if tokens.words[at] == "ON"), default=stop)
