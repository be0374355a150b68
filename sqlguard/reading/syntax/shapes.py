"""A batch as one letter for each token, so that regular expressions can look for slips in it.

n name    q quoted name    d number    s string    v variable    z NULL, TRUE or FALSE    h unknown text
r ASC or DESC
S SELECT  F FROM  J JOIN  O ON  W WHERE  H HAVING  B GROUP BY or ORDER BY  U a set operator  T SET  V VALUES
A AS      & AND or OR      C CASE      E END       N THEN, WHEN or ELSE     X a word that starts another clause
= a comparison    o + - / or ||    + any other mark    k any other keyword    ( ) [ ] , . ; themselves
"""

import re
from functools import cache
from typing import NamedTuple

from sqlguard.model.dialects import Dialect, word_set
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.tokens import OPERATOR_CHARACTERS, QUOTED, STRING, Tokens, sqlglot_dialect


class Fault(NamedTuple):
    token: int
    message: str
    # The last token that it spoils, if that is past its statement.
    until: int = 0


# Words that may stand beside an operand inside a query, and that the tokenizer takes for names.
_SOFT_KEYWORDS = word_set(
    """ABSENT AGAINST AGO ANALYZE ANTI APPROXIMATE ARRAY ASOF ASYMMETRIC AT BEFORE BERNOULLI BINARY BLOCK BOTH BREADTH
    BROWSE BUCKET BULK BY BYTE CAST CENTURY CHANGES CHARSET COLLATION COLLECT CONFLICT CONNECT_BY_ROOT CONSTRAINT
    CONTAINED CONTAINING CONTENT CONVERSION CURRENT CURSOR DAY DAYOFWEEK DAYOFYEAR DAYS DAY_HOUR DAY_MICROSECOND
    DAY_MINUTE DAY_SECOND DBTIMEZONE DECADE DEFAULT DELAYED DENSE_RANK DEPTH DIRECTED DISTINCTROW DIV DO DOCUMENT
    DUPLICATE EMPTY ERROR ERRORS EXCLUDE EXPANSION FINAL FIRST FOLLOWING FORCE FORMAT GLOB GLOBAL GROUP GROUPING GROUPS
    HASH HIGH_PRIORITY HOLDLOCK HOUR HOURS HOUR_MICROSECOND HOUR_MINUTE HOUR_SECOND IGNORE INCLUDE INDEXED INFINITE
    ISNULL ISOYEAR JSON KEEP KEY KEYS LAMBDA LANGUAGE LAST LEADING LOCAL LOCKED LOOP LOW_PRIORITY MATCH MATCHED
    MATCH_CONDITION MATERIALIZED MAX MEMBER MICROSECOND MICROSECONDS MILLISECOND MILLISECONDS MIN MINUTE MINUTES
    MINUTE_MICROSECOND MINUTE_SECOND MOD MODE MODEL MONTH MONTHS MULTISET NAN NANOSECOND NANOSECONDS NEW NEXT NFC NFD
    NFKC NFKD NO NOCYCLE NOLOCK NORMALIZED NOTNULL NOWAIT NULLS OBJECT OF OFF ONLY OPERATOR ORDER ORDINALITY OTHERS OUT
    OVERFLOW OVERRIDING PASSING PERCENT PLACING PRECEDING PRECISION PRIOR QUARTER QUARTERS QUERY QUICK REDUCE REGEXP
    REMOTE RENAME REPEATABLE REPLICATE RESPECT RETURN RLIKE ROLLUP SAMPLE SCN SECOND SECONDS SECOND_MICROSECOND SEED
    SEMI SEPARATOR SETS SHARE SIBLINGS SIGNED SIMILAR SKIP SOUNDS SOURCE SQL_BIG_RESULT SQL_BUFFER_RESULT SQL_CACHE
    SQL_CALC_FOUND_ROWS SQL_NO_CACHE SQL_SMALL_RESULT STREAM STRICT SUBMULTISET SUBPARTITION SYMMETRIC SYSTEM
    SYSTEM_TIME TARGET TIES TIME TO TOP TRAILING TYPE UESCAPE UNBOUNDED UNKNOWN UNSIGNED VALUE VARIADIC VARYING VERSION
    VERSIONS WAIT WEEK WEEKS WITHIN WITHOUT XOR YEAR YEARS YEAR_MONTH ZONE"""
)
# What follows one of these is not looked into, up to the next clause that is known.
_OTHER_CLAUSES = word_set(
    """INTO FOR OPTION LIMIT OFFSET FETCH WINDOW RETURNING OUTPUT USING WITH INSERT UPDATE DELETE MERGE CONNECT PIVOT
    UNPIVOT LATERAL APPLY MATCH_RECOGNIZE TABLESAMPLE CLUSTER DISTRIBUTE SORT COMPUTE PROCEDURE LOCK LOG CYCLE SEARCH
    EXCEPT MINUS RETURN MODEL QUALIFY OVER PARTITION TRANSFORM EXEC EXECUTE |>
    MEASURES PATTERN"""
) | {"START WITH", "CONNECT BY", "PARTITION BY", "CLUSTER BY", "DISTRIBUTE BY", "SORT BY", "ORDER SIBLINGS BY"}
_LETTERS = {
    **dict.fromkeys(_SOFT_KEYWORDS, "k"),
    **dict.fromkeys(_OTHER_CLAUSES, "X"),
    **dict.fromkeys(("NULL", "TRUE", "FALSE"), "z"),
    **dict.fromkeys(("GROUP BY", "ORDER BY"), "B"),
    "HAVING": "H",
    **dict.fromkeys(("UNION", "INTERSECT"), "U"),
    **dict.fromkeys(("AND", "OR"), "&"),
    **dict.fromkeys(("THEN", "WHEN", "ELSE"), "N"),
    **dict.fromkeys(("=", "<>", "!=", "<=", ">=", "<"), "="),
    **dict.fromkeys(("+", "-", "/", "||"), "o"),
    **{mark: mark for mark in "()[],.;"},
    "SELECT": "S",
    "PERFORM": "S",
    "FROM": "F",
    "JOIN": "J",
    "ON": "O",
    "WHERE": "W",
    "SET": "T",
    "VALUES": "V",
    "AS": "A",
    "CASE": "C",
    "END": "E",
    "ASC": "r",
    "DESC": "r",
    QUOTED: "q",
    STRING: "s",
}
_MARKS = re.compile(r"[=o+]{2,}")


@cache
def _keywords(dialect: Dialect) -> dict[str, str]:
    known = sqlglot_dialect(dialect).tokenizer_class.KEYWORDS
    letters = {word: "k" for word in (*known, *dialect.enders) if word[0].isalpha()} | _LETTERS
    # Elsewhere it may close `ARRAY<...>`.
    return letters if dialect.struct_fields or not dialect.rejects_trailing_commas else letters | {">": "="}


def _letter(word: str) -> str:
    if HOLE in word:
        return "h"
    first = word[0]
    if first.isalpha() or first == "_" or (first == "#" and word.strip(OPERATOR_CHARACTERS)):
        return "n"
    return "d" if first.isdigit() else "v" if first in "@$" and word[-1].isalnum() else "+"


def shape_of(tokens: Tokens) -> str:
    """It ends with a semicolon, whether or not the batch does."""
    keywords = _keywords(tokens.dialect)
    letters = {word: keywords.get(word) or _letter(word or "?") for word in tokens.vocabulary}
    shape = "".join(map(letters.__getitem__, tokens.words))[: tokens.count] + ";"

    def without_user_operators(run: re.Match[str]) -> str:
        """Marks that touch are one operator, which a user may have defined."""
        touches = tokens.touches_previous
        return "".join(
            "+" if (at > run.start() and touches(at)) or (at + 1 < run.end() and touches(at + 1)) else shape[at]
            for at in range(*run.span())
        )

    return _MARKS.sub(without_user_operators, shape) if tokens.dialect.has_user_operators else shape
