"""The check that no table or column of a statement is lost: each gave a fact, or lies in a reported gap.

It goes by the words around a name, and so shares no mistake with the repairs, the parser or the walks over its tree.
"""

from sqlglot.tokenizer_core import TokenType

from sqlguard.mining.mined import Mining
from sqlguard.model.dialects import word_set
from sqlguard.model.gaps import Gap, GapKind
from sqlguard.reading.excerpt import HOLE

_BEFORE_A_TABLE = word_set("FROM JOIN")
_BEFORE_A_NAME = _BEFORE_A_TABLE | word_set("WHERE HAVING RETURNING THEN") | {"GROUP BY", "ORDER BY", "PARTITION BY"}
_AFTER_A_NAME = word_set(". = <> != <= >= IS LIKE BETWEEN")
# What follows these is a field, a type or a collation, whatever it looks like.
_BEFORE_OTHER_WORDS = word_set(". : :: AS COLLATE TIME DOUBLE")
_NAMES = (TokenType.VAR, TokenType.IDENTIFIER)


def unread_names(mining: Mining, start: int) -> list[Gap]:
    """A gap at the first name, from `start` on, that nothing has accounted for."""
    tokens, seen = mining.tokens, mining.seen
    words, items = tokens.words, tokens.items
    for at in [
        at
        for at in range(start + 1, mining.statement.stop)
        if (words[at + 1] in _AFTER_A_NAME or words[at - 1] in _BEFORE_A_NAME)
        and items[at].start not in seen
        and not (words[at + 1] == "." and items[min(at + 2, tokens.count - 1)].start in seen)
    ]:
        if items[at].token_type not in _NAMES or words[at - 1] in _BEFORE_OTHER_WORDS or words[at][0] in f"@${HOLE}":
            continue
        # sqlglot reads these as calls with no position.
        if words[at] in ("DBMS_RANDOM", "SYSDATE", "SYSTIMESTAMP"):
            continue
        # A schema's operator, or the rest of a BigQuery project's name.
        if words[at - 2] == "OPERATOR" or (words[at - 1] == "-" and items[at - 2].end + 2 == items[at].start):
            continue
        # BigQuery's `ANY_VALUE(a HAVING MAX b)`.
        if words[at - 1] == "HAVING" and words[at] in ("MAX", "MIN"):
            continue
        after = tokens.dotted(at)[1]
        stop = after + (words[after - 1] == ".")
        is_read = any(item.start in seen for item in items[at:stop]) or words[after] in ("(", "::", "'")
        if not is_read and not any(first <= at < end for first, end in mining.repairs.skipped):
            is_table = words[at - 1] in _BEFORE_A_TABLE
            reason = f"this {'table' if is_table else 'name'} is in a part of the statement that could not be read"
            return [Gap(*tokens.span(at, after - 1), reason, is_table, GapKind.LOST_WORD)]
    return []
