"""A comma that is missing between the columns of a table, or between the parameters of a routine."""

import re
from collections.abc import Iterator

from sqlguard.model.dialects import word_set
from sqlguard.reading.starters import ddl_object, skip_if_exists
from sqlguard.reading.syntax.shapes import Fault
from sqlguard.reading.tokens import QUOTED, Tokens

_TYPES = word_set(
    """BIGINT BIGSERIAL BIT BLOB BOOL BOOLEAN BYTEA CHAR CHARACTER CLOB DATE DATETIME DATETIME2 DATETIMEOFFSET DECIMAL
    DOUBLE ENUM FLOAT FLOAT4 FLOAT8 FLOAT64 INT INT2 INT4 INT8 INT64 INTEGER JSON JSONB LONGTEXT MEDIUMINT MEDIUMTEXT
    MONEY NCHAR NTEXT NUMBER NUMERIC NVARCHAR NVARCHAR2 REAL SERIAL SMALLDATETIME SMALLINT STRING SYSNAME TEXT TIME
    TIMESTAMP TIMESTAMPTZ TIMESTAMP_NTZ TINYINT UNIQUEIDENTIFIER UUID VARBINARY VARCHAR VARCHAR2 VARIANT"""
) | {"DOUBLE PRECISION", "CHARACTER VARYING"}
# One of these before a type's name is part of the same column.
_BEFORE_A_TYPE = _TYPES - {"DATE", "TEXT", "TIME", "NUMBER", "UUID", "TIMESTAMP"} | word_set(
    """AFTER ALWAYS ARRAY AS BIG BINARY BY CHARSET COLLATE COMPRESS CONSTANT CONSTRAINT DEFAULT FOR FORMAT IN INDEX
    INOUT IS KEY LOCAL LONG NATIONAL NOCOPY NOT NULL OF OUT PRECISION REF REFERENCES RETURN SET SETOF SIGNED TABLE TO
    UNIQUE UNSIGNED UPDATE USING VARIADIC VARYING WITH WITHOUT ZEROFILL"""
)
_MODES = word_set("IN OUT INOUT VARIADIC NOCOPY")
_KEYS = ("PRIMARY KEY", "FOREIGN KEY", "UNIQUE")
_ENDS_A_VALUE = word_set("NULL OUTPUT OUT READONLY") | _TYPES
_TWO_NAMES = re.compile(r"[(,][nq][nq](?=[,)])")
_MISSING_COMMA = "a comma is missing before this"


def table_faults(tokens: Tokens, shape: str, start: int) -> Iterator[Fault]:
    """`start` is a CREATE, or the name of a table variable."""
    words = tokens.words
    kind = ddl_object(tokens, start) if words[start] == "CREATE" else tokens.skip(start + 1, ("AS",))
    if words[kind] not in ("TABLE", "TYPE"):
        return
    opener = tokens.dotted(skip_if_exists(tokens, kind + 1))[1]
    opener = tokens.skip(opener, ("AS", "TABLE", "OBJECT")) if words[kind] == "TYPE" else opener
    if opener not in tokens.closers or (words[kind] == "TYPE" and "AS" not in words[kind:opener]):
        return
    for first, stop in tokens.split(opener + 1, tokens.closers[opener]):
        yield from _second_column(tokens, shape, first, stop)
        yield from _key_faults(tokens, shape, first, stop)
        yield from _listed_key_faults(tokens, shape, first, stop)


def alter_faults(tokens: Tokens, shape: str, start: int, stop: int) -> Iterator[Fault]:
    words = tokens.words
    if words[start + 1] != "TABLE":
        return
    first_action = tokens.dotted(tokens.skip(skip_if_exists(tokens, start + 2), ("ONLY",)))[1]
    for first, end in tokens.split(first_action, stop):
        column = skip_if_exists(tokens, tokens.skip(first + 1, ("COLUMN",)))
        if words[first] == "ADD":
            yield from _listed_key_faults(tokens, shape, first, end)
        elif words[first] == "DROP" and words[first + 1] == "COLUMN" and shape[column : column + 2] == "qq":
            yield Fault(column + 1, _MISSING_COMMA)
        elif shape[first : end + 1] in ("qq,", "qq;"):
            yield Fault(first + 1, _MISSING_COMMA)
        if words[first] != "ADD" or shape[column] not in "nq":
            continue
        second = tokens.find(("ADD",), column, end)
        if second < end and tokens.dialect.has_strict_grammar and words[second + 1] != "SYSTEM":
            yield Fault(second, _MISSING_COMMA)
        yield from _second_column(tokens, shape, column, second)


def header_faults(tokens: Tokens, shape: str, kind: int) -> Iterator[Fault]:
    """`kind` is the word PROCEDURE or FUNCTION."""
    words = tokens.words
    after = tokens.dotted(skip_if_exists(tokens, kind + 1))[1]
    if tokens.dialect.has_optional_semicolons:
        yield from variable_faults(tokens, shape, after + (words[after] == "("))
        return
    returned = tokens.after(after) + 2
    for opener in (after, returned) if words[returned - 2 : returned] == ["RETURNS", "TABLE"] else (after,):
        for first, stop in tokens.split(opener + 1, tokens.closers.get(opener, opener)):
            yield from _second_column(tokens, shape, tokens.skip(first, _MODES), stop)


def variable_faults(tokens: Tokens, shape: str, first: int) -> Iterator[Fault]:
    """A T-SQL list of variables at `first`, each with a type or a value."""
    words = tokens.words
    at = first
    while shape[at] == "v":
        at = tokens.skip(at + 1, ("AS",))
        while shape[at] in "nqdsz.(=+o" or words[at] in _ENDS_A_VALUE or (shape[at] == "v" and shape[at - 1] in "=+o"):
            at = tokens.after(at)
        if shape[at] == "v" and (shape[at - 1] != "n" or shape[at - 2] in "v.A="):
            yield Fault(at, _MISSING_COMMA)
        if shape[at] != ",":
            return
        at += 1


def _second_column(tokens: Tokens, shape: str, first: int, stop: int) -> Iterator[Fault]:
    """A name and a type, after the first column's own."""
    words = tokens.words
    if "<" in words[first:stop] or tokens.dialect.quoted_names_may_be_strings:
        return
    for at in tokens.level(first + 1, stop - 1):
        if at < first + 2 or shape[at] not in "nqkX" or words[at] in _BEFORE_A_TYPE or " " in words[at]:
            continue
        kind = tokens.skip(at + 1, _MODES)
        type_name = tokens.items[kind].text.upper() if words[kind] == QUOTED else words[kind]
        is_complete = shape[at - 1] in "nqdszk)" and words[at - 1] not in ("CONSTRAINT", "REFERENCES", "INDEX", "KEY")
        is_type = kind < stop and type_name in _TYPES and shape[kind + 1] not in "sT"
        if is_type and (is_complete or words[at - 1] == "]"):
            yield Fault(at, _MISSING_COMMA)


def _key_faults(tokens: Tokens, shape: str, first: int, stop: int) -> Iterator[Fault]:
    """A table's key or index that has run into the item before it."""
    if not tokens.dialect.has_strict_grammar:
        return
    words = tokens.words
    own = first + 2 if words[first] == "CONSTRAINT" else first
    for at in tokens.level(first, stop):
        if words[at] in _KEYS and at + 1 in tokens.closers and at > own:
            yield Fault(at - 2 if words[at - 2] == "CONSTRAINT" else at, _MISSING_COMMA)
        elif words[at] in ("KEY", "INDEX") and at > own + 1 and shape[at + 1 : at + 3] in ("n(", "q("):
            if words[at + 1] != "CHECK":
                yield Fault(at - (words[at - 1] == "UNIQUE"), _MISSING_COMMA)
        elif words[at] == "CHECK" and shape[at + 1] in "nq":
            yield Fault(at + 1, "the condition of a CHECK needs brackets")


def _listed_key_faults(tokens: Tokens, shape: str, first: int, stop: int) -> Iterator[Fault]:
    for at in tokens.level(first, stop):
        if tokens.words[at] in _KEYS and at + 1 in tokens.closers:
            for found in _TWO_NAMES.finditer(shape, at + 1, tokens.closers[at + 1] + 1):
                yield Fault(found.start() + 2, _MISSING_COMMA)
