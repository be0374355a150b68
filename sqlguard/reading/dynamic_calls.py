"""The statements and built-in routines that run a string as SQL, and where each takes it."""

from typing import NamedTuple

from sqlguard.model.dialects import word_set
from sqlguard.reading.context import Context
from sqlguard.reading.extent import statement_extent
from sqlguard.reading.pieces import Piece
from sqlguard.reading.tokens import STRING, Tokens


class _Parameter(NamedTuple):
    # From the right if it is negative.
    position: int
    names: frozenset[str] = frozenset()


_PROCEDURES = {
    "sp_executesql": _Parameter(0),
    "sp_sqlexec": _Parameter(0, word_set("@P1")),
    "sp_msforeachdb": _Parameter(0, word_set("@COMMAND1")),
    "sp_msforeachtable": _Parameter(0, word_set("@COMMAND1")),
    "sp_prepexec": _Parameter(2, word_set("@STMT")),
    "sp_add_jobstep": _Parameter(5, word_set("@COMMAND")),
    "sp_update_jobstep": _Parameter(5, word_set("@COMMAND")),
    "sp_send_dbmail": _Parameter(10, word_set("@QUERY")),
}
_FUNCTIONS = {
    "dbms_sql.parse": _Parameter(1, word_set("STATEMENT")),
    "dbms_utility.exec_ddl_statement": _Parameter(0, word_set("PARSE_STRING")),
    "dbms_scheduler.create_job": _Parameter(2, word_set("JOB_ACTION")),
    "dbms_scheduler.create_program": _Parameter(2, word_set("PROGRAM_ACTION")),
    "dbms_job.submit": _Parameter(1, word_set("WHAT")),
    "dbms_parallel_execute.run_task": _Parameter(1, word_set("SQL_STMT")),
    "dblink": _Parameter(-1),
    "dblink_exec": _Parameter(-1),
    "dblink_send_query": _Parameter(1),
    "cron.schedule": _Parameter(-1, word_set("COMMAND")),
    "cron.schedule_in_database": _Parameter(2, word_set("COMMAND")),
    "crosstab": _Parameter(0),
    "query_to_xml": _Parameter(0),
    "to_query": _Parameter(0, word_set("SQL")),
}
# A word that follows a schema's name is in lower case.
_FIRST_WORDS = frozenset(case(name.partition(".")[0]) for name in _FUNCTIONS for case in (str.upper, str.lower))
_BEFORE_A_NEW_NAME = word_set("FUNCTION PROCEDURE TABLE VIEW INTO EXISTS WITH ON REFERENCES")


def with_dynamic_calls(tokens: Tokens, pieces: list[Piece]) -> list[Piece]:
    """These are called like any function, also inside a query."""
    if _FIRST_WORDS.isdisjoint(tokens.vocabulary):
        return pieces
    calls = [Piece("execute", at, at, at + 1) for at in tokens.indexes(_FIRST_WORDS)]
    return sorted([*pieces, *calls], key=lambda piece: piece.start)


def called_procedure(tokens: Tokens, index: int) -> tuple[str, int]:
    """The procedure that an EXEC names, in lower case, and where its arguments start."""
    words = tokens.words
    at = index if words[index].startswith("SP_") else index + 1
    if words[at].startswith("@") and words[at + 1] == "=":
        at += 2
    parts, after = tokens.dotted(at)
    return (parts[-1].lower() if parts else ""), after


def dynamic_text(tokens: Tokens, index: int, context: Context) -> int | None:
    """Where the expression that holds SQL starts, if the statement at `index` runs one."""
    words = tokens.words
    word, after = words[index], words[index + 1]
    if word in _FIRST_WORDS:
        return _function_argument(tokens, index)
    called, arguments = called_procedure(tokens, index)
    if called in _PROCEDURES:
        if word.startswith("SP_") and words[index - 1] in ("EXEC", "EXECUTE", "="):
            return None
        return _procedure_argument(tokens, called, arguments)
    if word == "PREPARE":
        return index + 3 if words[index + 2] == "FROM" and tokens.dialect.client == "mysql" else None
    if word == "OPEN":
        is_query = words[index + 3] in ("SELECT", "WITH", "EXECUTE", "(")
        return index + 3 if words[index + 2] == "FOR" and not is_query else None
    if after == "IMMEDIATE":
        return None if words[index + 2] == "FROM" else index + 2
    if after == "(" and word != "CALL":
        return None if word == "UNLOAD" and words[index + 2] in ("SELECT", "WITH") else index + 1
    runs_expression = word == "EXECUTE" and context.procedural and not tokens.dialect.inline_routines
    return index + 1 if runs_expression and after not in ("FUNCTION", "PROCEDURE") else None


def named_literal(tokens: Tokens, index: int, parameter: str) -> str:
    """The string that the EXEC at `index` gives a parameter by name."""
    at = _argument(tokens, _arguments(tokens, called_procedure(tokens, index)[1]), frozenset([parameter]))
    return tokens.items[at].text if at is not None and tokens.words[at] == STRING else ""


def _arguments(tokens: Tokens, first: int) -> list[int]:
    stop = statement_extent(tokens, first, tokens.count)[1] if first < tokens.count else first
    return [start for start, _ in tokens.split(first, stop)]


def _argument(tokens: Tokens, starts: list[int], names: frozenset[str], position: int | None = None) -> int | None:
    words = tokens.words
    unnamed = [start for start in starts if words[start + 1] not in ("=", "=>")]
    if position is not None and -len(unnamed) <= position < len(unnamed):
        return unnamed[position]
    return next((start + 2 for start in starts if start not in unnamed and words[start] in names), None)


def _procedure_argument(tokens: Tokens, called: str, first: int) -> int | None:
    starts, parameter = _arguments(tokens, first), _PROCEDURES[called]
    subsystem = _argument(tokens, starts, frozenset(["@SUBSYSTEM"]))
    if subsystem is not None and tokens.items[min(subsystem, tokens.count - 1)].text.upper() != "TSQL":
        return None
    # The server goes by place here, whatever an argument is called.
    if called == "sp_executesql" and tokens.words[first + 1] == "=":
        return first + 2
    found = _argument(tokens, starts, parameter.names, parameter.position)
    return None if found is None or tokens.words[found] == "NULL" else found


def _function_argument(tokens: Tokens, index: int) -> int | None:
    words = tokens.words
    parts, opener = tokens.dotted(index)
    parameter = _FUNCTIONS.get(".".join(parts).lower())
    before = words[index - 3] if words[index - 1] == "." else words[index - 1]
    if not parameter or before in _BEFORE_A_NEW_NAME:
        return None
    ranges = tokens.split(opener + 1, tokens.closers.get(opener, opener))
    starts = [start for start, _ in ranges if words[start] not in ("TRUE", "FALSE")]
    return _argument(tokens, starts, parameter.names, parameter.position)
