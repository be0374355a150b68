"""Find where a statement ends, with or without a semicolon."""

from functools import cache

from sqlglot.tokenizer_core import TokenType

from sqlguard.model.dialects import Dialect, Family, word_set
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.starters import (
    CHANGES,
    DDL,
    ROUTINES,
    STARTERS,
    TABLE_OBJECTS,
    ddl_object,
    opens_query,
    starts_statement,
)
from sqlguard.reading.tokens import Tokens

_AFTER_AN_ALIAS = word_set("ON USING WHERE INNER LEFT RIGHT CROSS GROUP ORDER LIMIT UNION ; )") | {""}
_SET_OPERATORS = word_set("UNION ALL EXCEPT INTERSECT MINUS DISTINCT CORRESPONDING")
_TAKES_A_QUERY = word_set("WITH INSERT REPLACE UPSERT FROM")
_TAKES_A_QUERY_AFTER_AS = word_set("CREATE ALTER EXPORT CACHE")
_BEFORE_IF_EXISTS = TABLE_OBJECTS | word_set("COLUMN CONSTRAINT INDEX ADD DROP")
# After these, the next word is part of an expression and starts nothing.
_EXPECTS_MORE = word_set(", = < > + - / ( AS BY AND OR SELECT WHERE")
_WHOLE_OBJECTS = TABLE_OBJECTS | ROUTINES | word_set("SCHEMA DATABASE SEQUENCE")


@cache
def _watched(dialect: Dialect) -> frozenset[str]:
    return STARTERS | dialect.enders | word_set("; ( ) : CASE END VALUES SET ->>")


def statement_extent(tokens: Tokens, start: int, stop: int) -> tuple[int, int]:
    """The index of the statement's main keyword (after any WITH clause), and the index past its end."""
    words, closers, enders = tokens.words, tokens.closers, tokens.dialect.enders
    is_tsql = tokens.dialect.family is Family.TSQL
    watched = _watched(tokens.dialect)
    verb_at, verb = start, words[start]
    query_due = verb in _TAKES_A_QUERY
    set_due = verb == "UPDATE"
    open_cases = 0
    index = tokens.after(start) + (verb == "BULK")
    while index < stop:
        word = words[index]
        if word not in watched:
            index += 1
            continue
        before = words[index - 1]
        if before == "|>":
            pass
        elif word == "(":
            if verb == "SELECT" and _follows_a_whole_select(tokens, index):
                break
            if query_due and (verb != "WITH" or before == ")") and opens_query(tokens, index):
                query_due = before in ("AS", "MATERIALIZED", "FROM")
            index = closers.get(index, index)
        elif word == ";" or word == ")" or (word == "->>" and words[index + 1] in STARTERS):
            break
        elif word == "CASE":
            open_cases += 1
        elif open_cases and word in ("END", "ELSE"):
            open_cases -= word == "END"
        elif word == "VALUES":
            query_due = query_due and not {"ALL", "FIRST"}.isdisjoint(words[verb_at : verb_at + 3])
        elif word == ":":
            if is_tsql and index - 1 > start and words[index + 1] != ":":
                return verb_at, index - 1
        elif word == "SET" and (set_due or before in ("UPDATE", "DELETE", "CHARACTER")):
            set_due = False
        elif word not in STARTERS:
            if word in enders and _ends_statement(tokens, index, verb):
                break
        elif word == "UPDATE" and words[index + 1] == "STATISTICS" and is_tsql:
            break
        elif (verb == "MERGE" and before == "THEN") or not starts_statement(tokens, index):
            pass
        elif word in ("SELECT", "WITH"):
            expected = query_due or before in _SET_OPERATORS or before.endswith(HOLE)
            expected = expected or (before == "NAME" and words[index - 2] == "BY")
            expected = expected or (
                tokens.dialect.family is Family.DUCKDB
                and "FROM" in words[start:index]
                and "SELECT" not in words[start:index]
            )
            if not expected and not (before == "AS" and verb in _TAKES_A_QUERY_AFTER_AS):
                break
            query_due = word == "WITH"
            if verb == "WITH" and word == "SELECT":
                verb_at, verb = index, word
        elif word in CHANGES and verb in ("WITH", "FROM"):
            query_due, set_due = word in _TAKES_A_QUERY, word == "UPDATE"
            if verb == "WITH":
                verb_at, verb = index, word
        elif not _continues_ddl(tokens, index, verb):
            break
        index += 1
    return verb_at, min(index, stop)


def routine_end(tokens: Tokens, header: int) -> int:
    """The semicolon that ends a routine, past those in its body. Where a client cuts batches, a routine fills one."""
    if tokens.dialect.batch_separator:
        return tokens.count
    words, depth = tokens.words, 0
    for at in tokens.level(header, tokens.count):
        word, after = words[at], words[at + 1]
        if word == ";" and depth <= 0:
            return at
        if word in ("BEGIN", "CASE") and words[at - 1] != "END" and after not in ("TRANSACTION", ";", ",", "="):
            depth += 1
        elif word == "END" and after not in ("IF", "LOOP", "WHILE", "REPEAT", "FOR", ",", "="):
            depth -= 1
    return tokens.count


def _follows_a_whole_select(tokens: Tokens, opener: int) -> bool:
    """Where semicolons are optional, `FROM a (SELECT ...)` is two statements."""
    return (
        tokens.words[opener + 1] == "SELECT"
        and tokens.dialect.family is Family.TSQL
        and tokens.items[opener - 1].token_type in (TokenType.VAR, TokenType.IDENTIFIER)
        and tokens.words[opener - 1] not in ("APPLY", "SOME")
    )


def _continues_ddl(tokens: Tokens, index: int, verb: str) -> bool:
    """DROP COLUMN, ALTER COLUMN and CREATE OR ALTER are parts of a statement, as is ClickHouse's UPDATE."""
    words = tokens.words
    if words[index] not in DDL:
        return verb == "ALTER" and words[index + 2] == "="
    if words[index - 1] == "OR":
        return True
    return verb == "ALTER" and words[index] != "CREATE" and words[ddl_object(tokens, index)] not in _WHOLE_OBJECTS


def _ends_statement(tokens: Tokens, index: int, verb: str) -> bool:
    words = tokens.words
    word, before, after = words[index], words[index - 1], words[index + 1]
    if before in _EXPECTS_MORE or (after in (".", "JOIN", "FROM", "=", ",", "AS") and word != "FETCH"):
        return word in ("EXEC", "EXECUTE") and after == "AS" and before not in _EXPECTS_MORE
    if word == "IF":
        return not (verb in DDL and before in _BEFORE_IF_EXISTS and after in ("EXISTS", "NOT"))
    if word in ("RENAME", "COPY"):
        return after in ("OBJECT", "INTO")
    if word == "FETCH":
        return before not in ("ROWS", "ROW")
    if word == "DO":
        # MySQL does not reserve the word, and only a loop's query ends at it.
        if after in _AFTER_AN_ALIAS:
            return False
        return after not in ("NOTHING", "UPDATE") or (after == "UPDATE" and words[index + 2] != "SET")
    if word in ("SET", "ENABLE", "DISABLE") and verb == "ALTER":
        return word == "SET" and after != "("
    if word in ("ENABLE", "DISABLE"):
        return after == "TRIGGER"
    return True
